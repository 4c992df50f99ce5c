"""Is every disc found, also in changed pictures? python benchmarks/disc_finding.py SPLIT DATASET..."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

import napari_cddsa as cddsa
from napari_cddsa.evaluation.scoring import choose_cases
from napari_cddsa.imaging.frames import disc_box
from napari_cddsa.imaging.metrics import dice

FOUND_DICE = 0.7


def versions(pixels, disc):
    yield "as it is", pixels, disc
    yield "mirrored", pixels[:, ::-1], disc[:, ::-1]
    yield (
        "rotated 35°",
        *(np.asarray(Image.fromarray(each).rotate(35, Image.Resampling.BILINEAR, True)) for each in (pixels, disc)),
    )
    box = disc_box(disc, 0.85)
    corner = (slice(max(box.top, 0), None), slice(box.left + box.side))
    yield "off-centre", pixels[corner], disc[corner]
    blurred = np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(box.side / 70)))
    lit = ndimage.uniform_filter(pixels.max(2), 5)[..., None] > 15
    yield "hazy", (0.45 * blurred + 0.55 * np.array([150, 125, 100]) * lit).astype(np.uint8), disc


def main(split, datasets):
    model, tried, found, scores = cddsa.load_model("fundus"), Counter(), Counter(), Counter()
    for case in (case for dataset in datasets for case in choose_cases(Path(dataset), split)):
        scan, truth = case.read()
        for name, pixels, disc in versions(scan.pixels, (truth > 0).astype(np.uint8)):
            try:
                score = dice(model.segment(cddsa.Scan(np.ascontiguousarray(pixels))).labels, disc)
            except cddsa.NoDiscError:
                score = 0
            tried[name] += 1
            found[name] += score > FOUND_DICE
            scores[name] += score
            if score <= FOUND_DICE:
                print(f"missed: {case.domain}/{case.name} {name}, Dice {score:.2f}")
    for name, count in tried.items():
        print(f"{name}: {found[name]} of {count}, mean disc Dice {100 * scores[name] / count:.1f}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
