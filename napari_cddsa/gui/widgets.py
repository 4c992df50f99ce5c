"""Small pieces that the panels share."""

import html
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QMenu,
    QOpenGLWidget,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_cddsa.core.scan import Array
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.imaging.measurements import describe
from napari_cddsa.imaging.pictures import as_rgb

PANEL_WIDTH = 364
PROGRESS_SECONDS = 0.3
Widget = TypeVar("Widget", bound=QWidget)


def with_tip(widget: Widget, tip: str) -> Widget:
    widget.setToolTip(tip)
    widget.setProperty("tip", tip)
    return widget


def plain_tip(text: str) -> str:
    """Qt would take a user's text for HTML."""
    return f"<qt>{html.escape(text)}</qt>"


def disable(widget: QWidget, reason: str) -> None:
    """With no reason, enable it again."""
    widget.setEnabled(not reason)
    widget.setToolTip(reason or widget.property("tip"))


def button(
    text: str, tip: str, action: Callable[[], object], checkable: bool = False, main: bool = False
) -> QPushButton:
    made = with_tip(QPushButton(text, checkable=checkable), tip)
    made.clicked.connect(lambda: action())
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the canvas
    if main:
        made.setStyleSheet(
            "QPushButton:enabled { background: #1f6fd0; color: white; } "
            "QPushButton { font-weight: bold; padding: 7px; }"
        )
    return made


def menu_button(text: str, tip: str, actions: Mapping[str, Callable[[], object]]) -> QPushButton:
    menu = QMenu(made := button(f"{text} ▾", tip, lambda: menu.popup(made.mapToGlobal(made.rect().bottomLeft()))))
    for title, action in actions.items():
        menu.addAction(title).triggered.connect(lambda _=False, action=action: action())
    return made


def combo(tip: str, items: Iterable[str] = (), action: Callable[[], object] | None = None) -> QComboBox:
    made = with_tip(QComboBox(), tip)
    made.addItems(list(items))
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(6)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if action:
        made.activated.connect(lambda _: action())
    return made


def label(text: str = "", small: bool = False) -> QLabel:
    """Always plain text, since it may hold a user's file name or comment."""
    made = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    policy = made.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    made.setSizePolicy(policy)
    if small:
        made.setStyleSheet("font-size: 11px;")
    return made


def _filled(layout: Any, parts: Iterable[QWidget | None], spacing: int = 4) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for part in parts:
        layout.addStretch() if part is None else layout.addWidget(part)
    return holder


def row(*parts: QWidget | None) -> QWidget:
    """None is free space."""
    return _filled(QHBoxLayout(), parts)


def column(*parts: QWidget | None) -> QWidget:
    return _filled(QVBoxLayout(), parts)


def form(fields: Mapping[str, QWidget]) -> QWidget:
    holder = _filled(layout := QFormLayout(), ())
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in fields.items():
        layout.addRow(title, field)
    return holder


def folded(title: str, tip: str, *parts: QWidget) -> QCollapsible:
    fold = QCollapsible(title)
    fold.toggleButton().setToolTip(tip)
    fold.toggleButton().setFocusPolicy(Qt.FocusPolicy.TabFocus)
    fold.layout().setContentsMargins(0, 0, 0, 0)
    fold.setDuration(0)
    fold.addWidget(column(*parts))
    return fold


def pixmap(picture: Array) -> QPixmap:
    rgb = np.ascontiguousarray(as_rgb(picture))
    return QPixmap.fromImage(
        QImage(rgb.data, rgb.shape[1], rgb.shape[0], rgb.strides[0], QImage.Format.Format_RGB888).copy()
    )


def ask_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title, "", kinds)[0]
    return Path(name) if name else None


def ask_folder(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_save(parent: QWidget, title: str, suggestion: Path | str, kinds: str = "") -> Path | None:
    name = QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)[0]
    return Path(name) if name else None


