"""Training a translator on two folders of unpaired images."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from napari_cddsa.core.errors import CddsaError, NoDiscError
from napari_cddsa.core.scan import Array
from napari_cddsa.files.inputs import find_inputs
from napari_cddsa.inference.batch import ModelChoice
from napari_cddsa.training.runs import CHECKPOINT_SECONDS, another_run, launch, load_checkpoint, save_checkpoint
from napari_cddsa.translation.networks import SelfSupervision, discriminator, generator
from napari_cddsa.translation.translator import FILE_NAME, Design, TranslatorCard, as_batch, save_translator, shrunk

BATCH = 2
CYCLE_WEIGHT = 10
LEARNING_RATE = 4e-4
SLICES_PER_VOLUME = 24


@dataclass(frozen=True)
class TranslationRequest:
    source: Path
    """Images like those that the segmenter was trained on."""
    target: Path
    out: Path
    design: Design = field(default_factory=Design)
    model: str | None = None
    """Sets the framing only."""
    minutes: float | None = None
    steps: int = 20_000
    device: str = "auto"


def _pictures(folder: Path, choice: ModelChoice, size: int) -> Array:
    stacks = []
    for item in tqdm(find_inputs([folder]), f"Reading {folder.name}", leave=False, disable=None):
        try:
            view = choice.for_scan(scan := item.read()).encode(scan).view
        except NoDiscError as error:
            logging.getLogger("napari_cddsa").warning("Left out: %s", error)
            continue
        stacks.append(shrunk(view.pictures(slice(None, None, -(-view.count // SLICES_PER_VOLUME))), size))
    if not stacks:
        raise CddsaError(f"{folder}: none of its images can be used. Choose a folder of fundus photographs.")
    return np.concatenate(stacks)


def _least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.float() - target).square().mean()


class OpGan(nn.Module):
    """Index 0 is the source's look and 1 the target's: `generators[0]` paints the source's."""

    def __init__(self, card: TranslatorCard) -> None:
        super().__init__()
        design = card.design
        self.generators = nn.ModuleList(generator(card.channels, design.width, design.blocks) for _ in range(2))
        self.discriminators = nn.ModuleList(discriminator(card.channels, design.width) for _ in range(2))
        self.branch, self.branch_weight = SelfSupervision(card.channels, design.grid), design.branch_weight

    def _branch_loss(self, real: list[Tensor], fake: list[Tensor]) -> Tensor | float:
        if not self.branch_weight:
            return 0.0
        return (
            self.branch_weight * torch.stack([term for n in (0, 1) for term in self.branch(real[n], fake[1 - n])]).sum()
        )

    def generator_loss(self, real: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        fake = [self.generators[n](real[1 - n]) for n in (0, 1)]
        cycles = [functional.l1_loss(self.generators[n](fake[1 - n]).float(), real[n]) for n in (0, 1)]
        terms = [_least_squares(self.discriminators[n](fake[n]), 1) + CYCLE_WEIGHT * cycles[n] for n in (0, 1)]
        return torch.stack(terms).sum() + self._branch_loss(real, fake), [each.detach() for each in fake]

    def critic_loss(self, real: list[Tensor], fake: list[Tensor]) -> Tensor:
        judges = zip(self.discriminators, real, fake, strict=True)
        terms = [_least_squares(judge(true), 1) + _least_squares(judge(false), 0) for judge, true, false in judges]
        return torch.stack(terms).sum() / 2 + self._branch_loss(real, fake)


def _draw(pictures: Array) -> Tensor:
    batch = as_batch(pictures[torch.randint(len(pictures), (BATCH,)).numpy()])
    return batch.flip(3) if torch.rand(()) < 0.5 else batch


def train_translator(request: TranslationRequest) -> Path:
    """Train, or go on with the run in `request.out`. Return the translator's file."""
    choice, path = ModelChoice(request.model, request.device), request.out / FILE_NAME
    sites = [_pictures(folder, choice, request.design.size) for folder in (request.source, request.target)]
    data = f"{len(sites[0])} pictures of the training site and {len(sites[1])} of the new one"
    card = TranslatorCard(kind=choice.model.card.kind, design=request.design, training_data=data)
    identity = (card.model_dump_json(), [int(site.sum()) for site in sites])
    stored = load_checkpoint(path)
    if stored and stored["identity"] != identity:
        raise another_run(path.parent)
    fabric = launch(request.device)
    torch.manual_seed(0)
    gan: Any = OpGan(card).to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    groups = [list(gan.generators.parameters()), [*gan.discriminators.parameters(), *gan.branch.parameters()]]
    optimisers = [torch.optim.Adam(group, LEARNING_RATE, (0.5, 0.999), fused=True) for group in groups]
    parts = {"gan": gan, "generators": optimisers[0], "critics": optimisers[1]}
    for name, part in parts.items() if stored else ():
        part.load_state_dict(stored[name])
    state = stored.get("state", {"step": 0, "seconds": 0.0})
    started, saved = time.monotonic() - state["seconds"], state["seconds"]

    def progress() -> float:
        return float(max(state["step"] / request.steps, state["seconds"] / (60 * (request.minutes or np.inf))))

    def descend(side: int, loss: Tensor) -> None:
        optimisers[side].param_groups[0]["lr"] = LEARNING_RATE * min(2 * (1 - progress()), 1)
        optimisers[side].zero_grad()
        loss.backward(inputs=groups[side])
        optimisers[side].step()

    with tqdm(total=100, desc="Training", bar_format="{l_bar}{bar}| {elapsed}<{remaining}", disable=None) as bar:
        while progress() < 1:
            torch.manual_seed(state["step"])
            real = [_draw(site).to(fabric.device) for site in sites]
            with fabric.autocast():
                loss, fake = gan.generator_loss(real)
            descend(0, loss)
            with fabric.autocast():
                loss = gan.critic_loss(real, fake)
            descend(1, loss)
            state = {"step": state["step"] + 1, "seconds": time.monotonic() - started}
            bar.update(100 * min(progress(), 1) - bar.n)
            if state["seconds"] - saved > CHECKPOINT_SECONDS or progress() >= 1:
                save_checkpoint(path, identity, state, parts)
                saved = state["seconds"]
    budget = f"{state['step']} steps, {state['seconds'] / 60:.0f} minutes"
    save_translator(card.model_copy(update={"budget": budget}), gan.generators[0], path)
    return path
