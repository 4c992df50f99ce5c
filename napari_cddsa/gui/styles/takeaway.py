"""Figures to look at and save, and restyled copies."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image
from qtpy.QtWidgets import QDialog, QLabel, QScrollArea, QSpinBox, QVBoxLayout, QWidget

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Progress
from napari_cddsa.files.formats import SYNTHETIC_MARK
from napari_cddsa.files.photographs import write_picture
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.layers import Viewer
from napari_cddsa.gui.session import Work, session_of
from napari_cddsa.gui.styles.gallery import Gallery
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.gui.tasks import Lane

if TYPE_CHECKING:
    from napari_cddsa.inference.figures import Subject
    from napari_cddsa.inference.model import Crop

MOST_IMAGES = 8


class FigureDialog(QDialog):
    def __init__(self, parent: QWidget, title: str, figure: Image) -> None:
        super().__init__(parent, windowTitle=title)
        self.figure, self._message = figure, widgets.label()
        area = QScrollArea()
        area.setWidget(QLabel(pixmap=widgets.pixmap(np.asarray(figure))))
        save = widgets.button("Save as PNG…", "Save this grid with its captions", self._save)
        QVBoxLayout(self).addWidget(widgets.column(area, widgets.row(self._message, save)))
        self.resize(min(figure.width + 30, 1320), min(figure.height + 70, 700))
        self.finished.connect(self.deleteLater)

    def _save(self) -> None:
        if path := widgets.ask_save(self, "Save the figure", f"{self.windowTitle().lower()}.png", "PNG (*.png)"):
            try:
                write_picture(self.figure, path, SYNTHETIC_MARK)
                self._message.setText(f"Saved {path.name}.")
            except CddsaError as error:
                self._message.setText(str(error))


class Takeaway(QWidget):
    def __init__(self, viewer: Viewer, mixer: Mixer, gallery: Gallery, lane: Lane, status: widgets.Status) -> None:
        super().__init__()
        self._viewer, self._mixer, self._gallery, self._lane, self._status = viewer, mixer, gallery, lane, status
        self._session = session_of(viewer)
        self.other = widgets.combo("The model to compare with. Load more in the Model list")
        self.count = widgets.with_tip(QSpinBox(minimum=1, maximum=1000, value=4, suffix=" copies"), "How many to write")
        self.buttons = {
            title: widgets.button(title, tip, action)
            for title, tip, action in (
                ("Anatomy channels", "The channels, and those of the restyled picture", self._anatomy),
                ("Reconstruction", "With its difference, and the mask under this style", self._reconstruction),
                ("Random styles", "The gallery's styles", self._random),
                ("Swap matrix", f"Each open image's anatomy in each one's style, for up to {MOST_IMAGES}", self._swap),
                ("Two models", "Both models' masks and channels", self._two_models),
            )
        }
        *single, pair = self.buttons.values()
        write = widgets.button(
            "Write restyled copies…", "On the image's grid, with its mask and each code", self._ask_folder
        )
        note = widgets.label("Copies use the Gallery's seed, and are marked as synthetic.", small=True)
        rows = (widgets.row(*single[:2]), widgets.row(*single[2:]), widgets.row(pair, self.other))
        QVBoxLayout(self).addWidget(
            widgets.column(
                widgets.label("Figures"),
                *rows,
                widgets.label("Augmentation"),
                widgets.row(self.count, write),
                note,
                None,
            )
        )
        self.layout().setContentsMargins(0, 0, 0, 0)
        mixer.image_changed.connect(self._list_models)
        self._session.models_changed.connect(self._list_models)

    def _list_models(self) -> None:
        card = self._mixer.work.model.card if self._mixer.work else None
        self.other.clear()
        for number, entry in enumerate(self._session.entries):
            if card and entry.card.kind == card.kind and entry.card != card:
                self.other.addItem(entry.title, number)
        for widget in (self.other, self.buttons["Two models"]):
            widgets.disable(widget, "" if self.other.count() else "Load a second model in the Model list first")

    def _figure(self, title: str, draw: Callable[[Any, Work, "Subject"], Image]) -> None:
        if not (work := self._mixer.work):
            return
        index = work.slice_on_screen(self._viewer)

        def make(_: Progress) -> Image:
            from napari_cddsa.inference import figures

            return draw(figures, work, figures.Subject(work.result, index))

        self._lane.submit(make, lambda figure: FigureDialog(self, title, figure).show())

    def _anatomy(self) -> None:
        code = self._mixer.code
        self._figure("Anatomy channels", lambda figures, work, own: figures.anatomy_figure(work.model, own, code))

    def _reconstruction(self) -> None:
        code = self._mixer.code
        self._figure("Reconstruction", lambda figures, work, own: figures.reconstruction_figure(work.model, own, code))

    def _random(self) -> None:
        styles = self._gallery.styles()
        self._figure("Random styles", lambda figures, work, own: figures.gallery_figure(work.model, own, styles))

    def _swap(self) -> None:
        if not (current := self._mixer.work):
            return
        alike = [
            each
            for each in layers.image_layers(self._viewer)
            if each.ndim == current.image.ndim and each is not current.image
        ]
        getters = [
            layers.scan_getter(each, current.model.card.kind == "photograph") for each in alike[: MOST_IMAGES - 1]
        ]

        def draw(figures: Any, work: Work, own: "Subject") -> Any:
            if not getters:
                raise CddsaError("A swap matrix needs at least two images of this kind. Open another.")
            results = [work.model.encode(get().scan) for get in getters]
            return figures.swap_figure(
                work.model, [own, *(figures.Subject(each, each.view.count // 2) for each in results)]
            )

        self._figure("Swap matrix", draw)

    def _two_models(self) -> None:
        entry, device = self._session.entries[self.other.currentData()], self._session.device

        def draw(figures: Any, work: Work, own: "Subject") -> Any:
            other, index = entry.model(device), own.slice_number + round(work.result.view.placement.offset[0])
            second = figures.Subject(other.encode(work.shown.scan), index if other.card.kind == "volume" else 0)
            return figures.two_models_figure([(work.model, own), (other, second)])

        self._figure("Two models", draw)

    def _ask_folder(self) -> None:
        if folder := widgets.ask_folder(self, "Write restyled copies into"):
            self.write_copies(folder)

    def write_copies(self, folder: Path) -> None:
        if not (work := self._mixer.work):
            return
        masks = layers.owned_by(self._viewer, work.image, "mask")
        labels = work.shown.to_scan(masks[-1].data).copy() if masks else None
        settings = (self._mixer.codes, folder, self.count.value(), self._gallery.seed.value())

        def write(progress: Progress) -> str:
            from napari_cddsa.inference.augment import Augmenter

            scan = work.shown.scan
            crop: Crop = work.result.box or "auto"
            mask = work.model.segment(scan, crop).labels if labels is None else labels
            origin = "model-labelled" + ", as on screen" * (labels is not None)
            name = "".join(letter if letter.isalnum() or letter in " ._-" else "_" for letter in scan.name)
            return Augmenter(work.model, *settings).write(name, work.model.encode(scan, crop), mask, origin, progress)

        self._lane.submit(write, lambda extent: self._status.say(f"Wrote the copies, with {extent} restyled."))
