"""Pairing images with masks by name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from napari_cddsa.files import formats

IMAGE_FOLDERS = ("image", "images")
MASK_FOLDERS = ("mask", "masks", "label", "labels")
MASK_ENDING = re.compile(r"[-_. ](mask|seg|label|gt|cup|disc|od|oc)$", re.IGNORECASE)


@dataclass(frozen=True)
class Pair:
    name: str
    image: Path
    mask: Path | None = None
    cup: Path | None = None
    fault: str = ""


def child(folder: Path, *names: str) -> Path | None:
    """The subfolder with one of these names, in any letter case."""
    return next(
        (item for item in formats.visible_entries(folder) if item.name.lower() in names and item.is_dir()), None
    )


def is_mask_file(path: Path, stems: Container[str] = ()) -> bool:
    """By name. `_od` also means the right eye, so such an ending counts only beside an image, one of `stems`."""
    stem = formats.stem_of(path)
    ending = MASK_ENDING.search(stem)
    named = ending and (ending[1].lower() in ("mask", "seg", "label") or stem[: ending.start()].casefold() in stems)
    return bool(named) or path.parent.name.lower() in MASK_FOLDERS


def scan_entries(folder: Path | None) -> list[Path]:
    entries = formats.visible_entries(folder) if folder else []
    return [entry for entry in entries if formats.suffix_of(entry) or entry.is_dir()]


def pair_by_name(images: Iterable[Path], masks: Iterable[Path]) -> list[Pair]:
    """A mask has its image's stem, with or without an ending such as `_mask`; or `_disc` and `_cup` for two files."""
    named: dict[str, list[Path]] = defaultdict(list)
    for image in images:
        named[formats.stem_of(image).casefold()].append(image)
    found: dict[tuple[str, bool], list[Path]] = defaultdict(list)
    for mask in masks:
        stem = formats.stem_of(mask).casefold()
        ending = None if stem in named else MASK_ENDING.search(stem)
        found[(stem[: ending.start()], ending[1] in ("cup", "oc")) if ending else (stem, False)].append(mask)
    pairs = []
    for stem, namesakes in named.items():
        whole, cup = found.get((stem, False), []), found.get((stem, True), [])
        for image in namesakes:
            name = formats.stem_of(image) if len(namesakes) == 1 else image.name
            rivals = next((group for group in (whole, cup, namesakes if whole else []) if len(group) > 1), None)
            if rivals:
                listed = " and ".join(path.name for path in rivals)
                pairs.append(Pair(name, image, fault=f"{image}: {listed} have one case name. Rename or remove one."))
            else:
                pairs.append(Pair(name, image, next(iter(whole), None), next(iter(cup), None)))
    return pairs


def mask_beside(image: Path) -> Pair:
    """An image with the mask that has its name, in its own folder or in the `mask/` beside its `image/`."""
    folder = image.resolve().parent
    masks = child(folder.parent, *MASK_FOLDERS) if folder.name.lower() in IMAGE_FOLDERS else None
    stem = formats.stem_of(image).casefold()
    namesakes = [path for path in (masks or folder).iterdir() if path.name.casefold().startswith(stem)]
    files = [path for path in namesakes if formats.suffix_of(path) and (masks or is_mask_file(Path(path.name), {stem}))]
    return pair_by_name([image], files)[0]
