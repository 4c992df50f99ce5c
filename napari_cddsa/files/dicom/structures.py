"""Reading RTSTRUCT and DICOM SEG onto a scan's grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from scipy import ndimage

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.dicom import frames as headers
from napari_cddsa.files.dicom.grouping import Series, group_by
from napari_cddsa.imaging.outlines import fill
from napari_cddsa.imaging.regions import bounding_box

SAME_PLANE_MM = 0.05
ON_GRID_SLICES = 0.1
PARALLEL = 0.9999
TIE_BREAK = 1e-3


@dataclass(frozen=True, eq=False)
class _Plane:
    mask: Array
    origin: Array
    steps: Array
    """(3, 2): to the next row and to the next column."""


def _unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def _parallel_axis(normal: Array, affine: Array) -> int | None:
    cosines = np.abs([_unit(row) @ normal for row in np.linalg.inv(affine[:3, :3])])
    return int(cosines.argmax()) if cosines.max() > PARALLEL else None


def _depth(normal: Array, points: Array, affine: Array, stated: float | None) -> Array:
    """The vector across the slab that each plane stands for. `points` has one point on each plane of the file."""
    gaps = np.diff(np.sort(points @ normal))
    gaps = gaps[gaps > SAME_PLANE_MM]
    axis = _parallel_axis(normal, affine)
    if axis is None:
        return normal * (stated or (gaps.min() if gaps.size else np.linalg.norm(affine[:3, :3], axis=0).max()))
    slice_mm = abs(affine[:3, axis] @ normal)
    indices = np.linalg.solve(affine[:3, :3], (points - affine[:3, 3]).T)[axis]
    # Planes on the scan's own slices mean just those slices, however few of them are drawn.
    on_grid = np.abs(indices - indices.round()).max() < ON_GRID_SLICES
    thickness = stated or (slice_mm if on_grid or not gaps.size else np.median(gaps[gaps < 1.5 * gaps.min()]))
    return np.asarray(affine[:3, axis] * thickness / slice_mm)


def _stamp(plane: _Plane, depth: Array, affine: Array, mask: Array) -> None:
    """Mark the voxels whose centres lie in the plane's slab."""
    extent = bounding_box(plane.mask)
    if extent is None:
        return
    own = np.eye(4)
    own[:3] = np.column_stack([depth, plane.steps, plane.origin + TIE_BREAK * depth])
    corners = np.array(list(product((-0.5, 0.5), *((span.start - 0.5, span.stop - 0.5) for span in extent), (1,))))
    reached = np.linalg.solve(affine, own @ corners.T)[:3]
    low = np.floor(reached.min(1)).clip(0, mask.shape).astype(int)
    target = mask[tuple(map(slice, low, (np.ceil(reached.max(1)) + 1).clip(0, mask.shape).astype(int)))]
    if target.size:
        mapping = np.linalg.solve(own, affine)
        mapping[:3, 3] += mapping[:3, :3] @ low
        source = plane.mask[None].astype(np.uint8)
        target |= ndimage.affine_transform(source, mapping, output_shape=target.shape, order=0, mode="grid-constant")


def _contours(roi: Dataset) -> list[tuple[Array, bool]]:
    items = [item for item in roi.get("ContourSequence", ()) if "CLOSED" in item.ContourGeometricType]
    points = [headers.numbers(item, "ContourData").reshape(-1, 3) for item in items]
    return [
        (each, "XOR" in item.ContourGeometricType) for each, item in zip(points, items, strict=True) if len(each) > 2
    ]


def _area_vector(points: Array) -> Array:
    return np.asarray(np.cross(points - points[0], np.roll(points, -1, axis=0) - points[0]).sum(0))


def _contour_planes(contours: list[tuple[Array, bool]], normal: Array, scan: Scan) -> Iterator[_Plane]:
    assert scan.affine is not None
    assert scan.spacing is not None
    axis = _parallel_axis(normal, scan.affine)
    if axis is None:  # drawn on a series at another angle: fill them on a finer grid of their own
        steps = np.linalg.svd(normal[None])[2][1:].T * min(scan.spacing) / 2
    else:
        steps = np.delete(scan.affine[:3, :3], axis, axis=1)
    across = normal if axis is None else scan.affine[:3, axis]
    to_grid = np.linalg.inv(np.column_stack([across, steps]))
    corners = scan.affine[:3, :3] @ (np.array(list(product((0, 1), repeat=3))) * scan.shape).T
    limits = (to_grid @ corners)[1:]
    levels = np.array([points.mean(0) @ normal for points, _ in contours])
    order = np.argsort(levels)
    for members in np.split(order, np.flatnonzero(np.diff(levels[order]) > SAME_PLANE_MM) + 1):
        indices = [(contours[n][0] - scan.affine[:3, 3]) @ to_grid.T for n in members]
        joined = np.concatenate(indices)
        low, high = (
            np.clip(ends, limits.min(1) - 1, limits.max(1) + 1) for ends in (joined[:, 1:].min(0), joined[:, 1:].max(0))
        )
        low = np.floor(low)
        shape = tuple((np.ceil(high) - low + 1).astype(int))
        mask = fill([each[:, 1:] - low for each in indices], shape, always_xor=contours[members[0]][1])
        yield _Plane(mask, scan.affine[:3, 3] + across * joined[:, 0].mean() + steps @ low, steps)


