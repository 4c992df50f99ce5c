"""Preprocessed cases on disk, so that memory does not grow with the data set."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from napari_cddsa.core.card import CUP, ModelCard, VolumeFraming
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress, Scan, no_progress
from napari_cddsa.files.atomic import replacing
from napari_cddsa.files.datasets import Case
from napari_cddsa.files.fingerprint import stamp
from napari_cddsa.imaging.frames import Box, VolumeFrame, disc_box, resize
from napari_cddsa.training.recipe import Augmentation


@dataclass(frozen=True, eq=False)
class Prepared:
    case: Case
    path: Path
    side: float
    """Of the model's window, in the stored pixels."""
    centres: Array
    """(slices, 2): the middle of each slice's structures, or NaN."""

    def load(self) -> Array:
        """(slices, h, w, C + 1) uint8, mapped from disk. The last channel is the mask."""
        return np.asarray(np.load(self.path, mmap_mode="r"))


def _resize_labels(labels: Array, shape: tuple[int, ...]) -> Array:
    """Smooth edges, which the nearest pixel would not give."""
    values = np.flatnonzero(np.bincount(labels.ravel()))
    shares = [resize((labels == value).astype(np.float32), shape) for value in values]
    return np.asarray(values[np.argmax(shares, axis=0)], np.uint8)


def _photograph_side(card: ModelCard, augmentation: Augmentation) -> float:
    """Enough pixels that zooming in enlarges nothing."""
    return card.architecture.input_size * max(augmentation.zoom[1], 1)


def _photograph(scan: Scan, labels: Array, card: ModelCard, augmentation: Augmentation) -> Array:
    assert card.framing.kind == "photograph"
    box = disc_box(labels, card.framing.disc_fraction) or Box.around(
        scan.shape[0] / 2, scan.shape[1] / 2, max(scan.shape) / 2
    )
    reach = (2**0.5 + 2 * augmentation.shift + augmentation.stretch) / min(augmentation.zoom[0], 1)
    region = Box.around(*box.centre, box.side * reach).inside(scan.shape)
    scale = _photograph_side(card, augmentation) / box.side
    shape = tuple(max(round(size * scale), 2) for size in labels[region].shape)
    picture = resize(scan.pixels[region], shape, Image.Resampling.LANCZOS)
    return np.dstack([picture, _resize_labels(labels[region], shape)])[None]


def _volume(scan: Scan, labels: Array, framing: VolumeFraming) -> Array:
    frame = VolumeFrame.of(scan, framing)
    slices = frame.cut(frame.crop(scan.pixels)).round().astype(np.uint8)
    return np.stack([slices, np.stack([_resize_labels(plane, frame.grid) for plane in frame.crop(labels)])], axis=-1)


def _preprocess(case: Case, card: ModelCard, augmentation: Augmentation) -> Array:
    scan, labels = case.read()
    if scan.kind != card.kind:
        raise CddsaError(f"{scan.label}: this is a {scan.kind}, and the model takes a {card.kind}. Remove it.")
    known = max(max(structure.values) for structure in card.structures)
    if labels.max() > known:
        raise CddsaError(
            f"{case.files.mask}: unknown label {labels.max()}; the model's labels end at {known}. "
            "Correct the mask, or name every label with --structure."
        )
    if isinstance(card.framing, VolumeFraming):
        return _volume(scan, labels, card.framing)
    if labels.max() < CUP and not augmentation.distractors:
        raise CddsaError(f"{case.files.mask}: the mask has no cup. Training needs both the disc and the cup.")
    return _photograph(scan, labels, card, augmentation)


def _centres(masks: Array) -> Array:
    boxes = [disc_box(mask) for mask in masks]
    return np.array([box.centre if box else (np.nan, np.nan) for box in boxes])


def prepare(
    cases: Sequence[Case], card: ModelCard, augmentation: Augmentation, folder: Path, progress: Progress = no_progress
) -> list[Prepared]:
    """Check every case and store it on the model's grid. All faults are reported together."""
    settings = (card.framing, card.structures, card.architecture.input_size, augmentation)
    side = _photograph_side(card, augmentation) if card.kind == "photograph" else card.architecture.input_size
    prepared, faults = [], []
    for number, case in enumerate(cases):
        progress(number / len(cases))
        files = [stamp(path) for path in (case.files.image, case.files.mask, case.files.cup) if path]
        path = folder / f"{hashlib.sha256(repr((settings, files)).encode()).hexdigest()[:24]}.npy"
        if not path.exists():
            try:
                stack = _preprocess(case, card, augmentation)
            except CddsaError as fault:
                faults.append(str(fault))
                continue
            with replacing(path) as partial:
                np.save(partial, stack)
        prepared.append(Prepared(case, path, side, _centres(np.load(path, mmap_mode="r")[..., -1])))
    if faults:
        raise CddsaError("\n".join([f"{len(faults)} of the data set's {len(cases)} cases cannot be used:", *faults]))
    return prepared
