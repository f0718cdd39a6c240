"""Fits adapters and a head to labelled sentences."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from veraguard.errors import InputError, summarise
from veraguard.model import hub
from veraguard.model.batching import by_length, pad
from veraguard.model.checkpoint import WEIGHTS_FILE
from veraguard.model.scope import SPEC_FILE, Classifier, ScopeSpec, SentenceEncoder
from veraguard.trainer.scope.disguise import disguise
from veraguard.trainer.scope.examples import Corpus, Example
from veraguard.trainer.scope.recipe import Recipe

_WARM_UP = 0.06
_LABEL_SMOOTHING = 0.02
# Sorting a few batches' worth at a time wastes little on padding, and each batch's labels vary.
_SORTED_TOGETHER = 512

Batch = tuple[list[list[int]], list[int]]


class _Adapted(nn.Module):
    """A frozen linear layer plus a low-rank change, under the names that checkpoints use."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        self.lora_A = nn.Parameter(torch.randn(rank, frozen.in_features) / frozen.in_features**0.5)
        self.lora_B = nn.Parameter(torch.zeros(frozen.out_features, rank))

    def forward(self, states: Tensor) -> Tensor:
        change = functional.linear(states, self.lora_A).flatten(0, 1)
        output: Tensor = self.frozen(states.flatten(0, 1)).addmm_(change, self.lora_B.T)
        return output.view(*states.shape[:2], -1)


def train(recipe: Recipe, corpus: Corpus, folder: Path, log: Callable[[str], None]) -> None:
    """Train a scope model on the CPU, and write it to `folder`."""
    try:
        spec = ScopeSpec(
            **recipe.model_dump(include={"backbone", "revision", "labels", "threshold"})
        )
    except ValidationError as error:
        raise InputError(f"the recipe is wrong: {summarise(error)}") from error
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {summarise(error)}") from error
    rng = random.Random(recipe.seed)
    torch.manual_seed(recipe.seed)
    backbone = hub.find_model(recipe.backbone, recipe.revision)
    encoder = SentenceEncoder(backbone, spec.max_tokens)
    epochs = [
        list(_batches(disguise(corpus.draw(rng), rng), recipe, encoder, rng))
        for _ in range(recipe.epochs)
    ]
    classifier = adapted_classifier(backbone, len(recipe.labels), recipe.rank)
    _fit(classifier, epochs, recipe, log)
    _write(folder, spec, trained_weights(classifier))


def adapted_classifier(backbone: Path, labels: int, rank: int) -> Classifier:
    """A classifier in which only the head, and an adapter on each linear layer, can learn."""
    classifier = Classifier(backbone, labels)
    classifier.backbone.requires_grad_(False)
    for layer in classifier.backbone.layers:
        for name, child in list(layer.named_children()):
            if isinstance(child, nn.Linear):
                setattr(layer, name, _Adapted(child, rank))
    return classifier


def trained_weights(classifier: Classifier) -> dict[str, Tensor]:
    return {
        name: each.detach() for name, each in classifier.named_parameters() if each.requires_grad
    }


def _batches(
    examples: Sequence[Example], recipe: Recipe, encoder: SentenceEncoder, rng: random.Random
) -> Iterator[Batch]:
    rows = [
        (ids, recipe.labels.index(example.label))
        for example in examples
        if (ids := encoder.encode(example.text)) is not None
    ]
    rng.shuffle(rows)
    for start in range(0, len(rows), _SORTED_TOGETHER):
        pool = rows[start : start + _SORTED_TOGETHER]
        batches = list(by_length([ids for ids, _ in pool], recipe.batch_tokens))
        rng.shuffle(batches)
        for batch in batches:
            yield [pool[index][0] for index in batch], [pool[index][1] for index in batch]


def _fit(
    classifier: Classifier, epochs: list[list[Batch]], recipe: Recipe, log: Callable[[str], None]
) -> None:
    adapters = [each for each in classifier.backbone.parameters() if each.requires_grad]
    head = list(classifier.head.parameters())
    groups: list[dict[str, Any]] = [
        {"params": adapters},
        {"params": head, "lr": recipe.head_learning_rate},
    ]
    optimizer = torch.optim.AdamW(
        groups,
        lr=recipe.learning_rate,
        betas=(0.9, 0.98),
        fused=True,
    )
    steps = sum(map(len, epochs))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
    )
    for number, batches in enumerate(epochs, 1):
        total = 0.0
        for sequences, labels in batches:
            logits = classifier(*pad(sequences))
            loss = scope_loss(logits, torch.tensor(labels))
            loss.backward()
            nn.utils.clip_grad_norm_(adapters + head, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            total += loss.item()
        log(f"epoch {number} of {len(epochs)}: loss {total / len(batches):.3f}")


def scope_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy, with the choice of claim or not counted twice: a wrong reason costs little."""
    claim_odds = logits[:, 0] - logits[:, 1:].logsumexp(dim=1)
    decision = functional.binary_cross_entropy_with_logits(claim_odds, (labels == 0).float())
    return decision + functional.cross_entropy(logits, labels, label_smoothing=_LABEL_SMOOTHING)


def _write(folder: Path, spec: ScopeSpec, weights: dict[str, Tensor]) -> None:
    """Write both files, each whole or not at all."""
    draft = folder / ".draft"
    draft.write_bytes(save({name: value.half() for name, value in weights.items()}))
    draft.replace(folder / WEIGHTS_FILE)
    draft.write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / SPEC_FILE)
