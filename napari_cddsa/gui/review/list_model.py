"""The model that a worklist names. It is never the one that another panel has loaded."""

from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from napari_cddsa.core.card import named_structures, value_names
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Progress, Scan
from napari_cddsa.files.models import SHIPPED, model_path
from napari_cddsa.files.records import relative
from napari_cddsa.review.desk import Segmenter, open_case
from napari_cddsa.review.journal import Entry
from napari_cddsa.review.sources import SourceMask
from napari_cddsa.review.worklist import Worklist

if TYPE_CHECKING:
    from napari_cddsa.inference.model import Model


class ListModel:
    """Its methods are for workers."""

    def __init__(self, worklist: Worklist) -> None:
        self.worklist = worklist
        self._loaded: dict[str, Model] = {}
        self._lock = Lock()

    def _load(self, name: str) -> "Model":
        from napari_cddsa.inference.model import load_model

        with self._lock:
            if name not in self._loaded:
                self._loaded = {name: load_model(name if name in SHIPPED else self.worklist.folder / name)}
            return self._loaded[name]

    def _names(self, model: "Model") -> dict[int, str]:
        """Empty where the model's label is neutral, and the worklist's name applies."""
        card, wanted = model.card, self.worklist.settings.structure
        if card.structures == named_structures(1):
            return {}
        if (
            wanted
            and card.kind == "volume"
            and wanted.casefold() not in (each.name.casefold() for each in card.structures)
        ):
            outlines = ", ".join(each.name for each in card.structures)
            raise CddsaError(f"{card.name} outlines {outlines}, and this list reviews {wanted}. Choose another model.")
        return value_names(card.structures)

    def choose(self, name: str) -> None:
        if name:
            name = name.lower() if name.lower() in SHIPPED else relative(model_path(Path(name)), self.worklist.folder)
            self._names(self._load(name))
        self.worklist.change_settings(model=name)

    def get(self) -> "Model":
        if not self.worklist.settings.model:
            raise CddsaError("This needs a model. Choose one under 'List settings'.")
        self._names(model := self._load(self.worklist.settings.model))
        return model

    def _segment(self, scan: Scan) -> SourceMask:
        model = self.get()
        return SourceMask(model.segment(scan).labels, self._names(model), "", model.card.name, model.checksum, True)

    def segmenter(self) -> Segmenter | None:
        return self._segment if self.worklist.settings.model else None

    def score_attention(self, progress: Progress) -> None:
        from napari_cddsa.inference.attention import attention
        from napari_cddsa.inference.inspection import mask_agreement

        model, worklist = self.get(), self.worklist
        for number, case in enumerate(worklist.cases):
            progress(number / len(worklist.cases))
            if (known := worklist.states[case.key].attention) and known.model_hash == model.checksum:
                continue
            with suppress(CddsaError):  # the list shows why a case is broken
                opened = open_case(worklist, case, self.segmenter())
                found = attention(model, model.encode(opened.scan))
                # A mask from elsewhere also needs a look where the model would have drawn another.
                score = max(found.score, 1 - mask_agreement(found.labels, opened.original, model.card))
                figures = {"score": round(score, 4), "style_distance": round(found.style_distance, 2)}
                slices = tuple(np.round(found.slices, 2).tolist())
                worklist.record(
                    Entry(event="attention", case=case.key, model_hash=model.checksum, figures=figures, slices=slices)
                )
