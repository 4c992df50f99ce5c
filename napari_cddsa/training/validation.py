"""Choosing validation patients, and scoring networks on them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from napari_cddsa.core.card import BankEntry, ModelCard
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.datasets import Case, match_domain
from napari_cddsa.networks import styles
from napari_cddsa.networks.cddsa import Networks, structure_logits
from napari_cddsa.networks.losses import structure_targets
from napari_cddsa.networks.windows import intensity_range, style_window
from napari_cddsa.training.cache import Prepared
from napari_cddsa.training.sampling import whole_case

BANK_CODES_PER_DOMAIN = 32
SLICES_AT_ONCE = 8


def _lot(patient: str) -> str:
    return hashlib.sha256(patient.encode()).hexdigest()


def split_cases(
    cases: list[Case], share: float, hold_out: str | None = None, only: str | None = None
) -> tuple[list[Case], list[Case]]:
    """Training and validation cases, from the source domains and never from a test split. No patient is in both."""
    held, kept = (name and match_domain(cases, name) for name in (hold_out, only))
    sources = [case for case in cases if case.split != "test" and case.domain != held and kept in (None, case.domain)]
    patients = {case.patient for case in sources if case.split == "validation"}
    domains: dict[str, set[str]] = defaultdict(set)
    for case in sources:
        domains[case.domain].add(case.patient)
    for members in sorted(domains.values(), key=len) if not patients else ():
        wanted = max(round(share * len(members)), 1) if len(members) > 1 else 0
        patients |= set(sorted(members - patients, key=_lot)[: max(wanted - len(members & patients), 0)])
    training = [case for case in sources if case.patient not in patients]
    if not training or not patients:
        raise CddsaError("Training needs at least two patients outside the test split and the held-out domain.")
    return training, [case for case in sources if case.patient in patients]


def _device(networks: Networks) -> torch.device:
    return next(networks.parameters()).device


def _style_picture(item: Prepared, card: ModelCard) -> Tensor:
    return style_window(whole_case(item, card)[0], card.architecture.input_size, intensity_range(card.framing)[0])


@torch.no_grad()
def validate(networks: Networks, card: ModelCard, cases: Sequence[Prepared]) -> dict[str, float]:
    """Dice on the model's grid before any clean-up, by domain and as their mean, and the reconstruction's PSNR."""
    dice: dict[str, list[float]] = defaultdict(list)
    errors = []
    for item in cases:
        images, labels = whole_case(item, card)
        logits = torch.cat([networks(part.to(_device(networks)))[1].cpu() for part in images.split(SLICES_AT_ONCE)])
        found = structure_logits(logits, card.structures, card.output.rule) > 0
        truth = structure_targets(labels, card.structures)
        overlap, total = ((found & truth).sum((0, 2, 3)), found.sum((0, 2, 3)) + truth.sum((0, 2, 3)))
        dice[item.case.domain].append(float(((2 * overlap + 1e-6) / (total + 1e-6)).mean()))
        picture = _style_picture(item, card).to(_device(networks))
        painted = networks.decoder(networks.anatomy_encoder(picture), networks.style_encoder(picture)[0])
        errors.append(float((painted - picture).square().mean()))
    scores = {f"dice/{domain}": 100 * float(np.mean(values)) for domain, values in dice.items()}
    psnr = float(np.mean(10 * np.log10(4 / np.maximum(errors, 1e-10))))
    return {"dice": float(np.mean(list(scores.values()))), **scores, "psnr": psnr}


@torch.no_grad()
def style_bank(networks: Networks, card: ModelCard, domains: Sequence[Sequence[Prepared]]) -> tuple[BankEntry, ...]:
    bank = []
    for members in domains:
        for item in sorted(members, key=lambda item: _lot(item.case.patient))[:BANK_CODES_PER_DOMAIN]:
            code = networks.style_encoder(_style_picture(item, card).to(_device(networks)))[0][0]
            bank.append(BankEntry(domain=item.case.domain, code=tuple(round(value, 5) for value in code.tolist())))
    return tuple(bank)


@torch.no_grad()
def pictures(networks: Networks, card: ModelCard, cases: Sequence[Prepared]) -> dict[str, Tensor]:
    """Batches in [0, 1] for TensorBoard, from one validation case of each domain."""
    firsts = {item.case.domain: item for item in cases}
    images = torch.cat([_style_picture(item, card) for item in firsts.values()]).to(_device(networks))
    anatomy, codes = networks.anatomy_encoder(images), networks.style_encoder(images)[0]
    weights = torch.from_numpy(styles.random_weights(np.random.default_rng(0), len(codes), len(codes))).to(codes)
    batches = {
        "input": images,
        "anatomy": anatomy.flatten(0, 1)[:, None],
        "reconstruction": networks.decoder(anatomy, codes),
        "restyled": networks.decoder(anatomy, styles.mix(weights, codes)),
    }
    return {name: (batch.float().cpu().clamp(-1, 1) + 1) / 2 for name, batch in batches.items()}
