"""`cddsa view`."""

from argparse import Namespace

from napari_cddsa.cli import common


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "view", "open napari with the Segment panel", run)
    parser.add_argument("paths", nargs="*", type=common.path, metavar="PATH", help="with none, the sample is segmented")


def run(options: Namespace) -> None:
    from napari_cddsa.gui.launch import view

    view(options.paths)
