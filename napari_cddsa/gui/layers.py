"""Scans and masks as napari layers."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import CyclicLabelColormap

from napari_cddsa.core.card import FUNDUS_STRUCTURES, structures_of
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.gui.shown import Shown, recognise
from napari_cddsa.imaging.frames import intensity_window
from napari_cddsa.imaging.orientation import axial_spacing
from napari_cddsa.imaging.pictures import COLOURS, DISPLAY_PERCENTILES, colour_of
from napari_cddsa.imaging.regions import bounding_box

KEY = "cddsa"
Layer = Any
Viewer = Any
LayerData = tuple[Any, dict[str, Any], str]
Role = Literal["scan", "mask", "anatomy", "box", "preview", "translated", "review"]


@dataclass(eq=False, repr=False)
class Tag:
    """What a layer of ours is, kept in its metadata."""

    role: Role
    shown: Shown | None = None
    owner: object = None
    """The `unique_id` of the image layer that it belongs to."""
    names: Mapping[int, str] = field(default_factory=dict)
    automatic: Array | None = None
    """A model's mask as it was made, on the scan's grid."""
    pixels: Callable[[], object] = lambda: None
    """Gives the array for which `shown` is known to hold."""

    def __deepcopy__(self, memo: object) -> "Tag":
        """A duplicate keeps its geometry. It is the user's layer, so we never replace or remove it."""
        return Tag("mask" if self.names else "scan", self.shown, None, self.names, self.automatic)

    def is_edited(self, data: Array) -> bool:
        if self.automatic is None or self.shown is None or data.size != self.automatic.size:
            return True
        if np.count_nonzero(data) != np.count_nonzero(self.automatic):
            return True
        region = bounding_box(self.automatic)  # much quicker than a whole volume whose axes are swapped
        return bool(region and not np.array_equal(self.shown.to_scan(data)[region], self.automatic[region]))


def tag_of(layer: Layer) -> Tag | None:
    tag = layer.metadata.get(KEY)
    return tag if isinstance(tag, Tag) else None


def with_role(viewer: Viewer, *roles: Role) -> list[Layer]:
    return [layer for layer in viewer.layers if (tag := tag_of(layer)) and tag.role in roles]


def image_layers(viewer: Viewer) -> list[Layer]:
    """The user's images, lowest first."""
    return [each for each in viewer.layers if isinstance(each, Image) and (tag_of(each) or Tag("scan")).role == "scan"]


