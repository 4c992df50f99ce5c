"""An array whose slices are computed when someone looks at them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_cddsa.core.scan import Array


@dataclass(frozen=True, eq=False)
class LazyArray:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    plane: Callable[[int], Array]
    """Computes one position along `axis`."""
    axis: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._stack(range(self.shape[self.axis])), dtype)

    def _stack(self, positions: range) -> Array:
        stack = np.empty((len(positions), *self.shape[: self.axis], *self.shape[self.axis + 1 :]), self.dtype)
        for number, position in enumerate(positions):
            stack[number] = self.plane(position)
        return np.moveaxis(stack, 0, self.axis)

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(part, int | np.integer | slice) for part in key):
            return np.asarray(self)[key]
        if self.axis and len(key) == 1 and not isinstance(key[0], slice):
            first = range(len(self))[key[0]]
            return LazyArray(self.shape[1:], self.dtype, lambda position: self.plane(position)[first], self.axis - 1)
        key += (slice(None),) * (self.ndim - len(key))
        before, after = key[: self.axis], key[self.axis + 1 :]
        chosen = range(self.shape[self.axis])[key[self.axis]]
        if isinstance(chosen, range):
            return self._stack(chosen)[(*before, slice(None), *after)]
        return self.plane(chosen)[(*before, *after)]
