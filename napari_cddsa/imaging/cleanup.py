"""From a model's margins to a mask. A margin is a logit less its threshold: positive means inside."""

import math

import numpy as np
from scipy import ndimage, special

from napari_cddsa.core.card import Output, Structure
from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.frames import PhotographFrame, VolumeFrame
from napari_cddsa.imaging.regions import bounding_box, fill_holes, islands, largest_island


def _one_solid_shape(mask: Array, median_size: int) -> Array:
    if median_size > 1:
        mask = ndimage.uniform_filter(mask.astype(np.float32), median_size) > 0.5
    return fill_holes(largest_island(mask))


def photograph_labels(
    margins: Array, frame: PhotographFrame, structures: tuple[Structure, ...], output: Output
) -> Array:
    """(S, h, w) margins to labels on the photograph's pixels. A cup never leaves its disc."""
    labels = np.zeros(frame.shape, np.uint8)
    reach = 2 + math.ceil(output.median_size * frame.size / frame.box.side)
    for margin, structure in sorted(zip(margins, structures, strict=True), key=lambda pair: -len(pair[1].values)):
        found = bounding_box(margin > 0, reach)
        region = found and frame.region_under(found)
        if not region or not (part := labels[region]).size:
            continue
        mask = _one_solid_shape(frame.restore(margin.astype(np.float32), region) > 0, output.median_size)
        if any(set(structure.values) < set(other.values) for other in structures):
            mask &= part > 0
        np.copyto(part, structure.values[0], where=mask)
    return labels


def _settled(margin: Array, output: Output, slice_mm: float | None) -> Array:
    """Smooth across slices, and drop the islands that the model is least sure of."""
    if output.slice_smoothing_mm and slice_mm:
        smooth = ndimage.gaussian_filter1d(special.expit(margin), output.slice_smoothing_mm / slice_mm, axis=0)
        margin = special.logit(smooth.clip(1e-6, 1 - 1e-6))
    if output.island_fraction:
        numbered, count = islands(margin > 0)
        evidence = np.bincount(numbered[numbered > 0], np.tanh(margin[numbered > 0] / 2) ** 2, count + 1)
        weak = evidence < output.island_fraction * evidence.max()
        weak[0] = False
        margin[weak[numbered]] = -1
    return margin


def volume_labels(margins: Array, frame: VolumeFrame, structures: tuple[Structure, ...], output: Output) -> Array:
    """(slices, S, h, w) margins to labels in the scan's own voxel order. Where structures overlap, the surer wins."""
    labels = np.zeros([frame.shape[axis] for axis in np.argsort(frame.orientation.axes)], np.uint8)
    margins = margins.copy() if output.slice_smoothing_mm or output.island_fraction else margins
    reach = 1 + round(4 * output.slice_smoothing_mm / (frame.slice_mm or np.inf))
    for channel in margins.swapaxes(0, 1) if output.slice_smoothing_mm or output.island_fraction else ():
        if region := bounding_box(channel > 0, (reach, 2, 2)):
            channel[region] = _settled(channel[region].astype(np.float32), output, frame.slice_mm)
    values = np.array([structure.values[0] for structure in structures], np.uint8)
    for planes, target in zip(margins, frame.crop(labels), strict=True):
        if planes.max() > 0:
            restored = np.stack([frame.restore(plane.astype(np.float32, copy=False)) for plane in planes])
            target[:] = (restored.max(0) > 0) * (values[restored.argmax(0)] if len(values) > 1 else values[0])
    return labels
