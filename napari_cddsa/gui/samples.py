"""napari's sample hooks."""

from napari_cddsa.files.samples import head_path, retina_path
from napari_cddsa.files.scans import read_scan
from napari_cddsa.gui.layers import LayerData, image_data


def retina() -> list[LayerData]:
    return [image_data(read_scan(retina_path()))]


def head() -> list[LayerData]:
    return [image_data(read_scan(head_path()))]
