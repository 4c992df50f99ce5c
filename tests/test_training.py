"""Training and evaluation, on tiny made-up data sets."""

import json
import math
import shutil

import numpy as np
import pytest
import torch
from phantoms import TINY, lesion, rows_of, run, write_dataset, write_photograph, write_series, write_volume

import napari_cddsa as cddsa
from napari_cddsa.files.datasets import find_cases
from napari_cddsa.files.model_file import read_model
from napari_cddsa.networks import losses
from napari_cddsa.training import trainer
from napari_cddsa.training.recipe import ABLATIONS
from napari_cddsa.training.validation import split_cases


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data"))


def test_a_model_learns_and_is_scored(dataset, tmp_path):
    assert run("train", dataset, "--out", tmp_path / "m", "--steps", 60, "--structure", "GTVnx", *TINY) == 0
    assert run("evaluate", dataset, "--model", tmp_path / "m", "--out", tmp_path / "e", "--styles", 2) == 0
    rows = rows_of(tmp_path / "e" / "case_scores.csv")
    assert all("test" in row["case"] and row["structure"] == "GTVnx" for row in rows)
    assert np.mean([float(row["dice"]) for row in rows]) > 60
    assert all(words in (tmp_path / "e" / "scores.md").read_text() for words in ("±", "style code"))
    assert (tmp_path / "e" / "worst_cases.png").exists()
    assert list((tmp_path / "m" / "tensorboard").iterdir())


@pytest.mark.parametrize(
    "choice", [("--recipe", "paper"), ("--recipe", "released"), *(("--ablation", name) for name in ABLATIONS)], ids=str
)
def test_every_recipe_and_ablation_gives_a_working_model(dataset, tmp_path, choice):
    assert run("train", dataset, "--out", tmp_path, "--steps", 1, *choice, *TINY) == 0
    assert np.isfinite(np.asarray(cddsa.load_model(tmp_path).segment(cddsa.Scan(lesion()[0])).anatomy)).all()


def test_a_killed_run_ends_like_an_unbroken_one(dataset, tmp_path, monkeypatch):
    assert run("train", dataset, "--out", tmp_path / "whole", "--steps", 5, *TINY) == 0
    step, steps = trainer._Run._step, []

    def dying(self):
        steps.append(self.state.step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return step(self)

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer._Run, "_step", dying)
    assert [run("train", dataset, "--out", tmp_path / "cut", "--steps", 5, *TINY) for _ in range(2)] == [130, 0]
    assert steps == [0, 1, 2, 3, 3, 4]
    assert len({read_model(tmp_path / name / "model.safetensors").checksum for name in ("whole", "cut")}) == 1


def test_a_run_from_before_a_recipe_key_existed_goes_on(dataset, tmp_path):
    command = ("train", dataset, "--out", tmp_path, *TINY)
    assert run(*command, "--steps", 1) == 0
    stored = torch.load(tmp_path / "checkpoint.pt")
    for key in ('"frozen":[],', '"spread":0.0,', '"logit_consistency":0.0,'):
        assert key in stored["identity"]
        stored["identity"] = stored["identity"].replace(key, "")
    torch.save(stored, tmp_path / "checkpoint.pt")
    assert [run(*command, "--steps", 2, *other) for other in (("--set", "seed=1"), ())] == [1, 0]
    assert cddsa.load_model(tmp_path).card.provenance.budget.startswith("2 steps")


def test_polishing_leaves_what_finds_the_lesion_alone(dataset, tmp_path, capsys):
    assert run("train", dataset, "--out", tmp_path / "first", "--steps", 2, *TINY) == 0
    polish = ("train", dataset, "--out", tmp_path / "second", "--recipe", "polish", "--steps", 3, *TINY)
    assert run(*polish) == 1
    assert "--from" in capsys.readouterr().err
    assert run(*polish, "--from", tmp_path / "first") == 0
    first, second = (read_model(tmp_path / name / "model.safetensors") for name in ("first", "second"))
    assert second.card.architecture.style_encoder == "normalised"
    changed = {
        ".".join(name.split(".")[2:4])
        for name, tensor in first.tensors.items()
        if ".unet." in name and not np.array_equal(tensor, second.tensors[name])
    }
    assert changed == {"skips.4", "up.4", "head.weight", "head.bias"}


def test_two_processes_train_one_model(dataset, tmp_path, torchrun):
    torchrun("train", dataset, "--out", tmp_path, "--steps", 3, "--device", "cpu", *TINY)
    assert "3 steps of 8 pictures" in cddsa.load_model(tmp_path).card.provenance.budget


