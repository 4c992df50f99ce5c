"""Small pictures for people: outlines on a scan, and captioned grids."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.frames import disc_box, intensity_window, resize
from napari_cddsa.imaging.orientation import Orientation, axial_spacing

Colour = tuple[int, int, int]
Cell = tuple[Array, str]
COLOURS: tuple[Colour, ...] = ((0, 255, 170), (255, 220, 0), (255, 90, 200), (80, 170, 255), (255, 130, 40))
COMPARISON: Colour = (255, 70, 70)
DISPLAY_PERCENTILES = (0.5, 99.9)
CAPTION_HEIGHT = 20


def colour_of(value: int) -> Colour:
    return COLOURS[(value - 1) % len(COLOURS)]


def as_rgb(picture: Array) -> Array:
    return np.repeat(picture[..., None], 3, axis=2) if picture.ndim == 2 else picture


def windowed(plane: Array, window: Sequence[float]) -> Array:
    return np.asarray(
        np.clip((plane.astype(np.float32) - window[0]) * (255 / (window[1] - window[0])), 0, 255), np.uint8
    )


def diverging(channel: Array) -> Array:
    """-1 is blue, 0 white and 1 red."""
    stops = np.array([[33, 102, 172], [247, 247, 247], [178, 24, 43]])
    return np.stack([np.interp(channel, (-1, 0, 1), column) for column in stops.T], axis=-1).astype(np.uint8)


def outlined(picture: Array, masks: Sequence[tuple[Array, Colour]], shape: tuple[int, ...]) -> Array:
    """The picture at `shape`, with each mask's outline one pixel wide."""
    canvas = as_rgb(resize(np.ascontiguousarray(picture), shape)).copy()
    for mask, colour in masks:
        inside = resize(mask.astype(np.uint8), shape, Image.Resampling.NEAREST) > 0
        canvas[inside & ~ndimage.binary_erosion(inside)] = colour
    return canvas


def fitted(shape: Sequence[float], side: int) -> tuple[int, ...]:
    return tuple(max(round(side * length / max(shape[:2])), 1) for length in shape[:2])


def case_pictures(scan: Scan, labels: Array, other: Array | None = None, count: int = 1, side: int = 256) -> list[Cell]:
    """A photograph around its disc, or up to `count` axial slices through the masks. `other` is drawn in red."""
    both = [np.zeros_like(labels) if other is None else other, labels]

    def draw(picture: Array, planes: list[Array], lengths: Sequence[float]) -> Array:
        # A cup lies in its disc, so a photograph's values are nested.
        inside = np.greater_equal if scan.kind == "photograph" else np.equal
        masks = [
            (inside(plane, value), colour_of(value) if own else COMPARISON)
            for own, plane in enumerate(planes)
            for value in np.unique(plane[plane > 0]).tolist()
        ]
        return outlined(picture, masks, fitted(lengths, side))

    if scan.kind == "photograph":
        box = disc_box(both[0] | labels, 0.5)
        region = box.inside(scan.shape) if box else (slice(None),)
        return [(draw(scan.pixels[region], [each[region] for each in both], labels[region].shape), "")]
    pixels, *masks = (Orientation.of(scan).to_axial(array) for array in (scan.pixels, *both))
    areas = np.array([np.count_nonzero(first | second) for first, second in zip(*masks, strict=True)])
    filled = np.flatnonzero(areas)
    spread = filled[np.linspace(0, len(filled), 2 * count + 1)[1::2].astype(int)] if filled.size else [len(areas) // 2]
    chosen = [areas.argmax()] if count == 1 and filled.size else np.unique(spread)
    window = intensity_window(pixels, DISPLAY_PERCENTILES)
    lengths = np.multiply(pixels.shape, axial_spacing(scan) or 1)[1:].tolist()
    return [(draw(windowed(pixels[n], window), [each[n] for each in masks], lengths), f"slice {n}") for n in chosen]


def captioned_grid(cells: Sequence[Cell], columns: int, title: str = "", side: int = 192) -> Image.Image:
    font = ImageFont.load_default(13)
    top, pitch = (CAPTION_HEIGHT + 4) * bool(title), (side + 4, side + CAPTION_HEIGHT + 4)
    width = max(columns * pitch[0], int(font.getlength(title)) + 8)
    sheet = Image.new("RGB", (width, top + -(-len(cells) // columns) * pitch[1]), "black")
    pen = ImageDraw.Draw(sheet)
    pen.text((4, 4), title, "white", font)
    for number, (picture, caption) in enumerate(cells):
        left, upper = number % columns * pitch[0] + 2, top + number // columns * pitch[1]
        sheet.paste(
            Image.fromarray(as_rgb(resize(picture, fitted(picture.shape, side)))), (left, upper + CAPTION_HEIGHT)
        )
        while font.getlength(caption) > side:
            caption = caption[:-2] + "…"
        pen.text((left, upper + 3), caption, "white", font)
    return sheet
