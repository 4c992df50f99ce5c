"""Choosing the image layer and the model."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_cddsa.core.scan import Kind
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.layers import Layer
from napari_cddsa.gui.model_entries import ModelEntry, open_entry
from napari_cddsa.gui.session import session_of
from napari_cddsa.gui.tasks import Lane, delayed

LOAD = "Load a model file…"
WEIGHTS = "Weights (*.safetensors *.pth *.pt *.ckpt);;All files (*)"


class Pickers(QWidget):
    changed = Signal()

    def __init__(self, panel: widgets.Panel, lane: Lane) -> None:
        super().__init__()
        self._viewer, self._session, self._lane = panel.viewer, session_of(panel.viewer), lane
        self._known: list[object] = []
        self._flat_kind: Kind = "photograph"
        self.images = widgets.combo("The image layer to work on", action=self._fill_models)
        self.models = widgets.combo("The weights to use. Segment and Styles share this choice", action=self._chosen)
        QVBoxLayout(self).addWidget(widgets.form({"Image": self.images, "Model": self.models}))
        self.layout().setContentsMargins(0, 0, 0, 0)
        events, refill = self._viewer.layers.events, delayed(self, 0, self.refill)
        for emitter in (events.inserted, events.removed, events.renamed):
            panel.listen(emitter, refill)
        panel.listen(self._viewer.layers.selection.events.active, self._follow_selection)
        self._session.models_changed.connect(self._fill_models)
        self.refill()

    @property
    def image(self) -> Layer | None:
        found = (each for each in layers.image_layers(self._viewer) if str(each.unique_id) == self.images.currentData())
        return next(found, None)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """A flat grey picture may be a photograph or one slice."""
        if (image := self.image) is None or (image.ndim == 2 and not image.rgb):
            return (self._flat_kind, "photograph", "volume")
        return ("photograph",) if image.rgb else ("volume",)

    @property
    def entry(self) -> ModelEntry | None:
        return self._session.chosen.get(self.kinds[0])

    @property
    def obstacle(self) -> str:
        if self.image is None:
            return "Open an image first"
        return "" if self.entry else "Choose a model for this volume"

    def refill(self) -> None:
        """An image that was just opened becomes the choice."""
        images, current = layers.image_layers(self._viewer), self.images.currentData()
        keys = [str(image.unique_id) for image in images]
        fresh = [key for key in keys if key not in self._known]
        self._known = list(keys)
        self.images.clear()
        for image, key in zip(images, keys, strict=True):
            self.images.addItem(image.name, key)
        self.images.setCurrentIndex(
            keys.index(fresh[-1]) if fresh else keys.index(current) if current in keys else len(keys) - 1
        )
        widgets.disable(self.images, "" if keys else "Open an image first")
        self._fill_models()

    def _follow_selection(self) -> None:
        active = self._viewer.layers.selection.active
        if active is not None and (index := self.images.findData(str(active.unique_id))) >= 0:
            self.images.setCurrentIndex(index)
            self._fill_models()

    def _fill_models(self) -> None:
        self.models.clear()
        if self.entry is None:
            self.models.addItem("Choose a model…")
        for number, entry in enumerate(self._session.entries):
            if entry.card.kind in self.kinds:
                self.models.addItem(entry.title, number)
                if entry is self.entry:
                    self.models.setCurrentIndex(self.models.count() - 1)
        self.models.addItem(LOAD)
        self.changed.emit()

    def choose(self, entry: ModelEntry) -> None:
        self._flat_kind = entry.card.kind
        self._session.choose(entry)
        if entry.card.kind not in self.kinds:
            self._lane.failed.emit(f"{entry.card.name} is loaded. It takes a {entry.card.kind}, so open one to use it.")

    def _chosen(self) -> None:
        if (number := self.models.currentData()) is not None:
            self.choose(self._session.entries[number])
        elif self.models.currentText() == LOAD:
            self._fill_models()
            if path := widgets.ask_file(self, "Load a model", WEIGHTS):
                open_entry(self, self._lane, path, self.choose)
