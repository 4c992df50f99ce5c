"""From a series' frames to pixels and an affine."""

from pathlib import Path
from typing import Any

import numpy as np
from pydicom.pixels import apply_color_lut, pixel_array

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.files import formats, voxels
from napari_cddsa.files.dicom.frames import PIXEL_DATA, Frame, frame_count, read_header
from napari_cddsa.files.dicom.grouping import Series, like_the_first
from napari_cddsa.files.photographs import eight_bit_rgb

ROUNDING_MM = 0.12
"""How far a position written with one decimal can lie from the true one."""


def _fault(where: Path, cause: str) -> CddsaError:
    return CddsaError(f"{where}: {cause}. Export the whole series again.")


def _step(where: Path, series: Series) -> tuple[Array, Array]:
    """The first slice's position and the way to the next, fitted to all slices."""
    first = series.frames[0]
    normal = first.directions[:, 0]
    positions = np.array([frame.position for frame in series.frames])
    if len(positions) == 1:
        if first.thickness is None:
            raise _fault(where, "one slice with no thickness is not a volume")
        return positions[0], normal * first.thickness
    counts = np.arange(len(positions))
    step, origin = np.polyfit(counts, positions, 1)
    tolerance = min(max(ROUNDING_MM, 0.02 * float(step @ normal)), 0.25 * float(step @ normal))
    if np.linalg.norm(origin + np.outer(counts, step) - positions, axis=1).max() > tolerance:
        gaps = np.diff(positions @ normal)
        if np.ptp(gaps) <= tolerance:
            raise _fault(where, "the slices are not stacked along a straight line, or are unevenly spaced")
        if np.allclose(gaps / gaps.min(), np.round(gaps / gaps.min()), atol=0.1) and gaps.max() > 1.5 * gaps.min():
            raise _fault(where, f"a slice is missing after slice {gaps.argmax() + 1} of {len(positions)}")
        raise _fault(where, f"the slice spacing is uneven, from {gaps.min():.2f} to {gaps.max():.2f} mm")
    upright = normal * (step @ normal)
    if np.linalg.norm(step - upright) * counts[-1] < ROUNDING_MM:
        return positions.mean(0) - upright * counts[-1] / 2, upright
    return origin, step


def series_affine(where: Path, series: Series) -> Array:
    first = series.frames[0]
    if not all(frame.placed for frame in series.frames):
        raise _fault(where, "slices have no position, orientation or pixel spacing")
    if not like_the_first(series.frames).all():
        raise _fault(where, "the slices differ in orientation or size")
    if not np.allclose(first.directions[:, :0:-1].T.ravel(), first.orientation, atol=0.02):
        raise _fault(where, "the slices' row and column directions are not perpendicular unit vectors")
    affine = np.eye(4)
    affine[:3, 3], affine[:3, 0] = _step(where, series)
    affine[:3, 1:3] = first.directions[:, 1:] * first.spacing
    return voxels.checked_affine(where, affine)


def stored_values(frame: Frame) -> Array:
    dataset, index = frame.dataset, frame.index or 0
    syntax = dataset.file_meta.TransferSyntaxUID
    element: Any = dataset.get_item(PIXEL_DATA, keep_deferred=True)
    plain = element.is_raw and not (syntax.is_compressed or syntax.is_deflated) and syntax.is_little_endian
    with formats.reading(frame.path, "DICOM image"):
        if plain and dataset.BitsAllocated == 16 and dataset.SamplesPerPixel == 1:
            # The usual case, read in a tenth of the decoder's time.
            count, kind = dataset.Rows * dataset.Columns, "<i2" if dataset.PixelRepresentation else "<u2"
            values = np.fromfile(frame.path, kind, count, offset=element.value_tell + 2 * count * index)
            if unused := 16 - dataset.BitsStored:
                values <<= unused
                values >>= unused
            return values.reshape(dataset.Rows, dataset.Columns)
        whole = syntax.is_deflated or dataset.preamble is None
        return np.asarray(pixel_array(read_header(frame.path) if whole else frame.path, index=index))


def frame_values(frame: Frame) -> Array:
    """Rescaled, with bright as high."""
    values = stored_values(frame)
    if frame.dataset.PhotometricInterpretation == "MONOCHROME1":
        values = (-1 if frame.dataset.PixelRepresentation else 2**frame.dataset.BitsStored - 1) - values
    slope, intercept = frame.rescale
    return values if (slope, intercept) == (1, 0) else values * np.float32(slope) + np.float32(intercept)


def series_pixels(where: Path, series: Series) -> Array:
    shape = (len(series.frames), series.dataset.Rows, series.dataset.Columns)
    formats.check_size(where, shape, formats.MAX_VOXELS)
    if any(frame.index is None and frame_count(frame.dataset) > 1 for frame in series.frames):
        raise _fault(where, "a file holds several frames with no position of their own")
    pixels = None
    for number, frame in enumerate(series.frames):
        values = frame_values(frame)
        if pixels is None:
            pixels = np.empty(shape, values.dtype)
        elif not np.can_cast(values.dtype, pixels.dtype):
            pixels = pixels.astype(np.float32)
        pixels[number] = values
    assert pixels is not None
    return voxels.finite_voxels(where, pixels)


def photograph_pixels(frame: Frame) -> Array:
    dataset = frame.dataset
    formats.check_size(frame.path, (dataset.Rows, dataset.Columns), formats.MAX_PIXELS)
    if frame_count(dataset) > 1:
        raise CddsaError(f"{frame.path}: the file holds several pictures. Export the one you want as its own file.")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return eight_bit_rgb(apply_color_lut(stored_values(frame), dataset))
    return eight_bit_rgb(frame_values(frame))
