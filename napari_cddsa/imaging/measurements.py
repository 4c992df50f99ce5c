"""What a clinician reads off a mask."""

import numpy as np
from scipy import ndimage

from napari_cddsa.core.card import CUP, FUNDUS_STRUCTURES, Structure
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.imaging.orientation import Orientation
from napari_cddsa.imaging.regions import bounding_box, islands, structure_mask

Measurements = dict[str, float]
EDGE_MIDPOINTS = np.array([[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]])


def _extent(mask: Array, axis: int) -> int:
    filled = np.flatnonzero(mask.any(axis=1 - axis))
    return int(filled[-1] - filled[0] + 1) if filled.size else 0


def _fundus(labels: Array) -> Measurements:
    region = bounding_box(labels)
    if region is None:
        return {}
    disc, cup = labels[region] > 0, labels[region] == CUP
    # Rim widths lie on the lines through the cup's centre. Which side is nasal depends on the eye.
    row, column = np.argwhere(cup if cup.any() else disc).mean(0).round().astype(int)
    rim = disc & ~cup
    rims = {
        "top": rim[:row, column],
        "bottom": rim[row:, column],
        "left": rim[row, :column],
        "right": rim[row, column:],
    }
    return {
        "vertical_cdr": _extent(cup, 0) / _extent(disc, 0),
        "horizontal_cdr": _extent(cup, 1) / _extent(disc, 1),
        "area_ratio": float(cup.sum() / disc.sum()),
        **{f"rim_{side}_px": float(line.sum()) for side, line in rims.items()},
        "disc_height_px": float(_extent(disc, 0)),
    }


def longest_diameter(plane: Array, steps: Array) -> float:
    """Of any one island, from edge to edge. The columns of `steps` are one row's and one column's displacement."""
    from scipy.spatial import ConvexHull, distance  # slow to import, and photographs do without

    numbered, _ = islands(plane)
    longest = 0.0
    for number, region in enumerate(ndimage.find_objects(numbered), 1):
        if np.linalg.norm(np.abs(steps) @ [span.stop - span.start for span in region]) > longest:
            island = numbered[region] == number
            rows = np.flatnonzero(island.any(1))
            ends = np.concatenate([island[rows].argmax(1), island.shape[1] - 1 - island[rows, ::-1].argmax(1)])
            points = (np.column_stack([np.tile(rows, 2), ends])[:, None] + EDGE_MIDPOINTS).reshape(-1, 2)
            longest = max(longest, float(distance.pdist(points[ConvexHull(points).vertices] @ steps.T).max()))
    return longest


def _volume(mask: Array, scan: Scan) -> Measurements:
    orientation = Orientation.of(scan)
    axial = orientation.to_axial(mask[bounding_box(mask) or (slice(0, 1),) * 3])
    signs = [-1 if axis in orientation.flipped else 1 for axis in range(3)]
    steps = np.eye(3) if scan.affine is None else scan.affine[:3, list(orientation.axes)] * signs
    diameter = max(longest_diameter(plane, steps[:, 1:]) for plane in axial)
    size = float(np.count_nonzero(axial) * abs(np.linalg.det(steps)))
    if scan.affine is None:
        return {"volume_voxels": size, "longest_diameter_voxels": diameter}
    return {"volume_ml": size / 1000, "longest_axial_diameter_mm": diameter}


def measure(labels: Array, scan: Scan, structures: tuple[Structure, ...]) -> Measurements:
    """Keys end in their unit. With several structures, they start with the structure's name."""
    if structures == FUNDUS_STRUCTURES:
        return _fundus(labels)
    results = {}
    for structure in structures:
        mask = structure_mask(labels, structure.values)
        values = _volume(mask, scan) if scan.kind == "volume" else {"area_px": float(mask.sum())}
        prefix = f"{structure.name} " if len(structures) > 1 else ""
        results.update({prefix + key: value for key, value in values.items()})
    return results


def describe(key: str, value: float) -> tuple[str, str]:
    """A measurement's name and value, for people."""
    name, _, unit = key.rpartition("_")
    if unit in ("ml", "mm", "px", "voxels"):
        text = f"{value:.{ {'ml': 2, 'mm': 1}.get(unit, 0) }f} {unit}"
    else:
        name, text = key.replace("cdr", "cup-to-disc"), f"{value:.2f}"
    name = name.replace("assd", "ASSD").replace("dice_to", "Dice to")
    return name[0].upper() + name[1:].replace("_", " "), text
