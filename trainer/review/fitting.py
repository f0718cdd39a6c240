"""Fits the head, and writes it beside a copy of the checkpoint that it reviews."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from veraguard.errors import InputError
from veraguard.model.checkpoint import Spec, write_checkpoint
from veraguard.model.review.spec import ReviewSpec
from veraguard.trainer.checkpoints import portable_checkpoint
from veraguard.trainer.review.examples import read_examples
from veraguard.trainer.review.files import write_review
from veraguard.trainer.review.recipe import Recipe
from veraguard.trainer.review.states import States
from veraguard.verifiers.scale import logit

_MAX_ITERATIONS = 200


def train(
    recipe: Recipe,
    model: str,
    built: Path | None,
    states: States,
    out: Path,
    say: Callable[[str], None],
) -> int:
    """Write `model` with a new reviewer to `out`, and return how many claims it was fitted to."""
    spec, checkpoint = portable_checkpoint(model)
    rows = [
        (ids, each.is_true, each.weight)
        for source in recipe.sources
        for each in read_examples(source, built)
        if (ids := states.encode(*each.claim))
    ]
    if len({is_true for _, is_true, _ in rows}) < 2:
        raise InputError("a reviewer needs both true and false statements to learn from")
    sequences, labels, weights = zip(*rows, strict=True)
    head = fit_head(
        states.of(sequences, say), torch.tensor(labels), torch.tensor(weights), recipe.penalty
    )
    write_checkpoint(out, spec, checkpoint)
    write_review(out, *_joined(recipe, spec, *head))
    return len(rows)


def fit_head(
    states: Tensor, labels: Tensor, weights: Tensor, penalty: float
) -> tuple[Tensor, Tensor]:
    """Weighted logistic regression: a weight for each state's value, and a bias."""
    rows = states.float().flatten(1)
    centre, spread = rows.mean(dim=0), rows.std(dim=0) + 1e-6
    rows = (rows - centre) / spread
    weight, bias = (torch.zeros(shape, requires_grad=True) for shape in (rows.shape[1:], ()))
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=_MAX_ITERATIONS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = functional.binary_cross_entropy_with_logits(
            rows @ weight + bias, labels.float(), weights / weights.mean()
        )
        total = total + penalty * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    unscaled = weight.detach() / spread
    return unscaled.view(states.shape[1:]), bias.detach() - unscaled @ centre


def _joined(
    recipe: Recipe, spec: Spec, weight: Tensor, bias: Tensor
) -> tuple[ReviewSpec, dict[str, Tensor]]:
    """The recipe speaks of calibrated logits, and the files of those before calibration."""
    joining, temperature = recipe.joining, spec.temperature
    offset = (joining.first - 1) * spec.bias + joining.bias * temperature
    gain = joining.second * temperature
    review = ReviewSpec(
        reading=recipe.reading,
        below=logit(joining.below) * temperature - spec.bias,
        first_weight=joining.first,
    )
    return review, {"weight": gain * weight, "bias": gain * bias + offset}
