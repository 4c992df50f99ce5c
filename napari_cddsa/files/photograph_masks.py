"""Fundus masks in the spellings that data sets use."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from napari_cddsa.core.card import CUP, RIM
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.files import formats
from napari_cddsa.files.photographs import open_picture, write_picture

PALETTE = bytes([0, 0, 0, 0, 255, 170, 255, 220, 0, *(part for n in range(3, 256) for part in (n, 255 - n, 128))])
EDGE_SHARE = 0.25
"""Grey values between the labels are the blur of JPEG or of resizing if they are this rare beside the labelled ones."""


def _grey_values(path: Path) -> Array:
    with formats.reading(path, "mask picture"), open_picture(path) as picture:
        upright = ImageOps.exif_transpose(picture)
        indexed = upright.mode == "P" and np.asarray(upright).max() <= CUP
        # A palette's order means nothing if the palette holds a data set's own greys.
        greys = indexed and len({*np.ptp(np.reshape(upright.getpalette() or [], (-1, 3))[:3], axis=1)} - {0}) == 0
        if (indexed and not greys) or upright.mode.startswith("I"):
            return np.asarray(upright)
        return np.asarray(upright.convert("L"))


def read_photograph_mask(path: Path) -> Array:
    """0 background, 1 rim, 2 cup, from 0/1/2 or 0/128/255 in either polarity. A two-valued mask is all rim."""
    values = _grey_values(path)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    counts = np.bincount(np.clip(values, 0, 256).ravel(), minlength=257)
    top = int(values.max())
    if top <= CUP:
        # 0/1/2 reversed has the background at 2, on the border.
        reversed_scale = top == CUP and np.median(border) == CUP and counts[0] < counts[CUP]
        return (CUP - values if reversed_scale else values).astype(np.uint8)
    low, middle, high = counts[:1].sum(), counts[127:129].sum(), counts[255]
    near = [counts[:24].sum(), counts[104:152].sum(), counts[232:256].sum()]
    smooth = np.count_nonzero(counts) > 16 and values.size - sum(near) <= EDGE_SHARE * (sum(near) - max(near))
    if low + middle + high < values.size and not smooth:
        unknown = sorted(set(np.unique(values).tolist()) - {0, 127, 128, 255})[:5]
        raise CddsaError(f"{path}: unknown label {', '.join(map(str, unknown))}. Use 0/1/2 or 0/128/255.")
    grey = values.astype(np.uint8)
    if np.median(border) > 191:
        grey = 255 - grey
    if near[1] <= (EDGE_SHARE / 2 * min(near[0], near[2]) if smooth else 0):
        return (grey > 127).astype(np.uint8) * np.uint8(RIM)
    return np.add(grey > 63, grey > 191, dtype=np.uint8)


def read_indexed_picture(path: Path) -> Array:
    with formats.reading(path, "mask picture"), open_picture(path) as picture:
        return np.asarray(picture)


def write_photograph_mask(labels: Array, path: Path) -> None:
    picture = Image.fromarray(labels)
    picture.putpalette(PALETTE)
    write_picture(picture, path)
