"""Reading a case's own files."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.fingerprint import stamp
from napari_cddsa.files.inputs import is_dicom_candidate
from napari_cddsa.files.mask_folder import note_of
from napari_cddsa.files.masks import read_mask
from napari_cddsa.files.scans import check_exists, read_scan
from napari_cddsa.imaging.regrid import regrid
from napari_cddsa.review.cases import ReviewCase

if TYPE_CHECKING:
    from napari_cddsa.files.dicom.grouping import Series

USUAL_STRUCTURE = "gtvnx"
MOST_SEQUENCES = 4


class SourceMask(NamedTuple):
    labels: Array
    names: dict[int, str]
    structure: str = ""
    """The one that was taken from a DICOM file."""
    model: str = ""
    model_hash: str = ""
    automatic: bool = False


def _is_dicom(path: Path) -> bool:
    check_exists(path)
    with formats.reading(path, "file"):
        return path.is_dir() or is_dicom_candidate(path)


def image_stamp(root: Path, case: ReviewCase) -> str:
    path = root / case.image
    return stamp(path.parent if formats.may_be_dicom(path) and path.is_file() else path)


def read_case_scan(root: Path, case: ReviewCase) -> Scan:
    if case.fault:
        raise CddsaError(case.fault)
    scan = _read_dicom(root, case) if _is_dicom(root / case.image) else read_scan(root / case.image)
    if scan.synthetic:
        raise CddsaError(f"{scan.label}: this is a synthetic image, not a patient's scan. Take it off the list.")
    return scan


def _study_series(root: Path, case: ReviewCase) -> list["Series"]:
    from napari_cddsa.files.dicom.series import list_series

    return [each for each in list_series(root / case.image) if case.study in ("", each.dataset.get("StudyInstanceUID"))]


def _read_dicom(root: Path, case: ReviewCase) -> Scan:
    from napari_cddsa.files.dicom.series import choose_series, read_series
    from napari_cddsa.files.dicom.structures import StructureFile

    path, found = root / case.image, _study_series(root, case)
    if case.mask and not case.series and _is_dicom(root / case.mask):
        found = StructureFile(root / case.mask).own_series(found) or found
    return read_series(path, choose_series(path, found, case.series or None))


def read_case_mask(path: Path, case: ReviewCase, scan: Scan, cup: Path | None = None) -> SourceMask:
    note, untouched = note_of(path)
    origin = (note.model, note.model_checksum, untouched) if note else ("", "", False)
    if not _is_dicom(path):
        return SourceMask(read_mask(path, scan, cup=cup), note.names if note else {}, "", *origin)
    from napari_cddsa.files.dicom.structures import StructureFile

    structures = StructureFile(path)
    usual = next((name for name in structures.names if name.casefold() == USUAL_STRUCTURE), None)
    name = structures.match(case.structure or usual)
    return SourceMask(structures.read(name, scan), {1: name}, name, *origin)


def read_sequences(root: Path, case: ReviewCase, scan: Scan) -> tuple[dict[str, Array], list[str]]:
    """Further images on the scan's grid, by name; and what could not be shown."""
    images: dict[str, Array] = {}
    faults = []
    for text in case.sequences:
        try:
            other = read_scan(root / text)
            images[f"{other.name} ({len(images) + 2})"] = _on_grid(other, scan)
        except CddsaError as error:
            faults.append(str(error))
    frame = getattr(scan.header, "dataset", {}).get("FrameOfReferenceUID")
    if case.study and frame and not case.sequences:
        from napari_cddsa.files.dicom.series import read_series

        others = [each for each in _study_series(root, case) if each.key != getattr(scan.header, "key", None)]
        for series in [each for each in others if each.dataset.get("FrameOfReferenceUID") == frame][:MOST_SEQUENCES]:
            try:
                images[f"{series.description} ({len(images) + 2})"] = _on_grid(
                    read_series(root / case.image, series), scan
                )
            except CddsaError as error:
                faults.append(str(error))
    return images, faults


def _on_grid(other: Scan, scan: Scan) -> Array:
    if other.synthetic:
        raise CddsaError(f"{other.label}: this is a synthetic image, so it is not shown.")
    frames = {getattr(each.header, "dataset", {}).get("FrameOfReferenceUID") for each in (other, scan)} - {None}
    if other.affine is not None and scan.affine is not None and len(frames) < 2:
        return regrid(other.pixels, other.affine, scan, linear=True)
    if other.kind != "photograph" or other.pixels.shape != scan.pixels.shape:
        raise CddsaError(f"{other.label}: it cannot be placed on {scan.label}. Register the two first.")
    return other.pixels
