"""File names and size limits that the readers share."""

import math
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
SYNTHETIC_MARK = "cddsa synthetic image"


def suffix_of(path: Path) -> str:
    """The known suffix in lower case, or an empty string."""
    return next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith(".") and entry.name != "__MACOSX")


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
            entries = visible_entries(current)
            yield from filter(Path.is_file, entries)
            waiting += reversed([entry for entry in entries if entry.is_dir()])
