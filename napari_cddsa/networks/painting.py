"""The decoder, rearranged to paint one picture quickly in style after style."""

from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_cddsa.networks.decoder import EPSILON, Decoder

LANES = 16
"""The floats in a CPU's widest vector."""
Moments = list[Tensor]
"""Each channel's mean and the inverse of its spread, (2, C), for as many of the decoder's stages as are known."""


class _WideConvolution(nn.Module):
    """A 3×3 convolution with few outputs leaves lanes idle. This one fills them with the next pixels' outputs."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        assert convolution.bias is not None
        self._pixels = next(n for n in (16, 8, 4, 2, 1) if n * convolution.out_channels <= LANES or n == 1)
        shifted = [functional.pad(convolution.weight, (n, self._pixels - 1 - n)) for n in range(self._pixels)]
        self._weight = torch.cat(shifted).contiguous(memory_format=torch.channels_last)
        self._bias = convolution.bias.repeat(self._pixels)

    def forward(self, features: Tensor) -> Tensor:
        wide = functional.conv2d(features, self._weight, self._bias, (1, self._pixels), 1)
        return wide.permute(0, 2, 3, 1).reshape(1, *features.shape[2:], -1).permute(0, 3, 1, 2)


def _moments(rows: Tensor, channels: int) -> Tensor:
    if rows.is_cpu:  # where batch norm's kernel is ten times as fast as `var_mean`
        means, variances = (part.view(-1, channels) for part in torch.batch_norm_update_stats(rows, None, None, 0))
        mean = means.mean(0)
        variance = (variances + (means - mean).square()).mean(0)
    else:
        variance, mean = torch.var_mean(rows.view(-1, channels), 0, correction=0)
    return torch.stack([mean, (variance + EPSILON).rsqrt()])


def _adain(moments: Moments, stage: int, features: Tensor, bias: Tensor, scale: Tensor) -> Tensor:
    """Eq. 4, in place but for the first stage's features, which the next style needs too."""
    channels, height, width = features.shape[1:]
    rows = features.permute(0, 2, 3, 1).reshape(height, -1)  # torch is quick along a row, and slow across channels
    if stage == len(moments):
        moments.append(_moments(rows, channels))
    mean, inverse_spread = moments[stage].to(rows.device)
    factor = scale * inverse_spread
    factor, shift = torch.stack([factor, bias - mean * factor]).expand(-1, width, -1).flatten(1)
    rows = (rows.mul_(factor) if stage else rows * factor).add_(shift)
    return rows.view(1, height, width, channels).permute(0, 3, 1, 2)


class Painter:
    """Takes one picture at a time, of a width that 16 divides."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = deepcopy(decoder)
        self._decoder.convs = nn.ModuleList(_WideConvolution(each) for each in decoder.convs)  # type: ignore[arg-type]

    def begin(self, anatomy: Tensor) -> Tensor:
        """The part of the work that is the same for every style."""
        features: Tensor = self._decoder.convs[0](anatomy)
        return features

    def finish(self, features: Tensor, code: Tensor, moments: Moments) -> Tensor:
        """The moments that are not given are this picture's own, and are appended."""
        painted = self._decoder.finish(features, code[None].to(features), partial(_adain, moments))
        return painted.mul_(2).sigmoid_().mul_(2).sub_(1)  # tanh, which torch takes three times as long over
