"""CDDSA segmentation and style mixing. Importing this loads neither torch nor Qt."""

from importlib import import_module
from typing import TYPE_CHECKING

from napari_cddsa.core.errors import CddsaError, NoDiscError

if TYPE_CHECKING:
    from napari_cddsa.core.scan import Scan
    from napari_cddsa.files.masks import read_mask, write_mask
    from napari_cddsa.files.scans import read_scan
    from napari_cddsa.inference.model import Model, load_model
    from napari_cddsa.inference.prediction import Prediction

__version__ = "0.2.0"
__all__ = [
    "CddsaError",
    "Model",
    "NoDiscError",
    "Prediction",
    "Scan",
    "load_model",
    "read_mask",
    "read_scan",
    "write_mask",
]

_HOMES = {
    "Scan": "core.scan",
    "read_scan": "files.scans",
    "read_mask": "files.masks",
    "write_mask": "files.masks",
    "Model": "inference.model",
    "load_model": "inference.model",
    "Prediction": "inference.prediction",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
