"""Did anatomy and style come apart? What happens to pictures and masks when one of them is changed."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from torch import Tensor

from napari_cddsa.core.card import ModelCard
from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.metrics import dice, psnr
from napari_cddsa.imaging.regions import structure_mask
from napari_cddsa.inference.easel import mute
from napari_cddsa.inference.model import Model
from napari_cddsa.inference.prediction import Encoding
from napari_cddsa.inference.views import View, repainted
from napari_cddsa.networks.windows import to_pictures, unpad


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


def _masks(result: Encoding, padded_anatomy: Tensor) -> Array:
    """(S, h, w), before any clean-up."""
    return unpad(result.runner.margins_of_anatomy(padded_anatomy), result.view.grid)[0].numpy() > 0


def _agreement(first: Array, second: Array) -> float:
    return float(np.mean([dice(*pair) for pair in zip(first, second, strict=True)]))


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
    original = np.rint(result.view.picture(index)).astype(np.uint8)
    reconstruction = model.restyle_slice(result, result.style, index)
    anatomy, grid = result.padded_anatomy(index), result.view.grid
    painted = unpad(model.paint(result, code, index, muted), grid)
    again = model.runner.anatomy(painted)
    masks, masks_again = _masks(result, anatomy), _masks(result, mute(anatomy, muted) if muted else again)
    return Inspection(
        original,
        reconstruction,
        np.abs(original.astype(np.int16) - reconstruction).astype(np.uint8),
        psnr(original, reconstruction),
        to_pictures(painted, model.card.framing)[0],
        unpad(again, grid)[0].numpy(),
        unpad(again - anatomy, grid).abs().mean((0, 2, 3)).numpy(),
        masks,
        masks_again,
        _agreement(masks, masks_again),
    )


def channel_effects(model: Model, result: Encoding, index: int = 0) -> Array:
    """(T,): the Dice that the slice's mask loses when each channel alone is muted."""
    anatomy, channels = result.padded_anatomy(index), range(model.card.architecture.anatomy_channels)
    masks = _masks(result, anatomy)
    return np.array([1 - _agreement(masks, _masks(result, mute(anatomy, [n]))) for n in channels])
