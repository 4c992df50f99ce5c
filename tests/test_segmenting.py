"""The shipped models, through the API."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage
from skimage import data

import napari_cddsa as cddsa
from napari_cddsa.files.style_file import read_styles
from napari_cddsa.imaging.frames import Box
from napari_cddsa.imaging.metrics import dice

RETINA_DISC = (650, 225)
HEAD_LESION_LPS = (-30, -22, 22)


def test_the_cup_lies_in_the_disc_on_the_original_pixels(fundus, retina):
    result = fundus.segment(retina)
    assert result.labels.shape == retina.pixels.shape[:2]
    assert np.linalg.norm(np.subtract(ndimage.center_of_mass(result.labels > 0), RETINA_DISC)) < 40
    assert 0.2 < result.measurements["vertical_cdr"] < 0.75
    assert np.array_equal(result.labels, fundus.segment(retina).labels)
    assert fundus.restyle(result, result.style).shape == (*result.anatomy.shape[1:], 3)


@pytest.mark.parametrize(
    "change", [np.fliplr, np.rot90, lambda a: a[450:860, 30:440], lambda a: a[::3, ::3], lambda a: a[520:, 80:900]]
)
def test_the_disc_is_found_wherever_it_lies(fundus, retina, change):
    moved = fundus.segment(cddsa.Scan(np.ascontiguousarray(change(retina.pixels))))
    assert dice(moved.labels, change(fundus.segment(retina).labels)) > 0.88


@pytest.mark.parametrize(
    "picture", [np.zeros((300, 400, 3), np.uint8), np.full((300, 400, 3), 200, np.uint8), data.cat()]
)
def test_no_disc_gives_no_mask(fundus, picture):
    with pytest.raises(cddsa.NoDiscError):
        fundus.segment(cddsa.Scan(picture))


def test_a_box_off_the_picture_is_refused(fundus, retina):
    with pytest.raises(cddsa.CddsaError, match="box"):
        fundus.segment(retina, Box(5000, 5000, 100))


def test_the_sample_lesion_is_found_and_a_region_narrows_the_search(glioma, head):
    labels = glioma.segment(head).labels
    assert np.linalg.norm((head.affine @ (*ndimage.center_of_mass(labels), 1))[:3] - HEAD_LESION_LPS) < 8
    middle = round(ndimage.center_of_mass(labels)[0])
    narrowed = glioma.segment(head, region=(slice(middle, None), slice(None), slice(None))).labels
    assert narrowed[middle:].any()
    assert not narrowed[:middle].any()


@pytest.mark.parametrize("order", ["RAI", "PIL", "SLA"])
def test_the_stored_orientation_changes_nothing(glioma, head, tmp_path, order):
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(str(head.source)), order), str(tmp_path / "turned.nrrd"))
    turned = cddsa.read_scan(tmp_path / "turned.nrrd")
    cddsa.write_mask(glioma.segment(turned).labels, turned, tmp_path / "mask.nrrd")
    assert np.array_equal(cddsa.read_mask(tmp_path / "mask.nrrd", head), glioma.segment(head).labels)


def test_a_lesion_far_from_the_centre_is_not_ignored(glioma, head):
    wide = cddsa.Scan(np.pad(head.pixels, ((0, 0), (0, 250), (0, 300))), head.affine)
    assert dice(glioma.segment(wide).labels[:, : head.shape[1], : head.shape[2]], glioma.segment(head).labels) > 0.85


def test_a_bare_array_is_measured_in_voxels(glioma, head):
    assert set(glioma.segment(cddsa.Scan(head.pixels[20:26])).measurements) == {
        "volume_voxels",
        "longest_diameter_voxels",
    }


def test_running_out_of_gpu_memory_ends_on_the_cpu():
    """A stand-in GPU that never has room."""
    runner = cddsa.load_model("glioma-mri", "cpu").runner
    runner._placed, runner._batch_pixels, sizes = (torch.device("meta"), runner._on_cpu), 4 * 32 * 32, []

    def work(networks, part):
        sizes.append((part.device.type, len(part)))
        if part.is_meta:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return part + 1

    assert runner._run(work, torch.zeros(4, 1, 32, 32)).eq(1).all()
    assert sizes == [("meta", 4), ("meta", 2), ("meta", 1), *[("cpu", 1)] * 4]
    assert "CPU" in runner.notice


def test_styles_saved_with_the_earlier_glioma_weights_still_paint_alike(glioma, head):
    styles = read_styles(Path(__file__).parent / "stored" / "glioma-0.1.0.styles.json", glioma.checksum, glioma.card)
    result = glioma.encode(head)
    brightness = {style.name: glioma.restyle_slice(result, style.code, 22).mean() for style in styles}
    # As the weights of 0.1.0 painted them.
    assert brightness == pytest.approx({"dark": 43.8, "usual": 54.8, "bright": 76.0}, abs=9)
