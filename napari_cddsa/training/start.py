"""The networks that a run starts from."""

from pathlib import Path

from safetensors.torch import load_file
from torch import nn

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files import formats
from napari_cddsa.networks.backbones import ResNetUNet
from napari_cddsa.networks.cddsa import Networks, build_networks
from napari_cddsa.networks.pretrained import load_resnet
from napari_cddsa.training.plan import Plan
from napari_cddsa.training.recipe import Recipe


def _pretrained_file(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except Exception as error:
        raise CddsaError(
            f"'{name}' is not a file, and could not be downloaded. Pass a ResNet-18 safetensors file."
        ) from error


def frozen_parts(networks: Networks, recipe: Recipe) -> list[nn.Module]:
    parts = dict(networks.anatomy_encoder.unet.named_modules())
    if missing := [name for name in recipe.schedule.frozen if name not in parts]:
        raise CddsaError(f"This model's U-Net has no part '{missing[0]}' to freeze. Change schedule.frozen.")
    return [parts[name] for name in recipe.schedule.frozen]


def initial_networks(plan: Plan, pretrained: str | None) -> Networks:
    networks = Networks(plan.card.architecture)
    if plan.start:
        # A last layer for another number of structures starts afresh.
        source = build_networks(plan.start.card.architecture, plan.start.tensors, plan.start.card.name).state_dict()
        shapes = {key: value.shape for key, value in networks.state_dict().items()}
        renewed = ("style_encoder.",) if plan.recipe.renew_style_encoder else ()
        fitting = {
            key: value for key, value in source.items() if not key.startswith(renewed) and value.shape == shapes[key]
        }
        networks.load_state_dict(fitting, strict=False)
    elif pretrained:
        unet = networks.anatomy_encoder.unet
        if not isinstance(unet, ResNetUNet):
            raise CddsaError(f"The recipe '{plan.recipe.name}' has no ResNet trunk. Leave --pretrained out.")
        path = _pretrained_file(pretrained)
        with formats.reading(path, "ResNet-18 weights file"):
            load_resnet(unet.trunk, load_file(path))
    for name, parameter in networks.named_parameters() if plan.recipe.schedule.freeze_early_trunk else ():
        parameter.requires_grad_(".trunk.stem." not in name and ".trunk.stages.0." not in name)
    for part in frozen_parts(networks, plan.recipe):
        part.requires_grad_(False)
    return networks
