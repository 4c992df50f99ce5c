"""A prediction as layers."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from napari.utils.colormaps import Colormap

from napari_cddsa.core.card import value_names
from napari_cddsa.core.scan import Array
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import Layer, Viewer
from napari_cddsa.gui.outlines import outline
from napari_cddsa.gui.overlays import show_overlay
from napari_cddsa.gui.session import Work
from napari_cddsa.imaging.pictures import diverging

DIVERGING = Colormap(diverging(np.linspace(-1, 1, 3)) / 255, name="anatomy")


def show_mask(viewer: Viewer, work: Work, labels: Array, editable: Array) -> Generator[None, None, Layer]:
    """In steps. It takes the place of this image's unedited masks."""
    names, mask = value_names(work.model.card.structures), None
    tag = layers.tag_for("mask", work.image, shown=work.shown, names=names, automatic=labels)
    for layer in layers.owned_by(viewer, work.image, "mask"):
        if (old := layers.tag_of(layer)) and not old.is_edited(layer.data):
            if mask is None and old.names == names and layer.data.shape == editable.shape:
                mask = layer
            else:
                viewer.layers.remove(layer)
    if mask is None:
        options = {**layers.mask_options(tag), **layers.placement(work.image)}
        mask = viewer.add_labels(editable, opacity=1, visible=False, **options)
        outline(mask, max(round(max(work.shown.shape[-2:]) / 450), 1))
        yield
    else:  # as one more undo step, which is far quicker than a new layer
        changed = np.unravel_index(np.flatnonzero(mask.data != editable), editable.shape)
        mask.data_setitem(changed, editable[changed])
        mask.metadata[layers.KEY] = tag
        layers.set_options(mask, layers.placement(work.image))
    layers.set_visible(mask, True)
    if mask.ndim == 3:
        yield
        layers.go_to_lesion(viewer, mask)
    return mask


def show_anatomy(viewer: Viewer, work: Work) -> Iterator[None]:
    """One layer a step. Layers are reused, since adding them is slow."""
    result, count = work.result, work.model.card.architecture.anatomy_channels
    for channel in range(count):

        def plane(index: int, channel: int = channel) -> Any:
            return result.slice_anatomy(index)[0, channel].numpy()

        options = {"name": f"anatomy {channel + 1}", "colormap": DIVERGING, "contrast_limits": (-1, 1)}
        show_overlay(viewer, work, "anatomy", plane, np.float32, options, channel)
        yield
    for spare in layers.with_role(viewer, "anatomy")[count:]:
        viewer.layers.remove(spare)
        yield
