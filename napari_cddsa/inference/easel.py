"""One scan's slices, repainted in style after style."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial

import torch
from torch import Tensor

from napari_cddsa.inference.runner import Runner
from napari_cddsa.networks.painting import Moments

Code = tuple[float, ...]


def mute(anatomy: Tensor, channels: Collection[int]) -> Tensor:
    """A muted channel holds its own mean: it says nothing about where things are."""
    if channels:
        anatomy = anatomy.clone()
        anatomy[:, list(channels)] = anatomy[:, list(channels)].mean((2, 3), keepdim=True)
    return anatomy


def _begin(runner: Runner, anatomy: Callable[[int], Tensor], index: int, muted: frozenset[int]) -> Tensor:
    return runner.begin_painting(mute(anatomy(index), muted))


def _moments(runner: Runner, begun: Tensor, code: Code) -> Moments:
    moments: Moments = []
    runner.finish_painting(begun, torch.tensor(code), moments)
    return moments


class Easel:
    """Keeps what the next style or the next slice needs again. Any thread may call it.

    It paints on the padded grid: the encoder allows for the decoder's zero padding at that edge, and at no other.
    """

    def __init__(self, runner: Runner, anatomy: Callable[[int], Tensor], anchor: Tensor | None) -> None:
        """The `anchor` picture's moments normalise all of a volume's slices, which would flicker on their own."""
        self._runner, self._begun = runner, lru_cache(2)(partial(_begin, runner, anatomy))
        self._first_moments: dict[tuple[int, frozenset[int]], Moments] = {}
        self._anchored: Callable[[Code], Moments] | None = None
        if anchor is not None:
            self._anchored = lru_cache(4)(partial(_moments, runner, runner.begin_painting(runner.anatomy(anchor))))

    def paint(self, code: Code, index: int, muted: frozenset[int]) -> Tensor:
        moments = self._anchored(code) if self._anchored else list(self._first_moments.get((index, muted), ()))
        painted = self._runner.finish_painting(self._begun(index, muted), torch.tensor(code), moments)
        self._first_moments = {(index, muted): moments[:1]}
        return painted
