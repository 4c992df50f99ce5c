"""RTSTRUCT and SEG, against plastimatch, dciodvfy and highdicom."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from phantoms import AXIAL, OBLIQUE, SAGITTAL, lesion, run, write_series, write_volume

import napari_cddsa as cddsa
from napari_cddsa.imaging.metrics import dice


def awkward_mask():
    mask = np.zeros((10, 40, 48), np.uint8)
    mask[2, 5:25, 5:25], mask[2, 9:21, 9:21], mask[2, 13:16, 13:16] = 1, 0, 1
    mask[3, 20, 30] = mask[3, 21, 31] = mask[0, :4, :6] = mask[-1, -3:, -5:] = 1
    mask[5:7, 8:30, 8:30] = np.random.default_rng(0).random((2, 22, 22)) < 0.55
    return mask


@pytest.fixture(params=[AXIAL, OBLIQUE, SAGITTAL], ids=["axial", "oblique", "sagittal"])
def exported(request, tmp_path):
    series = write_series(tmp_path / "series", lesion()[0], request.param)
    mask = write_volume(tmp_path / "mask.nrrd", awkward_mask(), request.param)
    for kind in ("rtstruct", "seg"):
        assert (
            run(
                "export",
                mask,
                "--image",
                series,
                "--format",
                kind,
                "--structure",
                "GTVnx",
                "--out",
                tmp_path / f"{kind}.dcm",
            )
            == 0
        )
    return tmp_path


def plastimatch_reads(tool, structures, grid, out, *flags):
    tool(
        "plastimatch",
        "convert",
        "--input",
        structures,
        "--fixed",
        grid,
        "--output-prefix",
        out,
        "--prefix-format",
        "nrrd",
        *flags,
    )
    return {path.stem: sitk.GetArrayFromImage(sitk.ReadImage(str(path))) for path in out.iterdir()}


@pytest.mark.parametrize("flags", [(), ("--xor-contours",)])
def test_plastimatch_reads_every_voxel_back(exported, tool, flags):
    found = plastimatch_reads(tool, exported / "rtstruct.dcm", exported / "mask.nrrd", exported / "read", *flags)
    assert np.count_nonzero(found["GTVnx"] != awkward_mask()) == 0


@pytest.mark.parametrize("kind", ["rtstruct", "seg"])
def test_dciodvfy_finds_no_new_error(exported, tool, kind):
    reports = [
        tool("dciodvfy", path).splitlines() for path in (exported / f"{kind}.dcm", exported / "series" / "1-0.dcm")
    ]
    assert {"RTStructureSet", "Segmentation"} & set(reports[0])
    assert {line for line in reports[0] if line.startswith("Error")} <= set(reports[1])


def test_highdicom_reads_the_seg_exactly(exported):
    highdicom = pytest.importorskip("highdicom")
    sources = sorted(map(pydicom.dcmread, (exported / "series").iterdir()), key=lambda each: each.InstanceNumber)
    seg = highdicom.seg.segread(exported / "seg.dcm")
    pixels = seg.get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in sources], ignore_spatial_locations=True, assert_missing_frames_are_empty=True
    )
    assert np.array_equal(pixels[..., 0], awkward_mask())
    assert seg.SeriesInstanceUID != sources[0].SeriesInstanceUID
    assert "Unapproved" in seg.SeriesDescription


@pytest.mark.parametrize("kind", ["rtstruct", "seg"])
def test_contours_are_read_onto_their_scan_only(exported, kind):
    assert np.array_equal(
        cddsa.read_mask(exported / f"{kind}.dcm", cddsa.read_scan(exported / "series")), awkward_mask()
    )
    with pytest.raises(cddsa.CddsaError, match="frame of reference"):
        cddsa.read_mask(exported / f"{kind}.dcm", cddsa.read_scan(write_series(exported / "other", lesion()[0])))


def test_structures_from_a_planning_system(shared, tool, tmp_path):
    folder = shared / "data" / "dicom-sarcoma"
    scan = cddsa.read_scan(folder / "series")
    cddsa.write_mask(np.zeros(scan.shape, np.uint8), scan, tmp_path / "grid.nrrd")
    theirs = plastimatch_reads(tool, folder / "rtstruct.dcm", tmp_path / "grid.nrrd", tmp_path / "read")
    assert len(theirs) == 2
    for name, mask in theirs.items():
        assert mask.any()
        assert dice(cddsa.read_mask(folder / "rtstruct.dcm", scan, name), mask) >= 0.99
