"""Checks that every volume passes, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array

REVERSE_AXES = np.eye(4)[[2, 1, 0, 3]]
"""File formats count the fastest axis first, and numpy counts it last."""


def check_one_volume(path: Path, sizes: Sequence[int], components: int = 1) -> None:
    count = components * int(np.prod(sizes[3:]))
    if count != 1:
        raise CddsaError(f"{path}: the file holds several volumes ({count}). Save the one you want as its own file.")


def no_orientation(path: Path) -> CddsaError:
    return CddsaError(
        f"{path}: the file records no orientation, so left and right are unknown. Convert it again from the DICOM."
    )


def checked_affine(path: Path, affine: Array) -> Array:
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or lengths.min() <= 0 or abs(np.linalg.det(affine[:3, :3] / lengths)) < 0.1:
        raise CddsaError(f"{path}: the voxel spacing or direction in its header is not usable. Export it again.")
    return affine


def finite_voxels(path: Path, voxels: Array) -> Array:
    """Analysis tools write NaN for "no data"; it becomes 0."""
    if voxels.dtype.kind not in "buif":
        raise CddsaError(f"{path}: its voxels are colours or complex numbers. Save it as a grey magnitude image.")
    voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    if voxels.dtype.kind != "f":
        return voxels
    voxels = voxels.astype(np.float32, copy=False)
    finite = np.isfinite(voxels)
    if not finite.any():
        raise CddsaError(f"{path}: the file has no finite voxel values. Check the step that made it.")
    return voxels if finite.all() else np.where(finite, voxels, np.float32(0))


def is_sheared(affine: Array) -> bool:
    directions = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=2e-3)