def test_every_fault_is_listed_at_once(dataset, tmp_path, capsys):
    masks = shutil.copytree(dataset, tmp_path / "data") / "one" / "train" / "mask"
    (masks / "one0.nii.gz").unlink()
    write_volume(masks / "one1.nii.gz", lesion()[1][:5])
    write_volume(masks / "one2.nii.gz", lesion()[1] * 7)
    assert run("train", tmp_path / "data", "--out", tmp_path / "m", *TINY) == 1
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("no mask", "another grid", "unknown label 7"))


def test_validation_is_by_patient_and_from_source_domains(tmp_path):
    lines = [f"{domain}{n}.nii;{domain}{n}_m.nii;{domain};P{n}" for domain in "abc" for n in range(20)]
    (tmp_path / "cases.csv").write_text("\n".join(["Image;Mask;Domain;Patient", *lines]))
    training, validation = split_cases(find_cases(tmp_path / "cases.csv"), 0.2, hold_out="C")
    assert not {case.patient for case in training} & {case.patient for case in validation}
    assert ({case.domain for case in training + validation}, len(validation)) == ({"a", "b"}, 8)


def test_the_public_nasopharyngeal_layout_fine_tunes_a_gtvnx_model(tmp_path):
    for patient in range(3):
        folder = tmp_path / "MRI-Segments" / f"{patient + 1:03}"
        for sequence, mask in (("T1WI", "ROI-T1"), ("T2WI", "ROI-T2"), ("CE-T1WI", "ROI-CE-T1")):
            write_series(folder / sequence, lesion(patient)[0])
            write_volume(folder / f"{mask}.nii", lesion(patient)[1])
    assert (
        run(
            "train",
            tmp_path / "MRI-Segments",
            "--out",
            tmp_path / "m",
            "--structure",
            "GTVnx",
            "--from",
            "glioma-mri",
            "--steps",
            1,
        )
        == 0
    )
    card = cddsa.load_model(tmp_path / "m").card
    assert (card.structures[0].name, {entry.domain for entry in card.style_bank}) == (
        "GTVnx",
        {"T1WI", "T2WI", "CE-T1WI"},
    )


def test_a_failure_counts_in_a_dofe_layout(fundus, retina, tmp_path):
    eye = cddsa.Scan(np.ascontiguousarray(retina.pixels[::3, ::3]))
    folder, mask = tmp_path / "Domain1" / "test" / "ROIs", np.uint8([255, 128, 0])[fundus.segment(eye).labels]
    for name, pixels in (("eye", eye.pixels), ("blank", eye.pixels * 0)):
        write_photograph(folder / "image" / f"{name}.png", pixels)
        write_photograph(folder / "mask" / f"{name}.png", mask)
    assert run("evaluate", tmp_path, "--out", tmp_path / "e", "--styles", 0) == 1
    assert [(row["dice"], row["failed"]) for row in rows_of(tmp_path / "e" / "domain_scores.csv")] == [
        ("50.0", "1")
    ] * 2


def test_a_study_leaves_each_domain_out_and_resumes(dataset, tmp_path):
    command = ("study", dataset, "--out", tmp_path, "--steps", 1, *TINY)
    assert run(*command) == run(*command) == 0
    assert {entry.domain for entry in cddsa.load_model(tmp_path / "1-one").card.style_bank} == {"two"}
    assert torch.load(tmp_path / "1-one" / "checkpoint.pt")["state"]["step"] == 1
    assert len(rows_of(tmp_path / "case_scores.csv")) == 6


def test_a_misspelt_recipe_key_is_named(dataset, tmp_path, capsys):
    (tmp_path / "r.toml").write_text(f"extends = {json.dumps('robust')}\n[losses]\nreconstuction = 1\n")
    assert run("train", dataset, "--out", tmp_path / "m", "--recipe", tmp_path / "r.toml") == 1
    assert "losses.reconstuction" in capsys.readouterr().err


def test_kl_and_contrastive_losses():
    mean, log_variance = torch.randn(2, 4, 16, generator=torch.Generator().manual_seed(0))
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, (log_variance / 2).exp()), normal(0, 1)).sum(1).mean()
    assert losses.kl_loss(mean, log_variance).item() == pytest.approx(expected.item(), rel=1e-4)
    codes = torch.eye(2).repeat_interleave(2, 0)
    apart, mixed = (
        losses.contrastive_loss(codes, torch.tensor(domains), True) for domains in ([0, 0, 1, 1], [0, 1, 0, 1])
    )
    assert apart < 0.01 < math.log(2) < mixed
