"""Checkpoints that the authors' training script saved."""

import math
import pickle
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError

from napari_cddsa.core.card import (
    FUNDUS_STRUCTURES,
    Architecture,
    Framing,
    ModelCard,
    Output,
    OutputRule,
    PhotographFraming,
    Provenance,
    VolumeFraming,
    explain,
    named_structures,
)
from napari_cddsa.core.errors import AmbiguousOutputError, CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.files import formats
from napari_cddsa.files.model_file import Weights, check_finite

PARTS = {"A_enc": "anatomy_encoder", "Seg": "segmenter", "M_enc": "style_encoder", "Dec": "decoder"}
RENAMED = {
    **{f"anatomy_encoder.unet.encoder_block{n + 1}": f"anatomy_encoder.unet.down.{n}" for n in range(4)},
    **{f"anatomy_encoder.unet.decoder_upconv{n + 1}": f"anatomy_encoder.unet.narrow.{n}" for n in range(4)},
    **{f"anatomy_encoder.unet.decoder_block{n + 1}": f"anatomy_encoder.unet.up.{n}" for n in range(4)},
    "anatomy_encoder.unet.classifier_conv": "anatomy_encoder.unet.head",
    **{f"segmenter.{name}": f"segmenter.{n}" for n, name in enumerate(("conv1", "conv2", "pred"))},
    **{f"style_encoder.block{n + 1}": f"style_encoder.features.{n}" for n in range(4)},
    "style_encoder.fc": "style_encoder.features.5",
    "style_encoder.norm": "style_encoder.features.6",
    **{f"decoder.dec.conv{n + 1}": f"decoder.convs.{n}" for n in range(4)},
    **{f"decoder.mlp.fc{n + 1}": f"decoder.style.{2 * n}" for n in range(3)},
}
UNUSED = re.compile(r"decoder\.dec\.adain\d\.running_")


@dataclass(frozen=True)
class ImportOptions:
    """What tensors cannot tell. None means what the authors' code or paper does."""

    structures: tuple[str, ...] = ()
    rule: OutputRule | None = None
    threshold: float | None = None
    intensity_range: tuple[float, float] | None = None
    spacing_mm: float | None = None
    disc_fraction: float | None = None


def _plain_numbers() -> list[Any]:
    """Training scripts store their best score as a numpy number. numpy 1 and 2 name its builder differently."""
    scalar = np.float64().__reduce__()[0]
    types = {type(np.dtype(code)) for code in "?bhilqBHILQefd"}
    return [(scalar, "numpy.core.multiarray.scalar"), (scalar, "numpy._core.multiarray.scalar"), np.dtype, *types]


def _unpickle(path: Path) -> Any:
    with (
        formats.reading(path, "checkpoint"),
        torch.serialization.safe_globals(_plain_numbers()),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise CddsaError(
                f"{path}: this is not a checkpoint of plain tensors: it is another kind of file, or it carries code, "
                "which was not run. Save the four networks' state dicts only."
            ) from error


def _tensors(path: Path) -> dict[str, Array]:
    stored = _unpickle(path)
    if missing := [part for part in PARTS if not (isinstance(stored, dict) and isinstance(stored.get(part), dict))]:
        raise CddsaError(
            f"{path}: this is not a CDDSA checkpoint: it lacks {', '.join(missing)}. "
            "Choose a file that the authors' training script saved."
        )
    tensors = {}
    with formats.reading(path, "checkpoint"):
        for part, ours in PARTS.items():
            for key, tensor in stored[part].items():
                name = f"{ours}.{key.removeprefix('module.')}"
                old = next((prefix for prefix in RENAMED if name.startswith(prefix + ".")), None)
                if not UNUSED.match(name):
                    value = tensor.detach().float() if tensor.is_floating_point() else tensor
                    tensors[name.replace(old, RENAMED[old], 1) if old else name] = value.numpy()
    check_finite(path, tensors)
    return tensors


def _architecture(tensors: dict[str, Array]) -> Architecture:
    return Architecture(
        in_channels=tensors["anatomy_encoder.unet.down.0.0.weight"].shape[1],
        out_channels=len(tensors["segmenter.2.weight"]),
        anatomy_channels=len(tensors["anatomy_encoder.unet.head.weight"]),
        style_size=len(tensors["style_encoder.mu.weight"]),
        input_size=16 * math.isqrt(tensors["style_encoder.features.5.weight"].shape[1] // 128),
    )


def _card(path: Path, architecture: Architecture, options: ImportOptions) -> ModelCard:
    outputs, coloured = architecture.out_channels, architecture.in_channels == 3
    fundus = coloured and outputs == 2 and not options.structures and options.rule != "softmax"
    if options.rule is None and outputs > 1 and not fundus:
        raise AmbiguousOutputError(
            f"{path}: its {outputs} outputs may be one sigmoid a structure, or a softmax with the background first. "
            f"Say which: cddsa models {path.name} --convert OUT.safetensors --rule sigmoid|softmax"
        )
    rule = options.rule or "sigmoid"
    count = outputs - (rule == "softmax")
    if not count or len(options.structures) > count:
        raise CddsaError(f"{path}: as a {rule}, it outlines {count} structures. Give fewer names, or the other rule.")
    framing: Framing = VolumeFraming(spacing_mm=options.spacing_mm, intensity_range=options.intensity_range or (-1, 1))
    if coloured:
        framing = PhotographFraming(disc_fraction=options.disc_fraction or 0.38)
    threshold = (0.75 if fundus else 0.5) if options.threshold is None else options.threshold
    return ModelCard(
        name=path.stem,
        architecture=architecture,
        framing=framing,
        structures=FUNDUS_STRUCTURES if fundus else named_structures(count, options.structures),
        output=Output(rule=rule, threshold=threshold, median_size=5 if fundus else 1),
        provenance=Provenance(description="Imported from a checkpoint of the CDDSA authors' code."),
    )


def read_authors_checkpoint(path: Path, options: ImportOptions) -> Weights:
    tensors = _tensors(path)
    try:
        return Weights(_card(path, _architecture(tensors), options), tensors)
    except (KeyError, IndexError, TypeError) as error:
        raise CddsaError(
            f"{path}: it lacks a tensor of the released CDDSA networks ({error}). Use another file."
        ) from error
    except ValidationError as error:
        raise CddsaError(f"{path}: it cannot be imported with these sizes or options ({explain(error)}).") from error
