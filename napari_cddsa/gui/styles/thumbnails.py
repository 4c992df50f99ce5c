"""A list of styles, each shown as the current image repainted."""

from collections.abc import Sequence

from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem

from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.gui import widgets
from napari_cddsa.gui.session import Work
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.imaging.frames import resize
from napari_cddsa.imaging.pictures import fitted

AT_ONCE = 12


class Thumbnails(QListWidget):
    picked = Signal(int)

    def __init__(self, side: int, tip: str) -> None:
        super().__init__(
            viewMode=QListView.ViewMode.IconMode,
            movement=QListView.Movement.Static,
            resizeMode=QListView.ResizeMode.Adjust,
        )
        widgets.with_tip(self, tip)
        self.setIconSize(QSize(side, side))
        self.setGridSize(QSize(side + 6, side + 6))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(2 * side + 20)
        self.lane = Lane(self)
        self.itemClicked.connect(lambda item: self.picked.emit(self.row(item)))

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())

    def show_styles(self, work: Work | None, index: int, styles: Sequence[tuple[str, Array]]) -> None:
        self.lane.cancel()
        self.clear()
        for name, _ in styles if work else ():
            item = QListWidgetItem(self)
            item.setToolTip(widgets.plain_tip(name))
            item.setSizeHint(self.gridSize())
        if work:
            self._paint_from(0, work, index, [code for _, code in styles])

    def _paint_from(self, first: int, work: Work, index: int, codes: list[Array]) -> None:
        side = self.iconSize().width()

        def paint(_: Progress) -> list[Array]:
            pictures = (work.model.restyle_slice(work.result, code, index) for code in codes[first : first + AT_ONCE])
            return [resize(picture, fitted(picture.shape, side)) for picture in pictures]

        def show(pictures: list[Array]) -> None:
            for number, picture in enumerate(pictures, first):
                self.item(number).setIcon(QIcon(widgets.pixmap(picture)))
            self._paint_from(first + AT_ONCE, work, index, codes)

        if first < len(codes):
            self.lane.submit(paint, show)
