"""The losses of the paper. Eq. 6 and Eq. 10 are plain L1 distances."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from napari_cddsa.core.card import OutputRule, Structure

TEMPERATURE = 0.1
DOUBT_LOGITS = 3
LEAST_SPREAD = 0.2


def structure_targets(labels: Tensor, structures: Sequence[Structure]) -> Tensor:
    """(N, h, w) mask values to (N, S, h, w) booleans."""
    masks = [torch.stack([labels == value for value in structure.values]).any(0) for structure in structures]
    return torch.stack(masks, dim=1)


def segmentation_loss(
    logits: Tensor, labels: Tensor, structures: Sequence[Structure], rule: OutputRule, dice_per_image: bool
) -> Tensor:
    """Eq. 2: the mean of the Dice loss and the cross-entropy."""
    logits = logits.float().contiguous()
    if rule == "sigmoid":
        targets = structure_targets(labels, structures).float()
        probabilities = logits.sigmoid()
        entropy = functional.binary_cross_entropy_with_logits(logits, targets)
    else:
        targets = functional.one_hot(labels.long(), logits.shape[1]).movedim(-1, 1).float()
        probabilities = logits.softmax(1)
        entropy = functional.cross_entropy(logits, labels.long())
    axes = (2, 3) if dice_per_image else (0, 2, 3)
    dice = (2 * (probabilities * targets).sum(axes) + 1) / (probabilities.sum(axes) + targets.sum(axes) + 1)
    return (1 - dice.mean() + entropy) / 2


def logit_consistency_loss(first: Tensor, second: Tensor) -> Tensor:
    """Their L1 distance, mostly where either is in doubt: air and plain tissue would otherwise outweigh a lesion."""
    first, second = first.float(), second.float()
    doubt = torch.maximum(*(torch.exp(-logits.detach().abs() / DOUBT_LOGITS) for logits in (first, second)))
    return (doubt * (first - second).abs()).sum() / doubt.sum().clamp(min=1)


def spread_loss(anatomy: Tensor) -> Tensor:
    """Flat channels satisfy Eq. 10 for nothing. This keeps each centred, with enough contrast to be read."""
    anatomy = anatomy[..., ::2, ::2].float()
    mean = anatomy.mean((2, 3), keepdim=True)
    # Not the variance, which one bright lesion on a flat ground would satisfy.
    spread = (anatomy - mean).abs().mean((0, 2, 3))
    return mean.mean(0).square().mean() + (LEAST_SPREAD - spread).relu().mean()


def kl_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Eq. 3: the divergence of the style distribution from the unit Gaussian."""
    return -0.5 * (1 + log_variance - mean.square() - log_variance.exp()).sum(1).mean()


def contrastive_loss(codes: Tensor, domains: Tensor, all_pairs: bool) -> Tensor:
    """Eq. 7. A code's positive is the next code of its domain or, with `all_pairs`, each of the others."""
    unit = functional.normalize(codes.float(), dim=1)
    similarity = (unit[:, None] * unit[None]).sum(2) / TEMPERATURE
    same = domains[:, None] == domains[None]
    rank = same.tril().sum(1)
    following = rank[None] == rank[:, None] % same.sum(1, keepdim=True) + 1
    positives = same & (rank[None] != rank[:, None]) & (following | all_pairs)
    negatives = (similarity.exp() * ~same).sum(1, keepdim=True)
    terms = torch.log(similarity.exp() + negatives) - similarity
    return (terms * positives).sum() / positives.sum().clamp(min=1)
