"""From a recipe's sources to groups for training, and groups held out from it."""

import hashlib
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from veraguard.errors import InputError, summarise
from veraguard.trainer.data.groups import Group, read_groups
from veraguard.trainer.data.manifest import read_manifest
from veraguard.trainer.recipe import Recipe, StageSource

WRITTEN = Path(__file__).parent / "written"
MAX_CUT_GROUPS = 2000

Fits = Callable[[Group, int | None], bool]


@dataclass(frozen=True)
class Pool:
    """One source's groups, with the options under which they are drawn."""

    name: str
    source: StageSource
    train: list[Group]
    holdout: list[Group]
    contexts: list[str]


def read_pools(recipe: Recipe, data: Path | None) -> list[list[Pool]]:
    """Each stage's pools, in full."""
    return [
        [pool for source in stage.sources_with_defaults() for pool in _read(source, recipe, data)]
        for stage in recipe.stages
    ]


def select(stages: list[list[Pool]], seed: int, fits: Fits) -> list[list[Pool]]:
    """Apply the caps, after leaving out groups that are too long or overlap any holdout."""
    held = {key for pools in stages for pool in pools for g in pool.holdout for key in _keys(g)}

    def selected(pool: Pool, stage: int) -> Pool:
        limit = pool.source.max_tokens
        usable = (
            group
            for group in shuffled(pool.train, f"{seed} {stage} {pool.name}")
            if held.isdisjoint(_keys(group)) and fits(group, limit)
        )
        train = list(islice(usable, pool.source.groups))
        if not train:
            raise InputError(
                f"{pool.name} has nothing to train on: each of its {len(pool.train)} groups is "
                "over max_tokens or shares a statement with held-out rows"
            )
        return replace(pool, train=train)

    return [[selected(pool, stage) for pool in pools] for stage, pools in enumerate(stages)]


def holdouts(pools: list[Pool], limit: int | None, fits: Fits) -> dict[str, list[Group]]:
    """A fixed sample of each validating pool's held-out groups, whatever the recipe's seed."""
    found = {}
    for pool in pools:
        cut = (
            replace(group, distractors=group.distractors[: pool.source.distractors])
            for group in shuffled(pool.holdout, pool.name)
        )
        groups = list(islice((each for each in cut if fits(each, pool.source.max_tokens)), limit))
        if pool.source.validates and groups:
            found[pool.name] = groups
    if not found:
        raise InputError(
            "the last stage has no held-out rows to validate on: give it a source with "
            "validates = true and enough distinct statements for its holdout_share"
        )
    return found


def shuffled(groups: list[Group], seed: str) -> list[Group]:
    return random.Random(seed).sample(groups, len(groups))


def cut_holdout(groups: list[Group], share: float) -> tuple[list[Group], list[Group]]:
    """Split off about `share` of the groups. Those linked by a statement stay on one side."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while parents.setdefault(key, key) != key:
            parents[key] = parents[parents[key]]
            key = parents[key]
        return key

    keys = [_keys(group) for group in groups]
    for linked in keys:
        roots = {root(key) for key in linked}
        parents.update(dict.fromkeys(roots, min(roots)))
    families: dict[str, list[int]] = {}
    for index, linked in enumerate(keys):
        families.setdefault(root(linked[0]), []).append(index)

    wanted = min(share * len(groups), MAX_CUT_GROUPS)
    held: set[int] = set()
    for name in sorted(families, key=lambda each: hashlib.sha256(each.encode()).digest()):
        if len(held) >= wanted:
            break
        if len(families[name]) <= min(max(wanted, 4), len(groups) / 2):
            held.update(families[name])
    train = [group for index, group in enumerate(groups) if index not in held]
    return train, [groups[index] for index in sorted(held)]


def _keys(group: Group) -> list[str]:
    return [" ".join(re.findall(r"\w+", text.casefold())) for text in group.statements]


def _read(source: StageSource, recipe: Recipe, data: Path | None) -> Iterator[Pool]:
    contexts = _lines(Path(source.context_file)) if source.context_file else []
    for name, path, holdout_path in _files(source, recipe, data):
        groups = read_groups(path)
        if holdout_path is not None and holdout_path.exists():
            yield Pool(name, source, groups, read_groups(holdout_path), contexts)
        else:
            yield Pool(name, source, *cut_holdout(groups, source.holdout_share), contexts)


def _files(
    source: StageSource, recipe: Recipe, data: Path | None
) -> list[tuple[str, Path, Path | None]]:
    """The name, training file and holdout file of everything that a source stands for."""
    if source.file is not None:
        return [(source.file, Path(source.file), None)]
    if source.written is not None:
        tables = {path.stem: path for path in sorted(WRITTEN.glob("*.tsv"))}
        if source.written not in tables:
            raise InputError(f"no written table {source.written!r}; use {', '.join(tables)}")
        return [(f"written/{source.written}", tables[source.written], None)]
    if data is None:
        raise InputError("this recipe uses built sets: give --data, the output of `veraguard data`")
    names = _built_sets(source, recipe.commercial_only, data)
    return [(name, data / name / "train.jsonl", data / name / "holdout.jsonl") for name in names]


def _built_sets(source: StageSource, commercial_only: bool, data: Path) -> list[str]:
    manifest = read_manifest(data)
    if source.set is None:
        names = [
            name
            for name, info in sorted(manifest.sets.items())
            if info.role == source.role
            and name != "falsehoods"  # Asked for by name, so that a recipe can do without.
            and "train" in info.counts
            and (info.commercial_use or not commercial_only)
        ]
        if not names:
            raise InputError(f"{data} has no usable training set with the role {source.role!r}")
        return names
    info = manifest.sets.get(source.set)
    if info is None:
        advice = manifest.missing.get(source.set, f"It has {', '.join(manifest.sets)}.")
        raise InputError(f"{data} has no set {source.set!r}. {advice}")
    if info.role in ("unseen1", "unseen2") or "train" not in info.counts:
        raise InputError(f"{source.set} is kept for evaluation and cannot be trained on")
    if commercial_only and not info.commercial_use:
        raise InputError(
            f"the recipe sets commercial_only, and {source.set} is not known to permit "
            f"commercial use (licence: {info.licence})"
        )
    return [source.set]


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read the context_file {path}: {summarise(error)}") from error
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise InputError(f"the context_file {path} is empty")
    return lines
