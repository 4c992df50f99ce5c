"""The arithmetic of style codes. It works on numpy arrays and on tensors alike."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from napari_cddsa.core.scan import Array

if TYPE_CHECKING:
    from torch import Tensor

OUTSIDE = 1.5
"""Beyond this `bank_distance`, a style counts as new to the model."""
Codes = TypeVar("Codes", Array, "Tensor")


def mix(weights: Codes, bank: Codes) -> Codes:
    """Eq. 8: weights (..., B) in [-1, 1] and a bank (B, Z) give codes (..., Z)."""
    return weights @ bank


def random_weights(random: np.random.Generator, count: int, bank_size: int, unit_length: bool = True) -> Array:
    """Eq. 8's weights. Unscaled, a sum over 24 codes is nearly three times the size of a real one."""
    weights = random.uniform(-1, 1, (count, bank_size)).astype(np.float32)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True) if unit_length else weights


def random_codes(seed: int, count: int, bank: Array, gaussian: bool = False) -> Array:
    """(count, Z), by Eq. 8 about the bank's centre. With no bank to mix, they come from the unit Gaussian."""
    random = np.random.default_rng(seed)
    if gaussian or len(bank) < 2:
        return random.standard_normal((count, bank.shape[1])).astype(np.float32)
    centre = bank.mean(0)
    return np.asarray(centre + mix(random_weights(random, count, len(bank)), bank - centre))


def bank_distance(code: Array, bank: Array) -> float:
    """To the nearest code, as a multiple of the gap that 95% of the bank's own codes stay within."""
    if len(bank) < 3:
        return 0.0
    gaps = np.sort(np.linalg.norm(bank[:, None] - bank, axis=2), axis=1)[:, 1]
    return float(np.linalg.norm(bank - code, axis=1).min() / max(np.percentile(gaps, 95), 1e-6))


def map_axes(bank: Array) -> tuple[Array, Array]:
    """The bank's centre (Z,) and its two main directions (2, Z). Rows beyond the bank's rank are arbitrary."""
    centre = bank.mean(0)
    directions = np.linalg.eigh((bank - centre).T @ (bank - centre))[1].T[::-1][:2]
    directions = np.pad(directions, ((0, 2 - len(directions)), (0, 0)))
    # The sign of an eigenvector is arbitrary, and the map should not flip when a code is added.
    return centre, directions * np.where(directions[[0, 1], np.abs(directions).argmax(1)] < 0, -1, 1)[:, None]
