"""Running the networks on a device, in batches that fit."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from scipy import special
from torch import Tensor

from napari_cddsa.core.card import ModelCard
from napari_cddsa.networks.cddsa import Networks, structure_logits
from napari_cddsa.networks.compiled import Compiled, can_compile
from napari_cddsa.networks.folding import fold_batch_norm
from napari_cddsa.networks.hardware import InBfloat16, has_fast_bfloat16
from napari_cddsa.networks.packing import can_pack, pack_convolutions
from napari_cddsa.networks.painting import Moments, Painter
from napari_cddsa.networks.windows import intensity_range, multiple_of_16, pad_to, unpad

# On a CPU, one slice at a time is fastest: it stays in the cache, and has its own tight window.
PIXELS_PER_BATCH = {"cpu": 1, "cuda": 4_000_000, "mps": 1_000_000}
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
        self._quick: dict[Networks, Networks] = {}
        self._painters: dict[Networks, Painter] = {}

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
                self.reduced, self._quick, self._painters = False, {}, {}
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

    def padded_grid(self, grid: Sequence[int]) -> tuple[int, int]:
        least = self.card.architecture.input_size if self.card.kind == "volume" else 0
        return multiple_of_16(max(grid[0], least)), multiple_of_16(max(grid[1], least))

    def _padded(self, images: Tensor) -> Tensor:
        return pad_to(images, *self.padded_grid(images.shape[2:]), intensity_range(self.card.framing)[0])[0]

    def _to_margins(self, logits: Tensor) -> Tensor:
        output = self.card.output
        return structure_logits(logits, self.card.structures, output.rule) - float(special.logit(output.threshold))

    def anatomy(self, images: Tensor, as_for_masks: bool = False) -> Tensor:
        """(N, C, h, w) of any size to (N, T, h', w'), on the padded grid."""

        def work(networks: Networks, part: Tensor) -> Tensor:
            anatomy: Tensor = (self._quickened(networks) if as_for_masks else networks).anatomy_encoder(part)
            return anatomy

        return self._run(work, self._padded(images))

    def margins(self, images: Tensor, mirror_average: bool = False) -> Tensor:
        """(N, C, h, w) of any size to (N, S, h, w), positive inside each structure."""
        if mirror_average:
            plain, mirrored = self.margins(torch.cat([images, images.flip(3)])).chunk(2)
            return (plain + mirrored.flip(3)) / 2
        logits = self._run(lambda networks, part: self._quickened(networks).forward(part)[1], self._padded(images))
        return self._to_margins(unpad(logits, images.shape[2:]))

    def _quickened(self, networks: Networks) -> Networks:
        """What masks are made with: the U-Net, which is nearly all the work, in its quickest form."""
        with self._lock:
            if networks not in self._quick:
                quick = deepcopy(networks)
                unet: Any = quick.anatomy_encoder.unet
                if self.reduced:
                    quick.anatomy_encoder.unet = InBfloat16(unet)
                elif networks is self._on_cpu and can_compile():
                    # At the picture's own size there are too few channels for Winograd's method to pay.
                    large = self.card.kind == "volume" and self.card.architecture.backbone == "unet"
                    unet.inner = Compiled(unet, "inner", large_tiles=large)
                if networks is self._on_cpu and can_pack():
                    pack_convolutions(quick)
                self._quick[networks] = quick
            return self._quick[networks]

    @cached_property
    def ignores_air(self) -> bool:
        """Whether the model marks nothing in a slice with no patient, so that air can be left out."""
        design = self.card.architecture
        air = torch.full((1, design.in_channels, *[design.input_size] * 2), intensity_range(self.card.framing)[0])
        return bool(self.margins(air).max() < 0)

    def margins_of_anatomy(self, anatomy: Tensor) -> Tensor:
        return self._to_margins(self._run(lambda networks, part: networks.segmenter(part), anatomy))

    def style(self, windows: Tensor) -> Tensor:
        """(N, C, size, size) to the style means, (N, Z)."""
        return self._run(lambda networks, part: networks.style_encoder(part)[0], windows)

    def _painter(self, networks: Networks) -> Painter:
        with self._lock:
            if networks not in self._painters:
                self._painters[networks] = Painter(networks.decoder)
            return self._painters[networks]

    def begin_painting(self, anatomy: Tensor) -> Tensor:
        return self._run(lambda networks, part: self._painter(networks).begin(part), anatomy)

    def finish_painting(self, begun: Tensor, code: Tensor, moments: Moments) -> Tensor:
        """(1, C, h', w') in one style (Z,), as the networks take pictures. See `Painter.finish`."""
        return self._run(lambda networks, part: self._painter(networks).finish(part, code, moments), begun)
