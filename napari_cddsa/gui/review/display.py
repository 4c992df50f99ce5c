"""The case under review, as layers."""

from typing import Any, NamedTuple

import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, LayerData, Tag, Viewer
from napari_cddsa.gui.letters import show_letters
from napari_cddsa.gui.outlines import outline
from napari_cddsa.gui.session import session_of
from napari_cddsa.gui.shown import Shown
from napari_cddsa.imaging.regions import bounding_box
from napari_cddsa.review.desk import OpenCase

VIEWS = {"Axial": (0, 1, 2), "Coronal": (1, 0, 2), "Sagittal": (2, 0, 1), "3-D": (0, 1, 2)}
ADDED, REMOVED = 1, 2
CHANGE_COLOURS = {None: "transparent", ADDED: "#38b6ff", REMOVED: "#ff4646"}
LEAST_FIELD_MM = 170


class Prepared(NamedTuple):
    images: list[LayerData]
    labels: Array
    centre: Array
    extent: Array


class Display:
    def __init__(self, viewer: Viewer) -> None:
        self.viewer, self.session = viewer, session_of(viewer)
        self.images: list[Layer] = []
        self.mask: Layer = None
        self.shown: Shown | None = None
        self._extras: dict[str, Layer] = {}
        self._tool = ""

    @property
    def has_mask(self) -> bool:
        return self.mask is not None and self.mask in self.viewer.layers

    def labels(self) -> Array:
        """A live view, on the scan's grid. It outlasts the layer's removal."""
        assert self.shown
        return self.shown.to_scan(self.mask.data)

    def set_editable(self, editable: bool) -> None:
        """The reviewer's tool rests while a case is left, and is handed back in the next."""
        if self.mask is not None and not editable:
            self._tool, self.mask.mode = self.mask.mode, "pan_zoom"
        elif self.has_mask and self._tool:
            self._tool, self.mask.mode = "", self._tool

    @staticmethod
    def prepare(opened: OpenCase) -> Prepared:
        """For a worker."""
        scan = opened.scan
        others = [Scan(pixels, scan.affine, name=name) for name, pixels in opened.sequences.items()]
        labels = np.array(Shown.upright(scan).to_layer(opened.saved), order="C")
        region = bounding_box(labels) or tuple(slice(0, size) for size in labels.shape)
        centre = np.array([(span.start + span.stop - 1) // 2 for span in region])
        if labels.ndim == 3 and labels[region].any():
            centre[0] = region[0].start + np.count_nonzero(labels[region], axis=(1, 2)).argmax()
            points = np.argwhere(labels[centre[0]])
            centre[1:] = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
        images = [layers.image_data(each) for each in (scan, *others)]
        return Prepared(images, labels, centre, np.array([span.stop - span.start for span in region]))

    def clear(self) -> None:
        mask, self.mask, self.shown = self.mask, None, None
        layers.remove(self.viewer, [mask, *self._extras.values(), *self.images])
        self.images, self._extras = [], {}

    def _show_images(self, images: list[LayerData]) -> None:
        viewer = self.viewer
        kept = [layer for layer in self.images if layer in viewer.layers and layer.rgb == images[0][1]["rgb"]][
            : len(images)
        ]
        layers.remove(self.viewer, [layer for layer in self.images if layer not in kept])
        for layer, (data, options, _) in zip(kept, images, strict=False):
            layers.set_visible(layer, False)
            layers.update(layer, data, {"contrast_limits_range": options["contrast_limits"], **options})
        self.images = kept + [
            viewer.add_image(data, visible=False, **options) for data, options, _ in images[len(kept) :]
        ]
        for layer in viewer.layers:
            layers.set_visible(layer, False)

    def show(self, opened: OpenCase, prepared: Any) -> None:
        """The mask gets a new layer, since an old one's undo history would reach into this patient."""
        viewer, old, self.mask = self.viewer, self.mask, None
        self.session.show_grid("", [])
        layers.remove(self.viewer, [old, *self._extras.values()])
        self._extras, self.shown = {}, Shown.upright(opened.scan)
        self.set_view("Axial", len(opened.scan.shape))
        self._show_images(prepared.images)
        image, geometry = self.images[0], layers.geometry(opened.scan)
        image.name = opened.case.name
        viewer.dims.set_point(range(-image.ndim, 0), prepared.centre * image.scale)
        image.visible = True
        tag = Tag("review", self.shown, names=opened.names)
        mask = viewer.add_labels(prepared.labels, opacity=1, visible=False, **layers.mask_options(tag), **geometry)
        outline(mask, 1 if mask.ndim == 3 else max(round(prepared.extent.max() / 150), 1))
        mask.visible, self.mask = True, mask
        if opened.comparison is not None:
            self.show_extra(
                "second mask", self.shown.to_layer(opened.comparison > 0), {None: "transparent", 1: "#ff5ac8"}, 1
            )
        show_letters(viewer)
        viewer.canvas.overlays["scale_bar"].visible = opened.scan.affine is not None
        reach = np.maximum(1.1 * prepared.extent * image.scale, LEAST_FIELD_MM / 2)
        reach = np.minimum(reach, np.multiply(self.shown.shape, image.scale) / 2)
        layers.zoom_to(viewer, prepared.centre * image.scale - reach, prepared.centre * image.scale + reach)

    def show_extra(self, name: str, labels: Array | None, colours: dict[int | None, str], contour: int = 0) -> None:
        """A layer to look at, not to edit. None removes it."""
        layer = self._extras.get(name)
        if labels is None or not self.has_mask:
            layers.remove(self.viewer, [self._extras.pop(name, None)])
        elif layer is not None and layer in self.viewer.layers:
            layer.data, layer.editable = labels.view(np.uint8), False
        else:
            options = {
                "opacity": 1 if contour else 0.55,
                "metadata": {layers.KEY: Tag("review")},
                **layers.placement(self.mask),
            }
            layer = self.viewer.add_labels(
                labels.view(np.uint8), name=name, colormap=DirectLabelColormap(color_dict=colours), **options
            )
            layer.contour, layer.editable, self._extras[name] = contour, False, layer
            layers.raise_to_top(self.viewer, [self.mask])
            self.viewer.layers.selection.active = self.mask

    def next_sequence(self) -> None:
        if len(self.images) > 1:
            current = max((n for n, layer in enumerate(self.images) if layer.visible), default=0)
            for number, layer in enumerate(self.images):
                layers.set_visible(layer, number == (current + 1) % len(self.images))

    @property
    def image(self) -> Layer:
        """The sequence on screen."""
        return next((layer for layer in reversed(self.images) if layer.visible), self.images[0])

    def set_view(self, name: str, ndim: int = 3) -> None:
        """Radiological: the patient's right is on the left, and the head is up."""
        dims, camera, solid = self.viewer.dims, self.viewer.scene.camera, name == "3-D"
        order, point = VIEWS[name] if ndim == dims.ndim == 3 else tuple(range(dims.ndim)), dims.point
        upright = ("away", "up" if name in ("Coronal", "Sagittal") else "down", "right")
        if (dims.order, dims.ndisplay == 3, tuple(map(str, camera.orientation))) == (order, solid, upright):
            return
        if switching := self.has_mask and solid != (dims.ndisplay == 3):
            self.mask.contour = 0  # napari warns of outlines in 3-D
            self.mask.iso_gradient_mode = "smooth"
            for number, layer in enumerate(self.images):
                layers.set_visible(layer, not solid and not number)
        dims.order, dims.ndisplay, camera.orientation = order, 2 + solid, upright
        if switching and not solid:
            self.mask.contour = 1
        self.viewer.reset_view()
        dims.point = point
        if solid:
            camera.set_view_direction((-0.3, 1, 0.3), (1, 0, 0))
            camera.center, camera.zoom = point[-3:], 2 * camera.zoom
        show_letters(self.viewer)
