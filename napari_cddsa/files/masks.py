"""Masks in and out, always on their scan's grid."""

import os
from pathlib import Path

import numpy as np

from napari_cddsa.core.card import CUP
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.photograph_masks import read_indexed_picture, read_photograph_mask, write_photograph_mask
from napari_cddsa.files.scans import check_exists, read_scan
from napari_cddsa.imaging.regrid import regrid, same_grid

FilePath = str | os.PathLike[str]


def as_labels(array: Array, where: object) -> Array:
    if array.dtype == np.uint8:
        return array
    labels = np.clip(array, 0, 255).round().astype(np.uint8)
    if not np.allclose(labels, array, atol=1e-3, rtol=0):
        raise CddsaError(f"{where}: a mask holds whole numbers from 0 to 255, and this does not. Is it an image?")
    return labels


def _check_shape(where: object, shape: tuple[int, ...], scan: Scan) -> None:
    if shape != scan.shape:
        raise CddsaError(
            f"{where}: the mask is on another grid: its shape is {shape}, and that of {scan.label} is {scan.shape}. "
            "Check that they belong together."
        )


def _read_label_volume(path: Path, scan: Scan, resample: bool) -> Array:
    mask = read_scan(path)
    labels = as_labels(mask.pixels, path)
    if labels.max() == 255 and not ((labels > 0) & (labels < 255)).any():
        labels = labels // 255
    if mask.affine is None or scan.affine is None:
        _check_shape(path, labels.shape, scan)
        return labels
    if not resample and not same_grid(mask, scan):
        raise CddsaError(f"{path}: the mask is on another grid than {scan.label}. Resample it to the image.")
    moved = regrid(labels, mask.affine, scan)
    if labels.any() and not moved.any():
        raise CddsaError(f"{path}: the mask does not overlap {scan.label}. Check that they belong together.")
    return moved


def read_mask(
    path: FilePath, scan: Scan, structure: str | None = None, *, cup: Path | None = None, resample: bool = True
) -> Array:
    """Read a label file, an RTSTRUCT or a DICOM SEG onto the scan's grid, as uint8.

    `structure` picks one by name from a DICOM file. `cup` is a fundus mask's separate cup file.
    """
    path = Path(path).expanduser()
    check_exists(path)
    suffix = formats.suffix_of(path)
    if (suffix in formats.PHOTOGRAPH) != (scan.kind == "photograph"):
        raise CddsaError(
            f"{path}: this is not a mask for the {scan.kind} {scan.label}. Check that they belong together."
        )
    if suffix in formats.PHOTOGRAPH:
        labels = read_photograph_mask(path)
        _check_shape(path, labels.shape, scan)
        return labels if cup is None else np.where(read_mask(cup, scan) > 0, np.uint8(CUP), labels)
    if suffix in formats.NIFTI + formats.ITK:
        return _read_label_volume(path, scan, resample)
    from napari_cddsa.files.dicom.structures import read_structure

    return read_structure(path, scan, structure)


def read_own_mask(path: Path, scan: Scan) -> Array:
    """A file that `write_mask` made for this scan, value for value, with no guess at a convention."""
    check_exists(path)
    labels = read_indexed_picture(path) if scan.kind == "photograph" else read_scan(path).pixels
    _check_shape(path, labels.shape, scan)
    return as_labels(labels, path)


def refuse_overwriting(path: Path, *inputs: Path | None) -> None:
    if any(source and path.exists() and source.exists() and path.samefile(source) for source in inputs):
        raise CddsaError(f"{path}: this is an input, and it is never overwritten. Choose another name.")


def write_volume(array: Array, scan: Scan, path: Path, note: str = "") -> None:
    suffix = formats.suffix_of(path)
    if suffix in formats.NIFTI:
        from napari_cddsa.files.nifti import write_nifti

        write_nifti(array, scan, path, note)
    elif suffix in formats.ITK:
        from napari_cddsa.files.itk_volumes import write_itk_volume

        write_itk_volume(array, scan, path, note)
    else:
        raise CddsaError(f"{path}: a volume cannot be saved in this format. End the name with .nii.gz, .nrrd or .mha.")


def checked_labels(labels: Array, scan: Scan, path: Path) -> Array:
    """Labels that fit the scan, for a path that is none of the scan's files."""
    _check_shape(path, np.shape(labels), scan)
    refuse_overwriting(path, scan.source, *(frame.path for frame in getattr(scan.header, "frames", ())))
    return as_labels(np.asarray(labels), path)


def write_mask(labels: Array, scan: Scan, path: FilePath) -> None:
    """Save labels with the scan's geometry: PNG or TIFF for a photograph; NIfTI, NRRD or MHA for a volume."""
    path = Path(path).expanduser()
    labels = checked_labels(labels, scan, path)
    if scan.kind == "photograph":
        write_photograph_mask(labels, path)
    else:
        write_volume(labels, scan, path)
