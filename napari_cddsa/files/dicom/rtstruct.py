"""Writing RTSTRUCT."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from napari_cddsa.core.scan import Scan
from napari_cddsa.files.dicom import export
from napari_cddsa.files.dicom.export import Outline, item, reference
from napari_cddsa.files.dicom.grouping import Series
from napari_cddsa.imaging.outlines import trace

DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


def _contours(outline: Outline, series: Series) -> Iterator[Dataset]:
    for frame, plane in zip(series.frames, outline.mask, strict=True):
        for polygon in trace(plane):
            # From the slice's own header, so the contour lies in that very plane.
            points = frame.position + (polygon * frame.spacing) @ frame.directions[:, 1:].T
            yield item(
                ContourImageSequence=[reference(frame)],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=export.decimals(np.round(points, 5)),
            )


def write_rtstruct(outlines: Sequence[Outline], scan: Scan, path: Path) -> None:
    series = export.source_series(scan)
    dataset = export.new_object(series, uid.RTStructureSetStorage, "RTSTRUCT", outlines)
    images = item(
        SeriesInstanceUID=series.dataset.SeriesInstanceUID,
        ContourImageSequence=[reference(frame) for frame in series.frames],
    )
    study = item(
        ReferencedSOPClassUID=DETACHED_STUDY,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    dataset.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=dataset.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    ]
    dataset.OperatorsName = ""
    dataset.StructureSetLabel, dataset.StructureSetDescription = "RESEARCH ONLY", export.NOTICE
    dataset.StructureSetDate, dataset.StructureSetTime = dataset.InstanceCreationDate, dataset.InstanceCreationTime
    dataset.ApprovalStatus = "UNAPPROVED"
    dataset.StructureSetROISequence, dataset.ROIContourSequence, dataset.RTROIObservationsSequence = [], [], []
    for number, outline in enumerate(outlines, 1):
        dataset.StructureSetROISequence.append(
            item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
                ROIName=outline.label,
                ROIGenerationAlgorithm=outline.algorithm,
            )
        )
        drawn = item(ReferencedROINumber=number, ROIDisplayColor=list(outline.colour))
        if contours := list(_contours(outline, series)):
            drawn.ContourSequence = contours
        dataset.ROIContourSequence.append(drawn)
        kind = "GTV" if outline.name.upper().startswith("GTV") else ""
        dataset.RTROIObservationsSequence.append(
            item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=kind, ROIInterpreter="")
        )
    # Explicit VR cannot hold a contour longer than 64 kB.
    export.save(dataset, uid.ImplicitVRLittleEndian, path)
