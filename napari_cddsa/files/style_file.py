"""Saved style banks and favourite styles."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_cddsa.core.card import BankEntry, ModelCard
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


def read_styles(path: Path, checksum: str, card: ModelCard) -> tuple[NamedStyle, ...]:
    stored = read_record(StyleFile, path, "style file")
    earlier = card.earlier_styles.get(stored.model_checksum)
    style_size = len(earlier) - 1 if earlier else card.architecture.style_size
    if stored.model_checksum != checksum and not earlier:
        raise CddsaError(
            f"{path}: these styles were made with other weights ({stored.model}), and mean nothing to this model. "
            "Load that model first."
        )
    if any(len(style.code) != style_size for style in stored.styles):
        raise CddsaError(f"{path}: a code does not have {style_size} numbers. Restore a copy of the file.")
    if earlier:
        codes = (np.append(style.code, 1) @ np.array(earlier) for style in stored.styles)
        pairs = zip(stored.styles, codes, strict=True)
        return tuple(style.model_copy(update={"code": tuple(code.tolist())}) for style, code in pairs)
    return stored.styles
