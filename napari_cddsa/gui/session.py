"""What the Segment and Styles panels of one viewer share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, ref

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cddsa.core.scan import Kind
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, Viewer
from napari_cddsa.gui.letters import show_letters
from napari_cddsa.gui.model_entries import ModelEntry, shipped_entries
from napari_cddsa.gui.shown import Shown
from napari_cddsa.gui.tasks import delayed

if TYPE_CHECKING:
    from napari_cddsa.inference.model import Model
    from napari_cddsa.inference.prediction import Encoding


@dataclass(frozen=True, eq=False)
class Work:
    """One image layer, as one model saw it."""

    image: Layer
    pixels: object
    shown: Shown
    model: "Model"
    result: "Encoding"

    def is_current(self, viewer: Viewer) -> bool:
        return self.image in viewer.layers and layers.pixels_of(self.image) is self.pixels

    def slice_on_screen(self, viewer: Viewer) -> int:
        return self.shown.slice_number(self.result.view, layers.index_on_screen(viewer, self.image))


class Session(QObject):
    models_changed = Signal()
    work_changed = Signal()
    grid_changed = Signal(str)

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = ref(viewer)
        self.entries = shipped_entries()
        self.chosen: dict[Kind, ModelEntry] = {"photograph": self.entries[0]}
        """A volume has no model until the user chooses one."""
        self.device = "auto"
        self.work: Work | None = None
        self.grid = ""
        self._before_grid: list[tuple[ref[Layer], bool]] = []
        self.refresh = delayed(self, 0, self._tidy)
        camera, events = viewer.scene.camera.events, viewer.layers.events
        for emitter in (viewer.dims.events.order, viewer.dims.events.ndisplay, camera.orientation, camera.angles):
            emitter.connect(self.refresh)
        for emitter in (events.inserted, events.removed, events.reordered, viewer.canvas.grid.events.enabled):
            emitter.connect(self.refresh)
        events.connect(self._layer_event)
        self.refresh()

    def _layer_event(self, event: object) -> None:
        if getattr(event, "type", "") in ("visible", "data", "affine", "scale"):
            self.refresh()

    def choose(self, entry: ModelEntry) -> None:
        self.entries = [each for each in self.entries if each.path != entry.path or each is entry]
        self.entries += [entry] * (entry not in self.entries)
        self.chosen[entry.card.kind] = entry
        self.models_changed.emit()

    def set_work(self, work: Work | None) -> None:
        self.work = work
        if work:
            layers.remember(work.image, work.shown)
            self.refresh()
        self.work_changed.emit()

    def _tidy(self) -> None:
        """What we made for an image goes with it, or is emptied for the next. An edited mask stays."""
        if (viewer := self._viewer()) is None:
            return
        if self.work and not self.work.is_current(viewer):
            self.show_grid("", [])
            self.set_work(None)
        images, doomed = layers.image_layers(viewer), []
        for layer in layers.with_role(viewer, "mask", "box", "anatomy", "preview", "translated"):
            tag = layers.tag_of(layer)
            assert tag
            if tag.owner is not None and not any(layers.belongs_to(layer, image) for image in images):
                if tag.role == "box" or (tag.role == "mask" and not tag.is_edited(layer.data)):
                    doomed.append(layer)
                elif tag.role != "mask":
                    layers.set_visible(layer, False)
                    layer.data = np.zeros((1,) * layer.ndim + (3,) * layer.rgb, layer.dtype)
                elif any(image.unique_id == tag.owner for image in images):
                    layers.set_visible(layer, False)  # its image layer now shows other pixels
                tag.owner = None
            if images and tag.owner is None and tag.role not in ("mask", "box"):
                # napari cannot change the axes of a hidden layer, and warns of mixed units.
                if layer.ndim != images[-1].ndim:
                    doomed.append(layer)
                elif layer.units != images[-1].units:
                    layer.units = images[-1].units
        layers.remove(viewer, doomed)
        show_letters(viewer)

    def show_grid(self, name: str, cells: list[Layer]) -> None:
        """A captioned cell for each of these layers. With none, things are put back as they were."""
        if (viewer := self._viewer()) is None or not (cells or self.grid):
            return
        viewer.canvas.grid.enabled = False
        for weak, visible in self._before_grid:
            if (layer := weak()) is not None:
                layers.set_visible(layer, visible)
                layer.name_overlay.visible = False
        self._before_grid = [(ref(layer), layer.visible) for layer in viewer.layers if cells]
        for layer in viewer.layers if cells else ():
            layers.set_visible(layer, layer in cells)
            layer.name_overlay.visible = layer in cells
        viewer.canvas.grid.enabled = bool(cells)
        viewer.reset_view()
        if cells:
            layers.zoom_to(viewer, *cells[-1].extent.world)
        self.grid = name
        self.grid_changed.emit(name)


_SESSIONS: "WeakKeyDictionary[Viewer, Session]" = WeakKeyDictionary()


def session_of(viewer: Viewer) -> Session:
    if viewer not in _SESSIONS:
        _SESSIONS[viewer] = Session(viewer)
    return _SESSIONS[viewer]
