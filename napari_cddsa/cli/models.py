"""`cddsa models`."""

import textwrap
from argparse import Namespace

from napari_cddsa.cli import common
from napari_cddsa.core.errors import CddsaError


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "models", "show model cards, or convert the authors' .pth", run)
    parser.add_argument("model", nargs="?", metavar="NAME|FILE", help="with none, the shipped models")
    parser.add_argument("--convert", type=common.path, metavar="OUT.safetensors", help="save with the answers below")
    group = parser.add_argument_group("what a .pth cannot tell")
    group.add_argument("--structure", action="append", default=[], metavar="NAME", help="such as GTVnx; once for each")
    group.add_argument("--rule", choices=("sigmoid", "softmax"), help="how several outputs become a mask")
    group.add_argument("--threshold", type=float, help="default 0.75 for fundus, else 0.5")
    group.add_argument("--intensity-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default -1 1")
    group.add_argument("--spacing-mm", type=float, help="resample slices to this; default native pixels")
    group.add_argument("--disc-fraction", type=float, help="the disc's share of the crop's height; default 0.38")


def run(options: Namespace) -> None:
    from napari_cddsa.core.card import card_facts
    from napari_cddsa.files.model_file import read_card, write_model
    from napari_cddsa.files.models import SHIPPED, model_path, read_weights

    if options.model is None and options.convert:
        raise CddsaError("Name the file to convert: cddsa models FILE --convert OUT.safetensors")
    if options.model is None:
        cards = [read_card(model_path(name)) for name in SHIPPED]
    else:
        from napari_cddsa.files.authors_checkpoint import ImportOptions
        from napari_cddsa.networks.cddsa import build_networks

        intensities = options.intensity_range and tuple(options.intensity_range)
        answers = (options.rule, options.threshold, intensities, options.spacing_mm, options.disc_fraction)
        weights = read_weights(options.model, ImportOptions(tuple(options.structure), *answers))
        build_networks(weights.card.architecture, weights.tensors, options.model)
        cards = [weights.card]
        if options.convert and options.convert.exists():
            raise CddsaError(f"{options.convert}: it exists already. Remove it, or choose another name.")
        if options.convert:
            write_model(weights, options.convert)
    for card in cards:
        print(card.name)
        for title, text in card_facts(card).items():
            print(textwrap.fill(text, 110, initial_indent=f"  {title:<16}", subsequent_indent=" " * 18))
        print()
