"""napari's writer hooks: a mask is saved with its scan's geometry, or not at all."""

from pathlib import Path
from typing import Any

import napari
import numpy as np

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.export import export_mask
from napari_cddsa.files.masks import refuse_overwriting
from napari_cddsa.gui import layers
from napari_cddsa.gui.shown import Shown
from napari_cddsa.gui.tasks import wait_for


def _image_under(data: Any, meta: dict[str, Any]) -> Shown:
    """For a layer that the user made: the one image, or the one visible image, with its shape and scale."""
    viewer = napari.current_viewer()
    fitting = [
        layer
        for layer in (layers.image_layers(viewer) if viewer else ())
        if layers.pixels_of(layer).shape[: layer.ndim] == data.shape and np.allclose(layer.scale, meta["scale"])
    ]
    found = [layers.scan_getter(layer)() for layer in [layer for layer in fitting if layer.visible] or fitting]
    if not found:
        raise CddsaError(
            f"{meta['name']}: no open image has its grid, so its geometry is unknown. Open its scan first."
        )
    places = {(str(each.scan.affine), each.layout, getattr(each.scan.header, "key", None)) for each in found}
    if len(places) > 1:
        raise CddsaError(f"{meta['name']}: it fits several open images. Hide all but its own, and save again.")
    return found[-1]


def save_mask(path: Path, data: Any, meta: dict[str, Any], format_name: str) -> list[str]:
    tag, data = meta["metadata"].get(layers.KEY), np.array(data)
    known = tag and tag.shown and data.size == np.prod(tag.shown.shape) and data.shape == tag.shown.shape[-data.ndim :]
    shown = tag.shown if known else _image_under(data, meta)
    if viewer := napari.current_viewer():
        scans = (layers.known_scan(layer) for layer in layers.image_layers(viewer))
        refuse_overwriting(path, *(each.scan.source for each in scans if each))
        refuse_overwriting(path, *(Path(layer.source.path) for layer in viewer.layers if layer.source.path))
    names = dict(tag.names) if tag and tag.names else {1: meta["name"]}
    if (
        tag
        and len(names) == 1
        and not meta["name"].startswith(names[min(names)])
        and not meta["name"].endswith("_mask")
    ):
        names = {min(names): meta["name"]}  # the user has renamed the layer
    colours = {value: tuple(round(255 * part) for part in meta["colormap"].map(value)[:3]) for value in names}
    edited = not tag or tag.is_edited(data)
    wait_for(lambda: export_mask(shown.to_scan(data), shown.scan, path, format_name, names, edited, colours), "Saving…")
    return [str(path)]


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return save_mask(Path(path), data, meta, "nifti")


def write_rtstruct(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return save_mask(Path(path), data, meta, "seg" if path.lower().endswith((".seg.dcm", "_seg.dcm")) else "rtstruct")


def write_seg(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return save_mask(Path(path), data, meta, "seg")
