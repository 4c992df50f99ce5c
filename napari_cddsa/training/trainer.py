"""The training loop: resumable, limited in time, and the same for one process or many."""

import math
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from napari_cddsa.core.card import Provenance
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.model_file import Weights, write_model
from napari_cddsa.networks.cddsa import Networks
from napari_cddsa.training import validation
from napari_cddsa.training.cache import Prepared, prepare
from napari_cddsa.training.objective import Objective
from napari_cddsa.training.plan import Plan, TrainingRequest, make_plan
from napari_cddsa.training.recipe import Recipe
from napari_cddsa.training.runs import CHECKPOINT_SECONDS, another_run, launch, load_checkpoint, save_checkpoint
from napari_cddsa.training.sampling import Sampler
from napari_cddsa.training.start import frozen_parts, initial_networks

MODEL_NAME = "model.safetensors"
WARM_UP = 0.06


@dataclass
class _State:
    step: int = 0
    seconds: float = 0
    best: float = -1
    stalled: int = 0
    rate_factor: float = 1


def one_cycle(progress: float) -> float:
    if progress < WARM_UP:
        return 0.05 + 0.95 * progress / WARM_UP
    return 0.005 + 0.995 * (1 + math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2


def _prepared_cases(plan: Plan, out: Path) -> tuple[list[Prepared], list[Prepared]]:
    training = plan.training
    if plan.recipe.augmentation.distractors:
        from napari_cddsa.training.distractors import distractor_cases

        training = training + distractor_cases(out / "cache" / "distractors")
    with tqdm(total=100, desc="Checking the data", bar_format="{l_bar}{bar}", leave=False, disable=None) as bar:

        def show(share: float) -> None:
            bar.update(100 * share - bar.n)

        prepared = prepare(training + plan.validation, plan.card, plan.recipe.augmentation, out / "cache", show)
    return prepared[: len(training)], prepared[len(training) :]


class _Run:
    def __init__(self, request: TrainingRequest) -> None:
        stored = load_checkpoint(request.out / MODEL_NAME)
        try:  # parsed, so that keys which its release did not know get their defaults
            begun = Recipe.model_validate_json(stored["identity"][0]) if stored else None
        except ValidationError as error:
            raise another_run(request.out) from error
        self.request, self.plan = request, make_plan(request)
        self.recipe, self.card = self.plan.recipe, self.plan.card
        if stored and (begun != self.recipe or stored["identity"][1:] != self._identity()[1:]):
            raise another_run(request.out)
        self.fabric = launch(request.device)
        with self.fabric.rank_zero_first(local=True):
            training, self.validation_cases = _prepared_cases(self.plan, request.out)
        self.sampler = Sampler(training, self.card, self.recipe)
        self.epoch_steps = -(-self.sampler.steps_per_epoch // self.fabric.world_size)
        self.total_steps = request.steps or self.recipe.schedule.epochs * self.epoch_steps
        torch.manual_seed(self.recipe.seed)
        self.networks = initial_networks(self.plan, None if stored else request.pretrained)
        self.networks.to(self.fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.frozen = frozen_parts(self.networks, self.recipe)
        self.averaged = AveragedModel(self.networks, avg_fn=self._average, use_buffers=True).eval()
        objective = Objective(self.networks, self.card, self.recipe, self._gather)
        self.objective, self.optimiser = self.fabric.setup(objective, self._optimiser())
        self.state = _State(**stored["state"]) if stored else _State()
        for name, part in self._parts().items() if stored else ():
            part.load_state_dict(stored[name])

    def _parts(self) -> dict[str, Any]:
        return {"networks": self.networks, "averaged": self.averaged, "optimiser": self.optimiser}

    def _identity(self) -> tuple[object, ...]:
        cases = [[f"{case.domain}/{case.name}" for case in part] for part in (self.plan.training, self.plan.validation)]
        return self.recipe.model_dump_json(), [item.name for item in self.card.structures], cases

    def _average(self, averaged: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
        if not averaged.is_floating_point():
            return current
        return torch.lerp(
            current, averaged, min(self.recipe.schedule.averaging, self.state.step / (self.state.step + 9))
        )

    def _gather(self, rows: Tensor) -> Tensor:
        gathered: Any = self.fabric.all_gather(rows, sync_grads=rows.requires_grad)
        return torch.as_tensor(gathered).reshape(-1, *rows.shape[1:])

    def _optimiser(self) -> torch.optim.Optimizer:
        schedule = self.recipe.schedule
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, parameter in self.networks.named_parameters():
            groups.setdefault((".trunk." in name, parameter.ndim > 1), []).append(parameter)
        return torch.optim.AdamW(
            {
                "params": parameters,
                "peak": schedule.learning_rate * (schedule.trunk_rate_factor if trunk else 1),
                "weight_decay": schedule.weight_decay if decays else 0,
            }
            for (trunk, decays), parameters in groups.items()
        )

    def _progress(self) -> float:
        """The schedule fits whichever limit comes first."""
        by_time = self.state.seconds / (60 * self.request.minutes) if self.request.minutes else 0
        return min(max(self.state.step / self.total_steps, by_time), 1)

    def _step(self) -> dict[str, float]:
        state, rank = self.state, self.fabric.global_rank
        factor = one_cycle(self._progress()) if self.recipe.schedule.kind == "one-cycle" else state.rate_factor
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * factor
        self.networks.train(self._progress() <= 1 - self.recipe.schedule.fixed_statistics_share)
        for part in self.frozen:
            part.eval()
        random = np.random.default_rng([self.recipe.seed, state.step, rank, 1])
        torch.manual_seed(int(random.integers(2**62)))
        terms = self.objective(self.fabric.to_device(self.sampler.batch(state.step, rank)), random)
        self.optimiser.zero_grad()
        self.fabric.backward(terms["total"])
        self.fabric.clip_gradients(self.objective, self.optimiser, max_norm=2.0, error_if_nonfinite=False)
        self.optimiser.step()
        self.averaged.update_parameters(self.networks)
        state.step += 1
        values = {name: value.item() for name, value in terms.items()}
        if not math.isfinite(values["total"]):
            raise CddsaError(f"Training diverged at step {state.step}. Lower schedule.learning_rate, in a new folder.")
        return values

    def _validate(self, board: SummaryWriter | None) -> float:
        networks: Any = self.averaged.module
        state, schedule = self.state, self.recipe.schedule
        scores = self.fabric.broadcast(validation.validate(networks, self.card, self.validation_cases))
        improved = scores["dice"] > state.best
        state.best, state.stalled = max(state.best, scores["dice"]), 0 if improved else state.stalled + 1
        if state.stalled >= schedule.plateau_patience:
            state.rate_factor, state.stalled = state.rate_factor * schedule.plateau_factor, 0
        if board:
            for name, value in scores.items():
                board.add_scalar(f"validation/{name}", value, state.step)
            for name, batch in validation.pictures(networks, self.card, self.validation_cases).items():
                board.add_images(name, batch, state.step)
            tqdm.write(f"step {state.step}: " + ", ".join(f"{name} {value:.1f}" for name, value in scores.items()))
            self._save_checkpoint()
            # A one-cycle schedule ends at its best, and a few validation patients would only add noise to that.
            if improved or schedule.kind == "one-cycle":
                self._write_model(networks, scores)
        return float(scores["dice"])

    def _write_model(self, networks: Networks, scores: dict[str, float]) -> None:
        counts = ", ".join(f"{members[0].case.domain} ({len(members)})" for members in self.sampler.domains)
        minutes = f"{self.state.seconds / 60:.0f} minutes"
        batch = sum(self.sampler.counts) * self.fabric.world_size
        provenance = Provenance(
            training_data=f"Cases by domain: {counts}.",
            terms=self.plan.start.card.provenance.terms if self.plan.start else "",
            budget=f"{self.state.step} steps of {batch} pictures, {minutes}",
            recipe=self.recipe.model_dump(mode="json"),
            scores={f"validation {name}": round(value, 2) for name, value in scores.items()},
        )
        bank = (
            validation.style_bank(networks, self.card, self.sampler.domains)
            if self.recipe.losses.reconstruction
            else ()
        )
        card = self.card.model_copy(update={"provenance": provenance, "style_bank": bank})
        tensors = {name: tensor.cpu().numpy() for name, tensor in networks.state_dict().items()}
        write_model(Weights(card, tensors), self.request.out / MODEL_NAME)

    def _save_checkpoint(self) -> None:
        save_checkpoint(self.request.out / MODEL_NAME, self._identity(), asdict(self.state), self._parts())

    def fit(self) -> None:
        state, first = self.state, self.fabric.is_global_zero
        board = SummaryWriter(str(self.request.out / "tensorboard"), purge_step=state.step) if first else None
        started, saved = time.monotonic() - state.seconds, state.seconds
        layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=100,
            initial=100 * self._progress(),
            desc="Training",
            bar_format=layout,
            disable=None if first else True,
        ) as bar:
            while self._progress() < 1:
                terms = self._step()
                state.seconds = self.fabric.broadcast(time.monotonic() - started)
                bar.set_postfix(step=state.step, loss=f"{terms['total']:.3f}", refresh=False)
                bar.update(100 * self._progress() - bar.n)
                for name, value in terms.items() if board and state.step % 10 == 1 else ():
                    board.add_scalar(f"loss/{name}", value, state.step)  # type: ignore[union-attr]
                if self._progress() < 1 and state.step % (self.recipe.schedule.validate_every * self.epoch_steps) == 0:
                    self._validate(board)
                if first and state.seconds - saved > CHECKPOINT_SECONDS:
                    self._save_checkpoint()
                    saved = state.seconds
        self._validate(board)
        if board:
            board.close()
        self.fabric.barrier()


def train(request: TrainingRequest) -> Path:
    """Train, or go on with the run in `request.out`. Return the model file."""
    _Run(request).fit()
    return request.out / MODEL_NAME
