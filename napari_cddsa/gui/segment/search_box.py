"""The box that the user can move: a photograph's crop, or where to search in a volume."""

import numpy as np

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, Viewer
from napari_cddsa.gui.shown import Shown
from napari_cddsa.imaging.frames import Box, Region


def box_layer(viewer: Viewer, image: Layer | None) -> Layer | None:
    return next(iter(layers.owned_by(viewer, image, "box")), None)


def edges(viewer: Viewer, image: Layer) -> Array | None:
    """(2, 2): the last box's low and high corner, counted from the image's outer corner."""
    layer = box_layer(viewer, image)
    if layer is None or not layer.data:
        return None
    corners = np.array([layer.data_to_world(corner) for corner in layer.data[-1]])
    lead = [0] * (image.ndim - 2)
    indices = np.array([image.world_to_data([*lead, *corner])[-2:] for corner in corners]) + 0.5
    return np.array([indices.min(0), indices.max(0)])


def show_box(viewer: Viewer, image: Layer, corners: Array) -> Layer:
    (top, left), (bottom, right) = corners - 0.5
    rectangle = np.array([[top, left], [top, right], [bottom, right], [bottom, left]])
    options = {
        **layers.placement(image, np.eye(3)),
        "metadata": {layers.KEY: layers.tag_for("box", image)},
        "visible": True,
    }
    width = float(max(layers.pixels_of(image).shape[: image.ndim][-2:])) / 350
    layer = next(iter(layers.with_role(viewer, "box")), None)
    if layer is None:
        return viewer.add_shapes(
            [rectangle],
            name="box",
            face_color="transparent",
            edge_color="#58b0ff",
            edge_width=width,
            opacity=1,
            **options,
        )
    layers.update(layer, [rectangle], {**options, "edge_width": width})
    return layer


def middle_edges(image: Layer) -> Array:
    shape = np.array(layers.pixels_of(image).shape[: image.ndim][-2:])
    return np.array([shape / 2 - shape.min() / 5, shape / 2 + shape.min() / 5])


def as_box(corners: Array, shown: Shown) -> Box:
    """The square about a box's centre, on the upright photograph."""
    centre, turn = corners.mean(0), shown.layout
    flipped = [size - centre[n] if n in turn.flipped else centre[n] for n, size in enumerate(shown.shape)]
    row, column = (flipped[turn.axes.index(axis)] for axis in range(2))
    return Box.around(row, column, float(np.ptp(corners, axis=0).max()))


def box_edges(box: Box, shown: Shown) -> Array:
    centre = [box.centre[axis] for axis in shown.layout.axes]
    flipped = np.array(
        [size - centre[n] if n in shown.layout.flipped else centre[n] for n, size in enumerate(shown.shape)]
    )
    return np.array([flipped - box.side / 2, flipped + box.side / 2])


def as_region(corners: Array | None, slices: slice, shown: Shown) -> Region:
    spans = (
        [slice(None)] * 2
        if corners is None
        else [slice(*span) for span in corners.T.round().clip(0).astype(int).tolist()]
    )
    return shown.axial_region((slices, *spans))
