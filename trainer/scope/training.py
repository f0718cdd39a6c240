"""Fits the scope model's head to labelled sentences."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from veraguard.errors import InputError, summarise
from veraguard.model import hub
from veraguard.model.checkpoint import WEIGHTS_FILE
from veraguard.model.scope import SPEC_FILE, Features, Head
from veraguard.trainer.scope.disguise import disguise
from veraguard.trainer.scope.examples import Example
from veraguard.trainer.scope.recipe import Recipe

_BATCH = 128
_LABEL_SMOOTHING = 0.02
_WEIGHT_DECAY = 0.1


def train(
    recipe: Recipe, examples: Sequence[Example], folder: Path, log: Callable[[str], None]
) -> None:
    """Train a scope model on the CPU, and write it to `folder`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {summarise(error)}") from error
    spec, examples = recipe.model, disguise(examples, random.Random(recipe.seed))
    backbone = hub.find_model(spec.backbone, spec.revision)
    log(f"reading {len(examples):,} sentences")
    features = Features(backbone, spec.max_tokens, torch.device("cpu"))([e.text for e in examples])
    labels = torch.tensor([recipe.labels.index(each.label) for each in examples])
    head = _fit(recipe, features, labels, log)
    draft = folder / ".draft"
    draft.write_bytes(save({name: value.half() for name, value in head.state_dict().items()}))
    draft.replace(folder / WEIGHTS_FILE)
    draft.write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / SPEC_FILE)


def _fit(recipe: Recipe, features: Tensor, labels: Tensor, log: Callable[[str], None]) -> Head:
    torch.manual_seed(recipe.seed)
    head = Head(recipe.model, features.shape[1], recipe.dropout)
    head.centre.copy_(features.mean(dim=0))
    head.spread.copy_(features.std(dim=0) + 1e-3)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    steps = recipe.epochs * len(labels.split(_BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, recipe.learning_rate, steps)
    for epoch in range(1, recipe.epochs + 1):
        total = 0.0
        for batch in torch.randperm(len(labels)).split(_BATCH):
            kinds, roles = head(features[batch])
            loss = scope_loss(kinds, roles, labels[batch])
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            total += loss.item() * len(batch)
        log(f"epoch {epoch} of {recipe.epochs}: loss {total / len(labels):.3f}")
    return head


def scope_loss(kinds: Tensor, roles: Tensor, labels: Tensor) -> Tensor:
    """Labels count through the kinds and then the roles. A sentence trains only its own side."""
    is_role = labels >= kinds.shape[1]
    sides = (kinds[~is_role], labels[~is_role]), (roles[is_role], labels[is_role] - kinds.shape[1])
    losses = [
        functional.cross_entropy(*side, reduction="sum", label_smoothing=_LABEL_SMOOTHING)
        for side in sides
    ]
    return (losses[0] + losses[1]) / len(labels)
