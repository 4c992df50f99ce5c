"""A loaded model."""

import os
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from napari_cddsa.core.card import FUNDUS_STRUCTURES, OutputRule, VolumeFraming
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress, Scan, no_progress
from napari_cddsa.files.authors_checkpoint import ImportOptions
from napari_cddsa.files.model_file import Weights, checksum
from napari_cddsa.files.models import DISC_FINDER, read_weights
from napari_cddsa.imaging.frames import Box, PhotographFrame, Region, VolumeFrame, tissue_window
from napari_cddsa.inference.disc import find_disc, no_disc
from napari_cddsa.inference.parallel import MOST_WORKERS, in_parallel
from napari_cddsa.inference.prediction import Encoding, Prediction
from napari_cddsa.inference.runner import Runner
from napari_cddsa.inference.views import PhotographView, View, VolumeView
from napari_cddsa.networks.cddsa import build_networks
from napari_cddsa.networks.hardware import choose_device
from napari_cddsa.networks.windows import to_input, to_pictures, unpad

Crop = Literal["auto", "none"] | Box
AIR_MARGIN = -12
LARGEST_CROP = 8
"""In sides of the photograph."""


class Adapter(Protocol):
    """Changes pictures on a model's grid before the model sees them."""

    checksum: str

    def adapt(self, view: View) -> View: ...


@cache
def disc_finder(device: str, exact: bool) -> Runner:
    return load_model(DISC_FINDER, device, exact=exact).runner


