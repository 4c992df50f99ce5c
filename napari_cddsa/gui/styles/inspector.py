"""What the current style does to the anatomy and the mask. It follows when the sliders rest."""

from typing import TYPE_CHECKING

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QLabel, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.gui import widgets
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.gui.tasks import Lane, delayed
from napari_cddsa.imaging.frames import resize
from napari_cddsa.imaging.pictures import Cell, fitted

if TYPE_CHECKING:
    from napari_cddsa.inference.inspection import Inspection

COLUMNS = {
    "Channel": "In order of their effect on this slice's mask",
    "Mute": "Replace this channel with its mean",
    "Solo": "Mute all others",
    "Effect": "The Dice that the mask loses when this channel alone is muted",
    "Drift": "The mean change of this channel when the restyled picture is encoded again (Eq. 10)",
}
MUTE, SOLO = 1, 2
TICKS = "○●"
"""napari's dark theme hides the check boxes of a table."""
SIDE = 104


class Inspector(QWidget):
    def __init__(self, panel: widgets.Panel, mixer: Mixer) -> None:
        super().__init__()
        self._viewer, self._mixer, self.lane = panel.viewer, mixer, Lane(self)
        self.found: Inspection | None = None
        self._cells = [(QLabel(minimumHeight=SIDE), widgets.label(small=True)) for _ in range(3)]
        self.table = widgets.with_tip(QTreeWidget(rootIsDecorated=False, minimumHeight=200), "The anatomy channels")
        self.table.setHeaderLabels(list(COLUMNS))
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.header().setMinimumSectionSize(40)
        self.table.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.header().setStretchLastSection(False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for number, tip in enumerate(COLUMNS.values()):
            self.table.headerItem().setToolTip(number, tip)
        pictures = widgets.row(*(widgets.column(*cell) for cell in self._cells))
        key = widgets.label("Red is the original mask of this slice, before clean-up.", small=True)
        QVBoxLayout(self).addWidget(parts := widgets.column(pictures, key, self.table))
        parts.layout().setStretch(2, 1)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._soon = delayed(self, 250, self._inspect)
        mixer.code_changed.connect(self._soon)
        panel.listen(panel.viewer.dims.events.point, self._soon)
        self.table.itemClicked.connect(self._clicked)

    def showEvent(self, event: object) -> None:
        self._soon()

    def _inspect(self) -> None:
        if not self.isVisible() or not (work := self._mixer.work):
            return
        code, muted, index = self._mixer.code, self._mixer.muted, work.slice_on_screen(self._viewer)

        def look(_: Progress) -> tuple["Inspection", list[Cell], Array]:
            from napari_cddsa.inference.figures import inspection_cells
            from napari_cddsa.inference.inspection import channel_effects, inspect

            found = inspect(work.model, work.result, code, index, muted)
            return found, inspection_cells(found), channel_effects(work.model, work.result, index)

        self.lane.submit(look, lambda answer: self._show(*answer))

    def _show(self, found: "Inspection", cells: list[Cell], effects: Array) -> None:
        self.found, muted = found, self._mixer.muted
        for (holder, caption), (picture, text) in zip(self._cells, cells, strict=True):
            holder.setPixmap(widgets.pixmap(resize(picture, fitted(picture.shape, SIDE))))
            caption.setText(text.replace(", ", "\n"))
        self.table.clear()
        for channel in (-effects).argsort(kind="stable").tolist():
            solo = channel not in muted and len(muted) == len(effects) - 1
            figures = [f"{effects[channel]:.3f}", f"{found.drift[channel]:.3f}"]
            QTreeWidgetItem(self.table, [str(channel + 1), TICKS[channel in muted], TICKS[solo], *figures])

    def _clicked(self, item: QTreeWidgetItem, number: int) -> None:
        channel = int(item.text(0)) - 1
        others = frozenset(range(self.table.topLevelItemCount())) - {channel}
        if number == SOLO:
            self._mixer.mute(() if self._mixer.muted == others else others)
        elif number == MUTE:
            self._mixer.mute(self._mixer.muted ^ {channel})
