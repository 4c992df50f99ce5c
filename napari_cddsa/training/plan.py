"""From what the user asked for to a card, a recipe and checked cases."""

from dataclasses import dataclass
from pathlib import Path

from napari_cddsa.core.card import (
    FUNDUS_STRUCTURES,
    Architecture,
    Design,
    Framing,
    ModelCard,
    PhotographFraming,
    VolumeFraming,
    named_structures,
    output_channels,
)
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Kind
from napari_cddsa.files.datasets import Case, find_cases
from napari_cddsa.files.model_file import Weights
from napari_cddsa.files.scans import read_scan
from napari_cddsa.training.recipe import Recipe, load_recipe
from napari_cddsa.training.validation import split_cases


@dataclass(frozen=True)
class TrainingRequest:
    dataset: Path
    out: Path
    recipe: str = "robust"
    settings: tuple[str, ...] = ()
    ablation: str | None = None
    hold_out: str | None = None
    only: str | None = None
    structures: tuple[str, ...] = ()
    name: str | None = None
    start_from: str | None = None
    pretrained: str | None = None
    minutes: float | None = None
    steps: int | None = None
    device: str = "auto"


@dataclass(frozen=True)
class Plan:
    card: ModelCard
    recipe: Recipe
    training: list[Case]
    validation: list[Case]
    start: Weights | None


def _kind(cases: list[Case]) -> Kind:
    """That of the first readable image. The check of the data set reports the unreadable ones."""
    for case in cases:
        try:
            return read_scan(case.files.image).kind
        except CddsaError:
            continue
    return "volume"


def _new_card(name: str, kind: Kind, recipe: Recipe, names: tuple[str, ...]) -> ModelCard:
    framing: Framing = VolumeFraming(spacing_mm=recipe.spacing_mm)
    structures = named_structures(max(len(names), 1), names)
    if kind == "photograph":
        if names:
            raise CddsaError("A model for photographs outlines the cup and the disc. Leave --structure out.")
        framing, structures = PhotographFraming(disc_fraction=recipe.disc_fraction), FUNDUS_STRUCTURES
    architecture = Architecture(
        **recipe.design.model_dump(),
        in_channels=3 if kind == "photograph" else 1,
        out_channels=output_channels(structures, recipe.output.rule),
    )
    return ModelCard(name=name, architecture=architecture, framing=framing, structures=structures, output=recipe.output)


def make_plan(request: TrainingRequest) -> Plan:
    cases = find_cases(request.dataset)
    kind = _kind([case for case in cases if case.split != "test"])
    # A pretrained trunk's first layers are good as they are, and a quarter of a step's work.
    frozen = ("schedule.freeze_early_trunk=true",) if request.pretrained else ()
    recipe = load_recipe(request.recipe, kind, (*frozen, *request.settings), request.ablation)
    start = None
    if request.start_from:
        from napari_cddsa.files.models import read_weights

        start = read_weights(request.start_from)
        if start.card.kind != kind:
            raise CddsaError(
                f"{request.start_from} takes a {start.card.kind}, and {request.dataset} does not hold those."
            )
        # The weights fix the networks and the scale at which they see.
        design = Design(**start.card.architecture.model_dump(include=set(Design.model_fields)))
        if recipe.renew_style_encoder:
            design = design.model_copy(update={"style_encoder": recipe.design.style_encoder})
        scale = start.card.framing.model_dump(include={"disc_fraction", "spacing_mm"})
        recipe = recipe.model_copy(update={"design": design, **scale})
    elif recipe.schedule.frozen:
        raise CddsaError(f"The recipe '{recipe.name}' keeps parts of a trained model. Name that model with --from.")
    card = _new_card(request.name or request.out.resolve().name, kind, recipe, request.structures)
    if start:
        card = card.model_copy(update={"framing": start.card.framing})
    training, validation = split_cases(cases, recipe.validation_share, request.hold_out, request.only)
    return Plan(card, recipe, training, validation, start)
