"""Preparing networks for inference."""

from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_batch_norm(module: nn.Module) -> None:
    """Merge each batch norm into the convolution before it. The result is the same, to rounding."""
    for block in list(module.modules()):
        for position, (first, second) in enumerate(pairwise(list(block)) if isinstance(block, nn.Sequential) else ()):
            if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                block[position], block[position + 1] = fuse_conv_bn_eval(first, second), nn.Identity()  # type: ignore[operator]
