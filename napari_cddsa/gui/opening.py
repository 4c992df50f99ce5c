"""From files to layers: scans, and masks laid onto the scan that they belong to."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari.utils.notifications import show_warning
from qtpy.QtWidgets import QApplication

from napari_cddsa.core.card import FUNDUS_STRUCTURES, value_names
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Scan
from napari_cddsa.files import formats
from napari_cddsa.files.mask_folder import describe_mask
from napari_cddsa.files.masks import as_labels, read_mask
from napari_cddsa.files.pairing import MASK_ENDING, is_mask_file
from napari_cddsa.files.scans import check_exists, read_scan
from napari_cddsa.gui import layers
from napari_cddsa.gui.layers import LayerData, Viewer
from napari_cddsa.gui.shown import Shown
from napari_cddsa.gui.tasks import wait_for


class _Open(NamedTuple):
    shown: Shown
    options: dict[str, Any]


def _open_scans(viewer: Viewer | None) -> list[_Open]:
    """Uppermost first."""
    found = []
    for layer in reversed(layers.image_layers(viewer)) if viewer else ():
        with suppress(CddsaError):
            shown = layers.known_scan(layer) or (layer.source.path and wait_for(layers.scan_getter(layer), "Reading…"))
            if shown and layer.ndim == len(shown.shape):
                found.append(_Open(shown, layers.placement(layer)))
    return found


def _label_file(path: Path, scans: list[_Open]) -> list[LayerData]:
    """Onto the scan of its own name; failing that, onto the uppermost one that it fits; failing that, alone."""
    stem = MASK_ENDING.sub("", formats.stem_of(path)).casefold()
    namesakes = [each for each in scans if each.shown.scan.name.casefold() == stem]
    photograph = formats.suffix_of(path) in formats.PHOTOGRAPH
    names = describe_mask(path)[0] or (value_names(FUNDUS_STRUCTURES) if photograph else {})
    candidates = [each for each in namesakes or scans if (each.shown.scan.kind == "photograph") == photograph]
    if not candidates:
        own = read_scan(path)
        labels = read_mask(path, own) if photograph else as_labels(own.pixels, path)
        return [layers.mask_data(labels, Shown.upright(own), names, {**layers.geometry(own), "name": own.name})]
    faults = []
    for shown, options in candidates:
        try:
            return [
                layers.mask_data(read_mask(path, shown.scan), shown, names, {**options, "name": formats.stem_of(path)})
            ]
        except CddsaError as error:
            faults.append(error)
    raise faults[0]


def _structure_file(path: Path, scans: list[_Open]) -> list[LayerData]:
    """A layer a structure, since they may overlap. With no scan open, the one beside the file is opened too."""
    from napari_cddsa.files.dicom.grouping import Series
    from napari_cddsa.files.dicom.series import list_series, read_series
    from napari_cddsa.files.dicom.structures import StructureFile

    structures, added = StructureFile(path), []
    volumes = [each for each in scans if each.shown.scan.affine is not None]
    own = structures.own_series([header for each in volumes if isinstance(header := each.shown.scan.header, Series)])
    target = next((each for each in volumes if each.shown.scan.header in own), None)
    if target is None:
        with suppress(CddsaError):
            own = structures.own_series(list_series(path.parent))
        if len(own) == 1:
            scan = read_series(own[0].frames[0].path, own[0])
            target, added = _Open(Shown.upright(scan), layers.geometry(scan)), [layers.image_data(scan)]
    if not (target := target or next(iter(volumes), None)):
        raise CddsaError(f"{path}: contours are read onto a scan. Open their series first.")
    faults, shown, options = [], *target
    masks: list[LayerData] = []
    for number, name in enumerate(structures.names):
        try:
            colours = {"colormap": layers.mask_colours(number)}
            masks.append(layers.mask_data(structures.read(name, shown.scan), shown, {1: name}, {**options, **colours}))
        except CddsaError as error:
            faults.append(error)
    if faults and not masks:
        raise faults[0]
    for fault in faults:
        show_warning(str(fault))
    return added + masks


def _dicom_scan(path: Path) -> Scan | None:
    from napari_cddsa.files.dicom.series import choose_series, list_series, read_series
    from napari_cddsa.gui.series_chooser import ask_series

    found = wait_for(partial(list_series, path), "Sorting the DICOM files…")
    series = ask_series(found) if len(found) > 1 and QApplication.instance() else choose_series(path, found, None)
    return wait_for(partial(read_series, path, series), "Reading the series…") if series else None


def _is_structure_file(path: Path) -> bool:
    from napari_cddsa.files.dicom.studies import sort_into_studies

    return path.is_file() and bool(sort_into_studies([path]).structures)


def _is_mask(path: Path) -> bool:
    return is_mask_file(path) or (
        path.stem.upper().startswith(("ROI-", "GTV")) and formats.suffix_of(path) not in formats.PHOTOGRAPH
    )


def layers_for(paths: Sequence[Path], viewer: Viewer | None) -> list[LayerData]:
    """Scans come first. Several slices of one series open it once."""
    added: list[LayerData] = []
    scans: list[_Open] = []
    masks, read = [], set[Path]()
    for path in paths:
        check_exists(path)
        dicom = path.is_dir() or formats.may_be_dicom(path)
        if _is_structure_file(path) if dicom else _is_mask(path):
            masks.append(partial(_structure_file if dicom else _label_file, path))
        elif path not in read and (
            scan := _dicom_scan(path) if dicom else wait_for(partial(read_scan, path), "Reading…")
        ):
            added.append(wait_for(partial(layers.image_data, scan), "Reading…"))
            scans.insert(0, _Open(Shown.upright(scan), layers.geometry(scan)))
            read.update(frame.path for frame in getattr(scan.header, "frames", ()))
    scans += _open_scans(viewer) if masks else []
    return added + [layer for read_onto in masks for layer in wait_for(partial(read_onto, scans), "Reading the mask…")]


def open_into(viewer: Viewer, paths: Sequence[Path]) -> None:
    for data, options, kind in layers_for(paths, viewer):
        getattr(viewer, f"add_{kind}")(data, **options)
