"""Does bfloat16 agree with float32? python benchmarks/precision.py MODEL DATASET [SPLIT]"""

import sys
from pathlib import Path

import numpy as np

import napari_cddsa as cddsa
from napari_cddsa.evaluation.scoring import choose_cases
from napari_cddsa.inference.inspection import mask_agreement
from napari_cddsa.networks.windows import to_input


def agreement(name, dataset, split="validation"):
    exact, quick, rows = cddsa.load_model(name, "cpu", exact=True), cddsa.load_model(name, "cpu"), []
    quick.runner.reduced = True
    for case in choose_cases(Path(dataset), split):
        scan, truth = case.read()
        first, second = exact.segment(scan), quick.segment(scan)
        middle = first.view.count // 2
        anatomy = quick.runner.anatomy(
            to_input(first.view.picture(middle)[None], exact.card.framing), as_for_masks=True
        )
        pairs = ((first.labels, second.labels), (first.labels, truth), (second.labels, truth))
        rows.append(
            [
                *(mask_agreement(*pair, exact.card) for pair in pairs),
                (anatomy - first.padded_anatomy(middle)).abs().mean(),
            ]
        )
    same, before, after, drift = np.array(rows).T
    figures = {
        "mean": same.mean(),
        "worst": same.min(),
        "Dice lost": 100 * (before - after).mean(),
        "anatomy": drift.mean(),
    }
    passed = same.mean() >= 0.995 and same.min() >= 0.98 and figures["Dice lost"] <= 0.1 and drift.mean() <= 0.01
    print(
        name,
        len(rows),
        "cases:",
        ", ".join(f"{key} {value:.4f}" for key, value in figures.items()),
        "passed" if passed else "FAILED",
    )
    return bool(passed)


if __name__ == "__main__":
    sys.exit(not agreement(*sys.argv[1:]))
