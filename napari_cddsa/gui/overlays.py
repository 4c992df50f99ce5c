"""Pictures on a model's grid, as layers that lie exactly on their image."""

from collections.abc import Callable
from typing import Any

from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, Role, Viewer
from napari_cddsa.gui.session import Work


def show_overlay(
    viewer: Viewer,
    work: Work,
    role: Role,
    plane: Callable[[int], Array],
    dtype: Any,
    options: dict[str, Any],
    number: int = 0,
) -> Layer:
    """Reuse the role's layer of that number if there is one. The selection stays where it was."""
    data, matrix = work.shown.place(work.result.view, plane, dtype, work.image.ndim)
    rgb = len(data.shape) > work.image.ndim
    where = layers.placement(work.image, matrix)
    options = {**where, "metadata": {layers.KEY: layers.tag_for(role, work.image)}, **options}
    selected, own = set(viewer.layers.selection), layers.with_role(viewer, role)
    if own and (own[0].rgb, own[0].ndim) != (rgb, work.image.ndim):
        layers.remove(viewer, own)
    elif number < len(own):
        layers.set_visible(own[number], False)  # or it would be sliced once for each change
        layers.update(own[number], data, options)
        return own[number]
    layer = viewer.add_image(data, rgb=rgb, interpolation2d="linear", **{"visible": False, **options})
    viewer.layers.selection = selected & set(viewer.layers)
    return layer
