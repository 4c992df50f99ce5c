"""Moving through a worklist. A case leaves the screen only once its edit is on the disk."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from qtpy.QtCore import QObject, QTimer, Signal

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.gui.review.display import Display
from napari_cddsa.gui.review.list_model import ListModel
from napari_cddsa.gui.tasks import Lane, message_of
from napari_cddsa.review.cases import ReviewCase
from napari_cddsa.review.desk import OpenCase, open_case
from napari_cddsa.review.journal import Entry, Verdict
from napari_cddsa.review.sources import image_stamp
from napari_cddsa.review.worklist import Worklist

AUTOSAVE_MILLISECONDS = 500


class Sitting(QObject):
    changed = Signal()
    case_shown = Signal()
    edited = Signal()
    said = Signal(str)
    complained = Signal(str)

    def __init__(self, parent: QObject, worklist: Worklist, display: Display, model: ListModel) -> None:
        super().__init__(parent)
        self.worklist, self.display, self.model = worklist, display, model
        self.order: Callable[[], Sequence[ReviewCase]] = lambda: worklist.cases
        self.listed: Callable[[ReviewCase], bool] = lambda _: True
        self.case: ReviewCase | None = None
        self.opened: OpenCase | None = None
        self.comment, self.moving, self.unsaved = "", False, False
        self.disk, self.loader = Lane(self, "every"), Lane(self, "every")
        self._ahead: OpenCase | None = None
        self._since = time.monotonic()
        # Looking catches every kind of change; undo, for one, sends no event of its own.
        self._timer = QTimer(self, interval=AUTOSAVE_MILLISECONDS, timeout=self._autosave)
        self._timer.start()

    def _keep(self, opened: OpenCase, labels: Array, comment: str) -> bool:
        changed = opened.save(labels)
        if comment != self.worklist.states[opened.case.key].comment:
            self.worklist.record(Entry(event="comment", case=opened.case.key, text=comment))
        return changed

    def _submit_save(self, opened: OpenCase) -> "Future[bool]":
        labels, comment = self.display.labels(), self.comment
        return self.disk.submit(lambda _: self._keep(opened, labels, comment), self._saved, self._not_saved)

    def _autosave(self) -> None:
        if self.opened and not self.disk.busy and not self.moving:
            self._submit_save(self.opened)

    def _saved(self, changed: bool) -> None:
        if self.unsaved:
            self.unsaved = False
            self.said.emit("Saving works again, and your edit is saved.")
        if changed:
            self.edited.emit()
            self.changed.emit()

    def _not_saved(self, message: str) -> None:
        self.unsaved = True
        self._settle()
        self.complained.emit(f"Not saved; your edit stays on screen. {message}")

    def _settle(self) -> None:
        self.moving = False
        self.display.set_editable(True)
        self.changed.emit()

    def flush(self) -> str:
        """Save now, and wait for it. Return the reason if that fails."""
        error = self._submit_save(self.opened).exception() if self.opened else None
        return message_of(error) if error else ""

    def close(self) -> None:
        """After `flush`."""
        self._timer.stop()
        self.disk.cancel()
        self.loader.cancel()
        if self.opened:
            with suppress(CddsaError):
                self.worklist.record(Entry(event="visit", case=self.opened.case.key, seconds=self._seconds()))
        self.opened = None
        self.worklist.close()

    def _seconds(self) -> float:
        return round(time.monotonic() - self._since, 1) or 0.1

    def neighbour(self, step: int) -> ReviewCase | None:
        order = list(self.order())
        here = order.index(self.case) if self.case in order else -1
        return next(filter(self.listed, order[here + 1 :] if step > 0 else reversed(order[: max(here, 0)])), None)

    def step(self, step: int) -> None:
        if target := self.neighbour(step):
            self.go_to(target, step)
        else:
            self.said.emit(f"This is the {'last' if step > 0 else 'first'} case in the list.")

    def sign(self, verdict: Verdict) -> None:
        if self.opened and self.display.has_mask:
            self.go_to(self.neighbour(1), 1, verdict)

    def go_to(self, target: ReviewCase | None, step: int = 0, verdict: Verdict | None = None) -> None:
        """With a `step`, broken cases are passed over in that direction."""
        if self.moving:
            return
        opened, comment, seconds = self.opened, self.comment, self._seconds()
        self.moving = True
        self.display.set_editable(False)
        self.changed.emit()
        if opened is None:
            self._load(target, step)
            return
        labels = self.display.labels()

        def leave(_: Progress) -> None:
            self._keep(opened, labels, comment)
            if verdict:
                opened.sign(verdict, labels, comment, seconds)
            else:
                with suppress(CddsaError):
                    self.worklist.record(Entry(event="visit", case=opened.case.key, seconds=seconds))

        self.disk.submit(leave, lambda _: self._load(target, step), self._not_saved)

    def _open(self, case: ReviewCase) -> OpenCase:
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.case == case and ahead.scan_stamp == image_stamp(self.worklist.root, case):
            return ahead
        return open_case(self.worklist, case, self.model.segmenter(), extras=True)

    def _load(self, target: ReviewCase | None, step: int, passed: Sequence[str] = ()) -> None:
        self._since, self.unsaved = time.monotonic(), False
        if target is None:
            self._settle()
            self.said.emit("That was the last case in the list.")
            return

        def broken(message: str) -> None:
            self.case, self.opened = target, None
            if step and (following := self.neighbour(step)):
                self._load(following, step, [*passed, target.name])
                return
            self.display.clear()
            self._settle()
            self.case_shown.emit()
            self.complained.emit(message)

        def prepare(_: Progress) -> tuple[OpenCase, object]:
            opened = self._open(target)
            return opened, self.display.prepare(opened)

        self.loader.submit(prepare, lambda answer: self._show(*answer, passed), broken)

    def _show(self, opened: OpenCase, prepared: object, passed: Sequence[str]) -> None:
        self.case, self.opened, self.comment = opened.case, opened, self.worklist.states[opened.case.key].comment
        self.display.show(opened, prepared)
        self._since = time.monotonic()
        self._settle()
        self.case_shown.emit()
        notices = [f"Passed over as broken: {', '.join(passed)}."] * bool(passed) + opened.notices
        (self.complained if notices else self.said).emit(" ".join(notices))
        self.disk.submit(
            lambda _: self.worklist.record(Entry(event="visit", case=opened.case.key)), failed=self.complained.emit
        )
        QTimer.singleShot(150, self._prefetch)

    def _prefetch(self) -> None:
        if not self.moving and self.opened and (following := self.neighbour(1)):

            def fetch(_: Progress) -> None:
                self._ahead = self._open(following)

            self.loader.submit(fetch, failed=lambda _: self.changed.emit())

    def reload(self) -> None:
        """After a change of model or structure."""
        self.loader.submit(lambda _: setattr(self, "_ahead", None))
        self.go_to(self.case or self.worklist.resume_at())
