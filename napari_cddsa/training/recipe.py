"""Recipes: small TOML files that say how a model is built and trained."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from napari_cddsa.core.card import Design, Frozen, Output, explain
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Kind

RECIPES = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]

RESTYLING_LOSSES = ("consistency", "restyled_segmentation", "logit_consistency")


def _without(*losses: str) -> tuple[str, ...]:
    return tuple(f"losses.{name}=0" for name in losses)


ABLATIONS: dict[str, tuple[str, ...]] = {
    "baseline": _without("contrastive", *RESTYLING_LOSSES),
    "contrastive": _without(*RESTYLING_LOSSES),
    "consistency": _without("contrastive"),
    "gaussian": ("restyling.codes=gaussian",),
    "tanh": ("design.activation=tanh",),
    # Channels that sum to 1 cannot be centred.
    **{name: (f"design.activation={name}", *_without("spread")) for name in ("softmax", "gumbel-soft", "gumbel-hard")},
    "unet": (
        "design.activation=none",
        *_without("kl", "reconstruction", "contrastive", "style_cycle", "spread", *RESTYLING_LOSSES),
    ),
}


class Losses(Frozen):
    """The weights of Eq. 11, and the forms that its terms take."""

    kl: Weight = 0
    reconstruction: Weight = 0
    contrastive: Weight = 0
    consistency: Weight = 0
    restyled_segmentation: Weight = 0
    logit_consistency: Weight = 0
    """Eq. 10 for the logits: a restyled picture should get its original's, wherever the labels lie."""
    spread: Weight = 0
    style_cycle: Weight = 0
    all_pairs: bool = False
    divide_by_domains: bool = False
    dice_per_image: bool = False

    @property
    def restyles(self) -> bool:
        return any(getattr(self, name) for name in RESTYLING_LOSSES)


class Restyling(Frozen):
    codes: Literal["bank", "unit-bank", "slots", "gaussian"] = "bank"
    reconstructed_share: Annotated[float, Field(gt=0, le=1)] = 1
    restyled_share: Annotated[float, Field(gt=0, le=1)] = 1
    as_unseen: bool = False
    """Restyled pictures are treated as a test picture is: fixed input, and batch norm's running statistics."""


class Augmentation(Frozen):
    flip: bool = False
    rotation_degrees: float = Field(0, ge=0, le=180)
    zoom: tuple[Positive, Positive] = (1, 1)
    stretch: Share = 0
    shift: Weight = 0
    tight_crop: Share = 0
    recolour: Share = 0
    remap: Share = 0
    spots: Share = 0
    unlabelled_share: Share = 0
    """The share of windows taken anywhere, with or without a structure in them."""
    distractors: bool = False


class Schedule(Frozen):
    kind: Literal["one-cycle", "plateau"] = "plateau"
    learning_rate: Positive = 1e-3
    trunk_rate_factor: Positive = 1
    freeze_early_trunk: bool = False
    frozen: tuple[str, ...] = ()
    """Parts of the U-Net that stay as they are, batch norm's statistics included."""
    fixed_statistics_share: Share = 0
    """In this last part of the run batch norm keeps its running statistics, as it does at inference."""
    weight_decay: Weight = 0
    plateau_factor: Annotated[float, Field(gt=0, lt=1)] = 0.95
    plateau_patience: int = Field(8, ge=1)
    averaging: Share = 0
    epochs: int = Field(200, ge=1)
    validate_every: int = Field(1, ge=1)


class Recipe(Frozen):
    name: str = "custom"
    seed: int = Field(0, ge=0)
    batch_per_domain: int = Field(8, ge=2, le=1024)
    batch_size: int | None = Field(None, ge=2, le=4096)
    """If set, the domains share this many pictures by the square root of their sizes."""
    domain_passes: bool = False
    validation_share: float = Field(0.1, gt=0, le=0.5)
    disc_fraction: float = Field(0.38, gt=0.05, le=1)
    spacing_mm: float | None = Field(None, ge=0.05, le=20)
    design: Design = Design()
    renew_style_encoder: bool = False
    """When fine-tuning, the design's style encoder takes the place of the model's own."""
    output: Output = Output()
    losses: Losses = Losses()
    restyling: Restyling = Restyling()
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _terms_have_a_decoder(self) -> Self:
        losses = self.losses
        if not losses.reconstruction and (losses.restyles or losses.style_cycle or losses.kl or losses.contrastive):
            raise ValueError("the style losses need a reconstruction weight above 0")
        if self.augmentation.zoom[0] > self.augmentation.zoom[1]:
            raise ValueError("augmentation.zoom must rise")
        return self


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _setting(text: str) -> dict[str, Any]:
    key, equals, value = text.partition("=")
    for spelling in (value, f"'{value.strip()}'") if equals else ():
        try:
            return tomllib.loads(f"{key} = {spelling}")
        except tomllib.TOMLDecodeError:
            continue
    raise CddsaError(f"'{text}' is not a setting. Write it as KEY=VALUE, such as design.input_size=128.")


def _read(name: str, kind: Kind, may_extend: bool = True) -> dict[str, Any]:
    shipped = sorted(path.stem for path in RECIPES.glob("*.toml"))
    path = RECIPES / f"{name.lower()}.toml" if name.lower() in shipped else Path(name)
    if name.lower() not in shipped and not (may_extend and path.is_file()):
        raise CddsaError(f"There is no recipe '{name}'. Choose {', '.join(shipped)} or a TOML file.")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise CddsaError(f"{path}: the recipe is not UTF-8 TOML ({error}). Correct it.") from error
    if not table:
        raise CddsaError(f'{path}: the recipe is empty. Start it with: extends = "robust"')
    base = _read(str(table.pop("extends")), kind, may_extend=False) if "extends" in table else {}
    by_kind = {each: table.pop(each, {}) for each in ("photograph", "volume")}
    if not isinstance(by_kind[kind], dict):
        raise CddsaError(f"{path}: '{kind}' must be a table. Write it as [{kind}].")
    return _merged(_merged({**base, "name": path.stem}, table), by_kind[kind])


def load_recipe(name: str, kind: Kind, settings: Sequence[str] = (), ablation: str | None = None) -> Recipe:
    """A shipped recipe or a file, with its `[photograph]` or `[volume]` table, an ablation and settings applied."""
    if ablation and ablation not in ABLATIONS:
        raise CddsaError(f"There is no ablation '{ablation}'. Choose one of {', '.join(ABLATIONS)}.")
    table = _read(name, kind)
    for text in (*(ABLATIONS[ablation] if ablation else ()), *settings):
        table = _merged(table, _setting(text))
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise CddsaError(f"The recipe '{name}' is not valid: {explain(error)}. Correct or remove that key.") from error
