"""What the Segment panel hands to its worker."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.gui.layers import Layer, warm_napari
from napari_cddsa.gui.model_entries import ModelEntry
from napari_cddsa.gui.segment import search_box
from napari_cddsa.gui.session import Work
from napari_cddsa.gui.shown import Shown


class Segmented(NamedTuple):
    work: Work
    labels: Array
    editable: Array
    translated: bool


@dataclass(frozen=True, eq=False)
class SegmentJob:
    image: Layer
    pixels: Any
    ndim: int
    get_scan: Callable[[], Shown]
    entry: ModelEntry
    device: str
    whole_picture: bool
    box: Array | None
    slices: slice
    translator: Path | None

    def __call__(self, progress: Progress) -> Segmented:
        shown, model, adapter = self.get_scan(), self.entry.model(self.device), None
        warm_napari()
        if self.translator:
            from napari_cddsa.translation.translator import load_translator

            adapter = load_translator(self.translator, self.device)
        crop: Any = "none" if self.whole_picture else "auto"
        region = search_box.as_region(self.box, self.slices, shown) if shown.scan.kind == "volume" else None
        if self.box is not None and region is None and not self.whole_picture:
            crop = search_box.as_box(self.box, shown)
        result = model.segment(shown.scan, crop, region, progress, adapter)
        if self.ndim == 2:
            result.slice_anatomy(0)
        editable = np.array(shown.to_layer(result.labels), order="C").reshape(shown.shape[-self.ndim :])
        return Segmented(Work(self.image, self.pixels, shown, model, result), result.labels, editable, bool(adapter))
