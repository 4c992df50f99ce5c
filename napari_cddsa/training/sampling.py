"""Batches. Each depends only on the seed, the step and the rank, so a resumed run sees what it would have seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_cddsa.core.card import ModelCard
from napari_cddsa.core.scan import Array
from napari_cddsa.networks.windows import intensity_range, multiple_of_16, pad_to, to_input
from napari_cddsa.training.appearance import change_appearance
from napari_cddsa.training.cache import Prepared
from napari_cddsa.training.geometry import Window, cut_window, random_window, tight_crop
from napari_cddsa.training.recipe import Recipe


class Batch(NamedTuple):
    images: Tensor
    plain: Tensor
    """The same windows in their domain's own appearance, for the contrastive loss."""
    labels: Tensor
    domains: Tensor


def _scaled(images: Sequence[Tensor], card: ModelCard) -> Tensor:
    low, high = intensity_range(card.framing)
    return (torch.stack(list(images)) * (high - low) + low).contiguous(memory_format=torch.channels_last)


class Sampler:
    def __init__(self, cases: Sequence[Prepared], card: ModelCard, recipe: Recipe) -> None:
        self.card, self.recipe = card, recipe
        names = sorted({item.case.domain for item in cases})
        self.domains = [[item for item in cases if item.case.domain == name] for name in names]
        roots = np.sqrt([len(members) for members in self.domains])
        self.counts = [recipe.batch_per_domain] * len(names)
        if recipe.batch_size:
            self.counts = np.maximum(np.round(recipe.batch_size * roots / roots.sum()), 2).astype(int).tolist()
        labelled = sum(max(int(np.isfinite(item.centres[:, 0]).sum()), 1) for item in cases)
        self.steps_per_epoch = -(-labelled // sum(self.counts))

    def batch(self, step: int, rank: int = 0) -> Batch:
        random = np.random.default_rng([self.recipe.seed, step, rank])
        domains = np.repeat(np.arange(len(self.counts)), self.counts)
        members = (self.domains[domain] for domain in domains)
        plain, labels = zip(*(self._draw(random, each[random.integers(len(each))]) for each in members), strict=True)
        images = [
            change_appearance(random, *pair, self.recipe.augmentation) for pair in zip(plain, labels, strict=True)
        ]
        return Batch(_scaled(images, self.card), _scaled(plain, self.card), torch.stack(labels), torch.tensor(domains))

    def _draw(self, random: np.random.Generator, item: Prepared) -> tuple[Tensor, Tensor]:
        augmentation = self.recipe.augmentation
        labelled = np.flatnonzero(np.isfinite(item.centres[:, 0]))
        anywhere = not labelled.size or random.random() < augmentation.unlabelled_share
        index = random.integers(len(item.centres)) if anywhere else random.choice(labelled)
        plane = item.load()[index]
        shape = np.array(plane.shape[:2])
        centre: Array = random.uniform(0.15, 0.85, 2) * shape if anywhere else item.centres[index]
        if self.card.kind == "volume":
            # The structure may lie anywhere in the window, and the window stays on the slice.
            centre = centre + random.uniform(-0.3, 0.3, 2) * item.side
            centre = np.clip(centre, np.minimum(item.side, shape) / 2, np.maximum(shape - item.side / 2, shape / 2))
        elif not anywhere and random.random() < augmentation.tight_crop:
            plane, centre = tight_crop(random, plane, centre)
        repeat_edge = self.card.kind == "photograph" and random.random() < 0.85
        window = random_window(random, centre, item.side, augmentation, repeat_edge)
        return cut_window(plane, window, self.card.architecture.input_size)


def whole_case(item: Prepared, card: ModelCard) -> tuple[Tensor, Tensor]:
    """A case with no augmentation: a photograph's centred crop, or every slice of a volume."""
    stack = item.load()
    if card.kind == "photograph":
        row, column = item.centres[0] if np.isfinite(item.centres).all() else np.array(stack.shape[1:3]) / 2
        image, labels = cut_window(stack[0], Window(row, column, item.side), card.architecture.input_size)
        return _scaled([image], card), labels[None]
    height, width = (multiple_of_16(size) for size in stack.shape[1:3])
    images, _ = pad_to(to_input(stack[..., :-1], card.framing), height, width, intensity_range(card.framing)[0])
    return images, pad_to(torch.tensor(stack[:, None, ..., -1]), height, width, 0)[0][:, 0]
