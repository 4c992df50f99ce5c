"""Opening a case, and saving the work on it. The original, the draft and each signed-off version are separate files."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_cddsa.core.card import FUNDUS_STRUCTURES, structures_of, value_names
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress, Scan
from napari_cddsa.files.export import ending
from napari_cddsa.files.fingerprint import array_hash, scan_hash
from napari_cddsa.files.masks import read_own_mask, write_mask
from napari_cddsa.imaging.measurements import Measurements, measure
from napari_cddsa.imaging.metrics import added_path_length, dice, surface_distances
from napari_cddsa.imaging.orientation import Orientation, axial_spacing
from napari_cddsa.imaging.regions import bounding_box, structure_mask
from napari_cddsa.review.cases import ReviewCase
from napari_cddsa.review.journal import Entry, Verdict
from napari_cddsa.review.sources import SourceMask, image_stamp, read_case_mask, read_case_scan, read_sequences
from napari_cddsa.review.worklist import Worklist

Segmenter = Callable[[Scan], SourceMask]


@dataclass(eq=False)
class OpenCase:
    """All arrays are on the scan's grid."""

    worklist: Worklist
    case: ReviewCase
    scan: Scan
    scan_stamp: str
    origin: Entry
    original: Array
    saved: Array
    """The mask as it is on the disk. It is replaced, never changed."""
    notices: list[str]
    sequences: dict[str, Array] = field(default_factory=dict)
    comparison: Array | None = None

    @property
    def names(self) -> dict[int, str]:
        if self.scan.kind == "photograph":
            return value_names(FUNDUS_STRUCTURES)
        own = self.origin.names or {1: self.worklist.completed(self.case).structure or "structure"}
        return {value: own.get(value, f"structure {value}") for value in sorted({*own, *_values(self.saved)})}

    def path(self, role: str) -> Path:
        return _path(self.worklist, self.case, self.scan, self.origin.scan_hash, role)

    def entry(self, **values: object) -> Entry:
        hashes = self.origin.model_dump(include={"scan_hash", "model", "model_hash"})
        return Entry.model_validate({"case": self.case.key, **hashes, **values})

    def figures(self, labels: Array, with_change: bool = True) -> Measurements:
        """Measurements, and the change from the original."""
        structures = structures_of(self.names)
        figures, spacing = measure(labels, self.scan, structures), axial_spacing(self.scan)
        if not with_change:
            return figures
        both = bounding_box(labels | self.original, 1) or ()
        pair = [Orientation.of(self.scan).to_axial(array[both]) for array in (self.original, labels)]
        unit = "mm" if spacing else "px"
        for structure in structures:
            before, after = (structure_mask(array, structure.values) for array in pair)
            prefix = f"{structure.name} " if len(structures) > 1 else ""
            figures[f"{prefix}dice_to_original"] = dice(before, after)
            if before.any() == after.any():
                figures[f"{prefix}assd_{unit}"] = surface_distances(before, after, spacing).assd
            figures[f"{prefix}added_path_{unit}"] = added_path_length(before, after, spacing)
        return figures

    def _record_origin(self) -> None:
        """A report made meanwhile may have opened this case from newer files. Work rests on what was on screen."""
        state = self.worklist.states[self.case.key]
        if not state.is_about(self.origin.scan_hash):
            self.worklist.record(self.entry(event="scan changed"))
        if not state.original or state.original.mask_hash != self.origin.mask_hash:
            self.worklist.record(self.origin)

    def save(self, labels: Array) -> bool:
        """Keep the edit, if there is one. `labels` may be changing meanwhile; the next call then sees a difference."""
        if np.array_equal(labels, self.saved):
            return False
        if self.worklist.read_only:
            raise CddsaError(f"{self.worklist.folder}: this review is closed. Save the mask with File > Save.")
        labels = np.array(labels, np.uint8, order="C")
        with self.worklist.saving:
            self._record_origin()
            # The journal goes first: a kill between the two must not leave an edited case looking accepted.
            self.worklist.record(self.entry(event="edit", mask_hash=array_hash(labels)))
            write_mask(labels, self.scan, self.path("draft"))
        self.saved = labels
        return True

    def sign(self, verdict: Verdict, labels: Array, comment: str = "", seconds: float = 0) -> None:
        self.save(labels)
        self._record_origin()
        digest = array_hash(self.saved)
        if digest != self.worklist.states[self.case.key].mask_hash:  # an earlier save failed half way
            self.worklist.record(self.entry(event="edit", mask_hash=digest))
        path = self.path(f"signed-{digest[:12]}")
        write_mask(self.saved, self.scan, path)
        details = {
            "verdict": verdict,
            "text": comment,
            "seconds": round(seconds, 1),
            "figures": self.figures(self.saved),
        }
        files = {"file": path.name, "mask_hash": digest, "scan_stamp": self.scan_stamp, "names": self.names}
        automatic = self.origin.automatic and digest == self.origin.mask_hash
        self.worklist.record(self.entry(event="verdict", automatic=automatic, **details, **files))


