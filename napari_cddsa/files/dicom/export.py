"""What RTSTRUCT and DICOM SEG output share."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from napari_cddsa import __version__
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files.atomic import replacing
from napari_cddsa.files.dicom.frames import Frame
from napari_cddsa.files.dicom.grouping import Series

SOFTWARE = "napari-cddsa"
NOTICE = "Unapproved research output, not for clinical use"
COPIED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyInstanceUID", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName", "FrameOfReferenceUID", "PositionReferenceIndicator"),
)
COPIED_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")


@dataclass(frozen=True, eq=False)
class Outline:
    name: str
    mask: Array
    colour: tuple[int, int, int]
    edited: bool

    @property
    def label(self) -> str:
        """DICOM allows 64 characters, and no backslash."""
        return " ".join(self.name.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")

    @property
    def algorithm(self) -> str:
        return "SEMIAUTOMATIC" if self.edited else "AUTOMATIC"


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def decimals(values: Array | Sequence[float]) -> list[str]:
    return [f"{value:.6f}".rstrip("0").rstrip(".") for value in np.ravel(values)]


def reference(frame: Frame, whole_file: bool = False) -> Dataset:
    found = item(ReferencedSOPClassUID=frame.dataset.SOPClassUID, ReferencedSOPInstanceUID=frame.dataset.SOPInstanceUID)
    if frame.index is not None and not whole_file:
        found.ReferencedFrameNumber = frame.index + 1
    return found


def source_series(scan: Scan) -> Series:
    series = scan.header
    if not isinstance(series, Series) or series.is_photograph:
        raise CddsaError(
            f"{scan.label}: RTSTRUCT and SEG refer to a DICOM volume, and this is not one. Open the series."
        )
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        if not series.dataset.get(keyword):
            raise CddsaError(f"{scan.label}: it has no {keyword}, so nothing can refer to it. Save the mask as NIfTI.")
    return series


def new_object(series: Series, sop_class: str, modality: str, outlines: Sequence[Outline]) -> Dataset:
    """The source's patient and study, with a new series and instance."""
    now = datetime.now()
    made = "edited" if any(outline.edited for outline in outlines) else "automatic"
    dataset = item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(None),
        SeriesInstanceUID=uid.generate_uid(None),
        Modality=modality,
        SeriesNumber=900,
        InstanceNumber=1,
        SeriesDescription=f"Unapproved research output ({made})",
        InstanceCreationDate=f"{now:%Y%m%d}",
        InstanceCreationTime=f"{now:%H%M%S}",
        Manufacturer=SOFTWARE,
        ManufacturerModelName=SOFTWARE,
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
    )
    for keyword in COPIED + tuple(keyword for keyword in COPIED_IF_PRESENT if keyword in series.dataset):
        setattr(dataset, keyword, str(series.dataset.get(keyword) or ""))
    return dataset


def save(dataset: Dataset, syntax: uid.UID, path: Path) -> None:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    with replacing(path) as partial:
        dataset.save_as(partial, enforce_file_format=True)
