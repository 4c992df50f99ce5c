"""Sorting a folder's files into series: one contrast, one orientation and one slice a position."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydicom import Dataset

from napari_cddsa.core.scan import Array
from napari_cddsa.files.dicom import frames as headers
from napari_cddsa.files.dicom.frames import Frame, text
from napari_cddsa.files.formats import looks_like_dicom

SAME_POSITION_MM = 0.02
SAME_DIRECTION = 2e-3
PHOTOGRAPH_MODALITIES = ("OP", "XC")
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def _value(sequence: str, *keywords: str) -> Callable[[Frame], str]:
    def read(frame: Frame) -> str:
        group = frame.group(sequence)
        return next((str(value) for keyword in keywords if (value := group.get(keyword)) is not None), "")

    return read


# What tells apart the images that share a position, in the order that best explains them.
CONTRASTS: dict[str, Callable[[Frame], str]] = {
    "echo time": _value("MREchoSequence", "EffectiveEchoTime", "EchoTime"),
    "image type": lambda frame: frame.image_type.replace("\\", " "),
    "echo": _value("MREchoSequence", "EchoNumbers"),
    "b-value": _value("MRDiffusionSequence", "DiffusionBValue"),
    "sequence": _value("MREchoSequence", "SequenceName"),
    "time point": _value("FrameContentSequence", "TemporalPositionIndex", "TemporalPositionIdentifier"),
    "stack": _value("FrameContentSequence", "StackID"),
    "acquisition": _value("FrameContentSequence", "AcquisitionNumber"),
}


@dataclass(frozen=True, eq=False)
class Series:
    frames: tuple[Frame, ...]
    part: str = ""
    """Tells it from the other parts of one DICOM series."""
    damaged: tuple[Path, ...] = ()

    @property
    def dataset(self) -> Dataset:
        return self.frames[0].dataset

    @property
    def is_photograph(self) -> bool:
        return _is_photograph(self.frames[0])

    @property
    def key(self) -> str:
        """Names this series wherever its files are moved."""
        name = text(self.dataset, "SOPInstanceUID" if self.is_photograph else "SeriesInstanceUID")
        return f"{name} {self.part}".strip()

    @property
    def description(self) -> str:
        words = self.dataset.get("SeriesDescription") or f"series {text(self.dataset, 'SeriesNumber')}".strip()
        return ", ".join(filter(None, (headers.without_identity(self.dataset, words), self.part)))

    @property
    def sequence(self) -> str:
        parts = [text(self.dataset, keyword) for keyword in ("Modality", "ScanningSequence", "ImageLaterality")]
        times = {"TR": text(self.dataset, "RepetitionTime"), "TE": text(self.dataset, "EchoTime")}
        parts += [f"{name} {value[:6]}" for name, value in times.items() if value]
        return " ".join(filter(None, parts)).replace("\\", " ")

    @property
    def size(self) -> str:
        return f"{self.dataset.Columns} x {self.dataset.Rows}" + (
            "" if self.is_photograph else f" x {len(self.frames)}"
        )


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _is_photograph(frame: Frame) -> bool:
    return text(frame.dataset, "Modality") in PHOTOGRAPH_MODALITIES or frame.dataset.get("SamplesPerPixel") == 3


def heights(frames: Iterable[Frame]) -> Array:
    listed = list(frames)
    return np.asarray(np.array([frame.position for frame in listed]) @ listed[0].directions[:, 0])


def _repeats(frames: list[Frame]) -> int:
    return int(np.sum(np.diff(np.sort(heights(frames))) < SAME_POSITION_MM))


def like_the_first(frames: Iterable[Frame]) -> Array:
    """Whether each frame has the first one's orientation, spacing and size."""
    layouts = np.array([(*each.orientation, *each.spacing, each.dataset.Rows, each.dataset.Columns) for each in frames])
    return np.asarray(np.abs(layouts - layouts[0]).max(axis=1) < SAME_DIRECTION)


def _by_orientation(frames: list[Frame]) -> list[list[Frame]]:
    stacks = []
    while frames:
        alike = like_the_first(frames)
        alike[0] = True
        stacks.append([frame for frame, same in zip(frames, alike, strict=True) if same])
        frames = [frame for frame, same in zip(frames, alike, strict=True) if not same]
    return stacks


