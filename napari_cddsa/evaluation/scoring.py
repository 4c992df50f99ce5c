"""Scoring a model on labelled cases, one image at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from napari_cddsa.core.card import CUP, FUNDUS_STRUCTURES, PhotographFraming
from napari_cddsa.core.errors import CddsaError, NoDiscError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.evaluation.disentanglement import Probe, probe
from napari_cddsa.files import formats
from napari_cddsa.files.datasets import Case, find_cases, match_domain
from napari_cddsa.files.scans import read_scan
from napari_cddsa.imaging.frames import Box, disc_box
from napari_cddsa.imaging.metrics import dice, surface_distances
from napari_cddsa.imaging.pictures import case_pictures
from napari_cddsa.imaging.regions import structure_mask
from napari_cddsa.inference.batch import ModelChoice
from napari_cddsa.inference.model import Adapter, Crop
from napari_cddsa.inference.parallel import in_parallel
from napari_cddsa.training.recipe import Recipe
from napari_cddsa.training.validation import split_cases

SIZE_SAMPLE = 50


@dataclass(frozen=True)
class Protocol:
    crop: Literal["auto", "none", "labelled"] = "auto"
    voxels: bool = False
    """Give distances in voxels, for data whose spacing is nominal."""
    styles: int = 0
    """The number of random styles that a case is segmented under."""
    style_cases: int = 3
    """Of each domain, evenly spread: twenty styles take twenty times as long."""
    adapter: Adapter | None = None


@dataclass(frozen=True, eq=False)
class CaseScore:
    case: Case
    structures: dict[str, dict[str, float]]
    """By structure: dice, assd and hd95."""
    unit: str = ""
    fault: str = ""
    picture: Array | None = field(default=None, repr=False)
    probe: Probe | None = None

    @property
    def dice(self) -> float:
        return float(np.mean([values["dice"] for values in self.structures.values()]))


def choose_cases(
    dataset: Path, split: str = "test", domain: str | None = None, share: float | None = None
) -> list[Case]:
    """A data set with no splits is scored whole. Validation is what training sets aside."""
    cases = find_cases(dataset)
    if split == "validation":
        chosen = split_cases(cases, share or Recipe().validation_share)[1]
    else:
        chosen = [case for case in cases if split == "all" or case.split in (split, "")]
    wanted = domain and match_domain(cases, domain)
    chosen = [case for case in chosen if wanted in (None, case.domain)]
    if not chosen:
        raise CddsaError(f"{dataset}: it has no {split} cases. Choose another --split, such as all.")
    return chosen


def typical_disc_sides(cases: Sequence[Case]) -> dict[str, float]:
    """One size a domain, as a share of the picture's height. A crop sized from its own mask gives the answer away."""
    sides: dict[str, list[float]] = {}
    for case in cases:
        if len(sides.setdefault(case.domain, [])) < SIZE_SAMPLE:
            try:
                labels = case.read()[1]
            except CddsaError:
                continue
            if labels.ndim == 2 and (box := disc_box(labels)):
                sides[case.domain].append(box.side / len(labels))
    return {domain: float(np.median(values)) for domain, values in sides.items() if values}


class Scorer:
    def __init__(self, choice: ModelChoice, cases: Sequence[Case], protocol: Protocol) -> None:
        self.choice, self.cases, self.protocol = choice, cases, protocol
        self.card = choice.model.card
        if not choice.named and formats.suffix_of(cases[0].files.image) not in formats.PHOTOGRAPH:
            choice.for_scan(read_scan(cases[0].files.image))
        labelled = protocol.crop == "labelled" and self.card.kind == "photograph"
        domains = [[case for case in cases if case.domain == name] for name in {case.domain for case in cases}]
        self.restyled = {case for own in domains for case in own[:: -(-len(own) // protocol.style_cases)]}
        self.sides = typical_disc_sides(cases) if labelled else {}

    def crop(self, case: Case, truth: Array) -> Crop:
        if self.protocol.crop != "labelled":
            return self.protocol.crop
        if not isinstance(self.card.framing, PhotographFraming) or not (disc := disc_box(truth)):
            return "auto"
        return Box.around(*disc.centre, self.sides[case.domain] * len(truth) / self.card.framing.disc_fraction)

    def _compare(self, labels: Array, truth: Array, scan: Scan) -> dict[str, dict[str, float]]:
        structures = self.card.structures
        if structures == FUNDUS_STRUCTURES and truth.max() < CUP:
            structures = structures[1:]  # only the disc is labelled
        scores = {}
        for structure in structures:
            found, true = (structure_mask(array, structure.values) for array in (labels, truth))
            distances = surface_distances(found, true, None if self.protocol.voxels else scan.spacing)
            scores[structure.name] = {"dice": 100 * dice(found, true), **distances._asdict()}
        return scores

    def _one(self, case: Case) -> CaseScore:
        model = self.choice.model
        try:
            scan, truth = case.read()
            try:
                result = model.segment(scan, self.crop(case, truth), adapter=self.protocol.adapter)
                labels, fault = result.labels, ""
            except NoDiscError as error:
                result, labels, fault = None, np.zeros_like(truth), str(error)
        except CddsaError as error:
            failed = {"dice": 0.0, "assd": np.nan, "hd95": np.nan}
            return CaseScore(case, {each.name: failed for each in self.card.structures}, fault=str(error))
        unit = "px" if scan.kind == "photograph" else "voxels" if self.protocol.voxels or not scan.spacing else "mm"
        picture = case_pictures(scan, labels, truth, side=192)[0][0]
        probed = probe(model, result, self.protocol.styles * (case in self.restyled)) if result else None
        return CaseScore(case, self._compare(labels, truth, scan), unit, fault, picture, probed)

    def run(self) -> Iterator[CaseScore]:
        """A case that fails scores 0."""
        return in_parallel(self._one, self.cases)
