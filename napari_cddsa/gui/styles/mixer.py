"""The style that the user is mixing, and the bank that it is mixed from."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cddsa.core.scan import Array
from napari_cddsa.files.style_file import NamedStyle
from napari_cddsa.gui.session import Work
from napari_cddsa.networks.styles import mix

OWN = "this image"
FAVOURITES = "favourites"


@dataclass
class Term:
    name: str
    code: Array
    weight: float
    passing: bool = False
    """A draw or a blend, which the next one replaces."""


class Mixer(QObject):
    code_changed = Signal()
    terms_changed = Signal()
    bank_changed = Signal()
    image_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.work: Work | None = None
        self.terms: list[Term] = []
        self.nudge: Array = np.zeros(0)
        """What the map and the sliders for single dimensions add to the mix."""
        self.muted: frozenset[int] = frozenset()
        self._banks: dict[str, list[NamedStyle]] = {}

    @property
    def bank(self) -> list[NamedStyle]:
        """Each model keeps its own."""
        return self._banks[self.work.model.checksum] if self.work else []

    @property
    def codes(self) -> Array:
        return np.array([style.code for style in self.bank], np.float32).reshape(-1, max(len(self.nudge), 1))

    @property
    def code(self) -> Array:
        weights, codes = zip(*((term.weight, term.code) for term in self.terms), strict=True)
        return np.asarray(mix(np.array(weights), np.array(codes)) + self.nudge, np.float32)

    def start(self, work: Work | None) -> None:
        self.work, self.terms = work, []
        if work:
            own = enumerate(work.model.card.style_bank, 1)
            shipped = [NamedStyle(name=f"{each.domain} {n}", domain=each.domain, code=each.code) for n, each in own]
            self._banks.setdefault(work.model.checksum, shipped)
            self.reset()
        self.image_changed.emit()
        self.bank_changed.emit()

    def _restart(self) -> None:
        self.nudge = np.zeros_like(self.terms[0].code)
        self.terms_changed.emit()
        self.code_changed.emit()

    def reset(self) -> None:
        if self.work:
            self.terms, self.muted = [Term(OWN, self.work.result.style, 1)], frozenset()
            self._restart()

    def include(self, style: NamedStyle) -> None:
        """Give it a slider, and share the weight evenly."""
        code = np.array(style.code, np.float32)
        self.terms = [term for term in self.terms if term.name != style.name or term is self.terms[0]]
        self.terms.append(Term(style.name, code, 0))
        for term in self.terms:
            term.weight = 1 / len(self.terms)
        self._restart()

    def adopt(self, name: str, code: Array) -> None:
        self.terms = [
            *(Term(term.name, term.code, 0) for term in self.terms if not term.passing),
            Term(name, code, 1, True),
        ]
        self._restart()

    def remove(self, number: int) -> None:
        del self.terms[number]
        self._restart()

    def weigh(self, number: int, weight: float) -> None:
        self.terms[number].weight = weight
        self.code_changed.emit()

    def shift(self, change: Array) -> None:
        self.nudge = self.nudge + change
        self.code_changed.emit()

    def mute(self, channels: Iterable[int]) -> None:
        self.muted = frozenset(channels)
        self.code_changed.emit()

    def add_to_bank(self, styles: Iterable[NamedStyle], checksum: str) -> None:
        self._banks[checksum] = list(dict.fromkeys([*self._banks[checksum], *styles]))
        self.bank_changed.emit()
