"""Three small linked views, and the area on each slice."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.letters import ENDS
from napari_cddsa.gui.review.display import VIEWS, Display
from napari_cddsa.imaging.pictures import colour_of, fitted, outlined, windowed

SIDE = 136
DOUBTFUL = 0.5
Edge = Qt.AlignmentFlag


class _Linked(QWidget):
    def __init__(self, display: Display, tip: str) -> None:
        super().__init__()
        self.display = display
        widgets.with_tip(self, tip)

    @property
    def ready(self) -> bool:
        return self.display.has_mask and self.display.mask.ndim == 3

    @property
    def index(self) -> Array:
        mask = self.display.mask
        return np.asarray(
            layers.index_on_screen(self.display.viewer, mask).round().clip(0, np.subtract(mask.data.shape, 1)), int
        )

    def go(self, axis: int, share: float) -> None:
        size = self.display.mask.data.shape[axis]
        self.display.viewer.dims.set_point(
            axis - 3, int(np.clip(share * size, 0, size - 1)) * self.display.mask.scale[axis]
        )

    def mouseMoveEvent(self, event: Any) -> None:
        self.mousePressEvent(event)


class SideView(_Linked):
    def __init__(self, display: Display, name: str) -> None:
        super().__init__(display, f"{name}. Click to move the other views; double-click to edit in this one")
        self._name, (self._across, self._rows, self._columns) = name, VIEWS[name]
        self._box = QRectF(0, 0, 1, 1)
        self.setFixedSize(SIDE, SIDE)

    def _flipped(self, share: float) -> float:
        return 1 - share if self._rows == 0 else share

    def paintEvent(self, event: object) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("black"))
        if not self.ready:
            return
        image, mask, index = self.display.image, self.display.mask, self.index
        cut = (slice(None),) * self._across + (index[self._across],)
        plane, labels = (layer.data[cut][:: -1 if self._rows == 0 else 1] for layer in (image, mask))
        shape = fitted(np.delete(np.multiply(mask.data.shape, mask.scale), self._across).tolist(), SIDE)
        masks = [(labels == value, colour_of(value)) for value in np.unique(labels[labels > 0]).tolist()]
        self._box = box = QRectF((SIDE - shape[1]) // 2, (SIDE - shape[0]) // 2, shape[1], shape[0])
        painter.drawPixmap(
            box.topLeft(), widgets.pixmap(outlined(windowed(plane, image.contrast_limits), masks, shape))
        )
        shares = (index + 0.5) / mask.data.shape
        x, y = box.x() + shares[self._columns] * box.width(), box.y() + self._flipped(shares[self._rows]) * box.height()
        painter.setPen(QPen(QColor(88, 176, 255, 130), 1))
        painter.drawLine(QPointF(x, 0), QPointF(x, SIDE))
        painter.drawLine(QPointF(0, y), QPointF(SIDE, y))
        painter.setPen(QColor("#ffd54a"))
        edges = (
            Edge.AlignTop | Edge.AlignHCenter,
            Edge.AlignBottom | Edge.AlignHCenter,
            Edge.AlignLeft | Edge.AlignVCenter,
            Edge.AlignRight | Edge.AlignVCenter,
        )
        for edge, letter in zip(
            edges, ENDS[self._rows][:: -1 if self._rows == 0 else 1] + ENDS[self._columns], strict=True
        ):
            painter.drawText(self.rect(), edge, letter)

    def mousePressEvent(self, event: Any) -> None:
        if self.ready:
            place = event.position() - self._box.topLeft()
            self.go(self._rows, self._flipped(place.y() / self._box.height()))
            self.go(self._columns, place.x() / self._box.width())

    def mouseDoubleClickEvent(self, event: object) -> None:
        self.display.set_view(self._name)


class AreaPlot(_Linked):
    def __init__(self, display: Display) -> None:
        super().__init__(display, "The area on each slice; click to go there. Orange marks where the model is in doubt")
        self.areas: Array = np.zeros(0)
        self.doubt: Sequence[float] = ()
        self.setMinimumSize(90, 60)

    def paintEvent(self, event: object) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("#15181d"))
        if not self.ready or not len(self.areas):
            return
        step, floor = self.width() / len(self.areas), self.height() - 6
        for number, area in enumerate(self.areas / max(self.areas.max(), 1)):
            painter.fillRect(
                QRectF(number * step, floor, max(step - 1, 1), -area * (floor - 18)), QColor(*colour_of(1))
            )
        for number in np.flatnonzero(np.array(self.doubt) > DOUBTFUL).tolist():
            painter.fillRect(QRectF(number * step, floor + 1, step, 5), QColor("orange"))
        here = min(int(self.index[0]), len(self.areas) - 1)
        painter.fillRect(QRectF((here + 0.5) * step - 1, 16, 2, floor - 16), QColor("#58b0ff"))
        painter.setPen(QColor("white"))
        square_cm = self.areas[here] * np.prod(self.display.mask.scale[1:]) / 100
        painter.drawText(self.rect().adjusted(3, 0, 0, 0), Edge.AlignTop, f"Slice {here}: {square_cm:.1f} cm²")

    def mousePressEvent(self, event: Any) -> None:
        if self.ready:
            self.go(0, event.position().x() / self.width())

    def next_with_lesion(self, step: int) -> None:
        if self.ready:
            found = [n for n in np.flatnonzero(self.areas)[::step] if (n - self.index[0]) * step > 0]
            if found:
                self.go(0, (found[0] + 0.5) / len(self.areas))


class SideViews(QWidget):
    def __init__(self, display: Display, parent: QWidget) -> None:
        super().__init__(parent)
        self.views, self.plot = [SideView(display, name) for name in VIEWS if name != "3-D"], AreaPlot(display)
        self.buttons = {
            name: widgets.button(name, f"Show the {name} view on the canvas", partial(display.set_view, name))
            for name in VIEWS
        }
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 2, 2, 2)
        for view in self.views:
            layout.addWidget(view)
        layout.addWidget(right := widgets.column(self.plot, widgets.row(*self.buttons.values())), 1)
        right.layout().setStretch(0, 1)
        self.setFixedHeight(SIDE + 4)
