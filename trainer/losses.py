"""The three training objectives of Vera, over a flat batch of statements.

Every function takes one row for each statement. `groups` numbers the statement groups from zero,
and `labels` is true for a correct statement.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from veraguard.trainer.recipe import LossOptions


@dataclass(frozen=True)
class Teaching:
    """A teacher's logits, and the share of each target that they supply."""

    logits: Tensor
    weight: float


def binary_loss(
    logits: Tensor,
    labels: Tensor,
    groups: Tensor,
    teaching: Teaching | None = None,
    weights: Tensor | None = None,
) -> Tensor:
    """In each group, the mean cross-entropy of the true plus that of the false statements.

    A statement of weight 0 teaches ranking only, which suits wrong options that are true alone.
    """
    targets = labels.to(logits.dtype)
    if teaching is not None:
        targets = targets.lerp(teaching.logits.sigmoid(), teaching.weight)
    each = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
    sides = 2 * groups + labels
    return (each / sides.bincount()[sides]).sum() / len(groups.unique())


def multiclass_loss(
    logits: Tensor, labels: Tensor, groups: Tensor, teaching: Teaching | None = None
) -> Tensor:
    """Softmax cross-entropy within a group, averaged over those that offer a choice."""
    rivals = (groups[:, None] == groups[None, :]) & ~labels[None, :]
    golds = labels & rivals.any(dim=1)
    if not golds.any():
        return logits.sum() * 0
    itself = torch.eye(len(logits), dtype=torch.bool, device=logits.device)[golds]
    absent = ~(rivals[golds] | itself)
    log_shares = torch.where(absent, -torch.inf, logits).log_softmax(dim=1).masked_fill(absent, 0)
    targets = itself.to(logits.dtype)
    if teaching is not None:
        taught = torch.where(absent, -torch.inf, teaching.logits).softmax(dim=1)
        targets = targets.lerp(taught, teaching.weight)
    return -(targets * log_shares).sum(dim=1).mean()


def contrastive_loss(hidden: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Pull together statements with the same label. The sum is inside the log, as in the paper.

    An anchor with no partner of its own label is skipped, since its loss would be infinite.
    """
    others = ~torch.eye(len(hidden), dtype=torch.bool, device=hidden.device)
    partners = (labels[:, None] == labels[None, :]) & others
    anchors = partners.any(dim=1)
    if not anchors.any():
        return hidden.sum() * 0
    directions = functional.normalize(hidden, dim=1)
    similarity = directions[anchors] @ directions.T / temperature
    everyone = similarity.masked_fill(~others[anchors], -torch.inf).logsumexp(dim=1)
    alike = similarity.masked_fill(~partners[anchors], -torch.inf).logsumexp(dim=1)
    return (everyone - alike).mean()


def all_losses(
    logits: Tensor,
    hidden: Tensor,
    labels: Tensor,
    groups: Tensor,
    options: LossOptions,
    teaching: Teaching | None = None,
    binary_weights: Tensor | None = None,
) -> dict[str, Tensor]:
    """Each loss by name, and their weighted sum as "total"."""
    binary = binary_loss(logits, labels, groups, teaching, binary_weights)
    multiclass = multiclass_loss(logits, labels, groups, teaching)
    labelled = slice(None) if binary_weights is None else binary_weights > 0
    contrastive = contrastive_loss(
        hidden[labelled], labels[labelled], options.contrastive_temperature
    )
    total = (
        options.binary * binary
        + options.multiclass * multiclass
        + options.contrastive * contrastive
    )
    return {"total": total, "binary": binary, "multiclass": multiclass, "contrastive": contrastive}
