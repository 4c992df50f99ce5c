"""A trained translator, and its file."""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import nn

from napari_cddsa.core.card import Frozen
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Kind
from napari_cddsa.files import formats
from napari_cddsa.files.model_file import read_carded, write_carded
from napari_cddsa.files.scans import check_exists
from napari_cddsa.imaging.frames import resize
from napari_cddsa.inference.views import View, repainted
from napari_cddsa.networks.hardware import choose_device
from napari_cddsa.translation.networks import generator

KEY = "cddsa translate"
FILE_NAME = "translator.safetensors"


class Design(Frozen):
    size: int = Field(96, ge=32, le=1024, multiple_of=8)
    width: int = Field(16, ge=4, le=128)
    blocks: int = Field(4, ge=1, le=18)
    grid: int = Field(3, ge=2, le=8)
    branch_weight: float = Field(1, ge=0)
    """At 0 this is plain CycleGAN."""


class TranslatorCard(Frozen):
    kind: Kind
    design: Design
    training_data: str = ""
    budget: str = ""

    @property
    def channels(self) -> int:
        return 3 if self.kind == "photograph" else 1


def shrunk(pictures: Array, size: int) -> Array:
    """A view's pictures as (N, size, size, C) uint8."""
    small = [resize(np.rint(picture).astype(np.uint8), (size, size)) for picture in pictures]
    return np.reshape(small, (len(pictures), size, size, -1))


def as_batch(pictures: Array) -> torch.Tensor:
    return torch.tensor(pictures).permute(0, 3, 1, 2) / 127.5 - 1


class Translator:
    """From the new site's look to the training site's."""

    def __init__(self, card: TranslatorCard, network: nn.Module, checksum: str, device: str) -> None:
        self.card, self.checksum, self.device = card, checksum, choose_device(device)
        self.network = network.to(self.device).eval()

    def translate(self, pictures: Array) -> Array:
        """Only the change is enlarged and added, so detail finer than the translator's own grid survives."""
        batch = as_batch(shrunk(pictures, self.card.design.size)).to(self.device)
        with torch.inference_mode():
            change = nn.functional.interpolate(self.network(batch) - batch, size=pictures.shape[1:3], mode="bilinear")
        moved = pictures + 127.5 * change.permute(0, 2, 3, 1).reshape(pictures.shape).cpu().numpy()
        return np.asarray(np.rint(moved).clip(0, 255), np.uint8)

    def adapt(self, view: View) -> View:
        if view.scan.kind != self.card.kind:
            raise CddsaError(f"{view.scan.label}: the translator takes a {self.card.kind}. Choose another.")
        return repainted(view, lambda pictures, _: self.translate(pictures))


def save_translator(card: TranslatorCard, network: nn.Module, path: Path) -> None:
    write_carded(card, {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}, path, KEY)


def load_translator(path: Path, device: str = "auto") -> Translator:
    path = path / FILE_NAME if path.is_dir() else path
    check_exists(path)
    card, tensors, checksum = read_carded(TranslatorCard, path, KEY)
    network = generator(card.channels, card.design.width, card.design.blocks)
    with formats.reading(path, "translator"):
        network.load_state_dict({name: torch.tensor(value) for name, value in tensors.items()})
    return Translator(card, network, checksum, device)
