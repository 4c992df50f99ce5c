"""What a weights file says about itself."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from napari_cddsa.core.scan import Kind

Activation = Literal["tanh", "softmax", "gumbel-soft", "gumbel-hard", "none"]
OutputRule = Literal["sigmoid", "softmax"]


class Frozen(BaseModel):
    """An immutable, validated record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def explain(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'value'}: {fault['msg']}" for fault in error.errors())


class Design(Frozen):
    """The choices that shape the four networks. The defaults are the authors' released code."""

    backbone: Literal["unet", "resnet18"] = "unet"
    style_encoder: Literal["flatten", "pooled", "normalised"] = "flatten"
    decoder: Literal["shared", "modules"] = "shared"
    activation: Activation = "tanh"
    anatomy_channels: int = Field(8, ge=1, le=256)
    style_size: int = Field(16, ge=1, le=1024)
    input_size: int = Field(256, ge=32, le=2048, multiple_of=16)
    standardise: bool = False
    """The anatomy encoder first takes each picture's own mean and contrast away."""


class Architecture(Design):
    """A design, with the channel counts that the data set fixes."""

    in_channels: int = Field(ge=1, le=64)
    out_channels: int = Field(ge=1, le=255)


class PhotographFraming(Frozen):
    """A square crop in which the disc fills `disc_fraction` of the height."""

    kind: Literal["photograph"] = "photograph"
    disc_fraction: float = Field(gt=0.05, le=1)


class VolumeFraming(Frozen):
    """Axial slices at `spacing_mm`, or at their native pixels where that is None."""

    kind: Literal["volume"] = "volume"
    spacing_mm: float | None = Field(None, ge=0.05, le=20)
    percentiles: tuple[float, float] = (0.1, 99.9)
    intensity_range: tuple[float, float] = (-1.0, 1.0)

    @model_validator(mode="after")
    def _ranges_rise(self) -> Self:
        if not 0 <= self.percentiles[0] < self.percentiles[1] <= 100:
            raise ValueError("percentiles must rise, between 0 and 100")
        if self.intensity_range[0] >= self.intensity_range[1]:
            raise ValueError("the intensity range must rise")
        return self


Framing = Annotated[PhotographFraming | VolumeFraming, Field(discriminator="kind")]


class Structure(Frozen):
    """Something a model outlines. It covers the mask's `values`, and is painted with the first."""

    name: str = Field(min_length=1)
    values: tuple[Annotated[int, Field(ge=1, le=255)], ...] = Field(min_length=1)


RIM, CUP = 1, 2
FUNDUS_STRUCTURES = (Structure(name="cup", values=(CUP,)), Structure(name="disc", values=(RIM, CUP)))


def named_structures(count: int, names: Sequence[str] = ()) -> tuple[Structure, ...]:
    """Structures with the values 1 to `count`. Those beyond `names` get a neutral name."""
    neutral = ["structure"] if count == 1 else [f"structure {n + 1}" for n in range(count)]
    return tuple(Structure(name=name, values=(n + 1,)) for n, name in enumerate([*names, *neutral[len(names) :]]))


class Output(Frozen):
    """How logits become a mask."""

    rule: OutputRule = "sigmoid"
    threshold: float = Field(0.5, gt=0, lt=1)
    median_size: int = Field(1, ge=1, le=15)
    mirror_average: bool = False
    slice_smoothing_mm: float = Field(0.0, ge=0, le=50)
    island_fraction: float = Field(0.0, ge=0, le=1)
    """A volume's islands with less than this share of the strongest island's evidence are dropped."""


class BankEntry(Frozen):
    domain: str
    code: tuple[float, ...]


class Provenance(Frozen):
    """Where the weights come from and what they may be used for."""

    description: str = ""
    training_data: str = ""
    terms: str = ""
    known_failures: str = ""
    command: str = ""
    budget: str = ""
    recipe: dict[str, object] = {}
    scores: dict[str, float] = {}


class ModelCard(Frozen):
    name: str
    architecture: Architecture
    framing: Framing
    structures: tuple[Structure, ...] = Field(min_length=1)
    output: Output = Output()
    provenance: Provenance = Provenance()
    style_bank: tuple[BankEntry, ...] = ()
    earlier_styles: dict[str, tuple[tuple[float, ...], ...]] = {}
    """By the checksum of weights that these replaced: a matrix from their codes, with a 1 appended, to ours."""
    reduced_precision: bool = False
    """Masks in bfloat16 were shown to agree with those in float32, on validation cases."""

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.architecture.out_channels != output_channels(self.structures, self.output.rule):
            raise ValueError("the structures do not match the number of output channels")
        if any(len(entry.code) != self.architecture.style_size for entry in self.style_bank):
            raise ValueError("a style bank code has the wrong length")
        if any(len(row) != self.architecture.style_size for rows in self.earlier_styles.values() for row in rows):
            raise ValueError("a matrix for earlier styles has the wrong width")
        return self

    @property
    def kind(self) -> Kind:
        return self.framing.kind


def output_channels(structures: Sequence[Structure], rule: OutputRule) -> int:
    """One sigmoid a structure, or a softmax over the background and each mask value."""
    return len(structures) if rule == "sigmoid" else 1 + max(max(item.values) for item in structures)


def value_names(structures: Sequence[Structure]) -> dict[int, str]:
    """The name of each mask value. The part of the disc that is not cup is the rim."""
    if tuple(structures) == FUNDUS_STRUCTURES:
        return {RIM: "rim", CUP: "cup"}
    return {item.values[0]: item.name for item in structures}


def structures_of(names: Mapping[int, str]) -> tuple[Structure, ...]:
    if names == value_names(FUNDUS_STRUCTURES):
        return FUNDUS_STRUCTURES
    return tuple(Structure(name=name, values=(value,)) for value, name in names.items())


def card_facts(card: ModelCard) -> dict[str, str]:
    """The card, for people."""
    design, origin = card.architecture, card.provenance
    facts = {
        "About": origin.description,
        "Outlines": f"{', '.join(item.name for item in card.structures)}, in {card.kind}s",
        "Networks": f"{design.backbone}, T={design.anatomy_channels}, Z={design.style_size}, {design.input_size} px",
        "Style bank": f"{len(card.style_bank)} codes",
        "Training data": origin.training_data,
        "Terms": origin.terms,
        "Budget": origin.budget,
        "Scores": "; ".join(f"{name} {value:.1f}" for name, value in origin.scores.items()),
        "Known failures": origin.known_failures,
        "Retrain with": origin.command,
    }
    return {title: text for title, text in facts.items() if text}
