"""NRRD and MHA, through SimpleITK."""

import math
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats, voxels
from napari_cddsa.files.atomic import replacing

READERS = {".nrrd": "NrrdImageIO", ".mha": "MetaImageIO"}
HEADER_END = re.compile(rb"\r?\n\r?\n|ElementDataFile[^\n]*\n")
# ITK names no space in a 4-D NRRD, and means LPS.
ORIENTATION = re.compile(
    rb"^(space *: *(left|right|[lr][ap]s)|space dimension *: *4|(TransformMatrix|Orientation|Rotation) *=)", re.M | re.I
)
PACKED = re.compile(rb"^(encoding *: *(?!raw)\w|CompressedData *= *True)", re.M | re.I)
DETACHED = re.compile(rb"^(data ?file *:|ElementDataFile *= *(?!LOCAL)\S)", re.M | re.I)
SIZES = re.compile(rb"^(?:sizes *:|DimSize *=)([ \d]+)", re.M)


def _check_header(path: Path) -> None:
    """What SimpleITK would pass over in silence, or find out only after reserving the memory."""
    with path.open("rb") as file:
        start = file.read(1 << 20)
    header = start[: end.end()] if (end := HEADER_END.search(start)) else start
    if not (sizes := SIZES.search(header)):
        raise ValueError("the header gives no size")
    if DETACHED.search(header):
        raise CddsaError(f"{path}: its voxels lie in another file. Save it as a single .nrrd or .mha file.")
    shape = [int(size) for size in sizes[1].split()]
    if math.prod(shape) > (path.stat().st_size - len(header)) * (
        formats.MAX_DEFLATE_RATIO if PACKED.search(header) else 1
    ):
        raise formats.cut_short(path)
    formats.check_size(path, shape, formats.MAX_VOXELS)
    if not ORIENTATION.search(header):
        raise voxels.no_orientation(path)


def read_itk_volume(path: Path) -> Scan:
    with formats.reading(path, "NRRD or MHA file"):
        _check_header(path)
        reader = sitk.ImageFileReader()
        reader.SetImageIO(READERS[formats.suffix_of(path)])
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        sizes, dimension = reader.GetSize(), reader.GetDimension()
        if dimension < 3:
            raise CddsaError(f"{path}: it holds a flat picture with no place in the patient. Save it as a volume.")
        voxels.check_one_volume(path, sizes, reader.GetNumberOfComponents())
        try:
            image = reader.Execute()
        except RuntimeError as error:
            raise formats.cut_short(path) from error
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing())[:3, :3]
    affine[:3, 3] = image.GetOrigin()[:3]
    pixels = voxels.finite_voxels(path, sitk.GetArrayFromImage(image).reshape(sizes[2::-1]))
    synthetic = image.HasMetaDataKey("content") and formats.SYNTHETIC_MARK in image.GetMetaData("content")
    affine = voxels.checked_affine(path, affine @ voxels.REVERSE_AXES)
    return Scan(pixels, affine, path, formats.stem_of(path), synthetic=synthetic)


def write_itk_volume(array: Array, scan: Scan, path: Path, note: str = "") -> None:
    if scan.affine is None:
        raise CddsaError(f"{path}: this format would invent a geometry for a bare array. Save it as .nii.gz.")
    affine = scan.affine @ voxels.REVERSE_AXES
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image = sitk.GetImageFromArray(np.ascontiguousarray(array), isVector=False)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    if note:
        image.SetMetaData("content", note)
    with replacing(path) as partial:
        try:
            sitk.WriteImage(image, str(partial), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError("SimpleITK could not write it") from error
