"""What other cameras and scanners do to a picture. Pictures are (C, h, w) in [0, 1]."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_cddsa.training.recipe import Augmentation

Random = np.random.Generator


def _per_channel(random: Random, image: Tensor, low: float, high: float) -> Tensor:
    return torch.tensor(random.uniform(low, high, (len(image), 1, 1)), dtype=torch.float32)


def _smooth_noise(random: Random, image: Tensor, cells: int) -> Tensor:
    coarse = torch.tensor(random.normal(size=(1, 1, cells, cells)), dtype=torch.float32)
    return functional.interpolate(coarse, image.shape[1:], mode="bilinear", align_corners=True)[0]


def _blur(image: Tensor, sigma: float) -> Tensor:
    radius = math.ceil(2.5 * sigma)
    kernel = torch.exp(-0.5 * (torch.arange(-radius, radius + 1) / sigma) ** 2)
    kernel = (kernel / kernel.sum()).expand(len(image), 1, 1, -1)
    padded = functional.pad(image[None], (radius,) * 4, mode="replicate")
    return functional.conv2d(functional.conv2d(padded, kernel, groups=len(image)), kernel.mT, groups=len(image))[0]


def _camera(random: Random, image: Tensor) -> Tensor:
    image = image * (random.uniform(-0.7, 0.2) + _per_channel(random, image, -0.25, 0.25)).exp()
    grey = image.mean(0, keepdim=True)
    image = grey + (image - grey) * (0 if random.random() < 0.06 else random.uniform(0.5, 1.3))
    if random.random() < 0.4:  # haze, as from a cataract
        veil = image.mean((1, 2), keepdim=True) * random.uniform(0.8, 1.3) + _per_channel(random, image, 0, 0.2)
        image = torch.lerp(image, veil, random.uniform(0, 0.6))
    return image


def _recolour(random: Random, image: Tensor) -> Tensor:
    gamma = (random.uniform(-0.4, 0.4) + _per_channel(random, image, -0.15, 0.15)).exp()
    image = image.clamp(min=1e-4) ** gamma * (_smooth_noise(random, image, 3) * random.uniform(0, 0.2)).exp()
    image = _camera(random, image) if len(image) == 3 else image * math.exp(random.uniform(-0.3, 0.3))
    focus = random.random()
    if focus < 0.3:
        image = _blur(image, random.uniform(0.4, 1.8 if len(image) == 3 else 1.1))
    elif focus < 0.45:
        image = torch.lerp(_blur(image, 1.5), image, random.uniform(1.2, 2))
    if random.random() < 0.25:
        noise = torch.from_numpy(random.standard_normal(image.shape, np.float32))
        image = image + noise * random.uniform(0, 0.05) * image.mean()
    return image


def _remap(random: Random, image: Tensor) -> Tensor:
    """Another sequence's contrast: air stays dark, and bright tissue may turn dark."""
    knots = [0, 0.08, 0.25, 0.45, 0.7, 1]
    levels = [0, 0.08, *random.uniform(0.15, 0.85, 4)]
    return torch.from_numpy(np.interp(image.numpy(), knots, levels).astype(np.float32))


def _spots(random: Random, image: Tensor, mask: Tensor) -> Tensor:
    """Exudates and glare beside the disc, so that brightness alone does not make a disc."""
    patches = (_smooth_noise(random, image, 5) - 0.5).clamp(0, 1)
    grain = _smooth_noise(random, image, int(random.integers(8, 48)))
    cover = ((grain * 0.5 + patches * 1.5 - 1.1) * 3).clamp(0, 1) * (patches > 0) * (mask == 0)
    colour = image.amax((1, 2), keepdim=True) * random.uniform(0.9, 1.2)
    return torch.lerp(image, colour.expand_as(image), cover * random.uniform(0.5, 1))


def change_appearance(random: Random, image: Tensor, mask: Tensor, augmentation: Augmentation) -> Tensor:
    if random.random() < augmentation.spots:
        image = _spots(random, image, mask)
    if random.random() < augmentation.remap:
        image = _remap(random, image)
    if random.random() < augmentation.recolour:
        image = _recolour(random, image)
    return image.clamp(0, 1)
