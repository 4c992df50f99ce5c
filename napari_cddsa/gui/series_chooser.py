"""Asking which of a folder's DICOM series to open."""

from collections.abc import Sequence
from contextlib import suppress

from qtpy.QtCore import QSize
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QApplication, QDialog, QDialogButtonBox, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.files.dicom.grouping import Series
from napari_cddsa.files.dicom.stacking import frame_values, photograph_pixels
from napari_cddsa.gui import widgets
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.imaging.frames import intensity_window, resize
from napari_cddsa.imaging.pictures import DISPLAY_PERCENTILES, fitted, windowed

THUMBNAIL = 72


def _thumbnail(series: Series) -> Array | None:
    with suppress(CddsaError):
        middle = series.frames[len(series.frames) // 2]
        picture = photograph_pixels(middle) if series.is_photograph else frame_values(middle)
        if not series.is_photograph:
            picture = windowed(picture, intensity_window(picture[None], DISPLAY_PERCENTILES))
        return resize(picture, fitted(picture.shape, THUMBNAIL))
    return None


class SeriesChooser(QDialog):
    def __init__(self, found: Sequence[Series]) -> None:
        super().__init__(QApplication.activeWindow(), windowTitle="Choose a series")
        self.table = widgets.with_tip(QTreeWidget(rootIsDecorated=False), "Double-click a series to open it")
        self.table.setHeaderLabels(["Description", "Sequence", "Size"])
        self.table.setIconSize(QSize(THUMBNAIL, THUMBNAIL))
        lane = Lane(self, "every")
        for series in found:
            item = QTreeWidgetItem(self.table, [series.description, series.sequence, series.size])
            item.setSizeHint(0, QSize(300, THUMBNAIL + 4))
            lane.submit(
                lambda _, series=series: _thumbnail(series),  # type: ignore[misc]
                lambda picture, item=item: picture is None or item.setIcon(0, QIcon(widgets.pixmap(picture))),  # type: ignore[misc]
            )
        for number in range(3):
            self.table.resizeColumnToContents(number)
        self.table.setCurrentItem(self.table.topLevelItem(0))
        self.table.itemDoubleClicked.connect(lambda *_: self.accept())
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Open | kinds.Cancel, accepted=self.accept, rejected=self.reject)
        QVBoxLayout(self).addWidget(widgets.column(self.table, buttons))
        self.resize(640, 420)


def ask_series(found: Sequence[Series]) -> Series | None:
    dialog = SeriesChooser(found)
    chosen = found[dialog.table.currentIndex().row()] if dialog.exec() else None
    dialog.deleteLater()
    return chosen
