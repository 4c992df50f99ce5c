"""Saving a mask in any output format."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files.masks import checked_labels, write_mask
from napari_cddsa.imaging.pictures import Colour, colour_of

ENDINGS = {
    "nifti": "_mask.nii.gz",
    "nrrd": "_mask.nrrd",
    "mha": "_mask.mha",
    "rtstruct": "_rtstruct.dcm",
    "seg": "_seg.dcm",
}
DICOM_FORMATS = ("rtstruct", "seg")


def ending(scan: Scan, format_name: str = "nifti") -> str:
    return "_mask.png" if scan.kind == "photograph" and format_name not in DICOM_FORMATS else ENDINGS[format_name]


def export_mask(
    labels: Array,
    scan: Scan,
    path: Path,
    format_name: str,
    names: Mapping[int, str],
    edited: bool,
    colours: Mapping[int, Colour] | None = None,
) -> None:
    """In DICOM, each mask value is a structure; `names` need not cover them all."""
    if format_name not in DICOM_FORMATS:
        write_mask(labels, scan, path)
        return
    from napari_cddsa.files.dicom.export import Outline
    from napari_cddsa.files.dicom.rtstruct import write_rtstruct
    from napari_cddsa.files.dicom.seg import write_seg

    labels = checked_labels(labels, scan, path)
    values = sorted({*names, *np.unique(labels[labels > 0]).tolist()}) or [1]
    outlines = [
        Outline(
            names.get(value, f"structure {value}"),
            labels == value,
            (colours or {}).get(value, colour_of(value)),
            edited,
        )
        for value in values
    ]
    (write_rtstruct if format_name == "rtstruct" else write_seg)(outlines, scan, path)
