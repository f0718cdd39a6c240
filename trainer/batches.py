"""What each step trains on. A batch depends on the seed and the step alone, so runs resume."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veraguard.trainer.data.groups import Group
from veraguard.trainer.recipe import Stage
from veraguard.trainer.sources import Pool


class Example(NamedTuple):
    statement: str
    label: bool
    group: int
    context: str | None
    irrelevant_context: str | None
    binary_weight: float = 1.0


@dataclass
class StagePlan:
    """A stage's groups, mixed without reweighting and shuffled anew for each epoch."""

    stage: Stage
    pools: list[Pool]
    seed: int
    number: int
    first_step: int

    def __post_init__(self) -> None:
        self._items = [
            (pool, group) for pool in self.pools for group in pool.train * pool.source.repeat
        ]
        seen = len(self._items) * (self.stage.epochs or 0)
        self.steps = self.stage.steps or math.ceil(seen / self.stage.batch_groups)
        self._epoch, self._order = -1, np.arange(0)

    def batch(self, step: int) -> list[Example]:
        """The statements of a step, which is counted from the start of the run."""
        draw = random.Random(f"{self.seed} {step}")
        first = (step - self.first_step) * self.stage.batch_groups
        examples = []
        for number in range(self.stage.batch_groups):
            pool, group = self._item(first + number)
            count = min(pool.source.distractors, len(group.distractors))
            statements = [*group.golds, *draw.sample(group.distractors, count)]
            noise = None
            if group.context is None and draw.random() < pool.source.irrelevant_context:
                noise = draw.choice(pool.contexts) if pool.contexts else self._other(group, draw)
            for index, text in enumerate(statements):
                is_true = index < len(group.golds)
                weight = pool.source.binary_weight * (1 if is_true else pool.source.false_weight)
                examples.append(Example(text, is_true, number, group.context, noise, weight))
        return examples

    def _item(self, position: int) -> tuple[Pool, Group]:
        epoch, index = divmod(position, len(self._items))
        if epoch != self._epoch:
            shuffler = np.random.default_rng([self.seed, self.number, epoch])
            self._epoch, self._order = epoch, shuffler.permutation(len(self._items))
        return self._items[int(self._order[index])]

    def _other(self, group: Group, draw: random.Random) -> str | None:
        _, other = draw.choice(self._items)
        related = set(other.statements) & set(group.statements)
        return None if related else draw.choice(other.statements)


class Plan:
    """The stages end to end."""

    def __init__(self, stages: list[Stage], pools: list[list[Pool]], seed: int) -> None:
        self.stages: list[StagePlan] = []
        self.steps = 0
        for number, (stage, own) in enumerate(zip(stages, pools, strict=True)):
            self.stages.append(StagePlan(stage, own, seed, number, self.steps))
            self.steps += self.stages[-1].steps

    def stage_at(self, step: int) -> StagePlan:
        return next(each for each in reversed(self.stages) if each.first_step <= step)

    def batch(self, step: int) -> list[Example]:
        return self.stage_at(step).batch(step)

    def describe(self) -> Iterator[str]:
        for each in self.stages:
            yield f"stage {each.stage.name}: {each.steps} steps of {each.stage.batch_groups} groups"
            for pool in each.pools:
                held = len(pool.holdout)
                times = f" x {pool.source.repeat}" if pool.source.repeat > 1 else ""
                yield f"  {pool.name}: {len(pool.train)} groups{times}, {held} held out"
