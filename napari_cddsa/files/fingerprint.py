"""Telling whether a file or an array is still the same."""

import hashlib
from pathlib import Path

import numpy as np

from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files.formats import visible_files


def stamp(*paths: Path) -> str:
    """Cheap: the name, size and time of files, and of the files in folders."""
    files = [item for path in paths for item in (visible_files(path) if path.is_dir() else [path])]
    facts = [(str(item.resolve()), item.stat().st_size, item.stat().st_mtime_ns) for item in files if item.exists()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_hash(array: Array) -> str:
    digest = hashlib.sha256(f"{array.dtype.name} {array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def scan_hash(scan: Scan) -> str:
    """Of the pixels and their geometry, so a scan that was only moved or compressed is the same scan."""
    geometry = None if scan.affine is None else (scan.affine.round(3) + 0.0).tolist()
    return hashlib.sha256(f"{array_hash(scan.pixels)} {geometry}".encode()).hexdigest()
