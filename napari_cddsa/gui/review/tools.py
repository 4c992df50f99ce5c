"""The editing tools. Each change is one undo step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QVBoxLayout, QWidget

from napari_cddsa.core.card import CUP, RIM
from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.review.display import Display
from napari_cddsa.gui.review.list_model import ListModel
from napari_cddsa.gui.segment import search_box
from napari_cddsa.gui.tasks import Lane
from napari_cddsa.imaging import editing
from napari_cddsa.review.desk import OpenCase

MODES = {
    "Brush": ("paint", "Paint on the slice on screen (P)"),
    "Eraser": ("erase", "Erase on the slice on screen (E). With the cup chosen, it leaves rim"),
    "Polygon": ("polygon", "Click the corners, then press Enter (3)"),
}


class Tools(QWidget):
    def __init__(self, display: Display, status: widgets.Status) -> None:
        super().__init__()
        self._display, self._viewer, self._status, self.lane = display, display.viewer, status, Lane(self)
        self.opened: OpenCase | None = None
        self.model: ListModel | None = None
        self.modes = {
            name: widgets.button(name, tip, partial(self._set_mode, name), checkable=True)
            for name, (_, tip) in MODES.items()
        }
        self.size = widgets.with_tip(
            QDoubleSpinBox(minimum=0.1, maximum=200, value=6, decimals=1), "The brush's and the eraser's width"
        )
        self.margin = widgets.with_tip(
            QDoubleSpinBox(minimum=0.1, maximum=100, value=2, decimals=1), "The margin to grow, shrink or smooth by"
        )
        self.value = widgets.combo("The structure that the tools work on", action=self._choose_value)
        self.changes = widgets.with_tip(
            QCheckBox("Changes"), "Show what was added in blue, and what was removed in red"
        )
        self.actions: dict[str, Callable[[], object]] = {
            "Delete an island (click it)": self._await_click,
            "Keep the largest island": lambda: self.apply(editing.keep_largest),
            "Fill holes": lambda: self.apply(editing.fill_holes),
            "Smooth": lambda: self._by_margin(editing.smooth, 0.5),
            "Grow by the margin": lambda: self._by_margin(editing.grow, 1),
            "Shrink by the margin": lambda: self._by_margin(editing.grow, -1),
            "Clear above this slice": lambda: self._clear(above=True),
            "Clear below this slice": lambda: self._clear(above=False),
            "Interpolate between slices": self._interpolate,
            "Draw a box to re-segment": self._draw_box,
            "Re-segment inside the box": self._resegment,
            "Back to the original": self._revert,
        }
        more = widgets.menu_button("Tools", "Islands, holes, margins, slices and re-segmenting", self.actions)
        undo = widgets.button("Undo", "Undo the last change (Ctrl+Z)", lambda: display.mask.undo())
        rows = (
            widgets.row(*self.modes.values(), self.size),
            widgets.row(more, self.margin, undo, self.changes),
            self.value,
        )
        QVBoxLayout(self).addWidget(widgets.column(*rows))
        self.layout().setContentsMargins(0, 0, 0, 0)
        for box in (self.size, self.margin):
            box.setFixedWidth(116)
        self.size.valueChanged.connect(self.set_brush)
        self.lane.failed.connect(status.complain)

    def start(self, opened: OpenCase | None) -> None:
        self.lane.cancel()
        self.opened = opened
        self.value.clear()
        for value, name in opened.names.items() if opened else ():
            self.value.addItem("disc" if self._fundus and value == RIM else name, value)
        self.value.setVisible(self.value.count() > 1)
        if opened:
            for box in (self.size, self.margin):
                box.setSuffix(" px" if opened.scan.affine is None else " mm")
            self._display.mask.events.mode.connect(self._show_mode)
            self._choose_value()
            self.set_brush()
            self._show_mode()

    @property
    def _fundus(self) -> bool:
        return bool(self.opened and self.opened.scan.kind == "photograph")

    def set_brush(self) -> None:
        """napari counts a brush in the finest of the displayed axes' voxels."""
        if (mask := self._display.mask) is not None:
            finest = min(mask.scale[axis - self._viewer.dims.ndim] for axis in self._viewer.dims.displayed[-2:])
            mask.brush_size = max(round(self.size.value() / finest), 1)

    def _choose_value(self) -> None:
        self._display.mask.selected_label = self.value.currentData()

    def _select_mask(self) -> Any:
        mask = self._viewer.layers.selection.active = self._display.mask
        mask.visible = True
        return mask

    def _set_mode(self, name: str) -> None:
        wanted, mask = self.modes[name].isChecked(), self._select_mask()
        leaves_rim = name == "Eraser" and self._fundus and self.value.currentData() == CUP
        mask.selected_label = RIM if leaves_rim else self.value.currentData()
        mask.mode = ("paint" if leaves_rim else MODES[name][0]) if wanted else "pan_zoom"
        for each, control in self.modes.items():
            control.setChecked(wanted and each == name)

    def _show_mode(self) -> None:
        for name, control in self.modes.items():
            control.setChecked(self._display.has_mask and self._display.mask.mode == MODES[name][0])

    def _change(self, edit: Callable[[Array], Array]) -> None:
        mask, before = self._select_mask(), self._display.mask.data.copy()

        def done(change: editing.Change) -> None:
            if mask is self._display.mask:
                mask.data_setitem(*change)
                mask.refresh()
                self._status.say("" if len(change[1]) else "That changed nothing.")

        self.lane.submit(lambda _: editing.difference(before, edit(before)), done)

    def apply(self, tool: editing.Tool) -> None:
        self._change(partial(editing.edit, value=self.value.currentData(), tool=tool, fundus=self._fundus))

    def _by_margin(self, tool: Callable[[Array, float, editing.Spacing], Array], factor: float) -> None:
        size, spacing = factor * self.margin.value(), tuple(self._display.mask.scale)
        self.apply(lambda mask: tool(mask, size, spacing))

    def _needs_volume(self) -> bool:
        if self._fundus:
            self._status.say("That tool is for volumes.")
        return self._fundus

    def _clear(self, above: bool) -> None:
        if not self._needs_volume():
            index = round(layers.index_on_screen(self._viewer, self._display.mask)[0])
            self.apply(partial(editing.clear_beyond, index=index, above=above))

    def _interpolate(self) -> None:
        if not self._needs_volume():
            self.apply(partial(editing.interpolate, spacing=tuple(self._display.mask.scale)))

    def _await_click(self) -> None:
        mask = self._select_mask()
        mask.mode = "pan_zoom"

        def clicked(layer: Any, event: Any) -> None:
            layer.mouse_drag_callbacks.remove(clicked)
            self.apply(
                partial(editing.delete_island, point=tuple(np.round(layer.world_to_data(event.position)).astype(int)))
            )

        mask.mouse_drag_callbacks.append(clicked)
        self._status.say("Click inside the island to delete.")

    def _revert(self) -> None:
        if self.opened and self._display.shown:
            original = self._display.shown.to_layer(self.opened.original)
            self._change(lambda _: original)

    def _draw_box(self) -> None:
        image = self._display.images[0]
        self._display.set_view("Axial", image.ndim)
        box = search_box.show_box(self._viewer, image, search_box.middle_edges(image))
        layers.raise_to_top(self._viewer, [box])
        self._viewer.layers.selection.active = box
        box.data, box.mode = [], "add_rectangle"
        self._status.say("Drag a box, then choose Tools > Re-segment inside the box.")

    def _resegment(self) -> None:
        image, shown, model = self._display.images[0], self._display.shown, self.model
        corners = search_box.edges(self._viewer, image)
        if corners is None or shown is None or model is None:
            self._draw_box()
            return
        inside: Any = (..., *(slice(*span) for span in corners.T.round().clip(0).astype(int).tolist()))

        def again(before: Array) -> Array:
            if shown.scan.kind == "photograph":
                found = model.get().segment(shown.scan, search_box.as_box(corners, shown))
            else:
                found = model.get().segment(shown.scan, region=search_box.as_region(corners, slice(None), shown))
            edited = before.copy()
            edited[inside] = shown.to_layer(found.labels)[inside]
            return edited

        self._viewer.layers.remove(search_box.box_layer(self._viewer, image))
        self._change(again)
