"""The authors' checkpoints, and our own model files."""

import numpy as np
import pytest
import torch
from phantoms import lesion, run
from PIL import Image

import napari_cddsa as cddsa
from napari_cddsa.core.card import Architecture
from napari_cddsa.files.authors_checkpoint import PARTS, RENAMED
from napari_cddsa.files.models import model_path
from napari_cddsa.networks.cddsa import Networks


def authors_file(path, prefix="", extra=None, **sizes):
    stored = {part: {} for part in PARTS}
    for name, tensor in Networks(Architecture(input_size=32, **sizes)).state_dict().items():
        theirs = next((old + name[len(new) :] for old, new in RENAMED.items() if name.startswith(f"{new}.")), name)
        ours, _, key = theirs.partition(".")
        stored[next(part for part in PARTS if PARTS[part] == ours)][prefix + key] = tensor
    torch.save({**stored, **(extra or {})}, path)
    return path


def test_outputs_match_the_authors_code(shared):
    folder = shared / "reference"
    expected, model = np.load(folder / "outputs.npz"), cddsa.load_model(folder / "checkpoint.pth", "cpu")
    for n in range(2):
        result = model.segment(cddsa.read_scan(folder / f"crop{n}.png"), crop="none")
        anatomy = result.slice_anatomy(0)
        found = {
            "anatomy": result.anatomy,
            "logits": model.runner.margins_of_anatomy(anatomy)[0].numpy() + np.log(3),
            "style_mean": result.style,
            "reconstruction": model.paint(result, result.style)[0].numpy(),
            "swapped": model.paint(result, expected["style_mean"][1 - n])[0].numpy(),
        }
        for name, values in found.items():
            assert np.abs(values - expected[name][n]).max() < 1e-3, name
        assert (result.labels == np.asarray(Image.open(folder / f"crop{n}_expected.png"))).mean() >= 0.999


def test_sizes_are_read_from_the_tensors(tmp_path):
    extra = {"optim": {"state": {}}, "best": np.float64(0.9)}
    path = authors_file(
        tmp_path / "a.pth", "module.", extra, in_channels=1, out_channels=1, anatomy_channels=5, style_size=7
    )
    model = cddsa.load_model(path)
    result = model.segment(cddsa.Scan(lesion()[0]))
    assert (result.anatomy.shape, result.style.shape) == ((5, 10, 40, 48), (7,))
    assert model.restyle(result, result.style).shape == (10, 40, 48)
    assert [each.name for each in model.card.structures] == ["structure"]


def test_an_ambiguous_rule_is_asked_for_and_converted(tmp_path):
    path, out = authors_file(tmp_path / "a.pth", in_channels=1, out_channels=2), tmp_path / "a.safetensors"
    with pytest.raises(cddsa.CddsaError, match="--rule"):
        cddsa.load_model(path)
    assert run("models", path, "--convert", out, "--rule", "softmax", "--structure", "GTVnx") == 0
    assert [each.name for each in cddsa.load_model(out).card.structures] == ["GTVnx"]


def test_code_in_a_checkpoint_never_runs(tmp_path):
    class Carrier:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path = authors_file(tmp_path / "a.pth", extra={"note": Carrier()}, in_channels=1, out_channels=1)
    with pytest.raises(cddsa.CddsaError, match="carries code"):
        cddsa.load_model(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "cause"), [("cut", "damaged"), ("nan", "NaN"), ("key", "do not fit"), ("other", "lacks"), ("lfs", "LFS")]
)
def test_bad_checkpoints_are_named(tmp_path, damage, cause):
    path = authors_file(tmp_path / "a.pth", in_channels=1, out_channels=1)
    stored = torch.load(path)
    if damage == "nan":
        stored["Seg"]["pred.bias"][0] = torch.nan
    if damage == "key":
        del stored["Seg"]["pred.bias"]
    torch.save({"weight": torch.ones(1)} if damage == "other" else stored, path)
    if damage in ("cut", "lfs"):
        path.write_bytes(
            path.read_bytes()[:50_000] if damage == "cut" else b"version https://git-lfs.github.com/spec/v1\n"
        )
    with pytest.raises(cddsa.CddsaError, match=cause):
        cddsa.load_model(path)


def test_a_flipped_bit_in_our_file_is_noticed(tmp_path):
    data = bytearray(model_path("fundus").read_bytes())
    data[-100] ^= 1
    (tmp_path / "m.safetensors").write_bytes(data)
    with pytest.raises(cddsa.CddsaError, match="checksum"):
        cddsa.load_model(tmp_path / "m.safetensors")


def test_shipped_cards_are_complete(fundus, glioma):
    for card in (fundus.card, glioma.card):
        assert all(card.provenance.model_dump().values())
        assert "non-commercial" in card.provenance.terms
        assert card.style_bank
    assert "gtv" not in (glioma.card.name + glioma.card.structures[0].name).lower()
