"""Pictures with no optic disc, which teach the disc finder to say so."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

from napari_cddsa.core.scan import Array
from napari_cddsa.files.datasets import Case
from napari_cddsa.files.pairing import Pair
from napari_cddsa.files.photographs import eight_bit_rgb, write_picture
from napari_cddsa.imaging.frames import resize

SIDE = 320
COUNT = 160
# Shipped inside scikit-image. Its cat is left out, since the tests ask about it.
PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "cell", "clock", "coffee", "coins", "grass", "gravel", "moon", "rocket"),
    *("hubble_deep_field", "immunohistochemistry", "page", "text"),
)


def _drawing(random: np.random.Generator) -> Array:
    """Soft colours, with bright round things on them: lamps and moons are not discs."""
    cells = int(random.integers(1, 12))
    ground = random.uniform(0, 255, 3) + random.normal(0, random.uniform(0, 60), (cells, cells, 3))
    picture = Image.fromarray(resize(ground.clip(0, 255).astype(np.uint8), (SIDE, SIDE)))
    draw = ImageDraw.Draw(picture)
    for _ in range(random.integers(0, 12)):
        (x, y), radius = random.uniform(0, SIDE, 2), random.uniform(4, SIDE / 4)
        shape = draw.ellipse if random.random() < 0.7 else draw.rectangle
        shape((x - radius, y - radius, x + radius, y + radius), tuple(random.integers(40, 256, 3).tolist()))
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 5))))


def _photograph(random: np.random.Generator, name: str) -> Array:
    picture = eight_bit_rgb(getattr(data, name)())
    side = int(min(picture.shape[:2]) * random.uniform(0.4, 1))
    top, left = (random.integers(0, length - side + 1) for length in picture.shape[:2])
    tint = [1, random.uniform(0.4, 1), random.uniform(0.2, 1)] if random.random() < 0.5 else 1
    return np.asarray(
        (resize(picture[top : top + side, left : left + side], (SIDE, SIDE)) * np.array(tint)).astype(np.uint8)
    )


def distractor_cases(folder: Path) -> list[Case]:
    empty = folder / "empty.png"
    paths = [folder / f"{number}.png" for number in range(COUNT)]
    if not empty.exists():
        random = np.random.default_rng(0)
        for number, path in enumerate(paths):
            picture = _photograph(random, PHOTOGRAPHS[number % len(PHOTOGRAPHS)]) if number % 4 else _drawing(random)
            write_picture(Image.fromarray(picture), path)
        write_picture(Image.new("L", (SIDE, SIDE)), empty)
    return [Case(Pair(path.stem, path, empty), "not fundus", "train", path.stem) for path in paths]
