"""Work off the GUI thread, and work on it in small steps."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, TypeVar

from qtpy.QtCore import QEventLoop, QMetaObject, QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_cddsa.core.errors import CancelledError, CddsaError
from napari_cddsa.core.scan import Progress

Answer = TypeVar("Answer")
Policy = Literal["latest", "coalesce", "every"]


def message_of(error: BaseException) -> str:
    if isinstance(error, CddsaError):
        return str(error)
    logging.getLogger("napari_cddsa").error("Unexpected failure", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error}). The console has the details."


class Lane(QObject):
    """One background thread. Answers arrive on the GUI thread.

    With "latest", a new request cancels the one before. With "coalesce", the running request is still answered, and
    only the newest of the waiting ones runs. With "every", all run, in order.
    """

    failed = Signal(str)
    progressed = Signal(float)
    busy_changed = Signal(bool)
    _finished = Signal(object)

    def __init__(self, parent: QObject, policy: Policy = "latest") -> None:
        super().__init__(parent)
        self._policy, self._pool = policy, ThreadPoolExecutor(1, "cddsa")
        self._newest = self._pending = self._oldest_wanted = 0
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._pending > 0 and self._newest >= self._oldest_wanted

    def cancel(self) -> None:
        self._oldest_wanted = self._newest + 1
        self.busy_changed.emit(False)

    def submit(
        self,
        work: Callable[[Progress], Answer],
        done: Callable[[Answer], object] | None = None,
        failed: Callable[[str], object] | None = None,
        patience: float = 0,
    ) -> "Future[Answer]":
        """An idle lane waits up to `patience` seconds, so that a quick answer is shown in the very next frame."""
        announced = threading.Event()
        self._newest += 1
        self._pending += 1
        ticket = self._newest
        if self._policy == "latest":
            self._oldest_wanted = ticket

        def progress(share: float) -> None:
            if ticket < self._oldest_wanted:
                raise CancelledError
            try:
                self.progressed.emit(share)
            except RuntimeError as error:  # the window was closed
                raise CancelledError from error

        def run() -> Answer:
            if self._policy != "every" and (ticket < self._newest or ticket < self._oldest_wanted):
                raise CancelledError
            return work(progress)

        def announce(future: "Future[Answer]") -> None:
            with suppress(RuntimeError):  # the panel was closed meanwhile
                self._finished.emit((ticket, future, done, failed))
            announced.set()

        future = self._pool.submit(run)
        future.add_done_callback(announce)
        if patience and self._pending == 1:
            announced.wait(patience)
        self.busy_changed.emit(True)
        return future

    def _deliver(self, parcel: Any) -> None:
        ticket, future, done, failed = parcel
        self._pending -= 1
        error = future.exception()
        if ticket >= self._oldest_wanted and not isinstance(error, CancelledError):
            if error:
                (failed or self.failed.emit)(message_of(error))
            elif done:
                done(future.result())
        self.busy_changed.emit(self.busy)


class Steps(QObject):
    """Runs a generator on the GUI thread, and lets the window breathe at each `yield`."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._steps: Iterator[None] = iter(())
        self.busy = False
        self._timer = QTimer(self, interval=1, timeout=self._advance)

    def start(self, steps: Iterator[None]) -> None:
        self._steps, self.busy = steps, True
        self._timer.start()

    def _advance(self) -> None:
        self._timer.stop()
        try:
            if next(self._steps, StopIteration) is not StopIteration:
                self._timer.start()
        finally:
            self.busy = self._timer.isActive()


def delayed(parent: QObject, milliseconds: int, action: Callable[[], object]) -> Callable[..., None]:
    """A trigger that acts once it has been left alone for a while."""
    timer = QTimer(parent, interval=milliseconds, singleShot=True, timeout=action)

    def trigger(*_: object) -> None:
        with suppress(RuntimeError):  # napari's events can outlive a panel
            timer.start()

    return trigger


def wait_for(work: Callable[[], Answer], title: str) -> Answer:
    """For napari's hooks, which must return their answer: the window stays alive while a thread works."""
    if QApplication.instance() is None:
        return work()
    with ThreadPoolExecutor(1) as pool:
        future, loop = pool.submit(work), QEventLoop()
        dialog = QProgressDialog(title, None, 0, 0)
        patience = QTimer(dialog, interval=400, singleShot=True, timeout=dialog.show)
        patience.start()
        future.add_done_callback(lambda _: QMetaObject.invokeMethod(loop, "quit", Qt.ConnectionType.QueuedConnection))
        loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        patience.stop()
        dialog.close()
        dialog.deleteLater()
        return future.result()