def pixels_of(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def _reference(pixels: Any) -> Callable[[], object]:
    """Weak where the array's type allows it, so that a closed image's memory is freed."""
    return weakref.ref(pixels) if type(pixels).__weakrefoffset__ else lambda: pixels


def tag_for(role: Role, image: Layer, **facts: Any) -> Tag:
    return Tag(role, owner=image.unique_id, pixels=_reference(pixels_of(image)), **facts)


def belongs_to(layer: Layer, image: Layer) -> bool:
    tag = tag_of(layer)
    return bool(tag and tag.owner == image.unique_id and tag.pixels() is pixels_of(image))


def owned_by(viewer: Viewer, image: Layer | None, role: Role) -> list[Layer]:
    return [layer for layer in with_role(viewer, role) if image is not None and belongs_to(layer, image)]


def known_scan(layer: Layer) -> Shown | None:
    tag = tag_of(layer)
    return tag.shown if tag and tag.pixels() is pixels_of(layer) else None


def remember(layer: Layer, shown: Shown) -> None:
    if shown.scan.source and known_scan(layer) is not shown:
        layer.metadata[KEY] = Tag("scan", shown, pixels=_reference(pixels_of(layer)))


def scan_getter(layer: Layer, grey_photograph: bool = True) -> Callable[[], Shown]:
    """Reads the layer now. What it returns may read a file, and belongs in a worker."""
    if (shown := known_scan(layer)) and (layer.rgb or layer.ndim == 3 or grey_photograph):
        return lambda: shown
    tag, path = tag_of(layer), layer.source.path
    source = tag.shown.scan if tag and tag.shown else Path(path) if path and Path(path).exists() else None
    return partial(recognise, pixels_of(layer), layer.rgb, layer.name, source, grey_photograph)


def geometry(scan: Scan) -> dict[str, Any]:
    spacing, ndim = axial_spacing(scan), len(scan.shape)
    return {"scale": spacing or (1.0,) * ndim, "units": ("mm" if spacing else "pixel",) * ndim}


def image_data(scan: Scan) -> LayerData:
    shown = Shown.upright(scan)
    pixels = shown.to_layer(scan.pixels)
    options = {
        "name": scan.name + " (synthetic)" * (scan.synthetic and "synthetic" not in scan.name),
        "rgb": scan.kind == "photograph",
        "contrast_limits": (0, 255) if scan.kind == "photograph" else intensity_window(pixels, DISPLAY_PERCENTILES),
        "interpolation2d": "linear",
        "metadata": {KEY: Tag("scan", shown, pixels=weakref.ref(pixels))},
    }
    return pixels, {**options, **geometry(scan)}, "image"


def warm_napari() -> None:
    """For a worker: napari would import pandas on the GUI thread, when the first mask is added."""
    import_module("pandas")


def mask_colours(shift: int = 0) -> CyclicLabelColormap:
    colours = [(*colour_of(value + shift), 255) for value in range(1, len(COLOURS) + 1)]
    return CyclicLabelColormap(colors=np.array([(0, 0, 0, 0), *colours]) / 255)


def mask_options(tag: Tag) -> dict[str, Any]:
    fundus = structures_of(tag.names) == FUNDUS_STRUCTURES
    name = "disc and cup" if fundus else ", ".join(tag.names.values()) or "mask"
    return {"name": name, "colormap": mask_colours(), "metadata": {KEY: tag}}


def mask_data(labels: Array, shown: Shown, names: Mapping[int, str], options: Mapping[str, Any]) -> LayerData:
    data = np.array(shown.to_layer(labels), order="C")
    return data, {**mask_options(Tag("mask", shown, names=names)), "opacity": 0.5, **options}, "labels"


def placement(image: Layer, matrix: Array | None = None) -> dict[str, Any]:
    """Layer options that put data on an image. `matrix` leads from the data's index to the image's."""
    ndim = image.ndim
    origin, *steps = (np.array(image.data_to_world(point)) for point in np.eye(ndim + 1, ndim, -1))
    world = np.eye(ndim + 1)
    world[:-1] = np.column_stack([*(np.array(steps) - origin), origin])
    if matrix is not None:
        world = world[-len(matrix) :, -len(matrix) :] @ matrix
    linear, size = world[:-1, :-1], len(world) - 1
    units = {"units": tuple(image.units[-size:])}
    if np.allclose(linear, np.diag(np.diag(linear))):
        return {"scale": np.diag(linear).copy(), "translate": world[:-1, -1], "affine": np.eye(size + 1), **units}
    return {"scale": np.ones(size), "translate": np.zeros(size), "affine": world, **units}


def update(layer: Layer, data: Any, options: Mapping[str, Any]) -> None:
    """Much quicker than a new layer. The number of axes must stay the same."""
    layer.data = data
    set_options(layer, options)


def set_options(layer: Layer, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        old = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if name == "metadata" or not np.array_equal(old, value):
            setattr(layer, name, value)


def set_visible(layer: Layer, visible: bool) -> None:
    """napari rebuilds its scene at every assignment, also of the same value."""
    if layer.visible != visible:
        layer.visible = visible


def remove(viewer: Viewer, doomed: Iterable[Layer | None]) -> None:
    """Together, since napari collects all garbage after each removal."""
    if present := [layer for layer in doomed if layer is not None and layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


def raise_to_top(viewer: Viewer, layers: list[Layer]) -> None:
    if layers and list(viewer.layers)[-len(layers) :] != layers:
        viewer.layers.move_multiple([viewer.layers.index(layer) for layer in layers], len(viewer.layers))


def bring_forward(viewer: Viewer, image: Layer) -> None:
    """A mask must not be seen over another patient's image."""
    for layer in image_layers(viewer):
        set_visible(
            layer, layer is image or (layer.visible and viewer.layers.index(layer) < viewer.layers.index(image))
        )
    for layer in with_role(viewer, "mask", "box", "anatomy", "preview", "translated"):
        tag = tag_of(layer)
        if tag and tag.owner is not None and not belongs_to(layer, image):
            set_visible(layer, False)


def zoom_to(viewer: Viewer, low: Array, high: Array) -> None:
    """Fill the canvas, or each cell of its grid, with this box of world coordinates."""
    axes = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
    if len(axes) == 2 and min(axes) >= -len(low):
        sizes = np.maximum((high - low)[axes], 1e-3)
        viewer.scene.camera.center = (0, *((low + high) / 2)[axes])
        viewer.scene.camera.zoom = 0.96 * float(np.min(np.divide(viewer.canvas.viewbox_size(viewer.layers), sizes)))


def go_to_lesion(viewer: Viewer, mask: Layer) -> None:
    """The slice with the most of it, through its middle."""
    areas = [np.count_nonzero(plane) for plane in mask.data]
    if index := np.argwhere(mask.data[np.argmax(areas)]).mean(0).round().tolist() if max(areas) else None:
        viewer.dims.set_point(range(-3, 0), mask.data_to_world([np.argmax(areas), *index]))


def index_on_screen(viewer: Viewer, layer: Layer) -> Array:
    return np.array(layer.world_to_data(viewer.dims.point))
