"""CycleGAN's generator and discriminator, and OP-GAN's self-supervised branch."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

SCENES = ("D1", "D2", "C1", "C2")
"""Both patches from the source; both from its translation; one from each at the same place; or at different places."""
PATCH_SIDE = 48


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    # One group a channel is instance norm, and much quicker on a CPU.
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")
    return [convolution, nn.GroupNorm(outputs, outputs), nn.LeakyReLU(0.2)]


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return torch.add(features, super().forward(features))


def generator(channels: int, width: int, blocks: int) -> nn.Sequential:
    widths = (width, 2 * width, 4 * width)
    return nn.Sequential(
        *_block(channels, width, 7),
        *(layer for a, b in pairwise(widths) for layer in _block(a, b, stride=2)),
        *(_Residual(*_block(4 * width, 4 * width), *_block(4 * width, 4 * width)[:2]) for _ in range(blocks)),
        *(layer for a, b in pairwise(widths[::-1]) for layer in (nn.Upsample(scale_factor=2), *_block(a, b))),
        nn.Conv2d(width, channels, 3, padding=1, padding_mode="reflect"),
        nn.Tanh(),
    )


def discriminator(channels: int, width: int) -> nn.Sequential:
    widths = (2 * width, 4 * width, 8 * width)
    return nn.Sequential(
        nn.Conv2d(channels, widths[0], 4, 2, 1),
        nn.LeakyReLU(0.2),
        *(layer for a, b in pairwise(widths) for layer in _block(a, b, stride=2)),
        nn.Conv2d(widths[-1], 1, 3, padding=1),
    )


def patches(pictures: Tensor, grid: int) -> Tensor:
    """(N, C, h, w) to (N, grid², C, PATCH_SIDE, PATCH_SIDE)."""
    large = functional.interpolate(pictures, size=grid * PATCH_SIDE, mode="bilinear")
    cut: Tensor = large.unflatten(3, (grid, PATCH_SIDE)).unflatten(2, (grid, PATCH_SIDE))
    return cut.permute(0, 2, 4, 1, 3, 5).flatten(1, 2)


class SelfSupervision(nn.Module):
    def __init__(self, channels: int, grid: int) -> None:
        super().__init__()
        self.grid = grid
        layers = ((nn.Conv2d(a, b, 3, 2, 1), nn.LeakyReLU(0.2)) for a, b in pairwise((channels, 64, 128, 256, 512)))
        self.encoder = nn.Sequential(*(layer for pair in layers for layer in pair))  # Table 7
        self.content = nn.Conv2d(512, 1, 1)
        self.domain = nn.Sequential(nn.Linear(2 * 512, 128), nn.LeakyReLU(0.2), nn.Linear(128, 3))

    def attention(self, features: Tensor) -> Tensor:
        """Standardised across the patches at each place, so that a constant map cannot satisfy the content loss."""
        maps = self.content(features).float()
        return torch.as_tensor((maps - maps.mean(0)) / (maps.std(0) + 1e-6))

    def forward(self, pictures: Tensor, translated: Tensor) -> tuple[Tensor, Tensor]:
        """Algorithm 1, with one pair of each scene for each picture: the content loss and the domain loss."""
        pool = torch.stack([patches(pictures, self.grid), patches(translated.float(), self.grid)])
        scenes = torch.arange(len(SCENES)).repeat(len(pictures))
        owners = torch.arange(len(pictures)).repeat_interleave(len(SCENES))
        first = torch.randint(self.grid**2, scenes.shape)
        same_place = scenes == SCENES.index("C1")
        second = (first + torch.randint(1, self.grid**2, scenes.shape) * ~same_place) % self.grid**2
        pairs = torch.cat([pool[(scenes == 1).long(), owners, first], pool[(scenes > 0).long(), owners, second]])
        features = self.encoder(pairs.contiguous(memory_format=torch.channels_last))
        one, other = self.attention(features).chunk(2)
        guesses = self.domain(torch.cat(features.mean((2, 3)).chunk(2), dim=1)).float()
        content = functional.mse_loss(one[same_place], other[same_place])
        return content, functional.cross_entropy(guesses, scenes.clamp(max=2).to(guesses.device))
