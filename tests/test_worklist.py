"""The review's cases, journal and reports, with no window."""

import os
import subprocess
import sys
import time

import numpy as np
import pydicom
import pytest
from phantoms import lesion, read_volume, rows_of, run, write_cases, write_series, write_volume

import napari_cddsa as cddsa
from napari_cddsa.files.datasets import find_cases
from napari_cddsa.files.fingerprint import array_hash
from napari_cddsa.review.cases import find_review_cases
from napari_cddsa.review.desk import open_case
from napari_cddsa.review.handover import hand_over
from napari_cddsa.review.worklist import Worklist

KILLS = int(os.environ.get("CDDSA_TESTS_KILLS", 8))
REVIEWER = """
import itertools, sys
from pathlib import Path
from napari_cddsa.review.desk import open_case
from napari_cddsa.review.worklist import Worklist

worklist = Worklist(Path(sys.argv[1]))
opened = open_case(worklist, worklist.cases[0])
for _ in itertools.count():
    labels = opened.saved.copy()
    labels.flat[labels.argmin()] = 1
    opened.save(labels)
    print("saved", labels.sum(), flush=True)
    opened.sign("accepted", labels)
    print("signed", labels.sum(), flush=True)
"""


@pytest.fixture
def worklist(tmp_path):
    made = Worklist(write_cases(tmp_path / "data", ["Secret a", "b", "c"]))
    yield made
    made.close()


def reopened(worklist):
    worklist.close()
    return Worklist(worklist.source)


def edited(labels):
    labels = labels.copy()
    labels[0, :2, :2] = 1
    return labels


def test_pairing_is_by_name(tmp_path):
    for name in ("case1", "case10", "CASE2", "case10_mask", "case2_MASK"):
        write_volume(tmp_path / f"{name}.nii.gz", lesion()[1])
    assert {case.name: case.mask for case in find_review_cases(tmp_path)} == {
        "case1": "",
        "case10": "case10_mask.nii.gz",
        "CASE2": "case2_MASK.nii.gz",
    }


def test_a_table_brings_sequences_and_a_second_mask(tmp_path):
    write_cases(tmp_path, ["a", "b"])
    lines = [
        "Clinic list",
        "",
        "Case ID;Image;Mask;Sequence 2;Compare",
        r"first;image\a.nii.gz;mask/a.nii.gz;image/b.nii.gz;mask/b.nii.gz",
        "gone;x.nii;;;",
    ]
    (tmp_path / "cases.csv").write_text("\r\n".join(lines))
    worklist = Worklist(tmp_path / "cases.csv")
    opened = open_case(worklist, worklist.cases[0], extras=True)
    assert np.array_equal(opened.comparison, lesion(1)[1])
    assert np.array_equal(*opened.sequences.values(), lesion(1)[0])
    with pytest.raises(cddsa.CddsaError, match="no such file"):
        open_case(worklist, worklist.cases[1])
    assert [(case.name, worklist.status(case)) for case in worklist.cases] == [("first", "to do"), ("gone", "broken")]


@pytest.mark.parametrize("folder", ["out", "."])
def test_the_output_of_segment_is_a_list_that_keeps_the_models_label(tmp_path, folder):
    write_volume(tmp_path / "in" / "a.nii.gz", lesion()[0])
    run("segment", tmp_path / "in", "--out", tmp_path / "out", "--model", "glioma-mri")
    worklist = Worklist(tmp_path / folder)
    worklist.change_settings(structure="GTVnx")
    opened = open_case(worklist, *worklist.cases)
    assert (opened.names, opened.origin.model, opened.origin.automatic) == (
        {1: "FLAIR abnormality"},
        "glioma-mri",
        True,
    )


def test_dicom_with_an_rtstruct_goes_back_as_one(tmp_path):
    series = write_series(tmp_path / "data" / "p" / "mr", lesion()[0])
    mask = write_volume(tmp_path / "m.nrrd", lesion()[1])
    run(
        "export",
        mask,
        "--image",
        series,
        "--format",
        "rtstruct",
        "--structure",
        "GTVnx",
        "--out",
        series.parent / "rs.dcm",
    )
    worklist = Worklist(tmp_path / "data")
    opened = open_case(worklist, *worklist.cases)
    assert np.array_equal(opened.saved, lesion()[1])
    opened.sign("accepted", edited(opened.saved))
    (path,) = hand_over(worklist, tmp_path / "data", "rtstruct").folder.glob("*.dcm")
    assert pydicom.dcmread(path).StructureSetROISequence[0].ROIName == "GTVnx"
    assert np.array_equal(cddsa.read_mask(path, opened.scan), edited(lesion()[1]))
    with pytest.raises(cddsa.CddsaError, match="GTVnx"):
        worklist.change_settings(structure="GTVnd")
    assert len(reopened(worklist).cases) == 1


