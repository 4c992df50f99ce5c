"""Turn a finished run into a shipped model: python scripts/ship.py NAME RUN DATASET"""

import sys
import tomllib
from pathlib import Path

import numpy as np

from napari_cddsa.evaluation.report import domain_rows
from napari_cddsa.evaluation.scoring import Protocol, Scorer, choose_cases
from napari_cddsa.files.model_file import Weights, read_model, write_model
from napari_cddsa.files.models import DISC_FINDER
from napari_cddsa.inference.batch import ModelChoice

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benchmarks"))
from carry_styles import style_matrices  # noqa: E402
from precision import agreement  # noqa: E402


def main(name, run, dataset):
    trained, path = read_model(Path(run) / "model.safetensors"), ROOT / "models" / f"{name}.safetensors"
    tensors = {key: value.astype(np.float16) if value.ndim > 1 else value for key, value in trained.tensors.items()}
    words = tomllib.loads((ROOT / "models" / "cards.toml").read_text("utf-8"))[name]
    output = words.pop("output", {})
    words["training_data"] += f" {trained.card.provenance.training_data}"
    provenance = trained.card.provenance.model_copy(update={**words, "command": f"scripts/retrain {name} DATA"})
    card = trained.card.model_copy(update={"name": name, "provenance": provenance})

    def write(**changes):
        nonlocal card
        card = card.model_copy(update=changes)
        write_model(Weights(card, tensors), path)

    if name == DISC_FINDER:
        write(reduced_precision=True)  # the check of fundus, which runs after it, covers it
        return
    earlier = style_matrices(read_model(path), Weights(card, tensors), Path(dataset)) if path.exists() else {}
    write(output=card.output.model_copy(update=output), earlier_styles=earlier)
    write(reduced_precision=agreement(name, dataset))
    rows = domain_rows(list(Scorer(ModelChoice(name, "cpu"), choose_cases(Path(dataset)), Protocol()).run()))
    scores = {f"test Dice, {row['domain']}, {row['structure']}": round(row["dice"], 1) for row in rows}
    write(provenance=provenance.model_copy(update={"scores": scores}))
    print(scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
