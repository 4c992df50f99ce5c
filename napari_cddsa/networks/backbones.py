"""The two U-Nets that can serve as the anatomy encoder. Both need sides that are multiples of 16."""

from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_cddsa.networks.blocks import conv_block, conv_norm, upsample

SLOPE = 0.01


def _double_block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*conv_block(inputs, outputs, SLOPE), *conv_block(outputs, outputs, SLOPE))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Sequential(nn.ReLU(), *conv_norm(inputs, outputs))
        self.conv2 = nn.Sequential(nn.ReLU(), *conv_norm(outputs, outputs))
        self.resconv = nn.Sequential(nn.ReLU(), *conv_norm(inputs, outputs, kernel=1))

    def forward(self, features: Tensor) -> Tensor:
        return torch.add(self.conv2(self.conv1(features)), self.resconv(features))


class UNet(nn.Module):
    """The paper's U-Net, 16 to 256 channels wide."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths = (16, 32, 64, 128)
        self.down = nn.ModuleList(_double_block(a, b) for a, b in pairwise((inputs, *widths)))
        self.bottleneck = _Bottleneck(128, 256)
        self.narrow = nn.ModuleList(nn.Sequential(*conv_norm(2 * width, width)) for width in reversed(widths))
        self.up = nn.ModuleList(_double_block(2 * width, width) for width in reversed(widths))
        self.head = nn.Conv2d(16, outputs, 3, padding=1)

    def _rise(self, level: int, features: Tensor, skip: Tensor) -> Tensor:
        return cast(Tensor, self.up[level](torch.cat([self.narrow[level](upsample(features)), skip], dim=1)))

    def inner(self, features: Tensor) -> Tensor:
        """All that happens below the picture's own size."""
        skips = []
        for level in range(1, len(self.down)):
            skips.append(self.down[level](features))
            features = functional.max_pool2d(skips[-1], 2)
        features = self.bottleneck(features)
        for level, skip in enumerate(reversed(skips)):
            features = self._rise(level, features, skip)
        return features

    def forward(self, images: Tensor) -> Tensor:
        skip = self.down[0](images)
        return cast(Tensor, self.head(self._rise(-1, self.inner(functional.max_pool2d(skip, 2)), skip)))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = nn.Sequential(*conv_norm(inputs, outputs, stride=stride, bias=False), nn.ReLU(inplace=True))
        self.second = nn.Sequential(*conv_norm(outputs, outputs, bias=False))
        self.shortcut = nn.Sequential(*(conv_norm(inputs, outputs, 1, stride, bias=False) if stride > 1 else []))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.second(self.first(features)) + self.shortcut(features))


class ResNetTrunk(nn.Module):
    """ResNet-18 without its last stage, which holds three quarters of the weights."""

    WIDTHS = (64, 64, 128, 256)

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(*conv_norm(inputs, 64, 7, stride=2, bias=False), nn.ReLU(inplace=True))
        self.stages = nn.ModuleList(nn.Sequential(_Residual(a, b), _Residual(b, b)) for a, b in pairwise(self.WIDTHS))

    def forward(self, images: Tensor) -> list[Tensor]:
        """Features at 1/2, 1/4, 1/8 and 1/16 of the size."""
        levels = [self.stem(images)]
        features = functional.max_pool2d(levels[0], 3, 2, 1)
        for stage in self.stages:
            features = stage(features)
            levels.append(features)
        return levels


class ResNetUNet(nn.Module):
    """A U-Net on a ResNet trunk. Its way up adds skips instead of joining them, which is cheaper."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        widths = (96, 64, 48, 16, 16)
        self.trunk = ResNetTrunk(inputs)
        # The last skip is the picture itself: it carries the detail that the decoder needs.
        self.skips = nn.ModuleList(
            [nn.Conv2d(a, b, 1) for a, b in zip(ResNetTrunk.WIDTHS[::-1], widths, strict=False)]
            + [nn.Conv2d(inputs, widths[-1], 3, padding=1)]
        )
        self.up = nn.ModuleList(nn.Sequential(*conv_block(a, b, SLOPE)) for a, b in pairwise((*widths, 16)))
        self.head = nn.Conv2d(16, outputs, 1)

    def _rise(self, level: int, features: Tensor, skip: Tensor) -> Tensor:
        return cast(Tensor, self.up[level](upsample(features) + self.skips[level](skip)))

    def inner(self, images: Tensor) -> Tensor:
        """All that happens below the picture's own size."""
        *skips, features = self.trunk(images)
        features = self.up[0](self.skips[0](features))
        for level, skip in enumerate(reversed(skips), 1):
            features = self._rise(level, features, skip)
        return cast(Tensor, features)

    def forward(self, images: Tensor) -> Tensor:
        return cast(Tensor, self.head(self._rise(-1, self.inner(images), images)))
