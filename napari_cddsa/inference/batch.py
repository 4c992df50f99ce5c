"""Segmenting many inputs into a folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import torch

from napari_cddsa import __version__
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Scan
from napari_cddsa.files.inputs import Input, find_inputs
from napari_cddsa.files.mask_folder import MaskFolder
from napari_cddsa.files.models import PHOTOGRAPH_DEFAULT
from napari_cddsa.inference.model import Adapter, Model, load_model
from napari_cddsa.inference.parallel import in_parallel


class Outcome(NamedTuple):
    status: Literal["written", "unchanged", "kept", "failed"]
    message: str = ""


class ModelChoice:
    """The model that the user named or, for photographs only, the default."""

    def __init__(self, name: str | None, device: str, structures: Sequence[str] = ()) -> None:
        self.named = name is not None
        # torchrun gives each process its own GPU.
        if device in ("auto", "cuda") and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
            device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
        self.model = load_model(name or PHOTOGRAPH_DEFAULT, device, structures)

    def for_scan(self, scan: Scan) -> Model:
        if scan.kind == "volume" and not self.named:
            raise CddsaError(
                f"{scan.label}: a volume needs your choice of model. Pass --model with your own weights, "
                "or --model glioma-mri for brain gliomas."
            )
        return self.model


@dataclass(frozen=True)
class BatchRequest:
    inputs: tuple[Path, ...]
    out: Path
    crop: Literal["auto", "none"] = "auto"
    series: str | None = None
    format_name: str = "nifti"


class Batch:
    """Under torchrun, each process takes its share of the inputs."""

    def __init__(self, request: BatchRequest, choice: ModelChoice, adapter: Adapter | None = None) -> None:
        self.request, self.choice, self.adapter = request, choice, adapter
        self.folder = MaskFolder(request.out)
        inputs = find_inputs(request.inputs, request.series, request.out)
        rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.jobs = list(zip(inputs, self.folder.names_for(inputs), strict=True))[rank::world]
        model = choice.model
        options = (request.crop, request.format_name, adapter and adapter.checksum)
        self._recipe = repr((__version__, model.checksum, model.card.model_dump_json(), options))

    def _one(self, job: tuple[Input, str]) -> Outcome:
        item, name = job
        try:
            key = self.folder.job_key(item, self._recipe)
            if self.folder.is_current(name, key):
                return Outcome("unchanged")
            scan = item.read()
            model = self.choice.for_scan(scan)
            path = self.folder.mask_path(name, scan, self.request.format_name)
            if self.folder.is_edited(name, path):
                self.folder.measure_again(name, scan, path, model.card)
                return Outcome("kept", f"{path}: it was edited, so it is kept. Move it away to segment again.")
            result = model.segment(scan, self.request.crop, adapter=self.adapter)
            self.folder.store(
                name, item, key, scan, result.labels, model.card, model.checksum, self.request.format_name
            )
        except CddsaError as error:
            self.folder.mark_outdated(name)
            return Outcome("failed", str(error))
        return Outcome("written")

    def run(self) -> Iterator[Outcome]:
        try:
            yield from in_parallel(self._one, self.jobs)
        finally:
            self.folder.write_measurements()
