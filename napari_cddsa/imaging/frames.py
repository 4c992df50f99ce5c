"""The preprocessing that training and inference share: from a scan's grid to a model's grid, and back."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from napari_cddsa.core.card import VolumeFraming
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.orientation import Orientation, axial_spacing
from napari_cddsa.imaging.regions import bounding_box

Region = tuple[slice, ...]
PERCENTILE_SAMPLE = 4_000_000
LARGEST_GRID = 4096
AIR_LEVEL = 24
"""Of 255."""
AIR_RIM = 3


def resize(plane: Array, shape: tuple[int, ...], method: Image.Resampling = Image.Resampling.BILINEAR) -> Array:
    """Resize a float32 or uint8 picture so that its outer edges stay put. Shrinking averages."""
    if plane.shape[:2] == tuple(shape):
        return plane
    # Averaging whole blocks first gives the same picture from a large one, several times as fast.
    return np.array(Image.fromarray(plane).resize((shape[1], shape[0]), method, reducing_gap=2))


@dataclass(frozen=True)
class Box:
    """A square of a photograph's pixels. It may reach past the edge."""

    top: int
    left: int
    side: int

    @classmethod
    def around(cls, row: float, column: float, side: float) -> "Box":
        """The centre is measured from the picture's outer corner."""
        whole = max(round(side), 2)
        return cls(round(row - whole / 2), round(column - whole / 2), whole)

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls.around(shape[0] / 2, shape[1] / 2, max(shape[:2]))

    @property
    def centre(self) -> tuple[float, float]:
        return self.top + self.side / 2, self.left + self.side / 2

    def inside(self, shape: tuple[int, ...]) -> Region:
        """The part that lies on the picture."""
        starts = zip((self.top, self.left), shape, strict=False)
        return tuple(slice(min(max(start, 0), size), min(max(start + self.side, 0), size)) for start, size in starts)


def disc_box(disc: Array, disc_fraction: float = 1.0) -> Box | None:
    """The square in which a disc fills `disc_fraction` of the side."""
    extent = bounding_box(disc)
    if extent is None:
        return None
    rows, columns = extent
    diameter = (rows.stop - rows.start + columns.stop - columns.start) / 2
    return Box.around((rows.start + rows.stop) / 2, (columns.start + columns.stop) / 2, diameter / disc_fraction)


@dataclass(frozen=True)
class PhotographFrame:
    box: Box
    size: int
    shape: tuple[int, ...]

    @property
    def region(self) -> Region:
        return self.box.inside(self.shape)

    def cut(self, array: Array, method: Image.Resampling = Image.Resampling.LANCZOS) -> Array:
        """The box at the model's size. Past the picture's edge, the edge is repeated."""
        part = array[self.region]
        starts = zip(self.region, (self.box.top, self.box.left), strict=True)
        margins = [(span.start - start, start + self.box.side - span.stop) for span, start in starts]
        if any(before or after for before, after in margins):
            part = np.pad(part, margins + [(0, 0)] * (array.ndim - 2), mode="edge")
        return resize(part, (self.size, self.size), method)

    def region_under(self, part: Region) -> Region:
        """The photograph's pixels under these rows and columns of the model's grid."""
        scale = self.box.side / self.size
        spans = zip(part, (self.box.top, self.box.left), self.region, strict=True)
        return tuple(
            slice(*np.clip([start + int(span.start * scale), start + round(span.stop * scale)], on.start, on.stop))
            for span, start, on in spans
        )

    def restore(self, plane: Array, region: Region | None = None) -> Array:
        """A picture on the model's grid, resized to the pixels of the box, or of a `region` within it."""
        rows, columns = region or self.region
        scale = self.size / self.box.side
        top, left = self.box.top, self.box.left
        edges = (columns.start - left, rows.start - top, columns.stop - left, rows.stop - top)
        x0, y0, x1, y1 = (min(edge * scale, self.size) for edge in edges)
        size = (columns.stop - columns.start, rows.stop - rows.start)
        return np.array(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR, (x0, y0, x1, y1)))


def intensity_window(volume: Array, percentiles: tuple[float, float]) -> tuple[float, float]:
    step = max(1, round((volume.size / PERCENTILE_SAMPLE) ** 0.5))
    values = volume[:, ::step, ::step].ravel()
    ranks = np.multiply(percentiles, (values.size - 1) / 100)
    around = np.array([np.floor(ranks), np.ceil(ranks)], int).clip(max=values.size - 1)
    # Most scans hold 16-bit integers, which a radix sort orders three times as fast as `np.percentile` does.
    ordered = np.sort(values, kind="stable") if values.itemsize <= 2 else np.partition(values, around.ravel())
    below, above = ordered[around].astype(float)
    low, high = (below + (above - below) * (ranks % 1)).tolist()
    return low, high if high > low else low + 1


def tissue_window(pictures: Array, least: int) -> Region | None:
    """The rows and columns of (N, h, w) pictures that hold more than air, widened to what a network takes anyway."""
    found = bounding_box(pictures.max(0) > AIR_LEVEL, AIR_RIM)
    spans = []
    for span, size in zip(found, pictures.shape[1:], strict=True) if found else ():
        length = min(max(-((span.start - span.stop) // 16) * 16, least), size)
        start = min(max((span.start + span.stop - length) // 2, 0), size - length)
        spans.append(slice(start, start + length))
    return tuple(spans) or None


@dataclass(frozen=True)
class VolumeFrame:
    orientation: Orientation
    shape: tuple[int, ...]
    """Of the volume in axial order."""
    region: Region
    """The part that is searched, in axial order."""
    grid: tuple[int, int]
    window: tuple[float, float]
    slice_mm: float | None

    @classmethod
    def of(cls, scan: Scan, framing: VolumeFraming, region: Region | None = None) -> "VolumeFrame":
        orientation = Orientation.of(scan)
        axial = orientation.to_axial(scan.pixels)
        spans = zip(region or (slice(None),) * 3, axial.shape, strict=True)
        region = tuple(slice(*span.indices(size)[:2]) for span, size in spans)
        if not axial[region].size:
            raise CddsaError(f"{scan.label}: the box and slice range hold no voxels. Widen them.")
        height, width = axial[region].shape[1:]
        spacing = axial_spacing(scan)
        if spacing and framing.spacing_mm:
            height = max(1, round(height * spacing[1] / framing.spacing_mm))
            width = max(1, round(width * spacing[2] / framing.spacing_mm))
        if max(height, width) > LARGEST_GRID:
            raise CddsaError(
                f"{scan.label}: a slice would be {height} x {width} of the model's pixels, over the limit of "
                f"{LARGEST_GRID}. Check the voxel spacing and its unit in the file."
            )
        window = intensity_window(axial, framing.percentiles)
        return cls(orientation, axial.shape, region, (height, width), window, spacing[0] if spacing else None)

    @property
    def region_shape(self) -> tuple[int, ...]:
        return tuple(span.stop - span.start for span in self.region)

    def crop(self, array: Array) -> Array:
        """The searched part of an array on the scan's grid, as a view in axial order."""
        return self.orientation.to_axial(array)[self.region]

    def cut(self, slices: Array) -> Array:
        """Slices of `crop` on the model's grid, as float32 from 0 to 255."""
        low, high = self.window
        scaled = slices.astype(np.float32, order="C")
        np.clip(scaled, low, high, out=scaled)
        scaled -= low
        scaled *= 255 / (high - low)
        return scaled if scaled.shape[1:] == self.grid else np.stack([resize(plane, self.grid) for plane in scaled])

    def restore(self, plane: Array) -> Array:
        return resize(plane, self.region_shape[1:])
