"""Finding the optic disc, with a small network that serves every photograph model."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage, special

from napari_cddsa.core.errors import NoDiscError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.frames import Box, PhotographFrame
from napari_cddsa.imaging.regions import islands
from napari_cddsa.inference.runner import Runner
from napari_cddsa.networks.windows import to_input

DISC_CHANNEL = 1
CANDIDATES = 3
CANDIDATE_PROBABILITY = 0.25
CLOSE_UP_FRACTION = 0.45
CLOSE_UP_SIZE = 80
"""The disc is then 36 pixels wide, the middle of what the finder was trained on."""
SURE = 0.85
PLAUSIBLE = 0.7
SMALLEST_DISC_PIXELS = 12


def no_disc(scan: Scan) -> NoDiscError:
    return NoDiscError(
        f"{scan.label}: no optic disc was found. If this is a fundus photograph, "
        "draw the crop box around the disc, or crop the picture and use --crop none."
    )


def _probabilities(finder: Runner, pixels: Array, box: Box, size: int) -> Array:
    # Skipping pixels first is much quicker, and two samples for each final pixel are enough.
    step = max(box.side // (2 * size), 1)
    sparse = pixels[step // 2 :: step, step // 2 :: step]
    frame = PhotographFrame(
        Box.around(box.centre[0] / step, box.centre[1] / step, box.side / step), size, sparse.shape[:2]
    )
    images = to_input(frame.cut(sparse, Image.Resampling.BILINEAR)[None], finder.card.framing)
    return np.asarray(special.expit(finder.margins(images)[0, DISC_CHANNEL].numpy()))


def _discs(finder: Runner, pixels: Array, box: Box, size: int, floor: float) -> list[tuple[float, Box]]:
    """Each likely disc in a box, with its mean probability. The one with the most evidence comes first."""
    probabilities = _probabilities(finder, pixels, box, size)
    numbered, count = islands(probabilities > floor)
    evidence = np.bincount(numbered.ravel(), probabilities.ravel() ** 4, count + 1)[1:]
    scale = box.side / len(probabilities)
    discs = []
    for number in np.argsort(-evidence)[:CANDIDATES] + 1:
        # From the probabilities, since an outline moves by whole coarse pixels.
        weights = probabilities * ndimage.binary_dilation(numbered == number, iterations=2)
        row, column = (np.add(ndimage.center_of_mass(weights), 0.5)) * scale + (box.top, box.left)
        diameter = 2 * np.sqrt(weights.sum() / np.pi) * scale
        if 0 <= row < pixels.shape[0] and 0 <= column < pixels.shape[1]:
            discs.append((float(probabilities[numbered == number].mean()), Box.around(row, column, diameter)))
    return discs


def _searches(shape: tuple[int, ...]) -> Iterator[Box]:
    """The whole picture, then overlapping parts of it, in which a small disc is larger."""
    yield Box.whole(shape)
    side = 0.55 * max(shape)
    rows, columns = (dict.fromkeys((min(side, length) / 2, length - min(side, length) / 2)) for length in shape)
    yield from (Box.around(row, column, side) for row in rows for column in columns)


def _close_up(finder: Runner, pixels: Array, guess: Box) -> tuple[float, Box] | None:
    """A true disc is still a disc, of the same size and place, when it is looked at closely."""
    for _ in range(3):
        discs = _discs(finder, pixels, Box.around(*guess.centre, guess.side / CLOSE_UP_FRACTION), CLOSE_UP_SIZE, 0.5)
        if not discs:
            return None
        confidence, disc = discs[0]
        moved = np.linalg.norm(np.subtract(disc.centre, guess.centre)) / disc.side
        if moved < 0.3 and 0.7 < disc.side / guess.side < 1.4:
            return (confidence, disc) if confidence > PLAUSIBLE and disc.side >= SMALLEST_DISC_PIXELS else None
        guess = disc
    return None


def find_disc(finder: Runner, scan: Scan) -> Box:
    """The square that the disc just fills: the first sure one or, failing that, the most plausible."""
    plausible = []
    for search in _searches(scan.shape):
        for _, guess in _discs(finder, scan.pixels, search, finder.card.architecture.input_size, CANDIDATE_PROBABILITY):
            if found := _close_up(finder, scan.pixels, guess):
                if found[0] > SURE:
                    return found[1]
                plausible.append(found)
    if not plausible:
        raise no_disc(scan)
    return max(plausible, key=lambda found: found[0])[1]
