"""Moving a lesion into another patient's slice. With few patients, a network otherwise learns the patients."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

Slice = tuple[Tensor, Tensor]
"""A picture (1, h, w) in [0, 1], and its labels."""
TISSUE = 0.1
FEATHER = 4


def transplant(random: np.random.Generator, host: Slice, donor: Slice) -> Slice:
    """The lesion lands inside the host's tissue, matched to its brightness, and is often made fainter."""
    picture, labels = host[0][0].numpy(), host[1].numpy()
    tissue = picture > TISSUE
    depth = ndimage.distance_transform_edt(np.pad(ndimage.binary_fill_holes(tissue), 1))[1:-1, 1:-1]
    radius = np.sqrt(int(donor[1].count_nonzero()) / np.pi)
    places = np.argwhere(depth > radius + 0.05 * len(picture))
    if radius < 2 or not len(places):
        return host
    shift = tuple(
        np.round(places[random.integers(len(places))] - ndimage.center_of_mass(donor[1].numpy() > 0)).astype(int)
    )
    graft, lesion = (ndimage.shift(array.numpy(), shift, order=0) for array in (donor[0][0], donor[1]))
    weight = np.clip(1.25 - ndimage.distance_transform_edt(lesion == 0) / FEATHER, 0, 1) * (depth > 0.03 * len(picture))
    around = (weight > 0) & (lesion == 0) & tissue & (graft > TISSUE)
    if not around.any():
        return host
    graft = graft * np.median(picture[around]) / np.median(graft[around])
    mixed = picture + weight * min(random.uniform(0.5, 1.3), 1) * (graft - picture)
    labels = np.where((lesion > 0) & (weight > 0), lesion, labels)
    return torch.tensor(mixed.clip(0, 1)[None], dtype=torch.float32), torch.tensor(labels)
