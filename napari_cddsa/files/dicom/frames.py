"""What one DICOM file says about its frames, read without its pixels."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, config, uid
from pydicom.tag import Tag

from napari_cddsa.core.scan import Array

PIXEL_DATA = Tag("PixelData")
UNDEFINED_LENGTH = 0xFFFFFFFF
STRUCTURE_CLASSES = (uid.RTStructureSetStorage, uid.SegmentationStorage, "1.2.840.10008.5.1.4.1.1.66.7")
NOT_SCANS = (*STRUCTURE_CLASSES, uid.RTDoseStorage, uid.MediaStorageDirectoryStorage)

# pydicom's warnings about malformed values quote them, and a value may be a patient's name.
config.settings.reading_validation_mode = config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")


def read_header(path: Path) -> Dataset:
    dataset = pydicom.dcmread(path, defer_size=1024, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return dataset


def text(dataset: Dataset, keyword: str) -> str:
    """An ASCII value. Going round pydicom's conversion makes a long series several times quicker to read."""
    element = dataset.get_item(pydicom.datadict.keyword_dict[keyword])
    value = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip("\0 ")
    return (
        ""
        if value is None
        else "\\".join(map(str, value))
        if isinstance(value, list | pydicom.multival.MultiValue)
        else str(value)
    )


def numbers(dataset: Dataset, keyword: str) -> Array:
    return np.array([float(part) for part in text(dataset, keyword).split("\\") if part.strip()])


def without_identity(dataset: Dataset, words: object) -> str:
    """Free text from a header, less the patient's name, ID and birth date, which staff sometimes type into it."""
    cleaned = str(words or "")
    for keyword in ("PatientID", "PatientBirthDate", "PatientName"):
        for part in re.split(r"[\^=]", str(dataset.get(keyword) or "")):
            if len(part.strip()) > 1:
                cleaned = re.sub(rf"(?<![^\W_]){re.escape(part.strip())}(?![^\W_])", "*", cleaned, flags=re.IGNORECASE)
    return cleaned


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    dataset: Dataset
    index: int | None
    """Within a multi-frame file."""
    position: Array
    orientation: Array
    spacing: Array
    """Between rows, then between columns. These three are empty where the file does not give them."""

    def group(self, sequence: str) -> Dataset:
        return _group(self.dataset, self.index, sequence)

    @property
    def placed(self) -> bool:
        return (len(self.position), len(self.orientation), len(self.spacing)) == (3, 6, 2)

    @property
    def directions(self) -> Array:
        """Columns: the normal, down the rows and along a row. Rounding in the header is taken out."""
        along, down = self.orientation.reshape(2, 3)
        left, _, right = np.linalg.svd(np.column_stack([np.cross(along, down), down, along]))
        return np.asarray(left @ right)

    @property
    def thickness(self) -> float | None:
        measures = self.group("PixelMeasuresSequence")
        given = np.abs([*numbers(measures, "SpacingBetweenSlices"), *numbers(measures, "SliceThickness")])
        return next((float(value) for value in given if value > 0), None)

    @property
    def rescale(self) -> tuple[float, float]:
        group = self.group("PixelValueTransformationSequence")
        return float(text(group, "RescaleSlope") or 1) or 1.0, float(text(group, "RescaleIntercept") or 0)

    @property
    def image_type(self) -> str:
        return text(self.group("MRImageFrameTypeSequence"), "FrameType") or text(self.dataset, "ImageType")


def _group(dataset: Dataset, index: int | None, sequence: str) -> Dataset:
    """Where a frame's value lies: in its own group, in the shared one or, in a classic file, at the top."""
    if index is not None:
        shared: Any = dataset.get("SharedFunctionalGroupsSequence") or ()
        for groups in (dataset.PerFrameFunctionalGroupsSequence[index], *shared):
            if items := groups.get(sequence):
                found: Dataset = items[0]
                return found
    return dataset


def frames_of(path: Path, dataset: Dataset) -> Iterator[Frame]:
    enhanced = "PerFrameFunctionalGroupsSequence" in dataset
    for index in range(len(dataset.PerFrameFunctionalGroupsSequence)) if enhanced else [None]:
        yield Frame(
            path,
            dataset,
            index,
            numbers(_group(dataset, index, "PlanePositionSequence"), "ImagePositionPatient"),
            numbers(_group(dataset, index, "PlaneOrientationSequence"), "ImageOrientationPatient"),
            numbers(_group(dataset, index, "PixelMeasuresSequence"), "PixelSpacing"),
        )


def frame_count(dataset: Dataset) -> int:
    return int(text(dataset, "NumberOfFrames") or 1)


def is_whole(path: Path, dataset: Dataset) -> bool:
    """Whether the file holds all the pixels that its header claims."""
    element: Any = dataset.get_item(PIXEL_DATA, keep_deferred=True)
    if element is None:
        return False
    if not element.is_raw or element.length == UNDEFINED_LENGTH or dataset.file_meta.TransferSyntaxUID.is_deflated:
        return True
    bits = dataset.Rows * dataset.Columns * dataset.BitsAllocated * frame_count(dataset)
    return bool(bits // 8 <= element.length <= path.stat().st_size - element.value_tell)
