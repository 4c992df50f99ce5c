"""The arithmetic of style codes. It works on numpy arrays and on tensors alike."""

from typing import TypeVar

import numpy as np
from torch import Tensor

from napari_cddsa.core.scan import Array

Codes = TypeVar("Codes", Array, Tensor)


def mix(weights: Codes, bank: Codes) -> Codes:
    """Eq. 8: weights (..., B) in [-1, 1] and a bank (B, Z) give codes (..., Z)."""
    return weights @ bank


def random_weights(random: np.random.Generator, count: int, bank_size: int, unit_length: bool = True) -> Array:
    """Eq. 8's weights. Unscaled, a sum over 24 codes is nearly three times the size of a real one."""
    weights = random.uniform(-1, 1, (count, bank_size)).astype(np.float32)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True) if unit_length else weights
