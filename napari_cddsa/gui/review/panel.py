"""The Review panel."""

import getpass
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_warning
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLineEdit, QMessageBox

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.gui import widgets
from napari_cddsa.gui.layers import Viewer
from napari_cddsa.gui.review.case_list import CaseList
from napari_cddsa.gui.review.display import ADDED, CHANGE_COLOURS, REMOVED, Display
from napari_cddsa.gui.review.list_model import ListModel
from napari_cddsa.gui.review.settings import Settings
from napari_cddsa.gui.review.side_views import SideViews
from napari_cddsa.gui.review.sitting import Sitting
from napari_cddsa.gui.review.tools import Tools
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.networks.styles import OUTSIDE
from napari_cddsa.review.desk import notice_changed_scans
from napari_cddsa.review.worklist import Worklist

KEYS = {
    "accepted": "A",
    "flagged": "G",
    "rejected": "J",
    "next": "N",
    "previous": "H",
    "up": ".",
    "down": ",",
    "sequence": "Q",
}
HINT = "Keys:  , and .  step through the slices with a mask.  Q switches sequence.  Edits save themselves."


class ReviewPanel(widgets.Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.sitting: Sitting | None = None
        self.lane, self._measuring = Lane(self), Lane(self, "coalesce")
        self.display, self.status = Display(self.viewer), widgets.Status(self.lane)
        self.cases, self.figures = CaseList(), widgets.Figures()
        self.tools, self.settings = Tools(self.display, self.status), Settings(self.lane, self.status)
        self.side_views, self._dock = SideViews(self.display, self), None
        self.side_views.hide()
        self.comment = widgets.with_tip(
            QLineEdit(placeholderText="Comment"), "Saved with the case. Enter returns to the keys"
        )
        self.verdicts = [
            widgets.button(
                f"{title} ({KEYS[verdict]})",
                f"{tip}, and go to the next case",
                partial(self.sign, verdict),
                main=verdict == "accepted",
            )
            for title, verdict, tip in (
                ("Accept", "accepted", "Sign this mask off"),
                ("Flag", "flagged", "Mark it for a second look"),
                ("Reject", "rejected", "Mark it as unusable"),
            )
        ]
        self.steps = [
            widgets.button(
                f"Previous ({KEYS['previous']})", "The case before, with no verdict", partial(self.step, -1)
            ),
            widgets.button(f"Next ({KEYS['next']})", "The next case, with no verdict", partial(self.step, 1)),
        ]
        opening = widgets.row(
            widgets.button(
                "Open folder…", "Images with their masks, `cddsa segment`'s output, or DICOM", self._ask_folder
            ),
            widgets.button("Open CSV…", "A table with the columns image and mask", self._ask_table),
            self.settings.export,
        )
        self._welcome = widgets.label(
            "Open a folder of scans and masks, or a CSV that lists them. "
            "The review is kept in a folder of its own, and your files stay as they are."
        )
        self._fold = widgets.folded("List settings", "Reviewer, structure and model", self.settings)
        self._body = widgets.column(
            widgets.row(*self.verdicts),
            widgets.row(*self.steps),
            self.comment,
            self.tools,
            self.cases,
            self.figures,
            self._fold,
            widgets.label(HINT, small=True),
        )
        self._body.layout().setStretch(4, 1)
        self.fill(opening, self._welcome, self._body, self.status, None)
        self.widget().layout().setStretch(2, 100)
        self._connect()
        self._refresh()

    def _connect(self) -> None:
        for verdict in ("accepted", "flagged", "rejected"):
            self.bind(KEYS[verdict], partial(self.sign, verdict))
        for step, case_key, slice_key in ((1, "next", "up"), (-1, "previous", "down")):
            self.bind(KEYS[case_key], partial(self.step, step))
            self.bind(KEYS[slice_key], partial(self.side_views.plot.next_with_lesion, step))
        self.bind(KEYS["sequence"], self._next_sequence)
        self.cases.chosen.connect(lambda case: self.sitting.go_to(case) if self.sitting else None)
        self.cases.attention_wanted.connect(self.score_attention)
        self.comment.textEdited.connect(lambda text: setattr(self.sitting, "comment", text))
        for field in self.findChildren(QLineEdit):
            field.returnPressed.connect(self._focus_canvas)
        self.tools.changes.toggled.connect(self._measure)
        self.listen(self.viewer.layers.events.removed, self._layer_removed)
        self.listen(self.viewer.dims.events.point, self._redraw)
        self.listen(self.viewer.dims.events.order, self.tools.set_brush)
        self.closed.connect(self._leave)

    def _leave(self) -> None:
        if not self._stop() and self.sitting:
            self.sitting.close()
            show_warning("The last edit could not be saved. Its layer stays open: save it with File > Save.")
        if self._dock is not None and self.side_views.parent() is not None:
            self.viewer.window.remove_dock_widget(self._dock)
        self.side_views.deleteLater()

    def _redraw(self) -> None:
        self.side_views.update()

    def _next_sequence(self) -> None:
        self.display.next_sequence()
        self._redraw()

    def _focus_canvas(self) -> None:
        """Or the verdict keys would be typed into a field."""
        if canvas := self.canvas:
            canvas.setFocus()

    def _ask_folder(self) -> None:
        if folder := widgets.ask_folder(self, "Review a folder"):
            self.open(folder)

    def _ask_table(self) -> None:
        if path := widgets.ask_file(self, "Review the cases in a table", "Tables (*.csv *.tsv *.txt);;All files (*)"):
            self.open(path)

    def open(
        self, source: Path, out: Path | None = None, model: str | None = None, choices: Mapping[str, str] | None = None
    ) -> None:
        if not self._stop():
            return

        def read(_: Progress) -> ListModel:
            worklist = Worklist(source, out)
            try:
                worklist.change_settings(reviewer=worklist.settings.reviewer or getpass.getuser(), **(choices or {}))
                chosen = ListModel(worklist)
                if model:
                    chosen.choose(model)
            except CddsaError:
                worklist.close()
                raise
            return chosen

        self.status.say("Opening the list…")
        self.lane.submit(read, self._start)

    def _start(self, model: ListModel) -> None:
        self.sitting = sitting = Sitting(self, model.worklist, self.display, model)
        sitting.order, sitting.listed, self.tools.model = self.cases.ordered, self.cases.lists, model
        sitting.changed.connect(self._refresh)
        sitting.case_shown.connect(self._case_shown)
        sitting.edited.connect(self._measure)
        sitting.said.connect(self.status.say)
        sitting.complained.connect(self._complain)
        self.settings.start(sitting)
        self.window().installEventFilter(self)
        sitting.go_to(model.worklist.resume_at(), 1)
        self.lane.submit(partial(notice_changed_scans, model.worklist), lambda _: self._refresh())

    def _complain(self, message: str) -> None:
        """A remedy that names a command's option is a field here."""
        shown = re.sub(
            r"with --(structure|series)( or series=)?", lambda found: f"in the {found[1].title()} field", message
        )
        if shown != message:
            self._fold.expand(animate=False)
        self.status.complain(shown)

    def _stop(self) -> bool:
        """False if an edit could not be saved, in which case everything stays."""
        if self.sitting and self.sitting.flush():
            return False
        sitting, self.sitting = self.sitting, None
        if sitting:
            self.lane.cancel()
            sitting.close()
            sitting.deleteLater()
            self.display.clear()
            self._refresh()
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """napari may still ask whether to close, so the review ends only when the window has gone."""
        closing = watched is self.window() and event.type() == QEvent.Type.Close
        if closing and self.sitting and (reason := self.sitting.flush()):
            kinds = QMessageBox.StandardButton
            question = QMessageBox(
                QMessageBox.Icon.Warning, "Your edit is not saved", reason, kinds.Discard | kinds.Cancel, self
            )
            question.setTextFormat(Qt.TextFormat.PlainText)
            if question.exec() != kinds.Discard:
                event.ignore()
                return True
        if watched is self.window() and event.type() == QEvent.Type.Hide and not event.spontaneous():
            self._stop()
        return bool(super().eventFilter(watched, event))

    def _layer_removed(self, event: Any) -> None:
        if self.sitting and event.value is self.display.mask:
            if not self.sitting.flush():
                self.status.say("The mask is saved. Click the case in the list to see it again.")
            self._refresh()

    def sign(self, verdict: Any) -> None:
        if self.sitting and not self.tools.lane.busy:
            self.sitting.sign(verdict)

    def step(self, step: int) -> None:
        if self.sitting:
            self.sitting.step(step)

    def score_attention(self) -> None:
        def done(_: None) -> None:
            self.status.say("The cases that most need a look come first.")
            self._refresh()
            self._measure()

        if self.sitting:
            self.lane.submit(self.sitting.model.score_attention, done)

    def _refresh(self) -> None:
        sitting = self.sitting
        self._welcome.setVisible(sitting is None)
        self._body.setVisible(sitting is not None)
        widgets.disable(self.settings.export, "" if sitting else "Open a list first")
        self.cases.show_worklist(sitting.worklist if sitting else None, sitting.case if sitting else None)
        reason = (
            ""
            if sitting and sitting.opened and self.display.has_mask
            else "No mask is on screen. Click a case in the list"
        )
        for widget in (*self.verdicts, self.comment, self.tools):
            widgets.disable(widget, "The next case is opening" if sitting and sitting.moving else reason)

    def _show_side_views(self, wanted: bool) -> None:
        if wanted and self._dock is None:
            self._dock = self.viewer.window.add_dock_widget(self.side_views, name="Linked views", area="bottom")
            self.side_views.show()
            for corner, side in (
                ("BottomLeftCorner", "LeftDockWidgetArea"),
                ("BottomRightCorner", "RightDockWidgetArea"),
            ):
                self.window().setCorner(getattr(Qt.Corner, corner), getattr(Qt.DockWidgetArea, side))
        elif self._dock is not None and self.side_views.parent() is not None:
            self._dock.setVisible(wanted)

    def _case_shown(self) -> None:
        opened = self.sitting.opened if self.sitting else None
        self.tools.start(opened)
        self._focus_canvas()
        self.comment.setText(self.sitting.comment if self.sitting and opened else "")
        self.figures.show_values({})
        self.side_views.plot.areas = np.zeros(0)
        if opened:
            self._show_side_views(opened.scan.kind == "volume")
        self._measure()

    def _measure(self) -> None:
        opened, shown, changes = (
            self.sitting.opened if self.sitting else None,
            self.display.shown,
            self.tools.changes.isChecked(),
        )
        if not opened or not shown:
            return

        def work(_: Progress) -> tuple[dict[str, float], Array, Array | None]:
            now, before = shown.to_layer(opened.saved), shown.to_layer(opened.original)
            marks = np.where(now > before, ADDED, REMOVED).astype(np.uint8) * (now != before) if changes else None
            areas = np.array([np.count_nonzero(plane) for plane in now])
            figures = opened.figures(opened.saved, with_change=not np.array_equal(now, before))
            return (
                {key: value for key, value in figures.items() if not key.startswith(("rim_", "disc_height"))},
                areas,
                marks,
            )

        def done(answer: tuple[dict[str, float], Array, Array | None]) -> None:
            if self.sitting and self.sitting.opened is opened:
                figures, self.side_views.plot.areas, marks = answer
                attention = self.sitting.worklist.states[opened.case.key].attention
                self.side_views.plot.doubt = attention.slices if attention else ()
                if attention and attention.figures["style_distance"] > OUTSIDE:
                    figures["unfamiliar_style_distance"] = attention.figures["style_distance"]
                self.figures.show_values(figures)
                self.display.show_extra("changes", marks, CHANGE_COLOURS)
                self._redraw()

        self._measuring.submit(work, done)
