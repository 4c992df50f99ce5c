"""Fitting slices of any size to a network."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from napari_cddsa.core.card import Framing
from napari_cddsa.core.scan import Array


def intensity_range(framing: Framing) -> tuple[float, float]:
    return framing.intensity_range if framing.kind == "volume" else (-1.0, 1.0)


def to_input(pictures: Array, framing: Framing) -> Tensor:
    """(N, h, w) or (N, h, w, C), from 0 to 255, to what the networks take: (N, C, h, w), channels last."""
    low, high = intensity_range(framing)
    batch = torch.tensor(pictures, dtype=torch.float32)
    batch = batch[..., None] if batch.ndim == 3 else batch
    return batch.mul_((high - low) / 255).add_(low).permute(0, 3, 1, 2)


def _middle(padded: Sequence[int], shape: Sequence[int]) -> tuple[slice, slice]:
    top, left = ((whole - size) // 2 for whole, size in zip(padded, shape, strict=True))
    return slice(top, top + shape[0]), slice(left, left + shape[1])


def pad_to(batch: Tensor, height: int, width: int, value: float) -> tuple[Tensor, tuple[slice, slice]]:
    """Pad evenly to at least this size. Also return where the original lies."""
    height, width = max(height, batch.shape[2]), max(width, batch.shape[3])
    rows, columns = _middle((height, width), batch.shape[2:])
    margins = (columns.start, width - columns.stop, rows.start, height - rows.stop)
    return functional.pad(batch, margins, value=value) if any(margins) else batch, (rows, columns)


def unpad(batch: Tensor, shape: Sequence[int]) -> Tensor:
    """The way back from `pad_to`."""
    rows, columns = _middle(batch.shape[2:], shape)
    return batch[..., rows, columns]


def multiple_of_16(size: int) -> int:
    return -(-size // 16) * 16


def style_window(slices: Tensor, size: int, air: float) -> Tensor:
    """The window that stands for a volume's style: on the slice with the most tissue, around that tissue."""
    tissue = (slices > air + 0.1 * (slices.max() - air))[:, 0]
    fullest = int(tissue.sum((1, 2)).argmax())
    picture, inner = pad_to(slices[fullest, None], size, size, air)
    found = tissue[fullest].nonzero().float()
    centre = found.mean(0).tolist() if len(found) else [0, 0]
    top, left = (
        min(max(round(middle + span.start - size / 2), 0), length - size)
        for middle, span, length in zip(centre, inner, picture.shape[2:], strict=True)
    )
    return picture[..., top : top + size, left : left + size]


def to_pictures(batch: Tensor, framing: Framing) -> Array:
    """The way back from `to_input`, to uint8."""
    low, high = intensity_range(framing)
    pictures = (batch - low).mul_(255 / (high - low)).round_().clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
    return pictures.squeeze(3).numpy()
