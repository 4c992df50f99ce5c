"""Between a slice's mask and polygons, exactly. Points are (row, column), with pixel centres at whole numbers."""

import numpy as np
from scipy import ndimage

from napari_cddsa.core.scan import Array
from napari_cddsa.imaging.regions import bounding_box

STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))
"""East, south, west and north: each is a right turn from the one before."""


def _keyholes(padded: Array) -> Array:
    """Pixels with a cut along their left edge. A cut runs up from each hole until it leaves the shape."""
    cuts = np.zeros_like(padded)
    background, _ = ndimage.label(~padded, np.ones((3, 3)))
    for number, (rows, _) in enumerate(ndimage.find_objects(background)[1:], 2):
        row, column = rows.start - 1, int(np.argmax(background[rows.start] == number))
        while padded[row, column - 1] and padded[row, column]:
            cuts[row, column] = True
            row -= 1
    return cuts


def trace(mask: Array) -> list[Array]:
    """One polygon a shape, along pixel edges. A hole is joined to the outline by a cut of no width.

    Such keyholes give the same mask whether a reader fills polygons one by one or by XOR.
    """
    region = bounding_box(mask)
    if region is None:
        return []
    padded = np.pad(mask[region].astype(bool), 1)
    cuts = _keyholes(padded)
    sides = (
        (~np.roll(padded, 1, 0), (0, 0)),
        (~np.roll(padded, -1, 1) | np.roll(cuts, -1, 1), (0, 1)),
        (~np.roll(padded, -1, 0), (1, 1)),
        (~np.roll(padded, 1, 1) | cuts, (1, 0)),
    )
    edges = {
        (row, column, heading)
        for heading, (open_side, corner) in enumerate(sides)
        for row, column in (np.argwhere(padded & open_side) + corner).tolist()
    }
    polygons, waiting = [], set(edges)
    for edge in sorted(edges):
        corners = []
        while edge in waiting:
            waiting.remove(edge)
            row, column, heading = edge[0] + STEPS[edge[2]][0], edge[1] + STEPS[edge[2]][1], edge[2]
            edge = next(way for turn in (1, 0, 3) if (way := (row, column, (heading + turn) % 4)) in edges)
            if edge[2] != heading:
                corners.append((row, column))
        if corners:
            polygons.append(np.array(corners) + [span.start - 1.5 for span in region])
    return polygons


def _fill_one(polygon: Array, shape: tuple[int, ...]) -> Array:
    starts, ends = polygon, np.roll(polygon, -1, axis=0)
    first, stop = (
        np.ceil(pick(starts[:, 0], ends[:, 0])).clip(0, shape[0]).astype(int) for pick in (np.minimum, np.maximum)
    )
    edges = np.repeat(np.arange(len(polygon)), stop - first)
    rows = first[edges] + np.arange(len(edges)) - np.searchsorted(edges, edges)
    start, way = starts[edges], (ends - starts)[edges]
    columns = np.ceil(start[:, 1] + (rows - start[:, 0]) * way[:, 1] / way[:, 0]).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]


def fill(polygons: list[Array], shape: tuple[int, ...], always_xor: bool = False) -> Array:
    """The pixels whose centres lie inside. A polygon within another is a hole; ones that only overlap are joined."""
    mask = np.zeros(shape, bool)
    for inside in sorted((_fill_one(polygon, shape) for polygon in polygons), key=lambda each: -each.sum()):
        nested = always_xor or mask[inside].sum() > 0.9 * inside.sum()
        mask = mask ^ inside if nested else mask | inside
    return mask
