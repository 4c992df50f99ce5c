"""A first, light sorting of many DICOM files, which keeps no headers in memory."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydicom.filereader import read_partial
from pydicom.tag import Tag

from napari_cddsa.files.dicom.frames import STRUCTURE_CLASSES, text
from napari_cddsa.files.dicom.grouping import PHOTOGRAPH_MODALITIES

STUDY = Tag("StudyInstanceUID")
NO_IMAGES = ("RTDOSE", "RTPLAN", "RTRECORD", "REG", "SR", "PR", "KO", "DOC")


@dataclass(frozen=True)
class Study:
    uid: str
    files: tuple[Path, ...]

    @property
    def folder(self) -> Path:
        return Path(os.path.commonpath(list({path.parent for path in self.files})))


class Sorted(NamedTuple):
    studies: list[Study]
    photographs: list[Path]
    structures: dict[str, list[Path]]
    """By study."""


def sort_into_studies(paths: Iterable[Path]) -> Sorted:
    studies: dict[str, list[Path]] = defaultdict(list)
    structures: dict[str, list[Path]] = defaultdict(list)
    photographs, unknown = [], []
    for path in paths:
        try:
            with path.open("rb") as file:
                dataset = read_partial(file, lambda tag, *_: tag > STUDY, force=True)
        except Exception:
            unknown.append(path)
            continue
        modality, uid = text(dataset, "Modality"), text(dataset, "StudyInstanceUID")
        if text(dataset, "SOPClassUID") in STRUCTURE_CLASSES:
            structures[uid].append(path)
        elif modality in PHOTOGRAPH_MODALITIES:
            photographs.append(path)
        elif modality not in NO_IMAGES and "DirectoryRecordSequence" not in dataset:
            (studies[uid] if uid else unknown).append(path)
    # A file too damaged to name its study counts against the studies beside it.
    folders = {uid: {path.parent for path in files} for uid, files in studies.items()}
    for path in unknown:
        for uid in [uid for uid, own in folders.items() if path.parent in own] or [f"in {path.parent}"]:
            studies[uid].append(path)
    return Sorted([Study(uid, tuple(files)) for uid, files in studies.items()], photographs, structures)
