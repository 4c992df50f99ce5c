"""`cddsa evaluate` and `cddsa study`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_cddsa.cli import common
from napari_cddsa.cli.train import add_training_options, training_request

if TYPE_CHECKING:
    from napari_cddsa.evaluation.scoring import CaseScore


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "evaluate", "score a model on a labelled data set", run)
    parser.add_argument("dataset", type=common.path, metavar="DATASET")
    common.add_model(parser)
    parser.add_argument(
        "--out", type=common.path, default=Path("cddsa-evaluation"), metavar="DIR", help="default %(default)s"
    )
    parser.add_argument("--split", default="test", choices=("test", "validation", "train", "all"))
    parser.add_argument("--domain", help="score this domain alone")
    parser.add_argument(
        "--crop", default="auto", choices=("auto", "none", "labelled"), help="labelled centres it on the labelled disc"
    )
    parser.add_argument(
        "--styles",
        type=common.at_least(int, 0, 1000),
        default=20,
        metavar="N",
        help="random styles to segment under; default 20",
    )
    parser.add_argument(
        "--style-cases", type=common.at_least(int, 1), default=3, metavar="N", help="of each domain; default 3"
    )
    study = common.command(commands, "study", "train and score with each domain left out in turn", run_study)
    add_training_options(study)
    study.add_argument("--domain", action="append", default=[], help="run this fold only")
    study.add_argument("--in-domain", action="store_true", help="train on each domain alone: the upper bound")
    for each in (parser, study):
        each.add_argument("--voxels", action="store_true", help="distances in voxels, where the spacing is nominal")


def _report(scores: list["CaseScore"], out: Path) -> int:
    from napari_cddsa.evaluation.report import summary_text, write_report

    for fault in filter(None, (each.fault for each in scores)):
        common.warn(fault)
    write_report(scores, text := summary_text(scores), out)
    print(text)
    print(f"\nEach case's scores and pictures of the worst are in {out}")
    return int(any(each.fault for each in scores))


def run(options: Namespace) -> int:
    from napari_cddsa.evaluation.scoring import Protocol, Scorer, choose_cases
    from napari_cddsa.inference.batch import ModelChoice

    choice = ModelChoice(options.model, options.device)
    share = choice.model.card.provenance.recipe.get("validation_share")
    cases = choose_cases(options.dataset, options.split, options.domain, share if isinstance(share, float) else None)
    scorer = Scorer(choice, cases, Protocol(options.crop, options.voxels, options.styles, options.style_cases))
    return _report(list(common.with_progress(scorer.run(), len(cases), "Scoring")), options.out)


def run_study(options: Namespace) -> int:
    from napari_cddsa.evaluation import study
    from napari_cddsa.evaluation.scoring import Protocol

    scores = study.run_study(
        training_request(options), Protocol("labelled", options.voxels), options.domain, options.in_domain
    )
    return _report(list(scores), options.out)
