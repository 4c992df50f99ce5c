"""File names and size limits that the readers share."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from napari_cddsa.core.errors import CancelledError, CddsaError

NIFTI = (".nii.gz", ".nii")
ITK = (".nrrd", ".mha")
PHOTOGRAPH = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
DICOM = (".dcm", ".dicom", ".ima")
SUFFIXES = NIFTI + ITK + PHOTOGRAPH + DICOM

MAX_VOXELS = 1024 * 1024 * 2048
MAX_PIXELS = 150_000_000
MAX_DEFLATE_RATIO = 1032
OUTPUT_MARK = ".cddsa-output"
"""A file of this name keeps a folder that we filled from being searched for inputs."""
SYNTHETIC_MARK = "cddsa synthetic image"


def suffix_of(path: Path) -> str:
    """The known suffix in lower case, or an empty string."""
    name = path.name.lower()
    suffix = ".nii.gz" if name.endswith(".nii.gz") else name[name.rfind(".") :]
    return suffix if suffix in SUFFIXES else ""


def may_be_dicom(path: Path) -> bool:
    """By name alone. DICOM files often have no extension."""
    return suffix_of(path) in ("", *DICOM)


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def visible_entries(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder)) if _is_visible(name)]  # noqa: PTH208


def looks_like_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    # Old archives leave the preamble out.
    return start[128:] == b"DICM" or (len(start) == 132 and start[:2] in (b"\x02\x00", b"\x08\x00") and start[3] == 0)


def cut_short(path: Path) -> CddsaError:
    return CddsaError(f"{path}: the file is cut short: it holds less than its header says. Copy or export it again.")


def check_size(path: Path, shape: Sequence[int], limit: int) -> None:
    if math.prod(shape) > limit:
        raise CddsaError(
            f"{path}: the header claims {' x '.join(map(str, shape))} elements, over the limit of {limit:,}. "
            "If the file is not damaged, crop it or shrink it."
        )


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn a library's complaint about a file into a message. Decoders raise errors of every type."""
    try:
        yield
    except (CddsaError, CancelledError):
        raise
    except EOFError as error:
        raise cut_short(path) from error
    except MemoryError as error:
        raise CddsaError(f"{path}: there is not enough memory to open it. Close other programs, or crop it.") from error
    except PermissionError as error:
        raise CddsaError(f"{path}: you may not read it. Check its permissions.") from error
    except Exception as error:
        detail = (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise CddsaError(
            f"{path}: this is not a readable {what}; it may be damaged or cut short ({detail}). Export it again."
        ) from error


def visible_files(folder: Path) -> Iterator[Path]:
    """In all subfolders. Links are followed, each folder once."""
    seen, waiting = set(), [folder]
    while waiting:
        current = waiting.pop()
        if current.resolve() not in seen:
            seen.add(current.resolve())
            with os.scandir(current) as listing:
                entries = sorted((entry for entry in listing if _is_visible(entry.name)), key=lambda entry: entry.name)
            yield from (current / entry.name for entry in entries if entry.is_file())
            folders = (current / entry.name for entry in reversed(entries) if entry.is_dir())
            waiting += [each for each in folders if not (each / OUTPUT_MARK).exists()]
