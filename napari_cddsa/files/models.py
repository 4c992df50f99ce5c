"""Finding and opening a model by name or by path."""

import os
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files import formats
from napari_cddsa.files.model_file import Weights, read_model
from napari_cddsa.files.scans import check_exists

if TYPE_CHECKING:
    from napari_cddsa.files.authors_checkpoint import ImportOptions

SHIPPED = ("fundus", "glioma-mri")
DISC_FINDER = "disc-finder"
PHOTOGRAPH_DEFAULT = "fundus"


def model_path(name: str | os.PathLike[str]) -> Path:
    if isinstance(name, str) and name.lower() in (*SHIPPED, DISC_FINDER):
        return Path(str(resources.files("napari_cddsa.models") / f"{name.lower()}.safetensors"))
    path = Path(name).expanduser()
    path = path / "model.safetensors" if path.is_dir() else path
    if not path.exists():
        raise CddsaError(
            f"There is no model '{name}'. Choose {', '.join(SHIPPED)}, or give the path of a weights file."
        )
    return path


def is_ours(path: Path) -> bool:
    check_exists(path)
    with formats.reading(path, "model file"), path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise CddsaError(f"{path}: this is a Git LFS pointer, not the weights. Fetch them with `git lfs pull`.")
    return start[8:10] == b'{"' or path.suffix.lower() == ".safetensors"


def read_weights(name: str | os.PathLike[str], options: "ImportOptions | None" = None) -> Weights:
    from napari_cddsa.files.authors_checkpoint import ImportOptions, read_authors_checkpoint

    path, options = model_path(name), options or ImportOptions()
    if not is_ours(path):
        weights = read_authors_checkpoint(path, options)
    elif options != ImportOptions():
        raise CddsaError(f"{path}: its card already says what it outlines and how. Leave the import options out.")
    else:
        weights = read_model(path)
    return weights
