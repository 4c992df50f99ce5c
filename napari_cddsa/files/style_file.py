"""Saved style banks and favourite styles."""

from collections.abc import Sequence
from pathlib import Path

from napari_cddsa.core.card import BankEntry
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.records import Versioned, read_record, write_record


class NamedStyle(BankEntry):
    name: str


class StyleFile(Versioned):
    model: str
    model_checksum: str
    styles: tuple[NamedStyle, ...]


def write_styles(styles: Sequence[NamedStyle], path: Path, model: str, checksum: str) -> None:
    write_record(StyleFile(model=model, model_checksum=checksum, styles=tuple(styles)), path)


def read_styles(path: Path, checksum: str, style_size: int) -> tuple[NamedStyle, ...]:
    stored = read_record(StyleFile, path, "style file")
    if stored.model_checksum != checksum:
        raise CddsaError(
            f"{path}: these styles were made with other weights ({stored.model}), and mean nothing to this model. "
            "Load that model first."
        )
    if any(len(style.code) != style_size for style in stored.styles):
        raise CddsaError(f"{path}: a code does not have {style_size} numbers. Restore a copy of the file.")
    return stored.styles