def _by_contrast(frames: list[Frame], part: str) -> list[tuple[list[Frame], str]]:
    repeats = _repeats(frames)
    if not repeats:
        return [(frames, part)]
    positions = len(frames) - repeats
    for name, read in CONTRASTS.items():
        groups = group_by(frames, read)
        # A value that changes from slice to slice is not a contrast.
        if 1 < len(groups) <= -(-len(frames) // positions) and sum(map(_repeats, groups.values())) < repeats:
            named = (
                (group, f"{part} {name} {value}".strip())
                for value, group in sorted(groups.items(), key=lambda g: str(g[0]))
            )
            return [piece for group, label in named for piece in _by_contrast(group, label)]
    frames = sorted(frames, key=lambda frame: (int(text(frame.dataset, "InstanceNumber") or 0), frame.index or 0))
    levels = heights(frames)
    turns = {
        id(frame): int(np.sum(np.abs(levels[:n] - levels[n]) < SAME_POSITION_MM)) for n, frame in enumerate(frames)
    }
    volumes = group_by(frames, lambda frame: turns[id(frame)] + 1)
    return [(group, f"{part} volume {turn}".strip()) for turn, group in volumes.items()]


def _split(frames: list[Frame], damaged: tuple[Path, ...]) -> list[Series]:
    if not all(frame.placed for frame in frames):
        return [Series(tuple(frames), damaged=damaged)]
    stacks = _by_orientation(frames)
    largest = max(stacks, key=len)
    if len(largest) > 2:  # a lone slice across the stack is a reference picture
        normal = largest[0].directions[:, 0]
        stacks = [each for each in stacks if len(each) > 1 or abs(each[0].directions[:, 0] @ normal) > 0.9]
    if len(stacks) > 1 and any(len(stack) == 1 for stack in stacks):
        return [Series(tuple(frames), damaged=damaged)]  # reading it names the fault
    labelled = ((stack, f"stack {n}" if len(stacks) > 1 else "") for n, stack in enumerate(stacks, 1))
    pieces = (piece for stack, label in labelled for piece in _by_contrast(stack, label))
    return [Series(tuple(group[n] for n in np.argsort(heights(group))), part, damaged) for group, part in pieces]


def _read_frames(paths: Iterable[Path]) -> tuple[list[Frame], dict[Path, str]]:
    """The frames, once each; and the damaged files, with their series if that much could be read."""
    found: dict[Hashable, Frame] = {}
    damaged: dict[Path, tuple[str, str]] = {}
    for path in filter(looks_like_dicom, paths):
        series = instance = ""
        try:
            dataset = headers.read_header(path)
            series, instance = text(dataset, "SeriesInstanceUID"), text(dataset, "SOPInstanceUID")
            kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.SOPClassUID
            if kind in headers.NOT_SCANS or not (
                ("Rows" in dataset and "PixelData" in dataset) or "Image Storage" in kind.name
            ):
                continue
            if not headers.is_whole(path, dataset):
                raise EOFError
            for frame in headers.frames_of(path, dataset):
                # Some anonymisers give every slice one UID, so the position is part of a frame's identity.
                found.setdefault((series, instance or path, frame.index, *frame.position), frame)
        except Exception:
            damaged[path] = series, instance
    whole = {text(frame.dataset, "SOPInstanceUID") for frame in found.values()} - {""} if damaged else set()
    return list(found.values()), {path: series for path, (series, instance) in damaged.items() if instance not in whole}


def group_files(paths: Iterable[Path]) -> tuple[list[Series], list[Path]]:
    """The series in these files, and the damaged files. Localisers and screenshots count only if they are alone."""
    frames, damaged = _read_frames(paths)
    frames = [frame for frame in frames if "LOCALIZER" not in frame.image_type] or frames
    photographs, slices = (group_by(frames, _is_photograph).get(which, []) for which in (True, False))
    by_series = group_by(slices, lambda frame: text(frame.dataset, "SeriesInstanceUID"))
    found = []
    for name, members in by_series.items():
        folders = {frame.path.parent for frame in members}
        own = (
            path
            for path, owner in damaged.items()
            if owner == name or (name.startswith(owner) and path.parent in folders)
        )
        found += _split(members, tuple(own))
    found += [Series((frame,)) for frame in photographs]
    real = [
        each
        for each in found
        if text(each.dataset, "Modality") in PHOTOGRAPH_MODALITIES
        or (not each.is_photograph and (len(each.frames) > 2 or any(frame.placed for frame in each.frames)))
    ]
    return sorted(real or found, key=lambda each: int(text(each.dataset, "SeriesNumber") or 0)), list(damaged)
