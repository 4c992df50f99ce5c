"""Each attention score against the true error (Spearman): python benchmarks/attention.py MODEL DATASET SPLIT"""

import sys
from pathlib import Path

from scipy.stats import spearmanr

import napari_cddsa as cddsa
from napari_cddsa.evaluation.scoring import choose_cases
from napari_cddsa.inference.attention import attention
from napari_cddsa.inference.inspection import mask_agreement


def main(name, dataset, split):
    model, errors, found = cddsa.load_model(name), [], []
    for case in choose_cases(Path(dataset), split):
        scan, truth = case.read()
        figures = attention(model, model.encode(scan))
        errors.append(1 - mask_agreement(figures.labels, truth, model.card))
        found.append(figures._replace(labels=None))  # or every mask would stay in memory
    for score in ("disagreement", "margin", "style_distance", "score"):
        print(f"{len(errors)} cases, {score}: {spearmanr([getattr(each, score) for each in found], errors)[0]:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
