"""Versioned JSON files, and the notes that `cddsa segment` keeps on the masks in a folder."""

import json
import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from napari_cddsa.core.card import Frozen, explain
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files import formats
from napari_cddsa.files.atomic import write_text
from napari_cddsa.files.scans import check_exists

NOTES_FOLDER = ".cddsa"


class Versioned(Frozen):
    format_version: int = 1


Stored = TypeVar("Stored", bound=Versioned)


def parse_record(kind: type[Stored], text: bytes, path: Path, what: str) -> Stored:
    with formats.reading(path, what):
        values = json.loads(text)
        if values["format_version"] > kind.model_fields["format_version"].default:
            raise CddsaError(f"{path}: a newer napari-cddsa wrote this {what}. Upgrade to open it.")
        try:
            return kind.model_validate(values)
        except ValidationError as error:
            raise CddsaError(f"{path}: this is not a valid {what} ({explain(error)}). Restore a copy.") from error


def read_record(kind: type[Stored], path: Path, what: str) -> Stored:
    check_exists(path)
    with formats.reading(path, what):
        return parse_record(kind, path.read_bytes(), path, what)


def write_record(record: Versioned, path: Path) -> None:
    write_text(path, json.dumps(record.model_dump(mode="json"), indent=1))


def relative(path: Path, folder: Path) -> str:
    """So that data and results can move together. On another drive, the path stays absolute."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


class MaskNote(Versioned):
    name: str
    source: str
    study: str = ""
    series: str | None = None
    """As the user asked for it."""
    series_key: str | None = None
    job: str
    """Stands for the input's files, the model and the options. Empty if the input failed since."""
    model: str
    model_checksum: str
    names: dict[int, str]
    mask: str
    written: dict[str, tuple[str, ...]]
    """The hashes of what we wrote under each file name. Anything else there is someone's work."""
    measurements: dict[str, float]


def note_path(folder: Path, name: str) -> Path:
    return folder / NOTES_FOLDER / f"note-{name}.json"


def read_notes(folder: Path) -> dict[str, MaskNote]:
    notes = (read_record(MaskNote, path, "note") for path in sorted((folder / NOTES_FOLDER).glob("note-*.json")))
    return {note.name: note for note in notes}
