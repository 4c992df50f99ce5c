"""Pixels with their geometry and source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Kind = Literal["photograph", "volume"]
Progress = Callable[[float], None]
"""Told the finished share of a job. It may raise `CancelledError`."""


def no_progress(share: float) -> None:
    """The progress callback of a caller that shows none."""


@dataclass(frozen=True, eq=False)
class Scan:
    pixels: Array
    """A photograph, (H, W, 3) uint8, or a volume in its file's voxel order, slowest axis first."""
    affine: Array | None = None
    """From an index of a volume's `pixels` to LPS millimetres. None for photographs and bare arrays."""
    source: Path | None = None
    name: str = "scan"
    header: object = field(default=None, repr=False)
    """What the writer of the source's format needs to give a mask the same geometry."""
    synthetic: bool = False

    @property
    def kind(self) -> Kind:
        coloured = self.affine is None and self.pixels.shape[-1] == 3 and self.pixels.dtype == np.uint8
        return "photograph" if coloured else "volume"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a mask for this scan."""
        return tuple(self.pixels.shape[:2] if self.kind == "photograph" else self.pixels.shape)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Millimetres along each axis of `pixels`."""
        return None if self.affine is None else tuple(np.linalg.norm(self.affine[:3, :3], axis=0).tolist())

    @property
    def label(self) -> str:
        """What an error message calls this scan."""
        return self.name if self.source is None else str(self.source)
