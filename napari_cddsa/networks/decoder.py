"""D_rec: repaints anatomy in a style (Eq. 4, 5 and 9)."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_cddsa.core.card import Architecture

EPSILON = 1e-5
STAGES = 3


class _StyleModules(nn.Module):
    """The paper's three style reconstruction modules. Scales start near 1 and may be negative."""

    def __init__(self, style_size: int, width: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Linear(style_size, 64), nn.ReLU(), nn.Linear(64, 2 * width)) for _ in range(STAGES)
        )

    def forward(self, codes: Tensor) -> Tensor:
        halves = [stage(codes).float().chunk(2, dim=1) for stage in self.stages]
        return torch.cat([part for bias, scale in halves for part in (bias, 1 + scale)], dim=1)


def _shared_network(style_size: int, width: int) -> nn.Sequential:
    sizes = (style_size, 256, 256, 2 * STAGES * width)
    return nn.Sequential(*(layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())))


def _adain(stage: int, features: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
    """Eq. 4. Batch norm on one picture at a time is the same sum as instance norm, and four times as fast on a CPU."""
    pictures = zip(features.split(1), scale.expand(len(features), -1), bias.expand(len(features), -1), strict=True)
    return torch.cat([functional.batch_norm(one, None, None, a, b, True, 0.0, EPSILON) for one, a, b in pictures])


class Decoder(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        shared = architecture.decoder == "shared"
        width = architecture.anatomy_channels if shared else 16
        sizes = (architecture.anatomy_channels, width, width, width, architecture.in_channels)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(sizes))
        self.style = (_shared_network if shared else _StyleModules)(architecture.style_size, width)
        self.activation = nn.Identity() if shared else nn.LeakyReLU(0.2, inplace=True)

    def forward(self, anatomy: Tensor, codes: Tensor) -> Tensor:
        """(N, T, h, w) and (N, Z) or (1, Z) to pictures (N, C, h, w) in [-1, 1]."""
        return self.finish(self.convs[0](anatomy), codes, _adain).tanh()

    def finish(self, features: Tensor, codes: Tensor, adain: Callable[[int, Tensor, Tensor, Tensor], Tensor]) -> Tensor:
        """All that lies between the first convolution and the tanh."""
        affine = self.style(codes).float().unflatten(1, (STAGES, 2, -1))
        for stage in range(STAGES):
            features = adain(stage, features, affine[:, stage, 0], affine[:, stage, 1])
            features = self.convs[stage + 1](self.activation(features))
        return features
