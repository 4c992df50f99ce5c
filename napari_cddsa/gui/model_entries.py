"""The models that the panels offer, and the questions that a `.pth` raises."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import QSettings
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from napari_cddsa.core.card import FUNDUS_STRUCTURES, ModelCard
from napari_cddsa.core.errors import AmbiguousOutputError, CddsaError
from napari_cddsa.files.fingerprint import file_hash
from napari_cddsa.files.model_file import Weights, read_card, read_model
from napari_cddsa.files.models import SHIPPED, is_ours, model_path
from napari_cddsa.gui import widgets
from napari_cddsa.gui.layers import warm_napari
from napari_cddsa.gui.tasks import Lane

if TYPE_CHECKING:
    from napari_cddsa.inference.model import Model

RULES = {"Choose…": None, "One sigmoid a structure": "sigmoid", "A softmax, background first": "softmax"}


@dataclass(eq=False)
class ModelEntry:
    path: Path
    card: ModelCard
    weights: Callable[[], Weights]
    _loaded: dict[str, "Model"] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    @property
    def title(self) -> str:
        return f"{self.card.name}: {', '.join(item.name for item in self.card.structures)}"

    def model(self, device: str = "auto") -> "Model":
        """For a worker: the first call imports torch."""
        from napari_cddsa.inference.model import Model

        with self._lock:
            if device not in self._loaded:
                self._loaded = {device: Model(self.weights(), device, self.path)}
            return self._loaded[device]

    def warm(self, device: str) -> None:
        """While the user is still choosing, so that the first Segment does not wait. A failure can wait until then."""
        with suppress(CddsaError):
            self.model(device).warm()
        warm_napari()


def shipped_entries() -> list[ModelEntry]:
    return [ModelEntry(path, read_card(path), partial(read_model, path)) for path in map(model_path, SHIPPED)]


class ImportDialog(QDialog):
    def __init__(self, parent: QWidget, path: Path, ambiguous: bool) -> None:
        super().__init__(parent, windowTitle="About these weights")
        self.names = widgets.combo(
            "Separate several names with commas. Leave it empty for a neutral name", ("", "GTVnx")
        )
        self.names.setEditable(True)
        self.names.lineEdit().setPlaceholderText("such as GTVnx")
        self.rule = ComboBox(
            choices=list(RULES.items()), nullable=True, tooltip="How the training script made a mask of the outputs"
        )
        fields = {"It outlines": self.names, **({"Its outputs are": self.rule.native} if ambiguous else {})}
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel, accepted=self.accept, rejected=self.reject)
        self.rule.changed.connect(
            lambda rule: widgets.disable(buttons.button(kinds.Ok), "" if rule else "Choose the rule")
        )
        widgets.disable(buttons.button(kinds.Ok), "Choose the rule" * ambiguous)
        question = widgets.label(f"{path.name} does not say what it was trained to outline. You are asked once.")
        QVBoxLayout(self).addWidget(widgets.column(question, widgets.form(fields), buttons))
        self.setMinimumWidth(380)

    def answers(self) -> dict[str, Any]:
        names = [name.strip() for name in self.names.currentText().split(",") if name.strip()]
        return {"structures": names, "rule": self.rule.value}


def _entry(path: Path, answers: dict[str, Any]) -> ModelEntry:
    from napari_cddsa.files.authors_checkpoint import ImportOptions
    from napari_cddsa.files.models import read_weights

    weights = read_weights(path, ImportOptions(tuple(answers.get("structures", ())), answers.get("rule")))
    entry = ModelEntry(path, weights.card, lambda: weights)
    entry.model()
    return entry


def open_entry(parent: QWidget, lane: Lane, path: Path, done: Callable[[ModelEntry], object]) -> None:
    """Answers are kept by the file's hash."""
    settings = partial(QSettings, "napari-cddsa", "imported-models")

    def first_look(_: object) -> tuple[ModelEntry | None, str]:
        if is_ours(path):
            return _entry(path, {}), ""
        key = file_hash(path)
        if stored := settings().value(key):
            return _entry(path, json.loads(stored)), ""
        try:
            entry = _entry(path, {})
        except AmbiguousOutputError:
            return None, key
        return entry, "" if entry.card.structures == FUNDUS_STRUCTURES else key

    def ask(found: tuple[ModelEntry | None, str]) -> None:
        entry, key = found
        if entry and not key:
            done(entry)
            return
        dialog = ImportDialog(parent, path, ambiguous=entry is None)

        def keep(answered: ModelEntry) -> None:
            if dialog.answers()["structures"] or entry is None:
                settings().setValue(key, json.dumps(dialog.answers()))
            done(answered)

        dialog.accepted.connect(
            lambda: lane.submit(partial(lambda answers, _: _entry(path, answers), dialog.answers()), keep)
        )
        dialog.open()

    lane.submit(first_look, ask)
