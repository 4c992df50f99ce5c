"""The scans that a list of files and folders stands for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Scan
from napari_cddsa.files import formats
from napari_cddsa.files.fingerprint import stamp
from napari_cddsa.files.pairing import is_mask_file
from napari_cddsa.files.scans import check_exists, read_scan


@dataclass(frozen=True)
class Input:
    path: Path
    series: str | None = None
    study: str = ""
    """The UID, if `path` is a folder that holds other studies too."""
    files: tuple[Path, ...] = ()
    """Of a DICOM study."""

    @property
    def stem(self) -> str:
        return formats.stem_of(self.path) if self.path.is_file() else self.path.resolve().name

    @property
    def identity(self) -> str:
        return "\n".join([str(self.path.resolve()), self.study, self.series or ""])

    def stamp(self) -> str:
        return stamp(*(self.files or (self.path,)))

    def read(self) -> Scan:
        if not self.files:
            return read_scan(self.path, self.series)
        from napari_cddsa.files.dicom.series import read_dicom

        return read_dicom(self.path, self.series, self.files)


def is_dicom_candidate(path: Path) -> bool:
    return formats.may_be_dicom(path) and formats.looks_like_dicom(path)


def dicom_inputs(files: Iterable[Path], series: str | None = None) -> list[Input]:
    """One input a study, and one a photograph."""
    from napari_cddsa.files.dicom.studies import sort_into_studies

    found = sort_into_studies(files)
    shared = Counter(study.folder for study in found.studies)
    studies = [Input(each.folder, series, each.uid * (shared[each.folder] > 1), each.files) for each in found.studies]
    return studies + [Input(path) for path in found.photographs]


def _in_folder(folder: Path, series: str | None, out: Path | None) -> list[Input]:
    skipped = (
        out.resolve()
        if out and out.resolve() != folder.resolve() and out.resolve().is_relative_to(folder.resolve())
        else None
    )
    with formats.reading(folder, "folder"):
        files = [path for path in formats.visible_files(folder) if not (skipped and skipped in path.resolve().parents)]
        plain = [path for path in files if not formats.may_be_dicom(path)]
        stems = {formats.stem_of(path).casefold() for path in plain}
        found = [Input(path) for path in plain if not is_mask_file(path.relative_to(folder), stems)]
        dicom = list(filter(is_dicom_candidate, files))
        return found + (dicom_inputs(dicom, series) if dicom else [])


def find_inputs(paths: Sequence[Path], series: str | None = None, out: Path | None = None) -> list[Input]:
    """Folders are searched at every depth, leaving out masks and `out`. A faulty input fails when it is read."""
    found: list[Input] = []
    slices: set[Path] = set()
    for path in paths:
        path = path.parent if path.name.upper() == "DICOMDIR" else path
        if path.is_dir():
            found += _in_folder(path, series, out) or [Input(path, series)]
        elif path.is_file() and is_dicom_candidate(path):
            if path.resolve() not in slices:
                found.append(_series_of_slice(path, series))
                slices.update(each.resolve() for each in found[-1].files)
        else:
            found.append(Input(path))
    return list({item.identity: item for item in found}.values())


def _series_of_slice(path: Path, wanted: str | None) -> Input:
    """A shell's `*.dcm` names every slice, and means each series once."""
    from napari_cddsa.files.dicom.series import choose_series, list_series

    try:
        check_exists(path)
        series = choose_series(path, list_series(path), wanted)
    except CddsaError:
        return Input(path, wanted)
    files = tuple(dict.fromkeys([*(frame.path for frame in series.frames), *series.damaged]))
    return Input(path, wanted) if len(files) == 1 else Input(path.parent, series.key, "", files)


def _candidates(item: Input, clashes: bool) -> Iterator[str]:
    if not clashes:
        yield item.stem
    qualified = f"{item.path.resolve().parent.name}_{item.stem}"
    yield qualified
    yield from (f"{qualified}_{number}" for number in count(2))


def output_names(inputs: Sequence[Input], earlier: Mapping[str, str] | None = None) -> list[str]:
    """A name for each input that no other has, also where letter case is ignored. `earlier` is by identity."""
    earlier = earlier or {}
    taken = {name.casefold() for name in earlier.values()}
    stems = Counter(item.stem.casefold() for item in inputs)
    names = []
    for item in inputs:
        free = (name for name in _candidates(item, stems[item.stem.casefold()] > 1) if name.casefold() not in taken)
        names.append(earlier.get(item.identity) or next(free))
        taken.add(names[-1].casefold())
    return names
