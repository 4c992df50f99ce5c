"""Between a volume's stored voxel order and axial order: slices up, rows to the back, columns to the patient's left."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from napari_cddsa.core.scan import Array, Scan


@dataclass(frozen=True)
class Orientation:
    """Only swaps and flips, so no voxel is interpolated and the way back is exact."""

    axes: tuple[int, ...]
    flipped: tuple[int, ...] = ()

    @classmethod
    def of(cls, scan: Scan) -> "Orientation":
        if scan.affine is None:
            return cls(tuple(range(len(scan.shape))))
        cosines = (scan.affine[:3, :3] / scan.spacing)[::-1]
        axes = max(permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(n for n in range(3) if cosines[n, axes[n]] < 0))

    def to_axial(self, array: Array) -> Array:
        return np.flip(array.transpose(*self.axes, *range(len(self.axes), array.ndim)), self.flipped)

    def to_stored(self, array: Array) -> Array:
        return np.flip(array, self.flipped).transpose(*np.argsort(self.axes), *range(len(self.axes), array.ndim))


def axial_spacing(scan: Scan) -> tuple[float, ...] | None:
    spacing = scan.spacing
    return None if spacing is None else tuple(spacing[axis] for axis in Orientation.of(scan).axes)
