"""The review as a table, and as a page that can be shared."""

import base64
import io
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from PIL import Image

from napari_cddsa import __version__
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress, no_progress
from napari_cddsa.files.atomic import write_text
from napari_cddsa.files.masks import refuse_overwriting
from napari_cddsa.files.tables import write_table
from napari_cddsa.imaging.measurements import describe
from napari_cddsa.imaging.pictures import case_pictures
from napari_cddsa.review.cases import ReviewCase
from napari_cddsa.review.desk import notice_changed_scans, open_case
from napari_cddsa.review.worklist import Worklist

COLUMNS = (
    "number",
    "case",
    "status",
    "reviewer",
    "time",
    "seconds",
    "comment",
    "edited",
    "model",
    "attention",
    "fault",
)


def _check_target(worklist: Worklist, path: Path, start: str) -> None:
    """Only an earlier report is replaced."""
    refuse_overwriting(path, worklist.source)
    if path.is_file():
        with path.open("rb") as file:
            if start.encode() not in file.read(400):
                raise CddsaError(f"{path}: it exists, and is not an earlier report. Choose another name.")


def _row(worklist: Worklist, number: int, case: ReviewCase) -> dict[str, Any]:
    state, status = worklist.states[case.key], worklist.status(case)
    verdict, original = state.verdict, state.original
    current = verdict if verdict and verdict.mask_hash == state.mask_hash else None
    return {
        "number": number,
        "case": case.name,
        "status": status,
        "reviewer": verdict and verdict.who,
        "time": verdict and verdict.when,
        "seconds": round(state.seconds),
        "comment": state.comment,
        "edited": "yes" if original and original.mask_hash != state.mask_hash else "no",
        "model": original and original.model,
        "attention": state.attention and state.attention.figures["score"],
        "fault": case.fault or state.fault,
        **(current.figures if current else {}),
    }


def write_csv(worklist: Worklist, path: Path, progress: Progress = no_progress) -> None:
    _check_target(worklist, path, ",".join(COLUMNS[:4]))
    notice_changed_scans(worklist, progress)
    write_table(path, [_row(worklist, number, case) for number, case in enumerate(worklist.cases, 1)], COLUMNS)


def _embedded(picture: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _section(worklist: Worklist, number: int, case: ReviewCase, names: bool) -> dict[str, Any]:
    pictures, figures, fault = [], {}, ""
    try:
        opened = open_case(worklist, case)
        edited = opened.original if (opened.saved != opened.original).any() else None
        pictures = [
            (_embedded(picture), caption) for picture, caption in case_pictures(opened.scan, opened.saved, edited, 3)
        ]
        figures = opened.figures(opened.saved)
    except CddsaError as error:
        # A message names the file, and a folder is often named after its patient.
        fault = str(error) if names else "The case could not be opened."
    shown = {"title": f"Case {number}" + f": {case.name}" * names, "fault": fault, "pictures": pictures}
    return {**_row(worklist, number, case), **shown, "figures": [describe(*item) for item in figures.items()]}


def write_html(worklist: Worklist, path: Path, names: bool = False, progress: Progress = no_progress) -> None:
    """Cases go by number unless `names` is set."""
    from jinja2 import Environment

    _check_target(worklist, path, '<meta name="generator" content="napari-cddsa')
    sections = []
    for number, case in enumerate(worklist.cases):
        progress(number / len(worklist.cases))
        sections.append(_section(worklist, number + 1, case, names))
    template = Environment(autoescape=True).from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    counts = Counter(section["status"] for section in sections)
    heading = {"structure": worklist.settings.structure, "date": date.today(), "version": __version__}
    write_text(path, template.render(cases=sections, counts=counts, **heading))
