"""Starting the ResNet trunk from ImageNet weights in the usual (torchvision and timm) key layout."""

import re
from collections.abc import Mapping

from torch import Tensor

from napari_cddsa.networks.backbones import ResNetTrunk

PARTS = {"first.0": "conv1", "first.1": "bn1", "second.0": "conv2", "second.1": "bn2"}


def _usual_key(key: str) -> str:
    key = key.replace("stem.0", "conv1").replace("stem.1", "bn1").replace("shortcut", "downsample")
    key = re.sub(r"stages\.(\d)", lambda match: f"layer{int(match[1]) + 1}", key)
    return re.sub(r"(first|second)\.\d", lambda match: PARTS[match[0]], key)


def load_resnet(trunk: ResNetTrunk, tensors: Mapping[str, Tensor]) -> None:
    state = {key: tensors[_usual_key(key)] for key in trunk.state_dict()}
    if trunk.state_dict()["stem.0.weight"].shape[1] == 1:
        state["stem.0.weight"] = state["stem.0.weight"].sum(1, keepdim=True)
    trunk.load_state_dict(state)
