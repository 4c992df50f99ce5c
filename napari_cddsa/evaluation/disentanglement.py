"""How much of the domain the style code and the anatomy hold, and how masks stand up to other styles."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_cddsa.core.scan import Array
from napari_cddsa.files.datasets import Case
from napari_cddsa.imaging.metrics import psnr
from napari_cddsa.inference.inspection import bank_codes, labels_of, mask_agreement, restyled_view
from napari_cddsa.inference.model import Model
from napari_cddsa.inference.prediction import Prediction
from napari_cddsa.networks.styles import random_codes

FOLDS = 5


class Probe(NamedTuple):
    style: Array
    anatomy: Array
    """Each channel's mean and spread."""
    psnr: float
    restyled_dice: float | None


def probe(model: Model, result: Prediction, styles: int) -> Probe | None:
    if model.card.architecture.activation == "none":  # a plain U-Net has no trained style encoder
        return None
    middle = result.view.count // 2
    anatomy = result.slice_anatomy(middle)[0].numpy()
    quality = psnr(result.view.picture(middle), model.restyle_slice(result, result.style, middle))
    views = (restyled_view(model, result, code) for code in random_codes(0, styles, bank_codes(model.card)))
    agreements = [mask_agreement(result.labels, labels_of(model, view), model.card) for view in views]
    summary = np.concatenate([anatomy.mean((1, 2)), anatomy.std((1, 2))])
    return Probe(result.style, summary, quality, float(np.mean(agreements)) if agreements else None)


def domain_accuracy(features: Array, cases: Sequence[Case]) -> float | None:
    """Balanced accuracy of a linear classifier, cross-validated by patient. None without two domains to tell apart."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    sizes = Counter(domain for domain, _ in {(case.domain, case.patient) for case in cases})
    kept = [n for n, case in enumerate(cases) if sizes[case.domain] >= 3]
    domains, patients = [cases[n].domain for n in kept], [cases[n].patient for n in kept]
    if len(set(domains)) < 2:
        return None
    folds = StratifiedGroupKFold(min(FOLDS, *(sizes[domain] for domain in domains)))
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=10, class_weight="balanced", max_iter=2000))
    guesses = cross_val_predict(classifier, features[kept].astype(float), domains, groups=patients, cv=folds)
    return float(100 * balanced_accuracy_score(domains, guesses))


def disentanglement(probed: Sequence[tuple[Case, Probe]]) -> dict[str, float]:
    if not probed:
        return {}
    cases, probes = zip(*probed, strict=True)
    agreements = [each.restyled_dice for each in probes if each.restyled_dice is not None]
    figures = {
        "Reconstruction PSNR, dB": float(np.mean([each.psnr for each in probes])),
        "Domain told from the style code, %": domain_accuracy(np.stack([each.style for each in probes]), cases),
        "Domain told from the anatomy, %": domain_accuracy(np.stack([each.anatomy for each in probes]), cases),
        "Mask Dice under random styles, %": 100 * float(np.mean(agreements)) if agreements else None,
    }
    return {name: value for name, value in figures.items() if value is not None}
