"""Accepted masks, out of the review: as files for other programs, or as a data set for training."""

import re
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Progress, no_progress
from napari_cddsa.files.atomic import mark_as_output, unused
from napari_cddsa.files.export import ending, export_mask
from napari_cddsa.files.masks import write_mask, write_volume
from napari_cddsa.files.photographs import write_picture
from napari_cddsa.files.tables import write_table
from napari_cddsa.review.cases import ReviewCase
from napari_cddsa.review.desk import open_case, read_stored
from napari_cddsa.review.worklist import Worklist


class Handover(NamedTuple):
    folder: Path
    written: int
    faults: list[str]


def _write(worklist: Worklist, case: ReviewCase, name: str, folder: Path, format_name: str) -> dict[str, str]:
    scan, verdict = open_case(worklist, case).scan, worklist.states[case.key].verdict
    if verdict is None or worklist.status(case) != "accepted":
        raise CddsaError(f"{scan.label}: it has changed since it was accepted. Review it again.")
    labels = read_stored(worklist, case, scan, verdict)
    if format_name != "dataset":
        export_mask(
            labels,
            scan,
            folder / f"{name}{ending(scan, format_name)}",
            format_name,
            verdict.names,
            not verdict.automatic,
        )
        return {}
    image, mask = (f"{part}/{name}{'.png' if scan.kind == 'photograph' else '.nii.gz'}" for part in ("image", "mask"))
    if scan.kind == "photograph":
        write_picture(Image.fromarray(scan.pixels), folder / image)
    else:
        write_volume(scan.pixels, scan, folder / image)
    write_mask(labels, scan, folder / mask)
    return {"image": image, "mask": mask, "domain": case.domain or "reviewed", "patient": case.patient or name}


def hand_over(worklist: Worklist, parent: Path, format_name: str, progress: Progress = no_progress) -> Handover:
    """Into a new folder under `parent`, so nothing is overwritten and no mask of an earlier export lingers."""
    accepted = [(n, case) for n, case in enumerate(worklist.cases, 1) if worklist.status(case) == "accepted"]
    if not accepted:
        raise CddsaError("No case is accepted yet, so there is nothing to export.")
    folder = unused(parent / f"accepted-{format_name}")
    mark_as_output(folder)
    rows, faults, taken = [], [], set[str]()
    for done, (number, case) in enumerate(accepted):
        progress(done / len(accepted))
        name = re.sub(r"[^\w -]+", "_", case.name)[:80]
        while name.casefold() in taken:
            name = f"{name}_{number}"
        taken.add(name.casefold())
        try:
            rows.append(_write(worklist, case, name, folder, format_name))
        except CddsaError as error:
            faults.append(str(error))
    if format_name == "dataset":
        write_table(folder / "dataset.csv", rows, ("image", "mask", "domain", "patient"))
    return Handover(folder, len(rows), faults)
