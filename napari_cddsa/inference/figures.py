"""The paper's kinds of figure, as captioned grids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.pictures import COMPARISON, Cell, captioned_grid, colour_of, diverging, outlined
from napari_cddsa.inference.inspection import Inspection, inspect
from napari_cddsa.inference.model import Model
from napari_cddsa.inference.prediction import Encoding

DIFFERENCE_GAIN = 4


class Subject(NamedTuple):
    result: Encoding
    slice_number: int = 0

    @property
    def picture(self) -> Array:
        return np.asarray(np.rint(self.result.view.picture(self.slice_number)), np.uint8)


def _with_masks(picture: Array, masks: Array, earlier: Sequence[Array] = ()) -> Array:
    own = [(mask, colour_of(len(masks) - n)) for n, mask in enumerate(masks)]
    return outlined(picture, [*((mask, COMPARISON) for mask in earlier), *own], picture.shape[:2])


def inspection_cells(found: Inspection) -> list[Cell]:
    return [
        (found.reconstruction, f"reconstruction, {found.psnr:.1f} dB"),
        (np.minimum(found.difference, 255 // DIFFERENCE_GAIN) * DIFFERENCE_GAIN, f"difference x{DIFFERENCE_GAIN}"),
        (_with_masks(found.restyled, found.masks_again, list(found.masks)), f"restyled, Dice {found.dice:.3f}"),
    ]


def _channels(anatomy: Array, captions: Sequence[str]) -> list[Cell]:
    return [(diverging(channel), caption) for channel, caption in zip(anatomy, captions, strict=True)]


def anatomy_figure(model: Model, subject: Subject, code: Array) -> Image.Image:
    """The anatomy above, and below it the anatomy of the restyled picture."""
    found = inspect(model, subject.result, code, subject.slice_number)
    anatomy = subject.result.slice_anatomy(subject.slice_number)[0].numpy()
    first = [
        (_with_masks(found.original, found.masks), "image"),
        *_channels(anatomy, [f"anatomy {n + 1}" for n in range(len(anatomy))]),
    ]
    second = [
        inspection_cells(found)[2],
        *_channels(found.anatomy_again, [f"again, drift {drift:.3f}" for drift in found.drift]),
    ]
    return captioned_grid(
        first + second, len(first), f"{model.card.name}: anatomy before and after restyling (synthetic)", 136
    )


def reconstruction_figure(model: Model, subject: Subject, code: Array) -> Image.Image:
    found = inspect(model, subject.result, code, subject.slice_number)
    cells = [(_with_masks(found.original, found.masks), "image"), *inspection_cells(found)]
    return captioned_grid(cells, 4, f"{model.card.name}: reconstruction and restyling (synthetic)", 256)


def gallery_figure(model: Model, subject: Subject, styles: Sequence[tuple[str, Array]]) -> Image.Image:
    cells = [(model.restyle_slice(subject.result, code, subject.slice_number), name) for name, code in styles]
    return captioned_grid(
        [(subject.picture, "image"), *cells], 5, f"{model.card.name}: one anatomy in other styles (synthetic)"
    )


def swap_figure(model: Model, subjects: Sequence[Subject]) -> Image.Image:
    """Images go by number, since a file's name may be a patient's."""
    cells = [
        (np.zeros((1, 1), np.uint8), ""),
        *((each.picture, f"style of image {n}") for n, each in enumerate(subjects, 1)),
    ]
    for n, own in enumerate(subjects, 1):
        cells.append((own.picture, f"anatomy of image {n}"))
        for m, other in enumerate(subjects, 1):
            cells.append(
                (model.restyle_slice(own.result, other.result.style, own.slice_number), f"anatomy {n}, style {m}")
            )
    return captioned_grid(cells, len(subjects) + 1, f"{model.card.name}: anatomy by style (synthetic)", 160)


def two_models_figure(pairs: Sequence[tuple[Model, Subject]]) -> Image.Image:
    columns = 2 + max(model.card.architecture.anatomy_channels for model, _ in pairs)
    cells: list[Cell] = []
    for model, subject in pairs:
        found = inspect(model, subject.result, subject.result.style, subject.slice_number)
        anatomy = subject.result.slice_anatomy(subject.slice_number)[0].numpy()
        cells += [
            (_with_masks(found.original, found.masks), model.card.name),
            (found.reconstruction, f"rebuilt, {found.psnr:.1f} dB"),
        ]
        cells += _channels(anatomy, [f"anatomy {n + 1}" for n in range(len(anatomy))])
        cells += [(np.zeros((1, 1), np.uint8), "")] * (-len(cells) % columns)
    return captioned_grid(cells, columns, "Two models on one image (reconstructions are synthetic)", 124)
