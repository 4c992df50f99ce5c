"""Cutting a moved, turned and zoomed window from a prepared case."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.frames import Box, resize
from napari_cddsa.imaging.regions import bounding_box
from napari_cddsa.training.recipe import Augmentation


@dataclass(frozen=True)
class Window:
    row: float
    column: float
    side: float
    angle: float = 0
    aspect: float = 1
    mirrored: bool = False
    repeat_edge: bool = True


def random_window(
    random: np.random.Generator, centre: Array, side: float, augmentation: Augmentation, repeat_edge: bool
) -> Window:
    side /= math.exp(random.uniform(*np.log(augmentation.zoom)))
    row, column = centre + random.uniform(-1, 1, 2) * augmentation.shift * side
    angle = math.radians(random.uniform(-1, 1) * augmentation.rotation_degrees)
    aspect = math.exp(random.uniform(-1, 1) * augmentation.stretch)
    return Window(row, column, side, angle, aspect, augmentation.flip and random.random() < 0.5, repeat_edge)


def tight_crop(random: np.random.Generator, plane: Array, centre: Array) -> tuple[Array, Array]:
    """What a user who crops close to the disc would leave, and the centre within it."""
    extent = bounding_box(plane[..., -1])
    if extent is None:
        return plane, centre
    spans = []
    for span in extent:
        before, after = (random.uniform(0.04, 0.6, 2) * (span.stop - span.start)).astype(int)
        spans.append(slice(max(span.start - before, 0), span.stop + after))
    return plane[tuple(spans)], centre - [span.start for span in spans]


def cut_window(plane: Array, window: Window, size: int) -> tuple[Tensor, Tensor]:
    """From (h, w, C + 1) uint8 to a picture (C, size, size) in [0, 1] and its mask (size, size)."""
    cosine, sine = math.cos(window.angle), math.sin(window.angle)
    reach = window.side * (abs(cosine) + abs(sine)) * max(window.aspect, 1 / window.aspect) + 4
    on_plane = np.clip((window.row, window.column), 0, plane.shape[:2])
    rows, columns = Box.around(on_plane[0], on_plane[1], reach).inside(plane.shape)
    part = plane[rows, columns]
    height, width = part.shape[:2]
    picture = np.ascontiguousarray(part[..., :-1] if part.shape[2] > 2 else part[..., 0])
    if window.side > 1.4 * size:  # sampling alone would alias
        picture = resize(picture, tuple(max(round(length * size / window.side), 2) for length in (height, width)))
    across, down = window.side * window.aspect * (-1 if window.mirrored else 1), window.side / window.aspect
    matrix = [
        [cosine * across / width, -sine * down / width, 2 * (window.column - columns.start) / width - 1],
        [sine * across / height, cosine * down / height, 2 * (window.row - rows.start) / height - 1],
    ]
    grid = functional.affine_grid(torch.tensor([matrix], dtype=torch.float32), [1, 1, size, size], align_corners=False)
    source = torch.from_numpy(np.atleast_3d(picture).astype(np.float32) / 255).permute(2, 0, 1)[None]
    image = functional.grid_sample(source, grid, "bicubic", "border" if window.repeat_edge else "zeros", False)
    mask = functional.grid_sample(
        torch.from_numpy(part[..., -1].astype(np.float32))[None, None], grid, "nearest", "zeros", False
    )
    return image[0].clamp_(0, 1), mask[0, 0].to(torch.uint8)
