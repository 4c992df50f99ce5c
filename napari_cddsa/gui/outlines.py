"""Masks drawn as outlines."""

import numpy as np

from napari_cddsa.core.scan import Array
from napari_cddsa.gui.layers import Layer
from napari_cddsa.imaging.frames import Region
from napari_cddsa.imaging.regions import bounding_box


def outline(mask: Layer, thickness: int) -> None:
    """napari traces the whole picture, which takes two seconds at 12 megapixels. Here it traces the labels alone."""
    trace = getattr(mask, "_calculate_contour", None)

    def trace_near_labels(labels: Array, region: Region) -> Array | None:
        assert trace
        if mask.contour < 1 or labels.ndim != 2:
            return trace(labels, region)  # type: ignore[no-any-return]
        traced = np.zeros_like(labels[region])
        if found := bounding_box(labels[region]):
            spans = zip(found, region, strict=True)
            traced[found] = trace(labels, tuple(slice(a.start + b.start, a.stop + b.start) for a, b in spans))
        return traced

    mask._calculate_contour, mask.contour = trace_near_labels, thickness
