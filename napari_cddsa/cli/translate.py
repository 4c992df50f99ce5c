"""`cddsa translate`."""

from argparse import Namespace

from napari_cddsa.cli import common
from napari_cddsa.core.errors import CddsaError

DESIGN_OPTIONS = {
    "size": (int, "the pictures' side in training; default 96"),
    "width": (int, "of the generators; default 16, CycleGAN's is 64"),
    "blocks": (int, "of the generators; default 4, CycleGAN's is 9"),
    "grid": (int, "patches along a side; default 3"),
    "branch_weight": (float, "default 1; 0 is plain CycleGAN"),
}


def add_to(commands: common.Commands) -> None:
    summary = "translate a new site's images into the look that a model knows"
    actions = commands.add_parser("translate", help=summary).add_subparsers(required=True, metavar="ACTION")
    train = common.command(actions, "train", "train an OP-GAN on two folders of unpaired images", run_train)
    train.add_argument("source", type=common.path, metavar="SOURCE", help="images of the model's training site")
    train.add_argument("target", type=common.path, metavar="TARGET", help="images of the new site")
    train.add_argument("--minutes", type=common.at_least(float, 0.001), metavar="N")
    train.add_argument("--steps", type=common.at_least(int, 1), default=20_000, metavar="N")
    for name, (kind, explanation) in DESIGN_OPTIONS.items():
        train.add_argument(f"--{name.replace('_', '-')}", type=kind, help=explanation)
    apply = common.command(actions, "apply", "write translated copies, marked as synthetic", run_apply)
    apply.add_argument("translator", type=common.path, metavar="FILE")
    apply.add_argument("inputs", nargs="+", type=common.path, metavar="INPUT")
    common.add_series(apply)
    for parser in (train, apply):
        parser.add_argument("--out", required=True, type=common.path, metavar="DIR")
        common.add_model(parser)


def run_train(options: Namespace) -> None:
    from pydantic import ValidationError

    from napari_cddsa.core.card import explain
    from napari_cddsa.translation.fitting import TranslationRequest, train_translator
    from napari_cddsa.translation.translator import Design

    try:
        design = Design(**{name: value for name in DESIGN_OPTIONS if (value := getattr(options, name)) is not None})
    except ValidationError as error:
        raise CddsaError(f"An option is out of range: {explain(error)}.") from error
    limits = (options.model, options.minutes, options.steps, options.device)
    print(train_translator(TranslationRequest(options.source, options.target, options.out, design, *limits)))


def run_apply(options: Namespace) -> int:
    from napari_cddsa.files.atomic import mark_as_output
    from napari_cddsa.files.inputs import find_inputs, output_names
    from napari_cddsa.inference.augment import write_synthetic
    from napari_cddsa.inference.batch import ModelChoice
    from napari_cddsa.translation.translator import load_translator

    translator, choice = load_translator(options.translator, options.device), ModelChoice(options.model, options.device)
    inputs, failed = find_inputs(options.inputs, options.series, options.out), 0
    mark_as_output(options.out)
    for item, name in common.with_progress(zip(inputs, output_names(inputs), strict=True), len(inputs), "Translating"):
        try:
            view = translator.adapt(choice.for_scan(scan := item.read()).encode(scan).view)
            path = options.out / f"{name}_synthetic{view.suffix}"
            if path.exists():
                raise CddsaError(f"{path}: it exists already. Remove it, or choose another --out folder.")
            write_synthetic(view, view.unstack(view.pictures(slice(None))), path)
            print(f"{path}: {view.extent} translated")
        except CddsaError as error:
            common.warn(str(error))
            failed += 1
    return int(bool(failed))
