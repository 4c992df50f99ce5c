"""Writing that leaves the old file or the new one, never half of either."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.formats import OUTPUT_MARK


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into a message."""
    try:
        yield
    except OSError as error:
        remedy = "Check that the folder is writable and that the disk has room."
        raise CddsaError(f"{path}: could not be written ({error.strerror or error}). {remedy}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix; what is written there becomes `path`."""
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix.lower()}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def mark_as_output(folder: Path) -> None:
    """Only a folder that holds nothing yet: one with the user's own scans in it must still be searched."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / OUTPUT_MARK).touch()


def unused(path: Path) -> Path:
    """This folder name, or the first numbered one that is free."""
    names = (path.with_name(f"{path.name}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not name.exists())