def _rtstruct_planes(dataset: Dataset, number: int, scan: Scan) -> tuple[Iterator[_Plane], Array] | None:
    assert scan.affine is not None
    rois = {int(roi.ReferencedROINumber): _contours(roi) for roi in dataset.ROIContourSequence}
    if not rois.get(number):
        return None
    normal = _unit(max((_area_vector(points) for points, _ in rois[number]), key=np.linalg.norm))
    flat = [points.mean(0) for roi in rois.values() for points, _ in roi if np.ptp(points @ normal) < 4 * SAME_PLANE_MM]
    depth = _depth(normal, np.array(flat or [rois[number][0][0][0]]), scan.affine, None)
    return _contour_planes(rois[number], normal, scan), depth


def _seg_planes(path: Path, dataset: Dataset, number: int, scan: Scan) -> tuple[Iterator[_Plane], Array] | None:
    assert scan.affine is not None
    if not headers.is_whole(path, dataset):
        raise formats.cut_short(path)
    frames = list(headers.frames_of(path, dataset))
    formats.check_size(path, (len(frames), dataset.Rows, dataset.Columns), formats.MAX_VOXELS)
    values = dataset.pixel_array.reshape(len(frames), dataset.Rows, dataset.Columns)
    if dataset.SegmentationType == "LABELMAP":
        own, masks = frames, values == number
    else:
        own = group_by(frames, lambda frame: frame.group("SegmentIdentificationSequence").ReferencedSegmentNumber).get(
            number, []
        )
        masks = values > dataset.get("MaximumFractionalValue", 0) / 2
    if not own:
        return None
    stated = headers.numbers(own[0].group("PixelMeasuresSequence"), "SpacingBetweenSlices")
    points = np.array([frame.position for frame in frames])
    depth = _depth(own[0].directions[:, 0], points, scan.affine, abs(stated[0]) if stated.size else None)
    return (_Plane(masks[frame.index], frame.position, frame.directions[:, 1:] * frame.spacing) for frame in own), depth


class StructureFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with formats.reading(path, "RTSTRUCT or DICOM SEG"):
            self.dataset = dataset = headers.read_header(path)
            if dataset.get("SOPClassUID") not in headers.STRUCTURE_CLASSES:
                raise CddsaError(f"{path}: this is not a mask, an RTSTRUCT or a DICOM SEG. Choose another file.")
            if "SegmentSequence" in dataset:
                frame = dataset.get("FrameOfReferenceUID")
                items = [(item.SegmentNumber, item.SegmentLabel, frame) for item in dataset.SegmentSequence]
            else:
                if "RTROIObservationsSequence" not in dataset:  # it comes after the contours
                    raise formats.cut_short(path)
                rois = dataset.StructureSetROISequence
                items = [(item.ROINumber, item.get("ROIName"), item.ReferencedFrameOfReferenceUID) for item in rois]
        self._items: dict[str, tuple[int, str]] = {}
        for number, label, frame in items:
            name = headers.without_identity(dataset, label) or f"structure {number}"
            if number:
                self._items[f"{name} ({number})" if name in self._items else name] = int(number), frame

    @property
    def names(self) -> list[str]:
        return list(self._items)

    @property
    def frames_of_reference(self) -> set[str]:
        return {frame for _, frame in self._items.values()}

    @property
    def referenced_series(self) -> set[str]:
        frames = self.dataset.get("ReferencedFrameOfReferenceSequence", ())
        studies = (study for frame in frames for study in frame.get("RTReferencedStudySequence", ()))
        listed = [series for study in studies for series in study.get("RTReferencedSeriesSequence", ())]
        return {
            series.get("SeriesInstanceUID") for series in (*listed, *self.dataset.get("ReferencedSeriesSequence", ()))
        }

    def own_series(self, found: Sequence[Series]) -> list[Series]:
        """Those that it names or, failing that, those in its frame of reference."""
        named = [each for each in found if each.dataset.get("SeriesInstanceUID") in self.referenced_series]
        return named or [each for each in found if each.dataset.get("FrameOfReferenceUID") in self.frames_of_reference]

    def match(self, name: str | None) -> str:
        found = self.names if name is None else [each for each in self.names if each.casefold() == name.casefold()]
        if name in self._items or len(found) == 1:
            return name if name in self._items else found[0]
        cause = f"it holds {len(found)} structures" if name is None else f"it has no structure '{name}'"
        raise CddsaError(f"{self.path}: {cause}. Choose one with --structure: {', '.join(self.names)}.")

    def read(self, name: str | None, scan: Scan) -> Array:
        name = self.match(name)
        number, frame = self._items[name]
        if scan.affine is None:
            raise CddsaError(f"{self.path}: {scan.label} has no place in the patient. Open the scan from its file.")
        if isinstance(scan.header, Series) and frame != scan.header.dataset.get("FrameOfReferenceUID", frame):
            raise CddsaError(
                f"{self.path}: '{name}' was drawn in another frame of reference than {scan.label}. Open its own series."
            )
        mask = np.zeros(scan.shape, np.uint8)
        with formats.reading(self.path, "RTSTRUCT or DICOM SEG"):
            if "SegmentSequence" in self.dataset:
                found = _seg_planes(self.path, self.dataset, number, scan)
            else:
                found = _rtstruct_planes(self.dataset, number, scan)
            drawn = False
            for plane in found[0] if found else ():
                drawn = drawn or "SegmentSequence" not in self.dataset or bool(plane.mask.any())
                _stamp(plane, found[1], scan.affine, mask)  # type: ignore[index]
        if drawn and not mask.any():
            raise CddsaError(f"{self.path}: '{name}' does not overlap {scan.label}. Check that they belong together.")
        return mask


def read_structure(path: Path, scan: Scan, name: str | None = None) -> Array:
    return StructureFile(path).read(name, scan)
