"""Our weights file: safetensors, with the card, a format version and a checksum under one metadata key."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from safetensors import safe_open
from safetensors.numpy import save

from napari_cddsa.core.card import Frozen, ModelCard, explain
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array
from napari_cddsa.files import formats
from napari_cddsa.files.atomic import write_bytes

FORMAT_VERSION = 2
"""2 added optional keys to the card, so version 1 is read as it is."""
KEY = "cddsa"
Card = TypeVar("Card", bound=Frozen)


@dataclass(frozen=True, eq=False)
class Weights:
    card: ModelCard
    tensors: Mapping[str, Array]
    checksum: str = ""
    """Known if the weights come from one of our files."""


def checksum(tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(f"{name} {tensors[name].dtype.name} {tensors[name].shape}".encode())
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def check_finite(path: Path, tensors: Mapping[str, Array]) -> None:
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise CddsaError(f"{path}: {name} holds NaN or infinity, so its training diverged. Use an earlier file.")


def write_carded(card: Frozen, tensors: Mapping[str, Array], path: Path, key: str) -> None:
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    check_finite(path, tensors)
    record = {"format_version": FORMAT_VERSION, "checksum": checksum(tensors), "card": card.model_dump(mode="json")}
    write_bytes(path, save(tensors, {key: json.dumps(record)}))


def _record(kind: type[Card], path: Path, key: str) -> tuple[Card, str]:
    with formats.reading(path, "model file"), safe_open(path, "numpy") as file:
        metadata: dict[str, str] = file.metadata() or {}
        if key not in metadata:
            raise CddsaError(f"{path}: these weights have no {key} card. Choose a file that `{key} train` wrote.")
        record: dict[str, Any] = json.loads(metadata[key])
        if record["format_version"] > FORMAT_VERSION:
            raise CddsaError(f"{path}: a newer napari-cddsa wrote this model. Upgrade to open it.")
        try:
            return kind.model_validate(record["card"]), record["checksum"]
        except ValidationError as error:
            raise CddsaError(f"{path}: its card is not valid ({explain(error)}). Get the file again.") from error


def read_carded(kind: type[Card], path: Path, key: str) -> tuple[Card, dict[str, Array], str]:
    card, expected = _record(kind, path, key)
    with formats.reading(path, "model file"), safe_open(path, "numpy") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if checksum(tensors) != expected:
        raise CddsaError(f"{path}: the weights do not match their checksum, so the file is damaged. Get it again.")
    check_finite(path, tensors)
    return card, tensors, expected


def write_model(weights: Weights, path: Path) -> None:
    write_carded(weights.card, weights.tensors, path, KEY)


def read_card(path: Path) -> ModelCard:
    return _record(ModelCard, path, KEY)[0]


def read_model(path: Path) -> Weights:
    return Weights(*read_carded(ModelCard, path, KEY))
