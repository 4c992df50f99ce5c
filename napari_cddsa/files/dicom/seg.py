"""Writing DICOM SEG. Each frame takes its place from its source slice, so classic and enhanced series are alike."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import pack_bits
from pydicom.tag import Tag
from skimage.color import rgb2lab

from napari_cddsa.core.scan import Scan
from napari_cddsa.files.dicom import export
from napari_cddsa.files.dicom.export import Outline, decimals, item, reference
from napari_cddsa.files.dicom.frames import Frame

DIMENSIONS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
}


def _code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _segment(number: int, outline: Outline) -> Dataset:
    lab = (rgb2lab(np.array(outline.colour) / 255) + np.array([0, 128, 128])) / (100, 255, 255)
    return item(
        SegmentNumber=number,
        SegmentLabel=outline.label,
        SegmentAlgorithmType=outline.algorithm,
        SegmentAlgorithmName=export.SOFTWARE,
        RecommendedDisplayCIELabValue=np.round(lab.clip(0, 1) * 0xFFFF).astype(int).tolist(),
        SegmentedPropertyCategoryCodeSequence=_code("85756007", "SCT", "Tissue"),
        SegmentedPropertyTypeCodeSequence=_code("85756007", "SCT", "Tissue"),
    )


def _frame_groups(number: int, position: int, frame: Frame) -> Dataset:
    source = reference(frame)
    source.PurposeOfReferenceCodeSequence = _code("121322", "DCM", "Source image for image processing operation")
    derivation = item(SourceImageSequence=[source], DerivationCodeSequence=_code("113076", "DCM", "Segmentation"))
    return item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[item(DimensionIndexValues=[number, position])],
        PlanePositionSequence=[item(ImagePositionPatient=decimals(frame.position))],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
    )


def write_seg(outlines: Sequence[Outline], scan: Scan, path: Path) -> None:
    series = export.source_series(scan)
    assert scan.affine is not None
    first = series.frames[0]
    dataset = export.new_object(series, uid.SegmentationStorage, "SEG", outlines)
    filled = [
        (n, k) for n, outline in enumerate(outlines) for k in np.flatnonzero(outline.mask.any(axis=(1, 2))).tolist()
    ]
    filled = filled or [(0, 0)]
    positions = {k: rank for rank, k in enumerate(sorted({k for _, k in filled}), 1)}
    gap = decimals(scan.affine[:3, 0] @ first.directions[:, :1])[0]
    organisation = uid.generate_uid(None)
    files = {frame.path: reference(frame, whole_file=True) for frame in series.frames}
    dataset.update(
        item(
            ImageType=["DERIVED", "PRIMARY"],
            ContentLabel="RESEARCH_ONLY",
            ContentDescription=export.NOTICE,
            ContentCreatorName="",
            ContentDate=dataset.InstanceCreationDate,
            ContentTime=dataset.InstanceCreationTime,
            SegmentationType="BINARY",
            SegmentSequence=[_segment(number, outline) for number, outline in enumerate(outlines, 1)],
            ReferencedSeriesSequence=[
                item(
                    SeriesInstanceUID=series.dataset.SeriesInstanceUID, ReferencedInstanceSequence=list(files.values())
                )
            ],
            DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
            DimensionIndexSequence=[
                item(
                    DimensionOrganizationUID=organisation,
                    DimensionIndexPointer=Tag(key),
                    FunctionalGroupPointer=Tag(group),
                )
                for key, group in DIMENSIONS.items()
            ],
            SharedFunctionalGroupsSequence=[
                item(
                    PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(first.directions[:, :0:-1].T))],
                    PixelMeasuresSequence=[
                        item(PixelSpacing=decimals(first.spacing), SliceThickness=gap, SpacingBetweenSlices=gap)
                    ],
                )
            ],
            PerFrameFunctionalGroupsSequence=[_frame_groups(n + 1, positions[k], series.frames[k]) for n, k in filled],
            NumberOfFrames=len(filled),
            Rows=scan.shape[1],
            Columns=scan.shape[2],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
            LossyImageCompression=series.dataset.get("LossyImageCompression") or "00",
        )
    )
    dataset.add_new("PixelData", "OB", pack_bits(np.stack([outlines[n].mask[k] for n, k in filled]).astype(np.uint8)))
    export.save(dataset, uid.ExplicitVRLittleEndian, path)
