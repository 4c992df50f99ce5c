"""E_sty: the variational encoder of style codes."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from napari_cddsa.core.card import Architecture
from napari_cddsa.networks.blocks import conv_block


class _MeanAndSpread(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        features = features.float()
        mean = features.mean((2, 3))
        spread = (features.square().mean((2, 3)) - mean.square()).clamp(min=1e-5).sqrt()
        return torch.cat([mean, spread], dim=1)


def _flattening(inputs: int, size: int) -> tuple[list[nn.Module], int]:
    """The released encoder, which is tied to one input size."""
    layers: list[nn.Module] = [
        nn.Sequential(*conv_block(a, b, 0.2, stride=2)) for a, b in pairwise((inputs, 16, 32, 64, 128))
    ]
    return [*layers, nn.Flatten(), nn.Linear(128 * (size // 16) ** 2, 32), nn.BatchNorm1d(32), nn.LeakyReLU(0.03)], 32


def _pooling(inputs: int) -> tuple[list[nn.Module], int]:
    """Pooled statistics cannot say where anything is, and no batch norm hides the colours."""
    layers: list[nn.Module] = [
        nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.LeakyReLU(0.2)) for a, b in pairwise((inputs, 16, 32, 64))
    ]
    for block in layers:
        nn.init.kaiming_normal_(next(block.parameters()), 0.2)
    return [*layers, _MeanAndSpread(), nn.Linear(128, 128), nn.LeakyReLU(0.2)], 128


def _normalised(inputs: int) -> tuple[list[nn.Module], int]:
    """Pooling with batch norm. MRI sequences differ so faintly that Eq. 7 learns nothing without it."""
    layers: list[nn.Module] = [
        nn.Sequential(*conv_block(a, b, 0.2, stride=2)) for a, b in pairwise((inputs, 16, 32, 64))
    ]
    return [*layers, _MeanAndSpread(), nn.BatchNorm1d(128), nn.Linear(128, 128), nn.LeakyReLU(0.2)], 128


class StyleEncoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        kind, inputs = architecture.style_encoder, architecture.in_channels
        if kind == "flatten":
            layers, width = _flattening(inputs, architecture.input_size)
        else:
            layers, width = (_pooling if kind == "pooled" else _normalised)(inputs)
        self.features = nn.Sequential(*layers)
        self.mu = nn.Linear(width, architecture.style_size)
        self.logvar = nn.Linear(width, architecture.style_size)
        if kind != "flatten":
            # With unit noise at the start, the decoder learns to ignore the code.
            nn.init.constant_(self.logvar.bias, -6.0)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(N, C, h, w) to the mean and the log variance, each (N, Z)."""
        features = self.features(images)
        return self.mu(features), self.logvar(features)
