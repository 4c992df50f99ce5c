"""`cddsa segment`, `augment` and `translate`."""

import json
import shutil

import numpy as np
import pydicom
import pytest
import torch
from phantoms import (
    lesion,
    read_volume,
    rows_of,
    run,
    write_cases,
    write_photograph,
    write_series,
    write_translator,
    write_volume,
)
from PIL import Image
from skimage import data

import napari_cddsa as cddsa
from napari_cddsa.translation.networks import PATCH_SIDE, SelfSupervision, patches
from napari_cddsa.translation.translator import load_translator

GLIOMA = ("--model", "glioma-mri")


@pytest.fixture
def photographs(tmp_path, retina):
    for name, step in (("a", 3), ("b", 4)):
        write_photograph(tmp_path / "in" / name / "eye.png", retina.pixels[::step, ::step])
    return tmp_path / "in"


def test_one_failure_stops_nothing_and_namesakes_stay_apart(photographs, tmp_path, capsys):
    write_photograph(photographs / "cat.png", data.cat())
    write_volume(photographs / "head.nii.gz", lesion()[0])
    assert run("segment", photographs, tmp_path / "absent.png", "--out", tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("no optic disc", "needs your choice", "no such file"))
    assert [row["mask"] for row in rows_of(tmp_path / "out" / "measurements.csv")] == [
        "a_eye_mask.png",
        "b_eye_mask.png",
    ]
    mask = Image.open(tmp_path / "out" / "b_eye_mask.png")
    assert (mask.mode, mask.size, np.unique(mask).tolist()) == ("P", (353, 353), [0, 1, 2])


def test_namesakes_of_separate_runs_stay_apart(photographs, tmp_path):
    for name in "aba":
        assert run("segment", photographs / name / "eye.png", "--out", tmp_path / "out") == 0
    assert {path.name: Image.open(path).width for path in (tmp_path / "out").glob("*.png")} == {
        "eye_mask.png": 471,
        "b_eye_mask.png": 353,
    }


def test_a_rerun_skips_redoes_and_keeps(photographs, retina, capsys):
    def again(*options):
        assert run("segment", photographs, "--out", photographs / "out", *options) == 0
        return capsys.readouterr().out

    assert "2 written" in again()
    assert "2 unchanged" in again()
    write_photograph(photographs / "a" / "eye.png", retina.pixels[::2, ::2])
    assert "1 written, 1 unchanged" in again()
    edited = write_photograph(
        photographs / "out" / "a_eye_mask.png", np.pad(np.ones((6, 6), np.uint8), 350)
    ).read_bytes()
    write_photograph(photographs / "a" / "eye.png", retina.pixels[::2, ::-2])
    assert "1 kept" in again()
    assert (photographs / "out" / "a_eye_mask.png").read_bytes() == edited
    assert rows_of(photographs / "out" / "measurements.csv")[0]["disc_height_px"] == "6.0"


def test_someone_elses_mask_is_not_overwritten(photographs):
    own = write_photograph(photographs / "a" / "eye_mask.png", np.zeros((4, 4), np.uint8))
    assert run("segment", photographs / "a", "--out", photographs / "a") == 1
    assert Image.open(own).size == (4, 4)


def test_a_name_is_not_a_formula(photographs, tmp_path):
    shutil.move(photographs / "b" / "eye.png", photographs / "=1+1.png")
    run("segment", photographs / "=1+1.png", "--out", tmp_path / "out")
    assert rows_of(tmp_path / "out" / "measurements.csv")[0]["case"] == "'=1+1"


def test_dicom_folders_to_rtstruct(tmp_path, head, capsys):
    for name in ("p1", "p2"):
        write_series(tmp_path / "in" / name, head.pixels[20:27, ::-1, ::-1], spacing=(1, 1, 4))
    study = pydicom.dcmread(tmp_path / "in" / "p2" / "1-0.dcm").StudyInstanceUID
    write_series(tmp_path / "in" / "p2", lesion()[0], SeriesNumber=2, SeriesDescription="DWI", StudyInstanceUID=study)
    command = ("segment", tmp_path / "in", "--out", tmp_path / "out", *GLIOMA, "--format", "rtstruct")
    assert run(*command) == 1
    assert "2: DWI" in capsys.readouterr().err
    assert run(*command, "--series", "t2") == 0
    found = sorted((tmp_path / "out").glob("*p2_rtstruct.dcm"))
    roi = pydicom.dcmread(found[0]).StructureSetROISequence[0]
    assert (roi.ROIName, roi.ROIGenerationAlgorithm) == ("FLAIR abnormality", "AUTOMATIC")
    assert not any(word in (tmp_path / "out" / "measurements.csv").read_text() for word in ("Secret", "778899"))


