"""A scan as a model sees it. This is the one place where photographs and volumes differ."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from napari_cddsa.core.card import ModelCard
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.cleanup import photograph_labels, volume_labels
from napari_cddsa.imaging.frames import PhotographFrame, VolumeFrame
from napari_cddsa.networks.windows import intensity_range, style_window, to_input

STYLE_CANDIDATES = 24


@dataclass(frozen=True)
class Placement:
    """Where the model's grid lies: index * scale + offset is an index of the photograph, or of the axial volume."""

    scale: tuple[float, ...]
    offset: tuple[float, ...]


def _placement(starts: Sequence[int], lengths: Sequence[int], grid: Sequence[int]) -> Placement:
    scale = np.divide(lengths, grid)
    return Placement(tuple(scale.tolist()), tuple((np.add(starts, (scale - 1) / 2)).tolist()))


class _Slices:
    def pictures(self, slices: slice) -> Array:
        raise NotImplementedError

    def picture(self, index: int) -> Array:
        return np.asarray(self.pictures(slice(index, index + 1))[0])


class PhotographView(_Slices):
    count = 1
    anchored = has_air = False
    suffix = ".png"

    def __init__(self, scan: Scan, card: ModelCard, frame: PhotographFrame) -> None:
        self.scan, self.card, self.frame = scan, card, frame
        self.grid = (frame.size, frame.size)
        self.placement = _placement((frame.box.top, frame.box.left), (frame.box.side,) * 2, self.grid)
        self._picture = frame.cut(scan.pixels)
        rows, columns = frame.region
        self.extent = f"only rows {rows.start} to {rows.stop - 1} and columns {columns.start} to {columns.stop - 1}"

    def pictures(self, slices: slice) -> Array:
        """(1, h, w, 3), from 0 to 255."""
        return self._picture[None][slices]

    def style_window(self) -> Tensor:
        return to_input(self.pictures(slice(None)), self.card.framing)

    def labels(self, margins: Array) -> Array:
        return photograph_labels(margins[0], self.frame, self.card.structures, self.card.output)

    def unstack(self, pictures: Array) -> Array:
        return np.asarray(pictures[0])

    def on_scan_grid(self, pictures: Array) -> Array:
        """The photograph, with its crop replaced."""
        pixels = self.scan.pixels.copy()
        pixels[self.frame.region] = self.frame.restore(pictures)
        return pixels


class VolumeView(_Slices):
    anchored = has_air = True
    suffix = ".nii.gz"
    extent = "the whole volume"

    def __init__(self, scan: Scan, card: ModelCard, frame: VolumeFrame) -> None:
        self.scan, self.card, self.frame = scan, card, frame
        self.count, self.grid = frame.region_shape[0], frame.grid
        starts = [span.start for span in frame.region]
        self.placement = _placement(starts, frame.region_shape, (self.count, *self.grid))

    def pictures(self, slices: slice) -> Array:
        """(slices, h, w), from 0 to 255."""
        return self.frame.cut(self.frame.crop(self.scan.pixels)[slices])

    def style_window(self) -> Tensor:
        candidates = self.pictures(slice(None, None, -(-self.count // STYLE_CANDIDATES)))
        air = intensity_range(self.card.framing)[0]
        return style_window(to_input(candidates, self.card.framing), self.card.architecture.input_size, air)

    def labels(self, margins: Array) -> Array:
        return volume_labels(margins, self.frame, self.card.structures, self.card.output)

    def unstack(self, pictures: Array) -> Array:
        return pictures

    def on_scan_grid(self, pictures: Array) -> Array:
        """uint8, in the scan's own voxel order."""
        pixels = np.zeros(self.scan.shape, np.uint8)
        for target, picture in zip(self.frame.crop(pixels), pictures, strict=True):
            target[:] = self.frame.restore(picture)
        return pixels


View = PhotographView | VolumeView


def repainted(view: View, paint: Callable[[Array, range], Array]) -> View:
    """The same view with other pictures. `paint` gets the view's own pictures and their slice numbers."""
    other = copy(view)
    other.pictures = lambda slices: paint(view.pictures(slices), range(view.count)[slices])  # type: ignore[method-assign]
    return other
