"""One training step's losses (Eq. 11)."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_cddsa.core.card import ModelCard
from napari_cddsa.networks import losses, styles
from napari_cddsa.networks.cddsa import Networks
from napari_cddsa.training.recipe import Recipe
from napari_cddsa.training.sampling import Batch

Gather = Callable[[Tensor], Tensor]
"""Joins every rank's rows of a tensor, keeping gradients."""


@contextmanager
def _running_statistics(networks: nn.Module) -> Iterator[None]:
    training = [module for module in networks.modules() if module.training]
    networks.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True


def _some(random: np.random.Generator, count: int, share: float) -> slice | list[int]:
    return slice(None) if share == 1 else random.permutation(count)[: max(round(count * share), 1)].tolist()


class Objective(nn.Module):
    """A module, so that DDP sees one forward pass however often each network runs."""

    layout = torch.channels_last

    def __init__(self, networks: Networks, card: ModelCard, recipe: Recipe, gather: Gather) -> None:
        super().__init__()
        self.networks, self.card, self.recipe, self.gather = networks, card, recipe, gather
        if not recipe.losses.reconstruction:
            networks.style_encoder.requires_grad_(False)
            networks.decoder.requires_grad_(False)

    def forward(self, batch: Batch, random: np.random.Generator) -> dict[str, Tensor]:
        """Each term, and their weighted sum under "total"."""
        weights = self.recipe.losses
        counts = batch.domains.unique_consecutive(return_counts=True)[1].tolist()
        sizes = counts if self.recipe.domain_passes else [sum(counts)]
        terms: dict[str, list[Tensor]] = defaultdict(list)
        passes = list(zip(batch.images.split(sizes), batch.labels.split(sizes), strict=True))
        anatomies, logits, codes = zip(*(self._encode(*each, random, terms) for each in passes), strict=True)
        if weights.contrastive or weights.restyles:
            own = self._sample_style(batch.plain)[0] if self._recolours else torch.cat(codes)
            bank, domains = self.gather(own), self.gather(batch.domains)
            if weights.contrastive:
                terms["contrastive"].append(losses.contrastive_loss(bank, domains, weights.all_pairs))
            for anatomy, found, (_, labels) in zip(anatomies, logits, passes, strict=True) if weights.restyles else ():
                self._restyle(anatomy, found, labels, bank.detach(), domains, random, terms)
        means = {name: torch.stack(values).mean() for name, values in terms.items()}
        factors = {"segmentation": 1.0, **weights.model_dump()}
        for name in ("contrastive", "consistency") if weights.divide_by_domains else ():
            factors[name] /= len(counts)
        return {"total": torch.stack([factors[name] * value for name, value in means.items()]).sum(), **means}

    @property
    def _recolours(self) -> bool:
        augmentation = self.recipe.augmentation
        return bool(augmentation.recolour or augmentation.remap or augmentation.spots)

    def _segmentation(self, logits: Tensor, labels: Tensor) -> Tensor:
        per_image = self.recipe.losses.dice_per_image
        return losses.segmentation_loss(logits, labels, self.card.structures, self.card.output.rule, per_image)

    def _sample_style(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = (part.float() for part in self.networks.style_encoder(images))
        return mean + torch.randn_like(mean) * (log_variance / 2).exp(), losses.kl_loss(mean, log_variance)

    def _encode(
        self, images: Tensor, labels: Tensor, random: np.random.Generator, terms: dict[str, list[Tensor]]
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        anatomy, logits = self.networks(images)
        terms["segmentation"].append(self._segmentation(logits, labels))
        if self.recipe.losses.spread:
            terms["spread"].append(losses.spread_loss(anatomy))
        if not self.recipe.losses.reconstruction:
            return anatomy, logits, None
        codes, divergence = self._sample_style(images)
        terms["kl"].append(divergence)
        chosen = _some(random, len(images), self.recipe.restyling.reconstructed_share)
        painted = self.networks.decoder(anatomy[chosen].contiguous(memory_format=self.layout), codes[chosen])
        terms["reconstruction"].append(functional.l1_loss(painted.float(), images[chosen]))  # Eq. 6
        if self.recipe.losses.style_cycle:
            terms["style_cycle"].append(functional.l1_loss(self._sample_style(painted)[0], codes[chosen]))
        return anatomy, logits, codes

    def new_codes(self, count: int, bank: Tensor, domains: Tensor, random: np.random.Generator) -> Tensor:
        """Eq. 8, or one of its variants."""
        kind = self.recipe.restyling.codes
        if kind == "gaussian":
            return torch.randn(count, bank.shape[1], device=bank.device)
        weights = styles.random_weights(random, count, len(bank), unit_length=kind == "unit-bank")
        if kind == "slots":
            # Only one code of each domain takes part in each sum.
            kept = np.zeros_like(weights)
            for domain in domains.unique():
                members = np.flatnonzero((domains == domain).cpu().numpy())
                kept[np.arange(count), np.resize(random.permutation(members), count)] = 1
            weights *= kept
        return styles.mix(torch.from_numpy(weights).to(bank.device), bank)

    def _restyle(
        self,
        anatomy: Tensor,
        logits: Tensor,
        labels: Tensor,
        bank: Tensor,
        domains: Tensor,
        random: np.random.Generator,
        terms: dict[str, list[Tensor]],
    ) -> None:
        restyling, weights = self.recipe.restyling, self.recipe.losses
        chosen = _some(random, len(anatomy), restyling.restyled_share)
        anatomy = anatomy[chosen].contiguous(memory_format=self.layout)
        codes = self.new_codes(len(anatomy), bank, domains, random)
        with torch.set_grad_enabled(not restyling.as_unseen):
            painted = self.networks.decoder(anatomy, codes).float()  # Eq. 9
        with _running_statistics(self.networks) if restyling.as_unseen else nullcontext():
            again = self.networks.anatomy_encoder(painted)
            if weights.restyled_segmentation or weights.logit_consistency:
                found = self.networks.segmenter(again)
                terms["restyled_segmentation"].append(self._segmentation(found, labels[chosen]))
            if weights.logit_consistency:
                terms["logit_consistency"].append(losses.logit_consistency_loss(found, logits[chosen]))
        target = anatomy.detach() if restyling.as_unseen else anatomy
        terms["consistency"].append(functional.l1_loss(again.float(), target.float()))  # Eq. 10
