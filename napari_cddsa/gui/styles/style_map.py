"""The bank on its two main directions, with the image on it and a point to drag."""

import html
from typing import Any

import numpy as np
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget
from vispy import scene

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import widgets
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.networks.styles import OUTSIDE, bank_distance, map_axes

DOMAIN_COLOURS = ("#4c9be8", "#f28e2b", "#59b85a", "#e15759", "#b07ad1", "#d6b92e", "#4fc1bd", "#ff9da7")


class StyleMap(QWidget):
    def __init__(self, mixer: Mixer) -> None:
        super().__init__()
        self._mixer = mixer
        self.canvas: Any = None
        self._centre: Array = np.zeros(0)
        self._axes: Array = np.zeros(0)
        self._legend, self.verdict = QLabel(wordWrap=True), widgets.label()
        QVBoxLayout(self).addWidget(widgets.column(self._legend, self.verdict))
        self.layout().setContentsMargins(0, 0, 0, 0)
        mixer.bank_changed.connect(self._draw)
        mixer.code_changed.connect(self._draw_point)

    def showEvent(self, event: object) -> None:
        """A second GL canvas is costly, so it waits until someone looks."""
        if self.canvas is None:
            self.canvas = scene.SceneCanvas(bgcolor="#15181d", size=(320, 250))
            self._view = self.canvas.central_widget.add_view(camera=scene.PanZoomCamera(aspect=1, interactive=False))
            self._bank, self._own, self._point = (
                scene.Markers(parent=self._view.scene, pos=np.zeros((1, 2))) for _ in range(3)
            )
            for order, markers in enumerate((self._bank, self._own, self._point)):
                markers.order = order
                markers.set_gl_state("translucent", depth_test=False)
            self.canvas.events.mouse_press.connect(self._drag)
            self.canvas.events.mouse_move.connect(self._drag)
            self.canvas.native.setMinimumHeight(250)
            self.layout().insertWidget(0, widgets.with_tip(self.canvas.native, "Drag the ring to restyle"), 1)
        self._draw()

    def project(self, codes: Array) -> Array:
        return np.asarray(np.atleast_2d(codes - self._centre) @ self._axes.T)

    def _draw(self) -> None:
        work, codes = self._mixer.work, self._mixer.codes
        if self.canvas is None or work is None:
            return
        self._centre, self._axes = map_axes(codes if len(codes) > 2 else np.vstack([codes, work.result.style]))
        domains = [style.domain for style in self._mixer.bank]
        colours = {name: DOMAIN_COLOURS[n % len(DOMAIN_COLOURS)] for n, name in enumerate(dict.fromkeys(domains))}
        self._bank.visible = bool(domains)
        if domains:
            self._bank.set_data(
                self.project(codes), face_color=[colours[name] for name in domains], size=7, edge_width=0
            )
        self._own.set_data(self.project(work.result.style), symbol="star", face_color="white", size=16, edge_width=0)
        points = self.project(np.vstack([codes, work.result.style]))
        room = 0.25 * float(np.ptp(points, axis=0).max()) or 2.0
        self._view.camera.set_range(*zip(points.min(0) - room, points.max(0) + room, strict=True), z=(-1, 1), margin=0)
        dots = [f'<span style="color:{colour}">●</span>&nbsp;{html.escape(name)}' for name, colour in colours.items()]
        self._legend.setText(f"<p>{' &nbsp;'.join([*dots, '★&nbsp;this&nbsp;image', '○&nbsp;preview'])}</p>")
        seen = np.array([entry.code for entry in work.model.card.style_bank] or codes)
        distance = bank_distance(work.result.style, seen)
        place = "outside" if distance > OUTSIDE else "among"
        whose = "that the model has seen" if work.model.card.style_bank else "of the bank"
        finding = f"This image lies {place} the styles {whose}: {distance:.1f} times their usual gap away."
        self.verdict.setText(finding if len(seen) > 2 else "Add at least three styles to the bank to make a map.")
        self._draw_point()

    def _draw_point(self) -> None:
        if (
            self.isVisible()
            and self.canvas is not None
            and self._mixer.work
            and len(self._centre) == len(self._mixer.code)
        ):
            self._point.set_data(
                self.project(self._mixer.code), face_color=(0, 0, 0, 0), edge_color="white", size=20, edge_width=2
            )

    def _drag(self, event: Any) -> None:
        if self._mixer.work and (event.type == "mouse_press" or event.is_dragging):
            target = self.canvas.scene.node_transform(self._view.scene).map(event.pos)[:2]
            self._mixer.shift((target - self.project(self._mixer.code)[0]) @ self._axes)
