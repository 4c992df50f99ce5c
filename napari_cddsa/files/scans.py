"""One reader for every kind of scan."""

import os
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Scan
from napari_cddsa.files import formats


def check_exists(path: Path) -> None:
    if not path.exists():
        raise CddsaError(f"{path}: there is no such file or folder. Check the name.")
    if path.is_file() and path.stat().st_size == 0:
        raise CddsaError(f"{path}: the file is empty. Copy or export it again.")


def read_scan(path: str | os.PathLike[str], series: str | int | None = None) -> Scan:
    """Read a photograph, a volume file, a DICOM folder or the series that a DICOM slice belongs to.

    `series` picks one of a folder's series: its number in the listing, its UID, or words of its description.
    """
    path = Path(path).expanduser()
    check_exists(path)
    suffix = "" if path.is_dir() else formats.suffix_of(path)
    # Each format's library takes a noticeable time to import, so only the needed one is loaded.
    if suffix in formats.PHOTOGRAPH:
        from napari_cddsa.files.photographs import read_photograph

        return read_photograph(path)
    if suffix in formats.NIFTI:
        from napari_cddsa.files.nifti import read_nifti

        return read_nifti(path)
    if suffix in formats.ITK:
        from napari_cddsa.files.itk_volumes import read_itk_volume

        return read_itk_volume(path)
    from napari_cddsa.files.dicom.series import read_dicom

    return read_dicom(path, series)
