"""Sliders that set the style: Eq. 8's weights, a blend, and single dimensions."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget
from superqt import QElidingLabel, QLabeledDoubleSlider

from napari_cddsa.gui import widgets
from napari_cddsa.gui.styles.mixer import OWN, Mixer


def _slider(low: float, high: float, tip: str, moved: Callable[[float], object]) -> QLabeledDoubleSlider:
    slider = widgets.with_tip(QLabeledDoubleSlider(Qt.Orientation.Horizontal), tip)
    slider.setRange(low, high)
    slider.setSingleStep((high - low) / 100)
    slider.valueChanged.connect(moved)
    return slider


def _set(slider: QLabeledDoubleSlider, value: float) -> None:
    if abs(slider.value() - value) > 1e-4:
        with QSignalBlocker(slider):
            slider.setValue(value)


class _Rows(QWidget):
    """Rows are kept and hidden, since a drag may change their number many times a second."""

    def __init__(self, mixer: Mixer) -> None:
        super().__init__()
        self.mixer, self._rows = mixer, list[QWidget]()
        self.sliders: list[QLabeledDoubleSlider] = []
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)
        self.layout().setSpacing(2)

    def _show(self, count: int, make: Callable[[int], QWidget]) -> None:
        for number in range(len(self._rows), count):
            self._rows.append(make(number))
            self.layout().addWidget(self._rows[-1])
        for number, each in enumerate(self._rows):
            each.setVisible(number < count)


class Weights(_Rows):
    def __init__(self, mixer: Mixer) -> None:
        super().__init__(mixer)
        self._names: list[QElidingLabel] = []
        mixer.terms_changed.connect(self._refresh)

    def _make(self, number: int) -> QWidget:
        self._names.append(name := QElidingLabel())
        name.setTextFormat(Qt.TextFormat.PlainText)
        name.setFixedWidth(96)
        self.sliders.append(_slider(-1, 1, "This code's weight in Eq. 8", partial(self.mixer.weigh, number)))
        remove = widgets.button("×", "Take this code out of the mix", lambda: self.mixer.remove(number))
        remove.setFixedWidth(22)
        widgets.disable(remove, "" if number else "The image's own code stays; set its weight to 0")
        return widgets.row(name, self.sliders[-1], remove)

    def _refresh(self) -> None:
        self._show(len(self.mixer.terms), self._make)
        for term, name, slider in zip(self.mixer.terms, self._names, self.sliders, strict=False):
            name.setText(term.name)
            _set(slider, term.weight)


class Dimensions(_Rows):
    def __init__(self, mixer: Mixer) -> None:
        super().__init__(mixer)
        mixer.code_changed.connect(self._refresh)

    def _make(self, number: int) -> QWidget:
        self.sliders.append(_slider(-1, 1, f"Dimension {number + 1} of the style code", partial(self._moved, number)))
        name = QLabel(f"z{number + 1}")
        name.setFixedWidth(30)
        return widgets.row(name, self.sliders[-1])

    def _moved(self, number: int, value: float) -> None:
        code = self.mixer.code
        self.mixer.shift(np.eye(len(code))[number] * (value - code[number]))

    def showEvent(self, event: object) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible() or not self.mixer.work:
            return
        code, codes = self.mixer.code, self.mixer.codes
        reach = float(np.ceil(max(2 * np.abs(codes).max() if len(codes) else 3, np.abs(code).max())))
        self._show(len(code), self._make)
        for slider, value in zip(self.sliders, code.tolist(), strict=False):
            if slider.maximum() != reach:
                with QSignalBlocker(slider):
                    slider.setRange(-reach, reach)
            _set(slider, value)


class Blend(QWidget):
    def __init__(self, mixer: Mixer) -> None:
        super().__init__()
        self._mixer = mixer
        self.ends = [widgets.combo(f"Style {end}", action=self._blend) for end in "AB"]
        self.slider = _slider(-0.5, 1.5, "0 is A and 1 is B; beyond them it overshoots", lambda _: self._blend())
        QVBoxLayout(self).addWidget(widgets.form({"A to B": widgets.row(*self.ends), "Blend": self.slider}))
        self.layout().setContentsMargins(0, 0, 0, 0)
        mixer.bank_changed.connect(self._fill)

    def _fill(self) -> None:
        for number, end in enumerate(self.ends):
            end.clear()
            end.addItems([OWN, *(style.name for style in self._mixer.bank)])
            end.setCurrentIndex(min(number, end.count() - 1))
        _set(self.slider, 0)

    def _blend(self) -> None:
        if work := self._mixer.work:
            first, last = np.vstack([work.result.style, self._mixer.codes])[[end.currentIndex() for end in self.ends]]
            self._mixer.adopt("blend", first + (last - first) * self.slider.value())
