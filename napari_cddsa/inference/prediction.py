"""What a model makes of one scan."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from torch import Tensor

from napari_cddsa.core.lazy import LazyArray
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.frames import Box
from napari_cddsa.imaging.measurements import Measurements, measure
from napari_cddsa.inference.easel import Easel
from napari_cddsa.inference.runner import Runner
from napari_cddsa.inference.views import PhotographView, View
from napari_cddsa.networks.windows import to_input, unpad

KEPT_ANATOMY_BYTES = 128 << 20


def _anatomy_of(runner: Runner, view: View, index: int) -> Tensor:
    return runner.anatomy(to_input(view.picture(index)[None], view.card.framing))


@dataclass(frozen=True, eq=False)
class Encoding:
    """A scan split into anatomy and style. Each part is computed when it is first needed."""

    view: View
    runner: Runner

    @property
    def scan(self) -> Scan:
        return self.view.scan

    @property
    def box(self) -> Box | None:
        """The crop of a photograph."""
        return self.view.frame.box if isinstance(self.view, PhotographView) else None

    @cached_property
    def _style_window(self) -> Tensor:
        return self.view.style_window()

    @cached_property
    def style(self) -> Array:
        """(Z,): the encoder's mean."""
        style = self.runner.style(self._style_window)[0].numpy()
        style.flags.writeable = False
        return style

    @cached_property
    def padded_anatomy(self) -> Callable[[int], Tensor]:
        """(1, T, h', w') for a slice's number. Recent slices are kept."""
        size = 4 * self.view.card.architecture.anatomy_channels * math.prod(self.runner.padded_grid(self.view.grid))
        return lru_cache(max(KEPT_ANATOMY_BYTES // size, 2))(partial(_anatomy_of, self.runner, self.view))

    def slice_anatomy(self, index: int) -> Tensor:
        """(1, T, h, w)."""
        return unpad(self.padded_anatomy(index), self.view.grid)

    @cached_property
    def easel(self) -> Easel:
        return Easel(self.runner, self.padded_anatomy, self._style_window if self.view.anchored else None)

    @property
    def anatomy(self) -> Array | LazyArray:
        """(T, h, w) or (T, slices, h, w), on the model's grid. A volume's slices are in axial order, and lazy."""
        compute = self.slice_anatomy
        if isinstance(self.view, PhotographView):
            return compute(0)[0].numpy().copy()
        shape = (self.view.card.architecture.anatomy_channels, self.view.count, *self.view.grid)
        return LazyArray(shape, np.dtype(np.float32), lambda index: compute(index)[0].numpy().copy(), axis=1)


@dataclass(frozen=True, eq=False)
class Prediction(Encoding):
    labels: Array
    """Read-only uint8, on the scan's grid."""

    @cached_property
    def measurements(self) -> Measurements:
        return measure(self.labels, self.scan, self.view.card.structures)
