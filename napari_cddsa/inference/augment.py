"""Restyled copies of scans, each with its mask and a record of its code."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress, Scan, no_progress
from napari_cddsa.files.atomic import mark_as_output
from napari_cddsa.files.fingerprint import file_hash, scan_hash
from napari_cddsa.files.formats import SYNTHETIC_MARK
from napari_cddsa.files.masks import read_mask, write_mask, write_volume
from napari_cddsa.files.pairing import mask_beside
from napari_cddsa.files.photographs import write_picture
from napari_cddsa.files.records import Versioned, read_record, write_record
from napari_cddsa.inference.model import Crop, Model
from napari_cddsa.inference.prediction import Encoding
from napari_cddsa.inference.views import View
from napari_cddsa.networks.styles import random_codes


class CopyRecord(Versioned):
    synthetic: bool = True
    source: str
    source_hash: str
    model: str
    model_checksum: str
    seed: int
    code: tuple[float, ...]
    restyled_region: str
    mask_origin: str
    hashes: dict[str, str]


def write_synthetic(view: View, pictures: Array, path: Path) -> None:
    """Pictures on the model's grid, saved on the scan's and marked."""
    pixels = view.on_scan_grid(pictures)
    if view.scan.kind == "photograph":
        write_picture(Image.fromarray(pixels), path, f"{SYNTHETIC_MARK}: {view.extent} repainted")
    else:
        write_volume(pixels, view.scan, path, SYNTHETIC_MARK)


@dataclass(frozen=True, eq=False)
class Augmenter:
    """Writes `image/`, `mask/` and `record/` under `out`, a layout that `cddsa train` reads."""

    model: Model
    bank: Array
    out: Path
    count: int
    seed: int

    def _check_ours(self, record: Path, paths: list[Path], source_hash: str) -> None:
        stored = read_record(CopyRecord, record, "record") if record.exists() else None
        hashes = stored.hashes if stored and stored.source_hash == source_hash else {}
        for path in paths:
            if path.exists() and hashes.get(path.parent.name) != file_hash(path):
                raise CddsaError(f"{path}: this file exists, and is not ours to overwrite. Choose another folder.")

    def write_file(self, name: str, scan: Scan, crop: Crop) -> str:
        """With the mask that lies beside the scan or in its `mask/` folder; where there is none, the model's."""
        own = mask_beside(scan.source) if scan.source else None
        if own is None or own.mask is None:
            result = self.model.segment(scan, crop)
            return self.write(name, result, result.labels, "model-labelled")
        return self.write(name, self.model.encode(scan, crop), read_mask(own.mask, scan, cup=own.cup), own.mask.name)

    def write(
        self, name: str, result: Encoding, labels: Array, mask_origin: str, progress: Progress = no_progress
    ) -> str:
        """Return the region that was restyled, in words. The codes depend on the seed and the name alone."""
        view, scan, source_hash = result.view, result.scan, scan_hash(result.scan)
        mark_as_output(self.out)
        for number, code in enumerate(
            random_codes((self.seed << 32) + zlib.crc32(name.encode()), self.count, self.bank)
        ):
            progress(number / self.count)
            stem = f"{name}_synthetic_{number + 1:02}"
            image, mask, record = (
                self.out / "image" / f"{stem}{view.suffix}",
                self.out / "mask" / f"{stem}{view.suffix}",
                self.out / "record" / f"{stem}.json",
            )
            self._check_ours(record, [image, mask], source_hash)
            write_synthetic(view, self.model.restyle(result, code), image)
            write_mask(labels, scan, mask)
            facts = CopyRecord(
                source=name,
                source_hash=source_hash,
                model=self.model.card.name,
                model_checksum=self.model.checksum,
                seed=self.seed,
                code=tuple(np.round(code.astype(float), 6).tolist()),
                restyled_region=view.extent,
                mask_origin=mask_origin,
                hashes={path.parent.name: file_hash(path) for path in (image, mask)},
            )
            write_record(facts, record)
        return view.extent