def _values(labels: Array) -> list[int]:
    top = int(labels.max())
    return [value for value in range(1, top + 1) if value == top or (labels == value).any()]


def _path(worklist: Worklist, case: ReviewCase, scan: Scan, digest: str, role: str) -> Path:
    return worklist.case_folder(case) / f"scan-{digest[:8]}-{role}{ending(scan)}"


def read_stored(worklist: Worklist, case: ReviewCase, scan: Scan, entry: Entry) -> Array:
    path = worklist.case_folder(case) / entry.file
    labels = read_own_mask(path, scan)
    if array_hash(labels) != entry.mask_hash:
        raise CddsaError(f"{path}: it is not the mask that the journal recorded. Restore it from a backup.")
    return labels


def _source_mask(worklist: Worklist, case: ReviewCase, scan: Scan, segment: Segmenter | None) -> SourceMask:
    if case.mask:
        cup = worklist.root / case.cup if case.cup else None
        return read_case_mask(worklist.root / case.mask, worklist.completed(case), scan, cup)
    return segment(scan) if segment else SourceMask(np.zeros(scan.shape, np.uint8), {})


def _original(
    worklist: Worklist, case: ReviewCase, scan: Scan, digest: str, segment: Segmenter | None, notices: list[str]
) -> tuple[Entry, Array]:
    """Once there is work on a case, its original is the copy that we keep."""
    state = worklist.states[case.key]
    unasked = not case.mask and segment is None and worklist.settings.model
    if state.original and (state.has_work or (unasked and state.is_about(digest))):
        with suppress(CddsaError):
            if case.mask and array_hash(_source_mask(worklist, case, scan, None).labels) != state.original.mask_hash:
                notices.append("The mask file has changed since this review began. This is the review's own version.")
        return state.original, read_stored(worklist, case, scan, state.original)
    source = _source_mask(worklist, case, scan, segment)
    mask_hash = array_hash(source.labels)
    path = _path(worklist, case, scan, digest, f"original-{mask_hash[:12]}")
    facts = source._asdict()
    labels, structure = facts.pop("labels"), facts.pop("structure")
    entry = Entry(
        event="original", case=case.key, file=path.name, scan_hash=digest, mask_hash=mask_hash, text=structure, **facts
    )
    if not path.exists() and not worklist.read_only:
        write_mask(labels, scan, path)
    if not state.original or entry.model_dump(exclude={"when", "who"}) != state.original.model_dump(
        exclude={"when", "who"}
    ):
        worklist.record(entry)
    return entry, labels


def _open(worklist: Worklist, case: ReviewCase, segment: Segmenter | None) -> OpenCase:
    state, notices = worklist.states[case.key], list[str]()
    stamp = image_stamp(worklist.root, case)
    scan = read_case_scan(worklist.root, worklist.completed(case))
    digest = scan_hash(scan)
    if not state.is_about(digest) and (state.has_work or state.scan_changed):
        worklist.record(Entry(event="scan changed", case=case.key, scan_hash=digest))
    if state.scan_changed:
        notices.append(
            "The scan has changed on disk since its review. The earlier work is kept, and does not apply to it."
        )
    origin, original = _original(worklist, case, scan, digest, segment, notices)
    opened = OpenCase(worklist, case, scan, stamp, origin, original, original, notices)
    with worklist.saving:
        if state.edit:
            opened.saved = read_own_mask(opened.path("draft"), scan) if opened.path("draft").exists() else original
            if (actual := array_hash(opened.saved)) != state.edit.mask_hash:
                worklist.record(opened.entry(event="edit", mask_hash=actual))
    if not case.mask and not origin.model and not opened.saved.any():
        notices.append("This case has no mask. Draw one, or choose a model for this list.")
    return opened


def open_case(worklist: Worklist, case: ReviewCase, segment: Segmenter | None = None, extras: bool = False) -> OpenCase:
    """`extras` are the further sequences and the second mask. A case that cannot be opened is marked as broken."""
    fault = ""
    try:
        opened = _open(worklist, case, segment)
    except CddsaError as error:
        fault = str(error)
        raise
    finally:
        if fault != worklist.states[case.key].fault:
            with suppress(CddsaError):
                worklist.record(Entry(event="fault", case=case.key, text=fault))
    if extras:
        opened.sequences, faults = read_sequences(worklist.root, case, opened.scan)
        opened.notices += faults
        try:
            if case.compare:
                opened.comparison = read_case_mask(
                    worklist.root / case.compare, worklist.completed(case), opened.scan
                ).labels
        except CddsaError as error:
            opened.notices.append(str(error))
    return opened


def notice_changed_scans(worklist: Worklist, progress: Progress) -> None:
    """Open the cases whose files have another size or time than at their verdict: that tells if the scan changed."""
    judged = ((case, worklist.states[case.key].verdict) for case in worklist.cases)
    touched = [case for case, verdict in judged if verdict and verdict.scan_stamp != image_stamp(worklist.root, case)]
    for number, case in enumerate(touched):
        progress(number / len(touched))
        with suppress(CddsaError):
            open_case(worklist, case)
