"""Connected regions of a mask."""

import numpy as np
from scipy import ndimage

from napari_cddsa.core.scan import Array


def bounding_box(mask: Array, margin: int | tuple[int, ...] = 0) -> tuple[slice, ...] | None:
    """The box of the non-zero elements, grown by `margin` as far as the array allows."""
    spans: list[slice] = []
    for axis, extra in enumerate(np.broadcast_to(margin, mask.ndim).tolist()):
        others = tuple(n for n in range(mask.ndim) if n != axis)
        filled = np.flatnonzero(mask[tuple(spans)].any(axis=others))
        if not filled.size:
            return None
        spans.append(slice(max(int(filled[0]) - extra, 0), min(int(filled[-1]) + 1 + extra, mask.shape[axis])))
    return tuple(spans)


def islands(mask: Array) -> tuple[Array, int]:
    """Number the regions. Elements that touch at a corner belong together."""
    numbered, count = ndimage.label(mask, np.ones((3,) * mask.ndim))
    return numbered, int(count)


def largest_island(mask: Array) -> Array:
    numbered, count = islands(mask)
    if count < 2:
        return mask.astype(bool)
    return np.asarray(numbered == np.bincount(numbered.ravel())[1:].argmax() + 1)


def fill_holes(mask: Array) -> Array:
    """Fill what the background cannot reach from outside."""
    outside, _ = ndimage.label(np.pad(mask == 0, 1, constant_values=True))
    return np.asarray(outside != outside.flat[0])[(slice(1, -1),) * mask.ndim]


def structure_mask(labels: Array, values: tuple[int, ...]) -> Array:
    mask: Array = labels == values[0]
    for value in values[1:]:
        mask |= labels == value
    return mask
