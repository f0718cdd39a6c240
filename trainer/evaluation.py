"""Measures a verifier on labelled sets, one by one and in the paper's three groups."""

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from veraguard.errors import InputError
from veraguard.stored import format_up_to
from veraguard.trainer import metrics
from veraguard.trainer.data.groups import Group, read_groups
from veraguard.trainer.data.manifest import Split, read_manifest
from veraguard.trainer.metrics import Scored
from veraguard.trainer.scoring import score_groups
from veraguard.verifiers.verifier import Verifier

FORMAT_VERSION = 1
# The paper's code samples large sets with this seed, down to this size.
SAMPLE_SEED, SAMPLE_GROUPS = 19260817, 2000
PAPER_GROUPS = ("seen", "unseen1", "unseen2")


@dataclass(frozen=True)
class LabelledSet:
    name: str
    role: str
    groups: list[Group]


class Estimate(BaseModel):
    """A value and its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.value:.1f} ({100 * self.low:.1f}-{100 * self.high:.1f})"


class Result(BaseModel):
    """`reliability` holds each bin's mean score and share of true statements."""

    sets: list[str]
    groups: int
    statements: int
    too_long: int
    unreadable: int = 0
    measures: dict[str, Estimate]
    reliability: list[tuple[float, float]]


class Evaluation(BaseModel):
    format_version: Annotated[int, format_up_to(FORMAT_VERSION, "this evaluation")] = FORMAT_VERSION
    model: str
    sets: dict[str, Result]
    paper_groups: dict[str, Result]


def read_sets(
    files: Sequence[Path], data: Path | None, names: Sequence[str], split: Split, limit: int
) -> list[LabelledSet]:
    """A user's files, and one split of a built folder's sets, each sampled down to `limit`."""
    paths = [(str(path), "file", path) for path in dict.fromkeys(files)]
    if data is not None:
        built = {name: i for name, i in read_manifest(data).sets.items() if split in i.counts}
        if unknown := [name for name in names if name not in built]:
            raise InputError(f"{data} has no {split} rows of {unknown[0]}; use {', '.join(built)}")
        paths += [
            (name, info.role, data / name / f"{split}.jsonl")
            for name, info in built.items()
            if info.counts[split].groups and (name in names or not names)
        ]
    elif names:
        raise InputError("--set names a set of a built folder: give --data too")
    if not paths:
        raise InputError("give a file of labelled statements, or --data with a built folder")
    sets = []
    for name, role, path in paths:
        groups = read_groups(path)
        if not groups:
            raise InputError(f"{path} has no labelled statements")
        if len(groups) > limit:
            groups = random.Random(SAMPLE_SEED).sample(groups, limit)
        sets.append(LabelledSet(name, role, groups))
    return sets


def score_sets(verifier: Verifier, sets: Sequence[LabelledSet]) -> dict[str, Scored]:
    scored = {}
    for number, each in enumerate(sets, start=1):
        print(f"scoring {each.name!r} ({number}/{len(sets)})", file=sys.stderr, flush=True)
        scored[each.name] = score_groups(verifier, each.groups)
        if not len(scored[each.name].sizes):
            if unreadable := scored[each.name].unreadable:
                raise InputError(
                    f"no group of {each.name} has a score: the model answered neither yes nor no "
                    f"in {unreadable} of {len(each.groups)}"
                )
            raise InputError(f"every group of {each.name} is over the model's token limit")
    return scored


def summarise_scores(
    model: str, sets: Sequence[LabelledSet], scored: Mapping[str, Scored], rounds: int = 1000
) -> Evaluation:
    def result(members: list[LabelledSet]) -> Result:
        parts = [scored[each.name] for each in members]
        pooled = Scored.join(parts)
        bins = metrics.Bins.of(pooled)
        left_out = sum(len(each.groups) for each in members) - len(pooled.sizes)
        return Result(
            sets=[each.name for each in members],
            groups=len(pooled.sizes),
            statements=len(pooled.labels),
            too_long=left_out - pooled.unreadable,
            unreadable=pooled.unreadable,
            measures={
                name: Estimate(value=value, low=low, high=high)
                for name, (value, low, high) in metrics.bootstrap(parts, rounds).items()
            },
            reliability=list(
                zip(bins.means(pooled.scores), bins.means(pooled.labels), strict=True)
            ),
        )

    # The paper judges its sets of annotated generations by AUROC, outside the three means.
    averaged = [each for each in sets if not each.name.endswith("_anno")]
    by_role = {role: [each for each in averaged if each.role == role] for role in PAPER_GROUPS}
    return Evaluation(
        model=model,
        sets={each.name: result([each]) for each in sets},
        paper_groups={role: result(members) for role, members in by_role.items() if members},
    )