class Model:
    """A card, networks and a device. It keeps nothing about any image, so any thread may call it."""

    def __init__(self, weights: Weights, device: str = "auto", origin: object = None, exact: bool = False) -> None:
        self.card, self._exact = weights.card, exact
        self.checksum = weights.checksum or checksum(weights.tensors)
        networks = build_networks(self.card.architecture, weights.tensors, origin or self.card.name)
        self.runner = Runner(self.card, networks, choose_device(device), exact)

    @property
    def device(self) -> str:
        return str(self.runner.device)

    def warm(self) -> None:
        """Load and set up whatever the first scan will need."""
        if self.card.kind == "photograph":
            _ = disc_finder(self.device, self._exact).ignores_air, self.runner.ignores_air
        else:  # in the slices' workers, since the set-up is for one number of threads
            list(in_parallel(lambda _: self.runner.ignores_air, range(MOST_WORKERS), least_workers=1))

    def _box(self, scan: Scan, crop: Crop, disc_fraction: float) -> Box:
        if crop == "auto":
            disc = find_disc(disc_finder(self.device, self._exact), scan)
            return Box.around(*disc.centre, disc.side / disc_fraction)
        if crop == "none":
            return Box.whole(scan.shape)
        if not isinstance(crop, Box):
            raise CddsaError(f"crop={crop!r} is not known. Use 'auto' or 'none'.")
        if not scan.pixels[crop.inside(scan.shape)].size or crop.side > LARGEST_CROP * max(scan.shape):
            raise CddsaError(f"{scan.label}: the crop box does not fit the photograph. Move it onto the disc.")
        return crop

    def _view(self, scan: Scan, crop: Crop, region: Region | None) -> View:
        card = self.card
        if scan.kind != card.kind or len(scan.shape) != (3 if card.kind == "volume" else 2):
            raise CddsaError(
                f"{scan.label}: the model {card.name} takes a {card.kind}, and this is not one. Choose another."
            )
        if card.architecture.in_channels not in (1, 3):
            raise CddsaError(
                f"The model {card.name} takes {card.architecture.in_channels} input channels; only 1 and 3 work."
            )
        if not isinstance(card.framing, VolumeFraming):
            box = self._box(scan, crop, card.framing.disc_fraction)
            return PhotographView(scan, card, PhotographFrame(box, card.architecture.input_size, scan.shape))
        return VolumeView(scan, card, VolumeFrame.of(scan, card.framing, region))

    def encode(self, scan: Scan, crop: Crop = "auto") -> Encoding:
        """Anatomy and style, with no mask."""
        return Encoding(self._view(scan, crop, None), self.runner)

    def margins(self, view: View, progress: Progress = no_progress) -> Array:
        """(slices, S, h, w), positive inside each structure."""
        margins = np.full((view.count, len(self.card.structures), *view.grid), AIR_MARGIN, np.float32)
        step, on_cpu = self.runner.batch_size(*view.grid), self.device == "cpu"

        def fill(start: int) -> None:
            pictures = view.pictures(slice(start, start + step))
            # Asked in the worker: the first answer sets the networks up for the asker's number of threads.
            skips_air = on_cpu and view.has_air and self.runner.ignores_air
            window = tissue_window(pictures, self.card.architecture.input_size) if skips_air else (slice(None),) * 2
            if window:
                images = to_input(pictures[:, window[0], window[1]], self.card.framing)
                found = self.runner.margins(images, self.card.output.mirror_average)
                margins[start : start + step, :, window[0], window[1]] = found.numpy()

        starts = range(0, view.count, step)
        progress(0)
        with closing(in_parallel(fill, starts, least_workers=1)) as filled:
            for number, _ in enumerate(filled, 1):
                progress(number / len(starts))
        return margins

    def segment(
        self,
        scan: Scan,
        crop: Crop = "auto",
        region: Region | None = None,
        progress: Progress = no_progress,
        adapter: Adapter | None = None,
    ) -> Prediction:
        """Segment a photograph within `crop`, or a volume within `region`: three slices, in axial order."""
        view = self._view(scan, crop, region)
        seen = adapter.adapt(view) if adapter else view
        labels = view.labels(self.margins(seen, progress))
        if self.card.structures == FUNDUS_STRUCTURES:
            blank = np.ptp(view.pictures(slice(None)), axis=(0, 1, 2)).max() < 4
            if blank or not labels[view.frame.region].any():
                raise no_disc(scan)
        labels.flags.writeable = False
        return Prediction(seen, self.runner, labels)

    def paint(self, result: Encoding, code: ArrayLike, index: int = 0, muted: Collection[int] = ()) -> Tensor:
        """(1, C, h', w') on the padded grid, as the networks take pictures."""
        if result.runner is not self.runner and result.view.card != self.card:
            raise CddsaError(f"This result comes from another model than {self.card.name}. Segment the scan again.")
        values, size = np.asarray(code, np.float32), self.card.architecture.style_size
        if values.shape != (size,) or not np.isfinite(values).all():
            raise CddsaError(
                f"A style code of {self.card.name} is {size} finite numbers, and this has shape {values.shape}."
            )
        return result.easel.paint(tuple(values.tolist()), index, frozenset(muted))

    def restyle_slice(self, result: Encoding, code: ArrayLike, index: int = 0, muted: Collection[int] = ()) -> Array:
        """(h, w, 3) or (h, w) uint8. Once a slice's anatomy is known, only the decoder runs."""
        painted = unpad(self.paint(result, code, index, muted), result.view.grid)
        return np.asarray(to_pictures(painted, self.card.framing)[0])

    def restyle(self, result: Encoding, code: ArrayLike) -> Array:
        """Like the input, on the model's grid: (h, w, 3) or (slices, h, w) uint8."""
        first = self.restyle_slice(result, code)  # alone, since it works out the contrast that the others share
        rest = in_parallel(partial(self.restyle_slice, result, code), range(1, result.view.count), least_workers=1)
        return result.view.unstack(np.stack([first, *rest]))


def load_model(
    name: str | os.PathLike[str],
    device: str = "auto",
    structures: Sequence[str] = (),
    rule: OutputRule | None = None,
    exact: bool = False,
) -> Model:
    """Load a shipped model, one of our files, or the authors' `.pth`, for which `structures` and `rule` are meant.

    `exact` keeps to float32 where the model would take a quicker, reduced precision.
    """
    names = (structures,) if isinstance(structures, str) else tuple(structures)
    return Model(read_weights(name, ImportOptions(names, rule)), device, Path(name), exact)
