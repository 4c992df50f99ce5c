"""napari's reader hook. napari imports this for every file that might be ours, so it starts light."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_cddsa.files import formats


def _is_readable(path: Path) -> bool:
    if path.is_dir():
        return any(formats.looks_like_dicom(file) for file in formats.visible_files(path))
    return path.is_file() and (bool(formats.suffix_of(path)) or formats.looks_like_dicom(path))


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[Any]] | None:
    return read if all(_is_readable(Path(each)) for each in (path if isinstance(path, list) else [path])) else None


def read(path: str | list[str]) -> list[Any]:
    import napari

    from napari_cddsa.gui.opening import layers_for

    paths = [Path(each) for each in (path if isinstance(path, list) else [path])]
    # napari takes this for "nothing to add", as when the series chooser is cancelled.
    return layers_for(paths, napari.current_viewer()) or [(None,)]
