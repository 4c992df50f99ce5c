"""`cddsa review`."""

from argparse import Namespace

from napari_cddsa.cli import common


def add_to(commands: common.Commands) -> None:
    parser = common.command(commands, "review", "work through a list of masks, correct them and sign them off", run)
    parser.add_argument("source", type=common.path, metavar="FOLDER|CASES.csv")
    parser.add_argument("--out", type=common.path, metavar="DIR", help="the review's folder; default cddsa-review")
    parser.add_argument("--model", metavar="NAME|FILE", help="segments the cases that have no mask")
    parser.add_argument("--structure", metavar="NAME", help="the structure under review, such as GTVnx")
    common.add_series(parser)
    group = parser.add_argument_group("with no window")
    group.add_argument("--report", type=common.path, metavar="FILE", help="write a .csv or an .html report")
    group.add_argument("--names", action="store_true", help="name the cases in the HTML report")
    group.add_argument(
        "--export", choices=("nifti", "rtstruct", "seg", "dataset"), help="the accepted cases, into the review's folder"
    )


def run(options: Namespace) -> int:
    choices = {key: value for key in ("structure", "series") if (value := getattr(options, key))}
    if not (options.report or options.export):
        from napari_cddsa.gui.launch import review

        review(options.source, options.out, options.model, choices)
        return 0
    from napari_cddsa.review import handover, reports
    from napari_cddsa.review.worklist import Worklist

    worklist = Worklist(options.source, options.out, read_only=True)
    worklist.change_settings(**choices)
    if options.report and options.report.suffix.lower() in (".html", ".htm"):
        reports.write_html(worklist, options.report, options.names)
    elif options.report:
        reports.write_csv(worklist, options.report)
    if options.report:
        print(options.report)
    if not options.export:
        return 0
    done = handover.hand_over(worklist, worklist.folder, options.export)
    for fault in done.faults:
        common.warn(fault)
    print(f"{done.folder}: {done.written} written")
    return int(bool(done.faults))
