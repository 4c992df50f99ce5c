"""OP-GAN's Table 5 on fundus data: python benchmarks/translation_table.py FUNDUS OUT [STEPS]

A segmenter is trained on one domain and tested on another. Translators see the target's unlabelled train split only.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from skimage.exposure import equalize_hist, match_histograms
from skimage.registration import optical_flow_ilk

from napari_cddsa.evaluation.report import markdown
from napari_cddsa.evaluation.scoring import Protocol, Scorer, choose_cases
from napari_cddsa.inference.batch import ModelChoice
from napari_cddsa.inference.inspection import bank_codes, restyled_view
from napari_cddsa.inference.prediction import Encoding
from napari_cddsa.inference.views import repainted
from napari_cddsa.training.plan import TrainingRequest
from napari_cddsa.training.trainer import train
from napari_cddsa.translation.fitting import TranslationRequest, train_translator
from napari_cddsa.translation.translator import Design, load_translator

SOURCE, TARGET = "refuge-zeiss", "drishti"
SIZE = 64
# The appendix's segmenter has no defence against another camera, so neither of these gets colour augmentation.
PLAIN = (f"design.input_size={SIZE}", "design.standardise=false", "augmentation.recolour=0", "augmentation.spots=0")


@dataclass
class Adapter:
    adapt: object


def each_picture(change):
    return Adapter(lambda view: repainted(view, lambda pictures, _: np.stack([change(one) for one in pictures])))


def equalised(picture):
    return np.dstack([255 * equalize_hist(picture[..., channel]) for channel in range(3)])


def movement(before, after):
    """The mean optical flow between the two green channels, in pixels. Ranks take the change of look away."""
    flow = optical_flow_ilk(*(equalize_hist(np.rint(picture[..., 1])) for picture in (before, after)), radius=5)
    return np.linalg.norm(flow, axis=0).mean()


def main(data, out, steps):
    request = TrainingRequest(data, out / "cddsa", settings=PLAIN, only=SOURCE, steps=400)
    paths = {"U-Net": train(replace(request, out=out / "unet", ablation="unet")), "CDDSA": train(request)}
    choices = {name: ModelChoice(str(path), "auto") for name, path in paths.items()}
    model, sites = choices["CDDSA"].model, [data / domain / "train" / "image" for domain in (SOURCE, TARGET)]

    def crops(cases):
        return [model.encode(case.read()[0]).view for case in cases]

    reference = np.vstack([view.pictures(slice(None))[0] for view in crops(choose_cases(data, "train", SOURCE)[:40])])
    home_style = bank_codes(model.card).mean(0)
    adapters = {
        "Direct transfer": Adapter(lambda view: view),
        "Histogram equalisation": each_picture(equalised),
        "Histogram matching": each_picture(lambda picture: match_histograms(picture, reference, channel_axis=-1)),
        "CDDSA's restyling": Adapter(lambda view: restyled_view(model, Encoding(view, model.runner), home_style)),
    }
    for name, weight in (("CycleGAN", 0), ("OP-GAN", 1)):
        design = Design(size=SIZE, branch_weight=weight)
        adapters[name] = load_translator(
            train_translator(TranslationRequest(*sites, out / name, design, str(paths["CDDSA"]), steps=steps))
        )
    cases, rows = choose_cases(data, "test", TARGET), []
    views = crops(cases)
    for name, adapter in adapters.items():
        row = {"Method": name}
        for title, choice in choices.items():
            scores = Scorer(choice, cases, Protocol("labelled", adapter=adapter)).run()
            row[title] = f"{np.mean([score.dice for score in scores]):.1f}"
        moved = [
            movement(view.pictures(slice(None))[0], adapter.adapt(view).pictures(slice(None))[0]) for view in views
        ]
        rows.append({**row, "Moved, px": f"{np.mean(moved):.2f}"})
    print(markdown(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 1500)
