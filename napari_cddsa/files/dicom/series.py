"""Opening a DICOM folder, or the series that one file belongs to."""

from collections.abc import Sequence
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Scan
from napari_cddsa.files import formats
from napari_cddsa.files.dicom.frames import text
from napari_cddsa.files.dicom.grouping import Series, group_files
from napari_cddsa.files.dicom.stacking import photograph_pixels, series_affine, series_pixels


def _damaged(path: Path) -> CddsaError:
    return CddsaError(f"{path}: this DICOM slice is cut short or damaged. Copy or export the series again.")


def _series_of_file(path: Path) -> tuple[list[Series], list[Path]]:
    if not formats.looks_like_dicom(path):
        raise CddsaError(
            f"{path}: this is not a format that can be opened. Use DICOM, NIfTI, NRRD, MHA, PNG, JPEG, TIFF or BMP."
        )
    alone, damaged = group_files([path])
    if not alone or alone[0].is_photograph or len(alone[0].frames) > 1:
        return alone, damaged
    siblings, damaged = group_files(filter(Path.is_file, formats.visible_entries(path.parent)))
    own = alone[0].frames[0]
    for same in (
        lambda frame: frame.path == path,
        lambda frame: text(frame.dataset, "SOPInstanceUID") == text(own.dataset, "SOPInstanceUID"),
    ):
        if found := [series for series in siblings if any(map(same, series.frames))]:
            return found, damaged
    return alone, damaged


def list_series(path: Path, files: Sequence[Path] = ()) -> list[Series]:
    """All in a folder and its subfolders, or behind a DICOMDIR; or those that one file is part of.

    `files` narrows a folder down.
    """
    with formats.reading(path, "DICOM series"):
        folder = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
        found, damaged = (
            group_files(files or formats.visible_files(folder)) if folder.is_dir() else _series_of_file(path)
        )
    if damaged and not found:
        raise _damaged(damaged[0])
    if not found:
        raise CddsaError(f"{path}: it holds no images. Choose a scan; contours and plans are not scans.")
    return found


def choose_series(path: Path, found: list[Series], wanted: str | int | None) -> Series:
    matches = found
    if wanted is not None:
        words = str(wanted).strip().casefold()
        matches = (
            [each for number, each in enumerate(found, 1) if words in (str(number), each.key.casefold())]
            or [
                each
                for each in found
                if words in (each.description.casefold(), text(each.dataset, "SeriesInstanceUID"))
            ]
            or [each for each in found if not words.isdigit() and words in each.description.casefold()]
        )
    if len(matches) == 1:
        return matches[0]
    cause = f"it holds {len(found)} series or volumes" if wanted is None else f"'{wanted}' does not name one series"
    listing = [f"  {n}: {each.description} ({each.sequence}; {each.size})" for n, each in enumerate(found, 1)]
    raise CddsaError("\n".join([f"{path}: {cause}. Choose one by its number, with --series or series=:", *listing]))


def read_series(path: Path, series: Series) -> Scan:
    if series.damaged:
        raise _damaged(series.damaged[0])
    whole_file = path.is_file() and path.name.upper() != "DICOMDIR" and len({each.path for each in series.frames}) == 1
    name = formats.stem_of(path) if whole_file else (path if path.is_dir() else path.parent).resolve().name
    with formats.reading(path, "DICOM series"):
        if series.is_photograph:
            return Scan(photograph_pixels(series.frames[0]), None, path, formats.stem_of(series.frames[0].path), series)
        affine = series_affine(path, series)
        return Scan(series_pixels(path, series), affine, path, name, series)


def read_dicom(path: Path, series: str | int | None = None, files: Sequence[Path] = ()) -> Scan:
    return read_series(path, choose_series(path, list_series(path, files), series))
