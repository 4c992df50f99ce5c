"""The windows that the commands open."""

import gc
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import napari

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.samples import retina_path
from napari_cddsa.files.scans import check_exists


def open_window(panel: str) -> Any:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {
        name for name, value in os.environ.items() if value
    }:
        raise CddsaError("There is no display to open a window on. `cddsa segment` and `review --report` need none.")
    # torch holds the interpreter while it loads, which would stall a window that is already open.
    if panel != "Review":
        import_module("napari_cddsa.inference.model")
    viewer = napari.Viewer(title=f"CDDSA {panel}", show=False)
    widget = viewer.window.add_plugin_dock_widget("napari-cddsa", panel)[1]
    viewer.show()
    widget.window().showMaximized()
    gc.freeze()  # napari looks through every object whenever a layer is removed
    return widget


def view(paths: Sequence[Path]) -> None:
    for path in paths:
        check_exists(path)
    panel = open_window("Segment")
    panel.open(paths or [retina_path()])
    if not paths:
        panel.segment()
    napari.run()


def review(source: Path, out: Path | None, model: str | None, choices: Mapping[str, str]) -> None:
    check_exists(source)
    open_window("Review").open(source, out, model, choices)
    napari.run()
