"""The folder that `cddsa segment` fills. It never overwrites a file that it did not write itself."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from napari_cddsa.core.card import ModelCard, value_names
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.atomic import writing
from napari_cddsa.files.export import ending, export_mask
from napari_cddsa.files.fingerprint import file_hash
from napari_cddsa.files.inputs import Input, is_dicom_candidate, output_names
from napari_cddsa.files.masks import read_mask
from napari_cddsa.files.records import (
    NOTES_FOLDER,
    MaskNote,
    note_path,
    read_notes,
    read_record,
    relative,
    write_record,
)
from napari_cddsa.files.tables import write_table
from napari_cddsa.imaging.measurements import measure

TABLE = "measurements.csv"


class MaskFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if (path / TABLE).exists() and not (path / NOTES_FOLDER).exists():
            raise CddsaError(f"{path / TABLE}: this is someone's own file. Move it, or choose another --out folder.")
        with writing(path):
            (path / NOTES_FOLDER).mkdir(parents=True, exist_ok=True)
        self.notes = read_notes(path)

    def names_for(self, inputs: Sequence[Input]) -> list[str]:
        earlier = {
            Input(self.path / note.source, note.series, note.study).identity: name for name, note in self.notes.items()
        }
        return output_names(inputs, earlier)

    def job_key(self, item: Input, recipe: str) -> str:
        return hashlib.sha256(f"{item.stamp()} {recipe}".encode()).hexdigest()

    def mask_path(self, name: str, scan: Scan, format_name: str) -> Path:
        return self.path / f"{name}{ending(scan, format_name)}"

    def is_current(self, name: str, key: str) -> bool:
        note = self.notes.get(name)
        if note is None or note.job != key or not (self.path / note.mask).is_file():
            return False
        return file_hash(self.path / note.mask) == note.written[note.mask][-1]

    def is_edited(self, name: str, path: Path) -> bool:
        if not path.exists():
            return False
        if name not in self.notes or path.name not in self.notes[name].written:
            raise CddsaError(f"{path}: this file exists, and is not ours to overwrite. Choose another --out folder.")
        return file_hash(path) not in self.notes[name].written[path.name]

    def _update(self, name: str, **changes: object) -> None:
        write_record(self.notes[name].model_copy(update=changes), note_path(self.path, name))

    def measure_again(self, name: str, scan: Scan, path: Path, card: ModelCard) -> None:
        """The table describes the masks as they are, edits included."""
        measurements = {}
        with suppress(CddsaError):
            measurements = measure(read_mask(path, scan), scan, card.structures)
        self._update(name, measurements=measurements, mask=path.name, job="edited")

    def mark_outdated(self, name: str) -> None:
        if name in self.notes:
            with suppress(CddsaError):
                self._update(name, job="")

    def store(
        self,
        name: str,
        item: Input,
        key: str,
        scan: Scan,
        labels: Array,
        card: ModelCard,
        checksum: str,
        format_name: str,
    ) -> None:
        path = self.mask_path(name, scan, format_name)
        waiting = self.path / NOTES_FOLDER / path.name
        export_mask(labels, scan, waiting, format_name, value_names(card.structures), edited=False)
        if self.is_edited(name, path):
            raise CddsaError(f"{path}: it was edited during this run, so it is kept.")
        written = self.notes[name].written if name in self.notes else {}
        replaced = (file_hash(path),) if path.exists() else ()
        note = MaskNote(
            name=name,
            source=relative(item.path, self.path),
            study=item.study,
            series=item.series,
            series_key=getattr(scan.header, "key", None),
            job=key,
            model=card.name,
            model_checksum=checksum,
            names=value_names(card.structures),
            mask=path.name,
            written={**written, path.name: (*replaced, file_hash(waiting))},
            measurements=measure(labels, scan, card.structures),
        )
        # The note goes first, so a kill between the two leaves no mask that looks like someone's work.
        write_record(note, note_path(self.path, name))
        with writing(path):
            waiting.replace(path)

    def write_measurements(self) -> None:
        with writing(self.path / TABLE), FileLock(self.path / NOTES_FOLDER / "table.lock"):
            rows = [
                {
                    "case": note.name,
                    "mask": note.mask,
                    "model": note.model,
                    "edited": "yes" if note.job == "edited" else "no",
                    **note.measurements,
                }
                for note in read_notes(self.path).values()
                if note.job and (self.path / note.mask).exists()
            ]
            write_table(self.path / TABLE, rows, ("case", "mask", "model", "edited"))


def note_of(mask: Path) -> tuple[MaskNote | None, bool]:
    """If `cddsa segment` wrote this mask: its note, and whether it is still untouched."""
    path = note_path(mask.parent, formats.stem_of(mask).rpartition("_")[0])
    note = read_record(MaskNote, path, "note") if path.exists() and mask.is_file() else None
    if note is None or mask.name not in note.written:
        return None, False
    return note, file_hash(mask) in note.written[mask.name]


def describe_mask(path: Path) -> tuple[dict[int, str], bool]:
    """The names of a mask's values, and whether a person may have had a hand in it: all but our untouched output."""
    note, untouched = note_of(path)
    if note is None and is_dicom_candidate(path):
        from napari_cddsa.files.dicom.structures import StructureFile

        return dict(enumerate(StructureFile(path).names[:1], 1)), True
    return note.names if note else {}, not untouched
