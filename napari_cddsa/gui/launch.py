"""The windows that the commands open."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import napari

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.samples import retina_path
from napari_cddsa.files.scans import check_exists


def _window(panel: str) -> Any:
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {
        name for name, value in os.environ.items() if value
    }:
        raise CddsaError("There is no display to open a window on. `cddsa segment` and `review --report` need none.")
    viewer = napari.Viewer(title=f"CDDSA {panel}", show=False)
    widget = viewer.window.add_plugin_dock_widget("napari-cddsa", panel)[1]
    viewer.show()
    widget.window().showMaximized()
    return widget


def view(paths: Sequence[Path]) -> None:
    for path in paths:
        check_exists(path)
    panel = _window("Segment")
    panel.open(paths or [retina_path()])
    if not paths:
        panel.segment()
    napari.run()


def review(source: Path, out: Path | None, model: str | None, choices: Mapping[str, str]) -> None:
    check_exists(source)
    _window("Review").open(source, out, model, choices)
    napari.run()
