"""NIfTI, through nibabel. SimpleITK reads truncated files and picks between qform and sform in silence."""

import gzip
import io
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats, voxels
from napari_cddsa.files.atomic import write_bytes

LPS_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
MILLIMETRES = {"meter": 1000.0, "micron": 0.001}
CHUNK = 1 << 24


def _affine(path: Path, header: Any) -> Array:
    (qform, _), (sform, _) = header.get_qform(coded=True), header.get_sform(coded=True)
    if qform is None and sform is None:
        raise voxels.no_orientation(path)
    ras = voxels.checked_affine(path, qform if sform is None else sform)
    if qform is not None and np.sum(qform[:3, :3] * ras[:3, :3], axis=0).min() <= 0:
        raise CddsaError(
            f"{path}: its qform and sform disagree about left and right or another axis. "
            "Convert it again from the DICOM, or copy the right form over the wrong one."
        )
    unit = MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    return np.asarray(np.diag([unit, unit, unit, 1.0]) @ LPS_FROM_RAS @ ras @ voxels.REVERSE_AXES)


def read_nifti(path: Path) -> Scan:
    with formats.reading(path, "NIfTI file"):
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        with gzip.open(path) if zipped else path.open("rb") as file:
            start = file.read(nib.Nifti2Header.sizeof_hdr)
            version = nib.Nifti2Header if nib.Nifti2Header.may_contain_header(start) else nib.Nifti1Header
            header: Any = version(start[: version.sizeof_hdr])
            sizes = (*header.get_data_shape(), 1, 1)
            length = math.prod(sizes) * header.get_data_dtype().itemsize
            if length > path.stat().st_size * (formats.MAX_DEFLATE_RATIO if zipped else 1):
                raise formats.cut_short(path)
            voxels.check_one_volume(path, sizes)
            formats.check_size(path, sizes[:3], formats.MAX_VOXELS)
            affine = _affine(path, header)
            file.seek(max(header.get_data_offset(), header.single_vox_offset))
            # In pieces, so that a header cannot reserve memory that its file does not fill.
            data = bytearray()
            while len(data) < length and (piece := file.read(min(CHUNK, length - len(data)))):
                data += piece
            file.read(1)  # reaches gzip's checksum
        if len(data) < length:
            raise formats.cut_short(path)
        pixels = voxels.finite_voxels(path, np.frombuffer(data, header.get_data_dtype()).reshape(sizes[2::-1]))
        slope, intercept = header.get_slope_inter()
        if (slope or 1, intercept or 0) != (1, 0):
            pixels = pixels.astype(np.float32) * np.float32(slope or 1) + np.float32(intercept or 0)
    synthetic = formats.SYNTHETIC_MARK.encode() in header["descrip"].item()
    return Scan(pixels, affine, path, formats.stem_of(path), header, synthetic)


def _fresh_header(array: Array, affine: Array | None) -> Any:
    header: Any = nib.Nifti1Header()
    header.set_data_shape(array.shape[::-1])
    if affine is not None:
        ras = LPS_FROM_RAS @ affine @ voxels.REVERSE_AXES
        header.set_qform(ras, 0 if voxels.is_sheared(affine) else 1)
        header.set_sform(ras, 1)
        header.set_xyzt_units("mm")
    return header


def write_nifti(array: Array, scan: Scan, path: Path, note: str = "") -> None:
    """Keep a NIfTI source's geometry fields bit for bit, and none of its free text."""
    header: Any = scan.header.copy() if isinstance(scan.header, nib.Nifti1Header) else _fresh_header(array, scan.affine)
    for key in ("aux_file", "intent_name", "db_name"):
        if key in header:
            header[key] = b""
    header["descrip"] = note.encode()
    header["cal_min"] = header["cal_max"] = header["intent_code"] = 0
    header["magic"] = header.single_magic
    header.set_data_dtype(array.dtype)
    header.set_slope_inter(1, 0)
    header.set_data_offset(header.single_vox_offset)
    buffer = io.BytesIO()
    zipped = formats.suffix_of(path) == ".nii.gz"
    with gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=1, mtime=0) if zipped else nullcontext(buffer) as file:
        file.write(header.binaryblock + bytes(4))
        file.write(np.ascontiguousarray(array, header.get_data_dtype()).data)
    write_bytes(path, buffer.getvalue())