def test_an_edit_reopens_an_accepted_case_and_every_version_stays(worklist):
    opened = open_case(worklist, case := worklist.cases[0])
    opened.sign("accepted", opened.saved, seconds=4)
    opened.save(edited(opened.saved))
    assert worklist.status(case) == "reopened"
    opened.sign("accepted", opened.saved)
    write_cases(worklist.source, ["0 added"])
    again = reopened(worklist)
    assert [again.status(each) for each in again.cases] == ["accepted", "to do", "to do", "to do"]
    kept = sorted(int(read_volume(path).sum() - lesion()[1].sum()) for path in again.case_folder(case).iterdir())
    assert kept == [0, 0, 4, 4]
    assert np.array_equal(read_volume(again.root / case.mask), lesion()[1])


def test_a_second_window_is_refused_and_a_report_is_not(worklist, tmp_path):
    with pytest.raises(cddsa.CddsaError, match="another window"):
        Worklist(worklist.source)
    assert run("review", worklist.source, "--report", tmp_path / "r.csv") == 0


def test_a_changed_scan_voids_its_verdict_until_it_comes_back(worklist, tmp_path):
    opened = open_case(worklist, case := worklist.cases[0])
    opened.sign("accepted", edited(opened.saved))
    write_volume(worklist.root / case.image, lesion(5)[0])
    run("review", worklist.source, "--report", tmp_path / "r.csv")
    assert rows_of(tmp_path / "r.csv")[0]["status"] == "scan changed"
    assert hand_over(worklist, tmp_path, "nifti").written == 0
    assert np.array_equal(open_case(worklist, case).saved, lesion(0)[1])
    write_volume(worklist.root / case.image, lesion(0)[0])
    assert np.array_equal(open_case(worklist, case).saved, edited(lesion(0)[1]))
    assert worklist.status(case) == "accepted"


def test_a_torn_journal_line_loses_nothing_else(worklist):
    for case in worklist.cases[:2]:
        open_case(worklist, case).sign("flagged", lesion()[1])
        with worklist.journal.path.open("ab") as file:
            file.write(b'{"format_version": 1, "eve')
    again = reopened(worklist)
    assert [again.status(case) for case in again.cases] == ["flagged", "flagged", "to do"]


def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path):
    folder = write_cases(tmp_path, ["a"])
    for delay in np.random.default_rng(0).uniform(0, 0.15, KILLS):
        with subprocess.Popen([sys.executable, "-c", REVIEWER, folder], stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            time.sleep(delay)
            process.kill()
            told = dict(line.split() for line in (first + process.stdout.read()).split("\n")[:-1])
        worklist = Worklist(folder)
        opened, state = open_case(worklist, worklist.cases[0]), worklist.states[worklist.cases[0].key]
        assert opened.saved.sum() >= int(told["saved"])
        if "signed" in told:
            assert read_volume(worklist.case_folder(opened.case) / state.verdict.file).sum() >= int(told["signed"])
        if state.status == "accepted":
            assert state.verdict.mask_hash == array_hash(opened.saved)
        worklist.close()


def test_reports_keep_text_as_text_and_names_private(worklist, tmp_path):
    opened = open_case(worklist, worklist.cases[0])
    opened.sign("accepted", edited(opened.saved), "=SUM(A1) <b>bold</b>")
    (worklist.source / "image" / "c.nii.gz").rename(worklist.source / "image" / "Secret c.nii.gz")
    (worklist.source / "image" / "Secret c.nii.gz").write_bytes(b"broken")
    for name in ("r.csv", "r.html"):
        assert run("review", worklist.source, "--report", tmp_path / name) == 0
    row, page = rows_of(tmp_path / "r.csv")[0], (tmp_path / "r.html").read_text()
    assert (row["comment"], row["edited"]) == ("'=SUM(A1) <b>bold</b>", "yes")
    assert float(row["volume_ml"]) == pytest.approx(opened.saved.sum() * 0.8 * 1.1 * 3 / 1000, abs=1e-3)
    assert "&lt;b&gt;bold" in page
    assert "data:image/jpeg" in page
    assert "Secret" not in page
    assert run("review", worklist.source, "--report", worklist.source / "mask" / "b.nii.gz") == 1


def test_accepted_cases_become_a_data_set(worklist, tmp_path):
    for case, verdict in zip(worklist.cases, ("accepted", "rejected"), strict=False):
        opened = open_case(worklist, case)
        opened.sign(verdict, edited(opened.saved))
    (case,) = find_cases(hand_over(worklist, tmp_path, "dataset").folder)
    assert np.array_equal(case.read()[1], edited(lesion(0)[1]))


def test_a_synthetic_image_is_not_reviewed(tmp_path):
    run(
        "augment", write_cases(tmp_path / "in", ["a"]), "--out", tmp_path / "out", "--count", 1, "--model", "glioma-mri"
    )
    worklist = Worklist(tmp_path / "out")
    with pytest.raises(cddsa.CddsaError, match="synthetic"):
        open_case(worklist, *worklist.cases)
