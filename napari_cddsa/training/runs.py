"""What every kind of training run needs: its processes, and a checkpoint beside its result."""

import ast
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files import formats
from napari_cddsa.files.atomic import replacing
from napari_cddsa.networks.hardware import choose_device, has_fast_bfloat16

CHECKPOINT_NAME = "checkpoint.pt"
CHECKPOINT_SECONDS = 60


def launch(device_name: str) -> Fabric:
    device = choose_device(device_name)
    precision: Any = "bf16-mixed" if has_fast_bfloat16(device) else "16-mixed" if device.type == "cuda" else "32-true"
    # torchrun has started the processes already, and says how many there are.
    local, world = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), int(os.environ.get("WORLD_SIZE", 1))
    strategy = "ddp" if world > 1 else "auto"
    fabric = Fabric(
        accelerator=device.type, strategy=strategy, devices=local, num_nodes=world // local, precision=precision
    )
    fabric.launch()
    return fabric


def load_checkpoint(result: Path) -> dict[str, Any]:
    """Empty for a new run."""
    path = result.with_name(CHECKPOINT_NAME)
    if not path.exists():
        if result.exists():
            raise CddsaError(f"{result.parent} holds weights from another run. Choose another --out folder.")
        return {}
    with formats.reading(path, "checkpoint"):
        stored: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        return {**stored, "identity": ast.literal_eval(stored["identity"])}


def another_run(folder: Path) -> CddsaError:
    return CddsaError(f"{folder} holds a run with other data or settings. Choose another --out folder.")


def save_checkpoint(result: Path, identity: object, state: Mapping[str, Any], parts: Mapping[str, Any]) -> None:
    """`identity` stands for the data and the settings, in strings, numbers, tuples and lists."""
    states = {name: part.state_dict() for name, part in parts.items()}
    with replacing(result.with_name(CHECKPOINT_NAME)) as partial, partial.open("wb") as file:
        torch.save({"format_version": 1, "identity": repr(identity), "state": dict(state), **states}, file)
