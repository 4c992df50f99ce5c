"""Finding the cases to review. Images and masks are paired by name, never by their order."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files import formats
from napari_cddsa.files.inputs import is_dicom_candidate
from napari_cddsa.files.pairing import IMAGE_FOLDERS, MASK_FOLDERS, is_mask_file, pair_by_name
from napari_cddsa.files.records import NOTES_FOLDER, read_notes
from napari_cddsa.files.scans import check_exists
from napari_cddsa.files.tables import cell_path, read_table

COMPARISON_FOLDER = "compare"
COMPARISON_COLUMNS = ("compare", "comparison", "second mask", "mask 2", "mask2")


@dataclass(frozen=True)
class ReviewCase:
    """Paths are relative to the folder or the table that the case was found in."""

    key: str
    """Stays the same when other cases are added."""
    name: str
    image: str
    mask: str = ""
    cup: str = ""
    compare: str = ""
    sequences: tuple[str, ...] = ()
    study: str = ""
    series: str = ""
    structure: str = ""
    domain: str = ""
    patient: str = ""
    fault: str = ""


class _Paths:
    def __init__(self, root: Path) -> None:
        self.root, self.prefix = root, f"{root}{os.sep}"

    def __call__(self, path: Path | None) -> str:
        text = os.path.normpath(path) if path else ""
        if text and not text.startswith(self.prefix) and Path(text).drive == self.root.drive:
            text = os.path.relpath(text, self.root)
        return text.removeprefix(self.prefix).replace(os.sep, "/")


def _from_table(table: Path) -> Iterator[ReviewCase]:
    short = _Paths(table.parent)
    for row in read_table(table, ("image",)):

        def located(cell: str | None) -> str:
            return short(cell_path(table, cell.strip())) if cell and cell.strip() else ""

        image, series = located(row["image"]), row.get("serie", "")
        name = (
            row.get("case") or row.get("name") or row.get("id") or formats.stem_of(Path(image)) or row.get("mask", "")
        )
        further = (part for key, cell in row.items() if key.startswith("sequence") for part in re.split("[;|]", cell))
        yield ReviewCase(
            key=" ".join(filter(None, (image or name, series, row.get("structure", "").casefold()))),
            name=name,
            image=image,
            mask=located(row.get("mask")),
            cup=located(row.get("cup")),
            compare=located(next(filter(None, map(row.get, COMPARISON_COLUMNS)), None)),
            sequences=tuple(filter(None, map(located, further))),
            series=series,
            structure=row.get("structure", ""),
            domain=row.get("domain", ""),
            patient=row.get("patient", ""),
            fault="" if image else f"{table}: this row has no image. Fill the cell.",
        )


def _from_notes(folder: Path, short: _Paths) -> Iterator[ReviewCase]:
    for note in read_notes(folder).values():
        image, mask = short(folder / note.source), short(folder / note.mask)
        key = " ".join(filter(None, (image, note.study, note.series)))
        yield ReviewCase(key, note.name, image, mask, study=note.study, series=note.series_key or "")


def _dicom_cases(files: list[Path], short: _Paths) -> tuple[list[ReviewCase], list[Path]]:
    """A case for each structure file of a study, or one with no mask. Also the photographs."""
    from napari_cddsa.files.dicom.studies import sort_into_studies

    found, cases = sort_into_studies(files), []
    for study in found.studies:
        uid = study.uid if re.fullmatch(r"[\d.]+", study.uid) else ""
        masks = [short(path) for path in found.structures.get(study.uid, [])]
        for mask in masks or [""]:
            name = f"{study.folder.name} {Path(mask).stem}" if len(masks) > 1 else study.folder.name
            cases.append(ReviewCase(f"{study.uid} {mask}".strip(), name, short(study.folder), mask, study=uid))
    return cases, found.photographs


def _paired(images: list[Path], others: list[Path], short: _Paths) -> Iterator[ReviewCase]:
    """Each folder's images, with the masks beside them or in the sibling folders of an `image/`."""
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    siblings: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for image in images:
        by_folder[image.parent].append(image)
    for path in others:
        folder = path.parent
        siblings[folder.parent, folder.name.lower()].append(path)
    for folder, members in by_folder.items():
        name = folder.name.lower()
        mask_folders, compared = (
            (MASK_FOLDERS, siblings[folder.parent, COMPARISON_FOLDER]) if name in IMAGE_FOLDERS else ((), [])
        )
        masks = [path for each in (name, *mask_folders) for path in siblings[folder.parent, each]]
        seconds = {pair.image: pair.mask for pair in pair_by_name(members, compared)} if compared else {}
        for pair in pair_by_name(members, masks):
            key = short(pair.image)
            yield ReviewCase(
                key,
                pair.name,
                key,
                short(pair.mask),
                short(pair.cup),
                short(seconds.get(pair.image)),
                fault=pair.fault,
            )


def _from_folder(root: Path) -> list[ReviewCase]:
    short = _Paths(root)
    with formats.reading(root, "folder"):
        files = list(formats.visible_files(root))
        plain = {path: not formats.may_be_dicom(path) for path in files}
        dicom = [path for path in files if not plain[path] and is_dicom_candidate(path)]
    stems = {formats.stem_of(path).casefold() for path in files if plain[path]}
    is_other = {
        path: is_mask_file(path, stems) or path.parent.name.lower() == COMPARISON_FOLDER
        for path in files
        if plain[path]
    }
    studies, photographs = _dicom_cases(dicom, short) if dicom else ([], [])
    folders = list(dict.fromkeys(root / case.image for case in studies))
    images = [path for path, other in is_other.items() if not other] + photographs + folders
    paired = {case.image: case for case in _paired(images, [path for path, other in is_other.items() if other], short)}
    for number, case in enumerate(studies):
        labelled = paired[case.image]
        studies[number] = (
            case if case.mask else replace(case, mask=labelled.mask, compare=labelled.compare, fault=labelled.fault)
        )
    in_studies = {case.image for case in studies}
    cases = studies + [case for image, case in paired.items() if image not in in_studies]
    noted = [
        case
        for folder in dict.fromkeys(path.parent for path in files)
        if (folder / NOTES_FOLDER).is_dir()
        for case in _from_notes(folder, short)
    ]
    # A note knows the series. It replaces a case that has no mask or the same one, and takes over its key.
    by_image = {case.image: case for case in noted}
    merged = [
        replace(by_image.pop(case.image), key=case.key)
        if case.image in by_image and case.mask in ("", by_image[case.image].mask)
        else case
        for case in cases
    ]
    masks, keys = {case.mask for case in merged}, {case.key for case in merged}
    return merged + [
        replace(case, key=case.mask) if case.key in keys else case for case in noted if case.mask not in masks
    ]


def find_review_cases(source: Path) -> list[ReviewCase]:
    check_exists(source)
    found: dict[str, ReviewCase] = {}
    for case in _from_folder(source) if source.is_dir() else _from_table(source):
        if found.setdefault(case.key, case) != case:
            found[case.key] = replace(
                case, fault=f"{source}: {case.image} is listed twice, in different ways. Remove one."
            )
    if not found:
        raise CddsaError(f"{source}: no scans were found. Choose a folder with images, or a CSV with an image column.")
    names = Counter(case.name.casefold() for case in found.values())

    def qualified(case: ReviewCase) -> ReviewCase:
        folders = [part for part in Path(case.image).parent.parts if part.lower() not in (*IMAGE_FOLDERS, "..")]
        return replace(case, name="/".join([*folders[-2:], case.name]))

    return [qualified(case) if names[case.name.casefold()] > 1 else case for case in found.values()]
