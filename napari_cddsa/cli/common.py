"""Options and printing that several commands share."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

Commands = Any
"""argparse does not publish the type of what `add_subparsers` returns."""
Item = TypeVar("Item")


def command(
    commands: Commands, name: str, summary: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def path(text: str) -> Path:
    return Path(text).expanduser()


def at_least(kind: Callable[[str], float], lowest: float, highest: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not (lowest <= value <= highest and math.isfinite(value)):
            raise argparse.ArgumentTypeError(f"{text} is not between {lowest} and {highest}")
        return value

    return number


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", type=str.lower, choices=("auto", "cpu", "cuda", "mps"))


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME|FILE", help="photographs get fundus; a volume needs your choice")
    add_device(parser)


def add_series(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--series", help="of several DICOM series: its number in the listing, or its description")


def with_progress(items: Iterable[Item], total: int | None, title: str) -> Iterable[Item]:
    if total == 1:
        return items
    from tqdm import tqdm

    shown: Iterable[Item] = tqdm(items, title, total, leave=False, unit="case", disable=None)
    return shown


def warn(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(message, sys.stderr)
