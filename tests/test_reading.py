"""Scans and masks in, and label files out."""

import json
import subprocess
import sys

import nibabel as nib
import npe2
import numpy as np
import pytest
import SimpleITK as sitk
from phantoms import OBLIQUE, SAGITTAL, lesion, write_photograph, write_series, write_volume
from scipy.spatial.transform import Rotation

import napari_cddsa as cddsa
from napari_cddsa.files.tables import read_table

MAY_OPEN = ("sheared", "single_slice")


def same_volume(scan, clean):
    """The same values at the same places, whatever the voxel order."""
    indices = np.vstack([np.indices(scan.shape).reshape(3, -1), np.ones(scan.pixels.size)])
    places = scan.affine @ indices
    there = np.linalg.solve(clean.affine, places).round()
    if scan.pixels.size != clean.pixels.size or np.abs(clean.affine @ there - places).max() > 0.05:
        return False
    return np.allclose(scan.pixels.ravel(), clean.pixels[tuple(there[:3].astype(int))], atol=0.01, rtol=0)


def test_every_awkward_input(shared, tmp_path):
    subprocess.run(
        [sys.executable, shared / "tools" / "make_awkward_inputs.py", tmp_path], check=True, capture_output=True
    )
    expected, wrong = json.loads((tmp_path / "expected.json").read_text()), {}
    for name, outcome in expected.items():
        try:
            scan = cddsa.read_scan(tmp_path / name)
        except cddsa.CddsaError as error:
            if not outcome.startswith("refuse"):
                wrong[name] = str(error)
            continue
        if outcome.startswith("refuse"):
            right = any(word in name for word in MAY_OPEN)
        elif (clean := cddsa.read_scan(tmp_path / outcome.removeprefix("same as "))).kind == "volume":
            right = same_volume(scan, clean)
        else:
            lossy = any(word in name.lower() for word in ("jpg", "jpeg", "ybr"))
            right = scan.shape == clean.shape and np.abs(scan.pixels.astype(int) - clean.pixels).mean() <= 3 * lossy
        if not right:
            wrong[name] = outcome
    assert (len(expected), wrong) == (108, {})


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("seed", range(4))
def test_a_mask_lines_up_with_its_source_in_another_reader(tmp_path, suffix, seed):
    image, mask = lesion(seed)
    direction = Rotation.random(random_state=seed).as_matrix() * (1, (-1) ** seed, 1)
    source = write_volume(tmp_path / "снимок 1" / "a.nii.gz", image, direction)
    scan = cddsa.read_scan(source)
    cddsa.write_mask(mask, scan, path := source.with_name(f"m{suffix}"))
    ours, theirs = sitk.ReadImage(str(path)), sitk.ReadImage(str(source))
    assert np.array_equal(sitk.GetArrayFromImage(ours), mask)
    assert np.allclose(
        ours.TransformIndexToPhysicalPoint((47, 39, 9)), theirs.TransformIndexToPhysicalPoint((47, 39, 9)), atol=1e-3
    )
    assert np.allclose((scan.affine @ (9, 39, 47, 1))[:3], theirs.TransformIndexToPhysicalPoint((47, 39, 9)), atol=1e-3)


@pytest.mark.parametrize("direction", [OBLIQUE, SAGITTAL])
def test_a_series_agrees_with_simpleitk_and_opens_from_one_slice(tmp_path, direction):
    image = lesion()[0]
    clean = cddsa.read_scan(write_volume(tmp_path / "clean.nrrd", image, direction))
    folder = write_series(tmp_path / "series", image, direction)
    assert same_volume(cddsa.read_scan(folder), clean)
    assert same_volume(cddsa.read_scan(folder / "1-3.dcm"), clean)


def test_a_sheared_stack_keeps_its_true_geometry(tmp_path):
    direction = np.array([[1, 0, 0], [0, 1, 0.3], [0, 0, 1]])
    scan = cddsa.read_scan(write_series(tmp_path / "s", lesion()[0], direction))
    cddsa.write_mask(lesion()[1], scan, tmp_path / "m.nii")
    assert np.allclose(nib.load(tmp_path / "m.nii").affine @ (0, 0, 9, 1), (20, -7 - 0.3 * 27, 31 + 27, 1), atol=1e-3)


def test_several_series_are_named_without_the_patient(tmp_path):
    write_series(tmp_path, lesion(0)[0], SeriesDescription="T1 Secret")
    write_series(tmp_path, lesion(1)[0], SeriesNumber=2, SeriesDescription="FLAIR")
    with pytest.raises(cddsa.CddsaError, match=r"(?s)T1.*FLAIR") as caught:
        cddsa.read_scan(tmp_path)
    assert "Secret" not in str(caught.value)
    assert np.array_equal(cddsa.read_scan(tmp_path, series="flair").pixels, lesion(1)[0])


def test_a_mask_in_another_voxel_order_is_turned_and_a_distant_one_refused(tmp_path):
    image, mask = lesion()
    scan = cddsa.read_scan(write_volume(tmp_path / "a.nii", image, OBLIQUE))
    turned = sitk.DICOMOrient(sitk.ReadImage(str(write_volume(tmp_path / "m.nii", mask, OBLIQUE))), "IRA")
    sitk.WriteImage(turned, str(tmp_path / "turned.nrrd"))
    assert np.array_equal(cddsa.read_mask(tmp_path / "turned.nrrd", scan), mask)
    with pytest.raises(cddsa.CddsaError, match="overlap"):
        cddsa.read_mask(write_volume(tmp_path / "far.nii", mask, origin=(900.0, 0.0, 0.0)), scan)


def test_an_input_is_never_overwritten(tmp_path):
    scan = cddsa.read_scan(write_volume(tmp_path / "a.nii", lesion()[0]))
    with pytest.raises(cddsa.CddsaError, match="input"):
        cddsa.write_mask(lesion()[1], scan, tmp_path / "a.nii")


@pytest.mark.parametrize("values", [(0, 1, 2), (255, 128, 0), (0, 128, 255)])
def test_fundus_mask_spellings(tmp_path, values):
    labels = np.zeros((40, 50), np.uint8)
    labels[10:30, 10:30], labels[15:25, 15:25] = 1, 2
    scan = cddsa.Scan(np.zeros((40, 50, 3), np.uint8))
    assert np.array_equal(cddsa.read_mask(write_photograph(tmp_path / "m.png", np.uint8(values)[labels]), scan), labels)


@pytest.mark.parametrize(
    "text",
    [
        "image,mask\na b.nii,m.nii\n",
        "\ufeffImage;MASK\r\n\r\na b.nii;m.nii\r\n;\r\n",
        'My list\n\nimage path\tmask\n"a b.nii"\t m.nii',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read_table(tmp_path / "t.csv", ("image", "mask")) == [{"image": "a b.nii", "mask": "m.nii"}]


def test_importing_the_package_loads_neither_torch_nor_qt():
    code = "import sys, napari_cddsa, napari_cddsa.gui.reader, napari_cddsa.cli.main; "
    code += "print({'torch', 'qtpy', 'napari'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_command_of_the_manifest_imports():
    manifest = npe2.PluginManifest.from_distribution("napari-cddsa")
    manifest.validate_imports()
    assert [each.display_name for each in manifest.contributions.widgets] == ["Segment", "Styles", "Review"]