def test_torchrun_splits_the_list(photographs, tmp_path, torchrun):
    torchrun("segment", photographs, "--out", tmp_path / "out")
    assert len(rows_of(tmp_path / "out" / "measurements.csv")) == 2


def test_augment_is_seeded_marked_and_changes_the_crop_only(photographs, tmp_path):
    for out, seed in (("x", 1), ("y", 1), ("z", 2)):
        assert run("augment", photographs / "a", "--out", tmp_path / out, "--count", 2, "--seed", seed) == 0
    x, y, z = (cddsa.read_scan(tmp_path / out / "image" / "eye_synthetic_02.png") for out in "xyz")
    assert x.synthetic
    assert np.array_equal(x.pixels, y.pixels)
    assert not np.array_equal(x.pixels, z.pixels)
    rows = np.flatnonzero((x.pixels != cddsa.read_scan(photographs / "a" / "eye.png").pixels).any((1, 2)))
    record = json.loads((tmp_path / "x" / "record" / "eye_synthetic_02.json").read_text())
    assert f"rows {rows[0]} to {rows[-1]}" in record["restyled_region"]


def test_augment_keeps_a_volumes_own_mask(tmp_path):
    write_cases(tmp_path / "in", ["a"])
    assert run("augment", tmp_path / "in", "--out", tmp_path / "out", "--count", 1, *GLIOMA) == 0
    assert np.array_equal(read_volume(tmp_path / "out" / "mask" / "a_synthetic_01.nii.gz"), lesion()[1])
    assert cddsa.read_scan(tmp_path / "out" / "image" / "a_synthetic_01.nii.gz").synthetic


def test_a_translator_trains_resumes_and_adapts(photographs, tmp_path):
    train = (
        "translate",
        "train",
        photographs / "a",
        photographs / "b",
        "--out",
        tmp_path / "t",
        "--size",
        32,
        "--width",
        4,
    )
    assert run(*train, "--steps", 2) == run(*train, "--steps", 3) == 0
    assert torch.load(tmp_path / "t" / "checkpoint.pt")["generators"]["state"][0]["step"] == 3
    assert run(*train, "--grid", 2) == 1
    assert run("translate", "apply", tmp_path / "t", photographs / "a", "--out", tmp_path / "out") == 0
    translated, original = (
        cddsa.read_scan(tmp_path / "out" / "eye_synthetic.png"),
        cddsa.read_scan(photographs / "a" / "eye.png"),
    )
    assert translated.synthetic
    assert translated.shape == original.shape
    assert not np.array_equal(translated.pixels, original.pixels)


def test_a_translator_goes_in_front_of_the_model(photographs, tmp_path, fundus):
    translator = write_translator(tmp_path, photographs / "a")
    eye = photographs / "a" / "eye.png"
    assert run("segment", eye, "--out", tmp_path / "masks") == 0
    plain = np.array(Image.open(tmp_path / "masks" / "eye_mask.png"))
    assert run("segment", eye, "--out", tmp_path / "masks", "--adapt", translator) == 0
    adapted = np.array(Image.open(tmp_path / "masks" / "eye_mask.png"))
    assert np.array_equal(
        adapted, fundus.segment(cddsa.read_scan(eye), adapter=load_translator(translator, "cpu")).labels
    )
    assert not np.array_equal(adapted, plain)


def test_content_maps_do_not_collapse(retina):
    torch.manual_seed(0)
    pictures = (
        torch.tensor(retina.pixels[400:976:6, 100:676:6] / 127.5 - 1).float().permute(2, 0, 1)[None].repeat(2, 1, 1, 1)
    )
    branch = SelfSupervision(3, 3)
    optimiser = torch.optim.Adam(branch.parameters(), 4e-4)
    for _ in range(15):
        optimiser.zero_grad()
        sum(branch(pictures, 0.7 * pictures - 0.1)).backward()
        optimiser.step()
    cut = [patches(each[:1], 3)[0] for each in (pictures, 0.7 * pictures - 0.1)]
    assert cut[0].shape == (9, 3, PATCH_SIDE, PATCH_SIDE)
    own, other = branch.attention(branch.encoder(torch.cat(cut))).chunk(2)
    assert (own - other).square().mean() < 0.5 * (own - other.roll(1, 0)).square().mean()
