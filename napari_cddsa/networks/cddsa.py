"""The four networks together."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_cddsa.core.card import Architecture, OutputRule, Structure
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.networks.backbones import ResNetUNet, UNet
from napari_cddsa.networks.blocks import conv_block
from napari_cddsa.networks.decoder import Decoder
from napari_cddsa.networks.style_encoder import StyleEncoder


class AnatomyEncoder(nn.Module):
    """E_ana (Eq. 1): (N, C, h, w) to (N, T, h, w)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        backbone = UNet if architecture.backbone == "unet" else ResNetUNet
        self.unet: nn.Module = backbone(architecture.in_channels, architecture.anatomy_channels)
        self.activation = architecture.activation
        self.standardise = architecture.standardise

    def forward(self, images: Tensor) -> Tensor:
        if self.standardise:
            variance, mean = torch.var_mean(images[..., ::2, ::2], (2, 3), correction=0, keepdim=True)
            # The floor keeps a flat channel, often the blue one, from becoming loud noise.
            images = (images - mean) / (variance.sqrt() + 0.04)
        features: Tensor = self.unet(images)
        if self.activation == "tanh":
            return torch.tanh(features)
        if self.activation == "none":
            return features
        hard = self.activation == "gumbel-hard"
        if self.training and self.activation != "softmax":
            return functional.gumbel_softmax(features, hard=hard, dim=1)
        # Gumbel noise is for training only: a prediction is the same from run to run.
        return (features == features.amax(1, keepdim=True)).to(features.dtype) if hard else features.softmax(1)


class Networks(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.anatomy_encoder = AnatomyEncoder(architecture)
        self.segmenter = nn.Sequential(
            nn.Sequential(*conv_block(architecture.anatomy_channels, 16, 0.2)),
            nn.Sequential(*conv_block(16, 16, 0.2, kernel=1)),
            nn.Conv2d(16, architecture.out_channels, 1),
        )
        self.style_encoder = StyleEncoder(architecture)
        self.decoder = Decoder(architecture)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Anatomy (N, T, h, w) and logits (N, K, h, w)."""
        anatomy = self.anatomy_encoder(images)
        return anatomy, self.segmenter(anatomy)


def structure_logits(logits: Tensor, structures: Sequence[Structure], rule: OutputRule) -> Tensor:
    """One logit a structure, (N, S, h, w). Under softmax it is positive where one of the structure's values wins."""
    if rule == "sigmoid":
        return logits
    margins = []
    for structure in structures:
        others = [value for value in range(logits.shape[1]) if value not in structure.values]
        margins.append(logits[:, list(structure.values)].amax(1) - logits[:, others].amax(1))
    return torch.stack(margins, dim=1)


def build_networks(architecture: Architecture, tensors: Mapping[str, Array], origin: object) -> Networks:
    """Strictly: the authors' loader skips keys it does not know, and can run with nothing loaded."""
    networks = Networks(architecture)
    shapes = {name: tuple(tensor.shape) for name, tensor in networks.state_dict().items()}
    names = (name for name in {*shapes, *tensors} if not name.endswith("num_batches_tracked"))
    if wrong := sorted(name for name in names if name not in tensors or tensors[name].shape != shapes.get(name)):
        raise CddsaError(
            f"{origin}: {len(wrong)} tensors do not fit the CDDSA networks, such as {wrong[0]}. "
            "Use a file from the authors' unchanged code, or from `cddsa train`."
        )
    networks.load_state_dict({name: torch.tensor(value) for name, value in tensors.items()}, strict=False)
    return networks.eval()
