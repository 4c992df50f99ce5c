"""How far two masks differ."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.regions import bounding_box

Spacing = tuple[float, ...] | None


class Distances(NamedTuple):
    assd: float
    """The mean distance from each surface point of either mask to the other mask's surface."""
    hd95: float
    """The larger of the two directions' 95th percentiles."""


def dice(first: Array, second: Array) -> float:
    """From 0 to 1. Two empty masks agree."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(np.logical_and(first, second)) / total) if total else 1.0


def surface_distances(first: Array, second: Array, spacing: Spacing = None) -> Distances:
    """If only one mask is empty, both distances are the diagonal of the image, so that a failure counts."""
    steps = np.array(spacing or (1.0,) * first.ndim)
    if not (first.any() and second.any()):
        worst = float(np.linalg.norm(steps * first.shape)) if first.any() or second.any() else 0.0
        return Distances(worst, worst)
    # An axis of length 1 would make every element a surface point.
    steps, first, second = steps[np.array(first.shape) > 1], first.squeeze() > 0, second.squeeze() > 0
    region = bounding_box(first | second) or ()
    points = [np.argwhere(mask[region] & ~ndimage.binary_erosion(mask[region])) * steps for mask in (first, second)]
    there, back = KDTree(points[1]).query(points[0])[0], KDTree(points[0]).query(points[1])[0]
    mean = np.concatenate([there, back]).mean()
    return Distances(float(mean), float(max(np.percentile(there, 95), np.percentile(back, 95))))


def added_path_length(before: Array, after: Array, spacing: Spacing = None) -> float:
    """The length of in-plane outline that `after` has and `before` lacks: what a reviewer had to draw."""
    region = bounding_box(np.logical_or(before, after))
    if region is None:
        return 0.0
    row_step, column_step = (spacing or (1.0, 1.0))[-2:]
    length = 0.0
    for axis, edge in ((-2, column_step), (-1, row_step)):
        old, new = (np.diff(mask[region].astype(np.int8), axis=axis, prepend=0, append=0) for mask in (before, after))
        length += edge * int(np.count_nonzero((new != 0) & (new != old)))
    return length


def psnr(first: Array, second: Array) -> float:
    """Of two 8-bit pictures, in dB."""
    error = np.mean((first.astype(np.float32) - second.astype(np.float32)) ** 2)
    return float(10 * np.log10(255**2 / max(float(error), 1e-6)))
