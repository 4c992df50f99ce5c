"""`cddsa augment`."""

from argparse import Namespace

from napari_cddsa.cli import common
from napari_cddsa.core.errors import CddsaError


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "augment", "write restyled copies of each scan, with masks", run)
    parser.add_argument("inputs", nargs="+", type=common.path, metavar="INPUT")
    parser.add_argument("--out", required=True, type=common.path, metavar="DIR")
    parser.add_argument("--count", type=common.at_least(int, 1, 10_000), default=4, metavar="N", help="copies of each")
    parser.add_argument("--seed", type=common.at_least(int, 0), default=0, metavar="S")
    parser.add_argument("--bank", type=common.path, metavar="FILE", help="saved styles to mix, in place of the model's")
    parser.add_argument("--crop", default="auto", choices=("auto", "none"))
    common.add_model(parser)
    common.add_series(parser)


def run(options: Namespace) -> int:
    import numpy as np

    from napari_cddsa.files.inputs import find_inputs, output_names
    from napari_cddsa.files.style_file import read_styles
    from napari_cddsa.inference.augment import Augmenter
    from napari_cddsa.inference.batch import ModelChoice
    from napari_cddsa.inference.inspection import bank_codes

    choice = ModelChoice(options.model, options.device)
    model, size = choice.model, choice.model.card.architecture.style_size
    bank = bank_codes(model.card)
    if options.bank:
        bank = np.array([style.code for style in read_styles(options.bank, model.checksum, model.card)], np.float32)
    if len(bank) < 2:
        common.warn("There is no style bank to mix, so the codes come from the unit Gaussian.")
    augmenter = Augmenter(model, bank.reshape(-1, size), options.out, options.count, options.seed)
    inputs = find_inputs(options.inputs, options.series, options.out)
    failed = 0
    for item, name in common.with_progress(zip(inputs, output_names(inputs), strict=True), len(inputs), "Restyling"):
        try:
            choice.for_scan(scan := item.read())
            print(
                f"{name}: {options.count} synthetic copies, {augmenter.write_file(name, scan, options.crop)} restyled"
            )
        except CddsaError as error:
            common.warn(str(error))
            failed += 1
    return int(bool(failed))
