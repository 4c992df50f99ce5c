"""Tools that correct a mask. Each takes one structure's mask, in axial order, and returns a new one."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_cddsa.core.card import CUP, RIM
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.imaging import regions

Tool = Callable[[Array], Array]
Spacing = tuple[float, ...]
Change = tuple[tuple[Array, ...], Array]
"""Indices, and the new values there."""
ROUNDING = 1e-4


def _nearby(mask: Array, tool: Tool, margin: int | tuple[int, ...] = 1) -> Array:
    """Work in the mask's bounding box only."""
    result = np.zeros_like(mask)
    if region := regions.bounding_box(mask, margin):
        result[region] = tool(mask[region])
    return result


def _reach(distance: float, spacing: Spacing) -> tuple[int, ...]:
    return tuple(int(abs(distance) / step) + 2 for step in spacing)


def delete_island(mask: Array, point: tuple[int, ...]) -> Array:
    region = regions.bounding_box(mask)
    if region is None or not all(0 <= n < size for n, size in zip(point, mask.shape, strict=True)) or not mask[point]:
        raise CddsaError("There is no island there. Click inside the one that you want to delete.")
    numbered, result = regions.islands(mask[region])[0], mask.copy()
    result[region] &= numbered != numbered[tuple(n - span.start for n, span in zip(point, region, strict=True))]
    return result


def keep_largest(mask: Array) -> Array:
    return _nearby(mask, regions.largest_island)


def fill_holes(mask: Array) -> Array:
    """On each slice, as they are seen."""
    return _nearby(
        mask,
        lambda part: np.reshape([regions.fill_holes(each) for each in part.reshape(-1, *part.shape[-2:])], part.shape),
    )


def smooth(mask: Array, size: float, spacing: Spacing) -> Array:
    sigma = [size / step for step in spacing]
    return _nearby(
        mask, lambda part: ndimage.gaussian_filter(part.astype(np.float32), sigma) >= 0.5, _reach(3 * size, spacing)
    )


def grow(mask: Array, margin: float, spacing: Spacing) -> Array:
    """A negative margin shrinks."""

    def near(part: Array) -> Array:
        if not part.any():
            return part
        return np.asarray(ndimage.distance_transform_edt(~part, spacing) <= abs(margin) + ROUNDING)

    return _nearby(mask, near if margin >= 0 else lambda part: ~near(~part), _reach(max(margin, 0), spacing))


def clear_beyond(mask: Array, index: int, above: bool) -> Array:
    """The slice itself stays."""
    result = mask.copy()
    result[slice(index + 1, None) if above else slice(index)] = False
    return result


def _between(first: Array, last: Array, share: float, spacing: Spacing) -> Array:
    """Blend the two shapes' signed distances, moved onto one centre so that shapes far apart still join."""
    way = np.subtract(ndimage.center_of_mass(last), ndimage.center_of_mass(first))
    blend = np.zeros(first.shape)
    for plane, weight, shift in ((first, 1 - share, way * share), (last, share, way * (share - 1))):
        padded = np.pad(plane, 1)
        depth = ndimage.distance_transform_edt(padded, spacing) - ndimage.distance_transform_edt(~padded, spacing)
        blend += weight * ndimage.shift(depth, shift, order=1, mode="nearest")[1:-1, 1:-1]
    return blend > 0


def interpolate(mask: Array, spacing: Spacing) -> Array:
    """Fill the empty slices between drawn ones."""

    def filled(part: Array) -> Array:
        result = part.copy()
        for first, last in pairwise(np.flatnonzero(part.any((1, 2)))):
            for index in range(first + 1, last):
                result[index] = _between(part[first], part[last], (index - first) / (last - first), spacing[1:])
        return result

    return _nearby(mask, filled)


def difference(labels: Array, edited: Array) -> Change:
    changed = labels != edited
    region = regions.bounding_box(changed) or (slice(0, 0),) * labels.ndim
    indices = tuple(axis + span.start for axis, span in zip(np.nonzero(changed[region]), region, strict=True))
    return indices, edited[indices]


def edit(labels: Array, value: int, tool: Tool, fundus: bool = False) -> Array:
    """Apply a tool to one value's structure. Others are not painted over; a cup stays in its disc."""
    disc, cup = fundus and value == RIM, fundus and value == CUP
    before = labels > 0 if disc else labels == value
    after, edited = tool(before), labels.copy()
    np.putmask(edited, before & ~after, RIM if cup else 0)
    np.putmask(edited, after & (labels == (RIM if cup else 0)), value)
    return edited