class Figures(QWidget):
    """Measurements in two columns."""

    def __init__(self) -> None:
        super().__init__()
        self.values: Mapping[str, float] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._names, self._numbers = label(), QLabel(alignment=Qt.AlignmentFlag.AlignRight)
        self._names.setWordWrap(False)
        self._grid.addWidget(self._names, 0, 0)
        self._grid.addWidget(self._numbers, 0, 1)
        self._grid.setColumnStretch(0, 1)

    def show_values(self, values: Mapping[str, float]) -> None:
        self.values = values
        described = [describe(*item) for item in values.items()]
        self._names.setText("\n".join(name for name, _ in described))
        self._numbers.setText("\n".join(text for _, text in described))


class Status(QWidget):
    """A message, and a lane's progress with its Cancel button."""

    def __init__(self, lane: Lane) -> None:
        super().__init__()
        self.message, self._bar, self._lane = label(), QProgressBar(textVisible=False), lane
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cancel = button("Cancel", "Stop this job", self._cancel)
        self._working = row(self._bar, self.cancel)
        QVBoxLayout(self).addWidget(column(self._working, self.message))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._working.hide()
        self._share_shown = 0.0
        self.say("")
        lane.busy_changed.connect(self._set_busy)
        lane.progressed.connect(self._set_share)
        lane.failed.connect(self.complain)

    def _cancel(self) -> None:
        self._lane.cancel()
        self.say("Cancelled.")

    def _set_busy(self, busy: bool) -> None:
        self._bar.setRange(0, 0 if busy else 100)
        self._working.setVisible(busy)

    def _set_share(self, share: float) -> None:
        # Each change repaints the window, which takes a core from the job where OpenGL runs in software.
        if not self._bar.maximum() or time.monotonic() - self._share_shown > PROGRESS_SECONDS:
            self._share_shown = time.monotonic()
            self._bar.setRange(0, 100)
            self._bar.setValue(round(100 * share))

    def say(self, text: str, style: str = "") -> None:
        # A long path must be able to break.
        self.message.setText(text.replace("/", "/\u200b").replace("\\", "\\\u200b"))
        self.message.setStyleSheet(style)
        self.message.setVisible(bool(text))

    def complain(self, text: str) -> None:
        self.say(text, "background: #ffe3b3; color: #3b2300; padding: 5px; border-radius: 3px;")


class Panel(QScrollArea):
    """A dock panel. It scrolls rather than stretch a small screen's window."""

    closed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__(widgetResizable=True, minimumWidth=PANEL_WIDTH)
        # napari's proxy would make one layer look like several objects.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

        self.listen(self.viewer.layers.events.removing, self._claim_gl_context)

    @property
    def canvas(self) -> QOpenGLWidget | None:
        window = self.window()
        return window.centralWidget().findChild(QOpenGLWidget) if isinstance(window, QMainWindow) else None

    def _claim_gl_context(self) -> None:
        """On a removal napari flushes its GL commands to whichever context is current. In Qt's own, Mesa crashes."""
        with suppress(RuntimeError):
            if canvas := self.canvas:
                canvas.makeCurrent()

    def fill(self, *parts: QWidget | None) -> None:
        self.setWidget(column(*parts))
        self.widget().layout().setContentsMargins(6, 4, 6, 4)

    def listen(self, emitter: Any, action: Callable[..., object]) -> None:
        """To a napari event, until the panel is closed."""
        emitter.connect(action)
        self.closed.connect(lambda: emitter.disconnect(action))

    def bind(self, key: str, action: Callable[[], object]) -> None:
        self.viewer.bind_key(key, lambda _: action() and None, overwrite=True)
        self.closed.connect(lambda viewer=self.viewer: viewer.bind_key(key, None, overwrite=True))

    def event(self, event: QEvent) -> bool:
        # This is all that a panel hears of its dock being closed.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.closed.emit()
            self.deleteLater()  # left to Python's collector, it could be destroyed from a worker thread
        return bool(super().event(event))
