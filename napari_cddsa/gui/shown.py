"""How a scan lies in a layer, also in one that another reader opened."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, permutations
from pathlib import Path
from typing import Any

import numpy as np

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.lazy import LazyArray
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files.photographs import eight_bit_rgb
from napari_cddsa.files.scans import read_scan
from napari_cddsa.imaging.frames import Region
from napari_cddsa.imaging.orientation import Orientation

SAME_PICTURE = 0.995
SAMPLES = 20_000


@dataclass(frozen=True, eq=False)
class Shown:
    scan: Scan
    layout: Orientation
    """From the scan's voxel order to the layer's."""

    @classmethod
    def upright(cls, scan: Scan) -> "Shown":
        """Our own layers are in axial order, with no rotation: an oblique affine makes the brush miss its slice."""
        return cls(scan, Orientation.of(scan))

    def to_layer(self, array: Array) -> Array:
        return self.layout.to_axial(array)

    def to_scan(self, array: Array) -> Array:
        """A 2-D layer may stand for a volume of one slice."""
        return self.layout.to_stored(np.reshape(array, self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.scan.shape[axis] for axis in self.layout.axes)

    @property
    def from_axial(self) -> Orientation:
        """From axial order to the layer's."""
        sizes = (2, 3, 4)[: len(self.shape)]
        probe = self.to_layer(Orientation.of(self.scan).to_stored(np.empty(sizes)))
        return Orientation(
            tuple(map(sizes.index, probe.shape)), tuple(n for n, step in enumerate(probe.strides) if step < 0)
        )

    def axial_region(self, region: Region) -> Region:
        turn, spans = self.from_axial, {}
        for n, (span, size) in enumerate(zip(region, self.shape, strict=True)):
            start, stop, _ = span.indices(size)
            spans[turn.axes[n]] = slice(size - stop, size - start) if n in turn.flipped else slice(start, stop)
        return tuple(spans[axis] for axis in sorted(spans))

    def slice_number(self, view: Any, index: Array) -> int:
        """The view's slice at an index of the layer, or the nearest one."""
        if self.scan.kind == "photograph":
            return 0
        point = np.concatenate([np.zeros(3), np.round(index)])[-3:].astype(int).clip(0, np.subtract(self.shape, 1))
        axial = self.axial_region(tuple(slice(n, n + 1) for n in point))[0].start
        return int(np.clip(axial - view.placement.offset[0], 0, view.count - 1))

    def place(self, view: Any, plane: Callable[[int], Array], dtype: Any, ndim: int) -> tuple[Any, Array]:
        """Pictures on a model's grid, for a layer of `ndim` axes; and the matrix from their index to the image's."""
        turn, sizes = self.from_axial, (view.count, *view.grid)[-len(self.shape) :]
        matrix = np.eye(len(sizes) + 1)
        for n, axis in enumerate(turn.axes):
            scale, offset = view.placement.scale[axis], view.placement.offset[axis]
            matrix[n, n], matrix[n, -1] = (
                scale,
                self.shape[n] - 1 - offset - scale * (sizes[axis] - 1) if n in turn.flipped else offset,
            )
        if ndim == 2:
            return turn.to_axial(plane(0)) if len(sizes) == 2 else plane(0), matrix[-3:, -3:]
        across = turn.axes.index(0)

        def turned(position: int) -> Array:
            picture = plane(view.count - 1 - position if across in turn.flipped else position)
            return turn.to_axial(picture[None]).squeeze(across)

        return LazyArray(tuple(sizes[axis] for axis in turn.axes), np.dtype(dtype), turned, across), matrix


class UnlikeSourceError(CddsaError):
    """Another reader has put a DICOM series together in its own way."""


def _layout_of(scan: Scan, pixels: Array) -> Orientation | None:
    """The swaps and flips under which the scan looks like the layer. Readers differ in them and in scale."""
    ndim = len(scan.shape)
    random = np.random.default_rng(0)
    points = tuple(random.integers(size, size=SAMPLES) for size in pixels.shape[:ndim])
    found: tuple[float, Orientation | None] = SAME_PICTURE, None
    for axes in permutations(range(ndim)) if pixels.ndim == scan.pixels.ndim else ():
        for flipped in (each for count in range(ndim + 1) for each in combinations(range(ndim), count)):
            candidate = Orientation(axes, flipped).to_axial(scan.pixels)
            if candidate.shape == pixels.shape:
                ours, theirs = (np.nan_to_num(array[points].ravel().astype(float)) for array in (candidate, pixels))
                if np.array_equal(ours, theirs):
                    return Orientation(axes, flipped)
                if ours.std() and theirs.std() and (likeness := np.corrcoef(ours, theirs)[0, 1]) > found[0]:
                    found = likeness, Orientation(axes, flipped)
    return found[1]


def _bare_pixels(data: Any, rgb: bool, name: str, grey_photograph: bool) -> Array:
    pixels = np.asarray(data)
    if pixels.ndim - rgb not in ((2,) if rgb else (2, 3)) or pixels.dtype.kind not in "buif":
        raise CddsaError(f"{name}: its shape is {pixels.shape}. Choose one photograph, or one grey 3-D volume.")
    if rgb or (pixels.ndim == 2 and grey_photograph):
        return eight_bit_rgb(pixels)
    pixels = np.nan_to_num(pixels, posinf=0, neginf=0) if pixels.dtype.kind == "f" else pixels
    # As uint8, a volume three voxels wide would pass for a photograph.
    return pixels.reshape(-1, *pixels.shape[-2:]).astype(
        np.int16 if pixels.shape[-1] == 3 and pixels.dtype == np.uint8 else pixels.dtype, copy=False
    )


def recognise(data: Any, rgb: bool, name: str, source: Scan | Path | None, grey_photograph: bool = True) -> Shown:
    """With the source's geometry if the layer still shows that source; otherwise a bare array, with none."""
    pixels = _bare_pixels(data, rgb, name, grey_photograph)
    try:
        scan = read_scan(source) if isinstance(source, Path) else source
    except CddsaError:
        scan = None
    if scan and (layout := _layout_of(scan, pixels)):
        return Shown(scan, layout)
    if scan and hasattr(scan.header, "frames") and isinstance(source, Path):
        raise UnlikeSourceError(f"{source}: another reader has left out or misordered its slices. Open it with CDDSA.")
    return Shown.upright(Scan(pixels, name=name))
