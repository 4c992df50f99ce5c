"""`cddsa export`."""

from argparse import Namespace

from napari_cddsa.cli import common
from napari_cddsa.cli.segment import FORMATS
from napari_cddsa.core.errors import CddsaError


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "export", "convert a mask to RTSTRUCT, DICOM SEG or a label file", run)
    parser.add_argument("mask", type=common.path, metavar="MASK", help="a label file, RTSTRUCT or SEG")
    parser.add_argument("--image", required=True, type=common.path, metavar="SERIES")
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument("--out", required=True, type=common.path, metavar="FILE")
    common.add_series(parser)
    parser.add_argument(
        "--structure",
        action="append",
        default=[],
        metavar="NAME",
        help="the names of a label file's values, in order; or the structure to take from a DICOM file",
    )


def run(options: Namespace) -> None:
    from napari_cddsa.files.export import DICOM_FORMATS, ENDINGS, export_mask
    from napari_cddsa.files.formats import suffix_of
    from napari_cddsa.files.mask_folder import describe_mask
    from napari_cddsa.files.masks import read_mask, refuse_overwriting
    from napari_cddsa.files.scans import read_scan

    refuse_overwriting(options.out, options.mask)
    if options.out.exists():
        raise CddsaError(f"{options.out}: it exists already. Remove it, or choose another name.")
    suffix = suffix_of(options.out)
    if options.format not in DICOM_FORMATS and not (suffix and suffix in ENDINGS[options.format]):
        raise CddsaError(
            f"{options.out}: the name does not suit {options.format}. End it as in {ENDINGS[options.format]}."
        )
    scan = read_scan(options.image, options.series)
    labels = read_mask(options.mask, scan, next(iter(options.structure), None))
    names, edited = describe_mask(options.mask)
    export_mask(labels, scan, options.out, options.format, dict(enumerate(options.structure, 1)) or names, edited)
    print(options.out)
