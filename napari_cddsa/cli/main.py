"""The `cddsa` command. Each subcommand imports what it needs only when it runs."""

import argparse
import gc
import sys
from collections.abc import Sequence

from napari_cddsa import __version__
from napari_cddsa.cli import augment, evaluate, export, models, review, segment, train, translate, view
from napari_cddsa.core.errors import CddsaError

INTERRUPTED = 130


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cddsa", description="Segment, review and restyle medical images. Research software, not a medical device."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (view, segment, review, export, augment, models, train, evaluate, translate):
        module.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except CddsaError as error:
        print(f"cddsa: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("cddsa: stopped. Run the same command again to go on.", file=sys.stderr)
        return INTERRUPTED


def run() -> None:
    # Importing torch makes a great many objects and no garbage; looking through them costs a fifth of a short run.
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    sys.exit(status)
