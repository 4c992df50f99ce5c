"""How much a reviewer's attention a model's mask needs."""

from typing import NamedTuple

import numpy as np
from scipy import special

from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.metrics import dice
from napari_cddsa.inference.inspection import bank_codes, restyled_view
from napari_cddsa.inference.model import Model
from napari_cddsa.inference.prediction import Encoding
from napari_cddsa.inference.views import repainted
from napari_cddsa.networks.styles import bank_distance, random_codes

STYLES = 3


class Attention(NamedTuple):
    """Each is larger where an error is more likely."""

    disagreement: float
    """One less the mean Dice between the mask and its versions under flips and restyling."""
    margin: float
    """One less the Dice that the model's own probabilities expect."""
    style_distance: float
    slices: Array
    """The area in doubt on each slice, from 0 to 1."""
    labels: Array
    """The mask that all this is about."""

    @property
    def score(self) -> float:
        return (self.disagreement + self.margin) / 2


def attention(model: Model, result: Encoding) -> Attention:
    view, bank = result.view, bank_codes(model.card)
    margins = model.margins(view)
    masks = margins > 0
    versions = []
    for axis in (1, 2):
        flipped = repainted(view, lambda pictures, _, axis=axis: np.flip(pictures, axis).copy())  # type: ignore[misc]
        versions.append(np.flip(model.margins(flipped), axis + 1) > 0)
    for code in random_codes(0, STYLES, bank):
        versions.append(model.margins(restyled_view(model, result, code)) > 0)
    structures = range(masks.shape[1])
    agreement = np.mean([dice(masks[:, n], version[:, n]) for version in versions for n in structures])
    # Far from any outline, millions of tiny probabilities would outweigh the lesion.
    chances = np.where(margins > -3, special.expit(margins), 0)
    expected = [
        2 * chances[:, n][masks[:, n]].sum() / max(chances[:, n].sum() + masks[:, n].sum(), 1) for n in structures
    ]
    doubt = np.sum([(version != masks).sum((1, 2, 3)) for version in versions], axis=0)
    return Attention(
        float(1 - agreement),
        float(1 - np.mean(expected)),
        bank_distance(result.style, bank),
        doubt / max(doubt.max(), 1),
        view.labels(margins),
    )
