"""The live preview layer. Only the decoder runs, and only for the slice on screen."""

from dataclasses import dataclass, field

import numpy as np
from qtpy.QtCore import QObject

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, Viewer
from napari_cddsa.gui.overlays import show_overlay
from napari_cddsa.gui.session import Work
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.gui.tasks import Lane

NAME = "restyled (synthetic)"
PATIENCE = 0.025
"""Seconds. A slider and its picture then share one frame, which costs far more than the decoder does."""


@dataclass(eq=False)
class _Painting:
    """One style for all slices. The last slice that was looked at is kept."""

    work: Work
    code: Array
    muted: frozenset[int]
    kept: dict[int, Array] = field(default_factory=dict)

    def plane(self, index: int) -> Array:
        if index not in self.kept:
            self.kept = {index: self.work.model.restyle_slice(self.work.result, self.code, index, self.muted)}
        return self.kept[index]


class Preview(QObject):
    def __init__(self, parent: QObject, viewer: Viewer, mixer: Mixer) -> None:
        super().__init__(parent)
        self._viewer, self._mixer, self.lane = viewer, mixer, Lane(self, "coalesce")
        self._current: list[_Painting] = []
        mixer.code_changed.connect(self.repaint)
        mixer.image_changed.connect(self._forget)

    @property
    def layer(self) -> Layer | None:
        work = self._mixer.work
        return next(iter(layers.owned_by(self._viewer, work.image, "preview")), None) if work else None

    def _forget(self) -> None:
        if self._mixer.work is None:
            self._current = []

    def repaint(self) -> None:
        if work := self._mixer.work:
            painting, index = _Painting(work, self._mixer.code, self._mixer.muted), work.slice_on_screen(self._viewer)
            self.lane.submit(lambda _: painting.plane(index), lambda _: self._show(painting), patience=PATIENCE)

    def _show(self, painting: _Painting) -> None:
        work, layer, viewer = painting.work, self.layer, self._viewer
        if work is not self._mixer.work or not work.is_current(viewer):
            return
        if layer is not None and self._current and self._current[0].work is work:
            self._current[0] = painting
            if layer.ndim == 2:
                layer.data[:] = work.shown.place(work.result.view, painting.plane, np.uint8, 2)[0]
            if layer.visible:
                layer.refresh(thumbnail=False, highlight=False, extent=False)
            else:
                layer.visible = True
        else:
            self._current = current = [painting]
            options = {"name": NAME, "contrast_limits": (0, 255), "visible": True}
            layer = show_overlay(
                viewer, work, "preview", lambda index: current[0].plane(index).copy(), np.uint8, options
            )
            own = layers.owned_by(viewer, work.image, "mask")
            for each in (layer, *own):
                layers.raise_to_top(viewer, [each])
            layers.zoom_to(viewer, *layer.extent.world)
