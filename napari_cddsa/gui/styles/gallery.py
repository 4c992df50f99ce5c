"""Seeded random styles."""

from qtpy.QtWidgets import QSpinBox, QVBoxLayout, QWidget

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import widgets
from napari_cddsa.gui.layers import Viewer
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.gui.styles.thumbnails import Thumbnails
from napari_cddsa.networks.styles import random_codes

COUNT = 9


class Gallery(QWidget):
    def __init__(self, viewer: Viewer, mixer: Mixer) -> None:
        super().__init__()
        self._viewer, self._mixer = viewer, mixer
        self.seed = widgets.with_tip(QSpinBox(maximum=999_999, prefix="seed "), "The same seed gives the same styles")
        self.source = widgets.combo(
            "Mix the bank's codes, or draw from the unit Gaussian", ("Eq. 8", "Gaussian"), self._fill
        )
        self.thumbnails = Thumbnails(92, "Click a style to adopt it")
        self.thumbnails.setMinimumHeight(3 * 98 + 8)
        more = widgets.button("More", "The next seed's styles", self.seed.stepUp)
        QVBoxLayout(self).addWidget(widgets.column(widgets.row(self.seed, self.source, more), self.thumbnails))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.seed.valueChanged.connect(self._fill)
        self.thumbnails.picked.connect(lambda number: mixer.adopt(*self.styles()[number]))
        mixer.bank_changed.connect(self._fill)

    def styles(self) -> list[tuple[str, Array]]:
        seed = self.seed.value()
        codes = random_codes(seed, COUNT, self._mixer.codes, gaussian=self.source.currentIndex() == 1)
        return [(f"seed {seed}, no. {number}", code) for number, code in enumerate(codes, 1)]

    def draw(self) -> None:
        if self._mixer.work:
            self.seed.stepUp()
            self._mixer.adopt(*self.styles()[0])

    def showEvent(self, event: object) -> None:
        self._fill()

    def _fill(self) -> None:
        if self.isVisible():
            work = self._mixer.work
            self.thumbnails.show_styles(
                work, work.slice_on_screen(self._viewer) if work else 0, self.styles() if work else []
            )
