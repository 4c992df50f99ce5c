"""`cddsa segment`."""

from argparse import Namespace
from collections import Counter

from napari_cddsa.cli import common

FORMATS = ("nifti", "nrrd", "mha", "rtstruct", "seg")


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "segment", "write a mask for each scan, and measurements.csv", run)
    parser.add_argument("inputs", nargs="+", type=common.path, metavar="INPUT", help="files and folders")
    parser.add_argument("--out", required=True, type=common.path, metavar="DIR")
    common.add_model(parser)
    parser.add_argument("--crop", default="auto", choices=("auto", "none"), help="none takes a photograph as it is")
    common.add_series(parser)
    parser.add_argument("--format", default="nifti", type=str.lower, choices=FORMATS, help="of a volume's mask")
    parser.add_argument("--structure", action="append", default=[], metavar="NAME", help="what a .pth outlines")
    parser.add_argument(
        "--adapt", type=common.path, metavar="FILE", help="adapt to the training site first, with this translator"
    )


def run(options: Namespace) -> int:
    from napari_cddsa.inference.batch import Batch, BatchRequest, ModelChoice

    choice, adapter = ModelChoice(options.model, options.device, options.structure), None
    if options.adapt:
        from napari_cddsa.translation.translator import load_translator

        adapter = load_translator(options.adapt, options.device)
    request = BatchRequest(tuple(options.inputs), options.out, options.crop, options.series, options.format)
    batch = Batch(request, choice, adapter)
    counts: Counter[str] = Counter()
    for outcome in common.with_progress(batch.run(), len(batch.jobs), "Segmenting"):
        counts[outcome.status] += 1
        if outcome.message:
            common.warn(outcome.message)
    tally = ", ".join(f"{number} {status}" for status, number in counts.items()) or "nothing to do"
    print(f"{options.out}: {tally} (on {choice.model.device})")
    return int(bool(counts["failed"]))
