"""`cddsa train`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING

from napari_cddsa.cli import common

if TYPE_CHECKING:
    from napari_cddsa.training.plan import TrainingRequest


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=common.path, metavar="DATASET", help="a folder or a CSV")
    parser.add_argument("--out", required=True, type=common.path, metavar="DIR", help="a run in it is resumed")
    parser.add_argument(
        "--minutes", type=common.at_least(float, 0.001), metavar="N", help="the schedule fits this time"
    )
    parser.add_argument("--steps", type=common.at_least(int, 1), metavar="N", help="in place of the recipe's epochs")
    parser.add_argument(
        "--recipe", default="robust", metavar="NAME|FILE", help="robust, paper, released or a TOML file"
    )
    parser.add_argument(
        "--set", dest="settings", action="append", default=[], metavar="KEY=VALUE", help="change the recipe"
    )
    parser.add_argument(
        "--ablation",
        metavar="NAME",
        help="baseline, contrastive, consistency, gaussian, tanh, softmax, gumbel-soft, gumbel-hard or unet",
    )
    parser.add_argument(
        "--structure", dest="structures", action="append", default=[], metavar="NAME", help="of mask values 1, 2, ..."
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--from", dest="start_from", metavar="NAME|FILE", help="fine-tune this model")
    start.add_argument(
        "--pretrained", metavar="FILE|REPO", help="ImageNet ResNet-18 weights; a Hugging Face name is downloaded"
    )
    common.add_device(parser)


def training_request(options: Namespace) -> "TrainingRequest":
    from napari_cddsa.training.plan import TrainingRequest

    given = {field.name: getattr(options, field.name) for field in fields(TrainingRequest) if field.name in options}
    return TrainingRequest(**{**given, "settings": tuple(options.settings), "structures": tuple(options.structures)})


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "train", "train a model", run)
    add_training_options(parser)
    domains = parser.add_mutually_exclusive_group()
    domains.add_argument("--hold-out", metavar="DOMAIN", help="train on every domain but this")
    domains.add_argument("--only", metavar="DOMAIN", help="train on this domain alone")
    parser.add_argument("--name", help="of the model; default the folder's")


def run(options: Namespace) -> None:
    from napari_cddsa.training.trainer import train

    print(train(training_request(options)))
