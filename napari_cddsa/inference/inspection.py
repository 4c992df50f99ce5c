"""Did anatomy and style come apart? What happens to pictures and masks when one of them is changed."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from torch import Tensor

from napari_cddsa.core.card import ModelCard
from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.metrics import dice, psnr
from napari_cddsa.imaging.regions import structure_mask
from napari_cddsa.inference.model import Model
from napari_cddsa.inference.prediction import Encoding
from napari_cddsa.inference.views import View, repainted


def bank_codes(card: ModelCard) -> Array:
    """(B, Z)."""
    return np.array([entry.code for entry in card.style_bank], np.float32).reshape(-1, card.architecture.style_size)


def restyled_view(model: Model, result: Encoding, code: Array) -> View:
    return repainted(result.view, lambda _, numbers: np.stack([model.restyle_slice(result, code, n) for n in numbers]))


def labels_of(model: Model, view: View) -> Array:
    return view.labels(model.margins(view))


def mask_agreement(first: Array, second: Array, card: ModelCard) -> float:
    """Mean Dice over the structures."""
    pairs = ((structure_mask(labels, each.values) for labels in (first, second)) for each in card.structures)
    return float(np.mean([dice(*pair) for pair in pairs]))


def _masks(model: Model, anatomy: Tensor) -> Array:
    """(S, h, w), before any clean-up."""
    return model.runner.margins_of_anatomy(anatomy)[0].numpy() > 0


def _agreement(first: Array, second: Array) -> float:
    return float(np.mean([dice(*pair) for pair in zip(first, second, strict=True)]))


def muted_anatomy(result: Encoding, index: int, muted: Collection[int]) -> Tensor:
    """A muted channel holds its own mean: it says nothing about where things are."""
    anatomy = result.slice_anatomy(index)
    if muted:
        anatomy = anatomy.clone()
        anatomy[:, list(muted)] = anatomy[:, list(muted)].mean((2, 3), keepdim=True)
    return anatomy


def paint_slice(model: Model, result: Encoding, code: Array, index: int, muted: Collection[int] = ()) -> Array:
    painted = model.paint(result, muted_anatomy(result, index, muted), code)
    return model.picture(painted)


class Inspection(NamedTuple):
    """Of one slice, on the model's grid."""

    original: Array
    reconstruction: Array
    difference: Array
    psnr: float
    restyled: Array
    anatomy_again: Array
    drift: Array
    """(T,): Eq. 10 for each channel."""
    masks: Array
    masks_again: Array
    """Of the restyled picture; with muted channels, straight from what is left of the anatomy."""
    dice: float


def inspect(model: Model, result: Encoding, code: Array, index: int = 0, muted: Collection[int] = ()) -> Inspection:
    original = np.rint(result.view.pictures(slice(index, index + 1))[0]).astype(np.uint8)
    reconstruction = model.restyle_slice(result, result.style, index)
    anatomy, left = result.slice_anatomy(index), muted_anatomy(result, index, muted)
    painted = model.paint(result, left, code)
    again = model.runner.anatomy(painted)
    masks, masks_again = _masks(model, anatomy), _masks(model, left if muted else again)
    return Inspection(
        original,
        reconstruction,
        np.abs(original.astype(np.int16) - reconstruction).astype(np.uint8),
        psnr(original, reconstruction),
        model.picture(painted),
        again[0].numpy(),
        (again - anatomy).abs().mean((0, 2, 3)).numpy(),
        masks,
        masks_again,
        _agreement(masks, masks_again),
    )


def channel_effects(model: Model, result: Encoding, index: int = 0) -> Array:
    """(T,): the Dice that the slice's mask loses when each channel alone is muted."""
    masks = _masks(model, result.slice_anatomy(index))
    channels = range(model.card.architecture.anatomy_channels)
    return np.array([1 - _agreement(masks, _masks(model, muted_anatomy(result, index, [n]))) for n in channels])
