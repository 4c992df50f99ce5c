"""What a worklist stores beside its cases, and the ways out of it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Progress
from napari_cddsa.files.models import SHIPPED
from napari_cddsa.gui import widgets
from napari_cddsa.gui.pickers import LOAD, WEIGHTS
from napari_cddsa.gui.review.sitting import Sitting
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.review import handover, reports
from napari_cddsa.review.worklist import Worklist

NO_MODEL = "None"


class Settings(QWidget):
    def __init__(self, lane: Lane, status: widgets.Status) -> None:
        super().__init__()
        self._lane, self._status = lane, status
        self.sitting: Sitting | None = None
        self.reviewer = widgets.with_tip(QLineEdit(), "Your name, for the journal")
        self.structure = widgets.with_tip(
            QLineEdit(placeholderText="such as GTVnx"), "The masks' name, and the one to take from an RTSTRUCT"
        )
        self.series = widgets.with_tip(
            QLineEdit(placeholderText="such as T1 CE"), "Words of the description, where a case has several"
        )
        self.model = widgets.combo(
            "Segments the cases that have no mask, and scores attention", action=self._choose_model
        )
        fields = {"Reviewer": self.reviewer, "Structure": self.structure, "Series": self.series, "Model": self.model}
        QVBoxLayout(self).addWidget(widgets.form(fields))
        self.layout().setContentsMargins(0, 0, 0, 0)
        for name in ("reviewer", "structure", "series"):
            getattr(self, name).editingFinished.connect(partial(self._typed, name))
        exports: dict[str, Callable[[], object]] = {
            "Table (CSV)…": partial(self._report, "review.csv", reports.write_csv),
            "Report, cases by number (HTML)…": partial(self._report, "review.html", partial(self._html, names=False)),
            "Report with case names (HTML)…": partial(
                self._report, "review-named.html", partial(self._html, names=True)
            ),
            "Accepted masks as NIfTI or PNG…": partial(self._hand_over, "nifti"),
            "Accepted masks as RTSTRUCT…": partial(self._hand_over, "rtstruct"),
            "Accepted masks as DICOM SEG…": partial(self._hand_over, "seg"),
            "Accepted cases as a data set…": partial(self._hand_over, "dataset"),
        }
        self.export = widgets.menu_button("Export", "Reports, accepted masks, or a data set for training", exports)

    def start(self, sitting: Sitting) -> None:
        self.sitting, settings = sitting, sitting.worklist.settings
        for name in ("reviewer", "structure", "series"):
            getattr(self, name).setText(getattr(settings, name))
        self.model.clear()
        for name in dict.fromkeys(("", *SHIPPED, settings.model)):
            self.model.addItem(Path(name).name or NO_MODEL, name)
        self.model.addItem(LOAD)
        self.model.setCurrentIndex(self.model.findData(settings.model))

    def _typed(self, name: str) -> None:
        text, sitting = getattr(self, name).text().strip(), self.sitting
        if sitting and text != getattr(sitting.worklist.settings, name):
            try:
                sitting.flush()
                sitting.worklist.change_settings(**{name: text})
                if name != "reviewer":
                    sitting.reload()
            except CddsaError as error:
                self._status.complain(str(error))
            self.start(sitting)

    def _choose_model(self) -> None:
        name, sitting = self.model.currentData(), self.sitting
        if sitting is None or name == sitting.worklist.settings.model:
            return
        self.start(sitting)
        if name is not None or (name := widgets.ask_file(self, "Load a model", WEIGHTS)):

            def done(_: None) -> None:
                self.start(sitting)
                sitting.reload()

            self._lane.submit(lambda _: sitting.model.choose(str(name)), done)

    @staticmethod
    def _html(worklist: Worklist, path: Path, progress: Progress, names: bool) -> None:
        reports.write_html(worklist, path, names, progress)

    def _report(self, suggestion: str, write: Callable[[Worklist, Path, Progress], None]) -> None:
        if self.sitting and not self.sitting.flush():
            worklist = self.sitting.worklist
            if path := widgets.ask_save(self, "Save the report", worklist.folder / suggestion):
                self._lane.submit(partial(write, worklist, path), lambda _: self._status.say(f"Saved {path}."))

    def _hand_over(self, format_name: str) -> None:
        def done(result: handover.Handover) -> None:
            text = f"Wrote {result.written} to {result.folder}."
            if result.faults:
                self._status.complain(f"{text} {len(result.faults)} failed, such as {result.faults[0]}")
            else:
                self._status.say(text)

        if (
            self.sitting
            and not self.sitting.flush()
            and (folder := widgets.ask_folder(self, "Export into a new folder in"))
        ):
            self._lane.submit(partial(handover.hand_over, self.sitting.worklist, folder, format_name), done)
