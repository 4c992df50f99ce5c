"""Moving a volume onto another scan's grid through their affines."""

import numpy as np
from scipy import ndimage

from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.orientation import Orientation

TOLERANCE_VOXELS = 0.1


def _corners(shape: tuple[int, ...]) -> Array:
    """(4, 8) homogeneous indices."""
    corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape)[:, None] - 1)
    return np.vstack([corners, np.ones(8)])


def _reordering(shape: tuple[int, ...], affine: Array, target: Scan) -> Orientation | None:
    """The swaps and flips that give the target's grid, if any do."""
    assert target.affine is not None
    mapping = np.linalg.solve(affine, target.affine)
    axes = tuple(np.abs(mapping[:3, :3]).argmax(axis=0).tolist())
    if sorted(axes) != [0, 1, 2] or tuple(shape[axis] for axis in axes) != target.shape:
        return None
    flipped = tuple(n for n in range(3) if mapping[axes[n], n] < 0)
    corners = _corners(target.shape)
    expected = [target.shape[n] - 1 - corners[n] if n in flipped else corners[n] for n in range(3)]
    close = np.allclose((mapping @ corners)[list(axes)], expected, atol=TOLERANCE_VOXELS, rtol=0)
    return Orientation(axes, flipped) if close else None


def same_grid(scan: Scan, other: Scan) -> bool:
    """Whether two volumes have their voxels at the same places, in whatever order."""
    return scan.affine is not None and _reordering(scan.shape, scan.affine, other) is not None


def regrid(array: Array, affine: Array, target: Scan, linear: bool = False) -> Array:
    """Exact where only the voxel order differs; otherwise by the nearest voxel, or `linear` for an image."""
    assert target.affine is not None
    if reordering := _reordering(array.shape, affine, target):
        return np.ascontiguousarray(reordering.to_axial(array))
    mapping = np.linalg.solve(affine, target.affine)
    return np.asarray(
        ndimage.affine_transform(array, mapping, output_shape=target.shape, order=int(linear), mode="grid-constant")
    )
