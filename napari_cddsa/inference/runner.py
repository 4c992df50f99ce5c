"""Running the networks on a device, in batches that fit."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from scipy import special
from torch import Tensor, nn

from napari_cddsa.core.card import ModelCard
from napari_cddsa.networks.cddsa import Networks, structure_logits
from napari_cddsa.networks.decoder import Decoder
from napari_cddsa.networks.folding import fold_batch_norm
from napari_cddsa.networks.hardware import has_fast_bfloat16
from napari_cddsa.networks.packing import can_pack, pack_convolutions
from napari_cddsa.networks.windows import intensity_range, multiple_of_16, pad_to

# On a CPU, a batch that stays in the cache is fastest.
PIXELS_PER_BATCH = {"cpu": 100_000, "cuda": 4_000_000, "mps": 1_000_000}
_CUDNN_FLAGS = threading.Lock()
log = logging.getLogger("napari_cddsa")


def _out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error).lower()


@contextmanager
def _exact_cudnn() -> Iterator[None]:
    """TF32 and the search for the fastest kernel would make results differ. The flags are shared by all threads."""
    with _CUDNN_FLAGS, torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


class Runner:
    """Takes and returns float32 tensors on the CPU. Any thread may call it."""

    def __init__(self, card: ModelCard, networks: Networks, device: torch.device, exact: bool = False) -> None:
        self.card = card
        self.reduced = card.reduced_precision and not exact and has_fast_bfloat16(device)
        """Masks are computed in bfloat16. Channels, codes and pictures never are."""
        self.notice = ""
        """Says so if the device ran out of memory."""
        fold_batch_norm(networks)
        self._on_cpu = networks.requires_grad_(False)
        self._on_cpu.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._placed: tuple[torch.device, Networks | None] = device, self._on_cpu if device.type == "cpu" else None
        self._batch_pixels = PIXELS_PER_BATCH[device.type]
        self._lock = threading.Lock()
        self._quick: dict[tuple[nn.Module, torch.dtype], nn.Module] = {}

    @property
    def device(self) -> torch.device:
        return self._placed[0]

    def batch_size(self, height: int, width: int) -> int:
        return max(self._batch_pixels // (height * width), 1)

    def _placement(self) -> tuple[torch.device, Networks]:
        with self._lock:
            device, networks = self._placed
            networks = networks or deepcopy(self._on_cpu).to(device)
            self._placed = device, networks
        return device, networks

    def _give_way(self, failed: Tensor) -> None:
        """A smaller batch first, then the CPU."""
        with self._lock:
            if len(failed) > 1:
                self._batch_pixels = len(failed) // 2 * failed.shape[2] * failed.shape[3]
                self.notice = "The GPU ran out of memory, so smaller batches are used."
            else:
                self.reduced, self._quick = False, {}
                self._placed, self._batch_pixels = (torch.device("cpu"), self._on_cpu), PIXELS_PER_BATCH["cpu"]
                self.notice = "The GPU ran out of memory, so the CPU is used."
        torch.cuda.empty_cache()
        log.warning(self.notice)

    def _run(self, work: Callable[[Networks, Tensor], Tensor], batch: Tensor) -> Tensor:
        results: list[Tensor] = []
        done = 0
        with torch.inference_mode(), _exact_cudnn() if self.device.type == "cuda" else nullcontext():
            while done < len(batch):
                part, on_cpu = batch[done : done + self.batch_size(*batch.shape[2:])], self.device.type == "cpu"
                try:
                    device, networks = self._placement()
                    results.append(work(networks, part.to(device).contiguous(memory_format=torch.channels_last)).cpu())
                    done += len(part)
                except RuntimeError as error:
                    if on_cpu or not _out_of_memory(error):
                        raise
                    self._give_way(part)
        return results[0] if len(results) == 1 else torch.cat(results)

    def _run_padded(self, work: Callable[[Networks, Tensor], Tensor], images: Tensor) -> Tensor:
        least = self.card.architecture.input_size if self.card.kind == "volume" else 0
        height, width = (multiple_of_16(max(size, least)) for size in images.shape[2:])
        padded, (rows, columns) = pad_to(images, height, width, intensity_range(self.card.framing)[0])
        return self._run(work, padded)[..., rows, columns]

    def _to_margins(self, logits: Tensor) -> Tensor:
        output = self.card.output
        return structure_logits(logits, self.card.structures, output.rule) - float(special.logit(output.threshold))

    def anatomy(self, images: Tensor) -> Tensor:
        """(N, C, h, w) of any size to (N, T, h, w)."""
        return self._run_padded(lambda networks, part: networks.anatomy_encoder(part), images)

    def margins(self, images: Tensor, mirror_average: bool = False) -> Tensor:
        """(N, C, h, w) of any size to (N, S, h, w), positive inside each structure."""
        if mirror_average:
            plain, mirrored = self.margins(torch.cat([images, images.flip(3)])).chunk(2)
            return (plain + mirrored.flip(3)) / 2
        return self._to_margins(self._run_padded(lambda networks, part: self.encode(networks, part)[1].float(), images))

    def _quickened(self, module: nn.Module, dtype: torch.dtype, device: torch.device) -> Any:
        """A copy that is made for speed."""
        with self._lock:
            if (module, dtype) not in self._quick:
                quick = self._quick[module, dtype] = deepcopy(module).to(dtype)
                if device.type == "cpu" and can_pack():
                    pack_convolutions(quick)
            return self._quick[module, dtype]

    def encode(self, networks: Networks, images: Tensor) -> tuple[Tensor, Tensor]:
        """Anatomy and logits, in the precision that masks are made in."""
        dtype = torch.bfloat16 if self.reduced else torch.float32
        quick: Networks = self._quickened(networks, dtype, images.device)
        return quick.forward(images.to(dtype))

    @cached_property
    def ignores_air(self) -> bool:
        """Whether the model marks nothing in a slice with no patient, so that air can be left out."""
        air = torch.full((1, self.card.architecture.in_channels, 16, 16), intensity_range(self.card.framing)[0])
        return bool(self.margins(air).max() < 0)

    def margins_of_anatomy(self, anatomy: Tensor) -> Tensor:
        return self._to_margins(self._run(lambda networks, part: networks.segmenter(part), anatomy))

    def style(self, windows: Tensor) -> Tensor:
        """(N, C, size, size) to the style means, (N, Z)."""
        return self._run(lambda networks, part: networks.style_encoder(part)[0], windows)

    def paint(self, anatomy: Tensor, code: Tensor, anchor: Tensor | None = None) -> Tensor:
        """(N, T, h, w) in one style (Z,), as the networks take pictures."""

        def work(networks: Networks, part: Tensor) -> Tensor:
            decoder: Decoder = self._quickened(networks.decoder, torch.float32, part.device)
            return decoder.forward(part, code[None].to(part), None if anchor is None else anchor.to(part))

        return self._run(work, anatomy)
