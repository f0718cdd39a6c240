"""Build a folder of statement groups from a folder of public data sets."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from veraguard.errors import InputError
from veraguard.trainer.data.catalogue import SOURCES, DataSet
from veraguard.trainer.data.download import fetch_set, where_to_get
from veraguard.trainer.data.english.surface import fingerprint
from veraguard.trainer.data.grouping import (
    Converter,
    answered,
    by_rules,
    dev_groups,
    training_groups,
)
from veraguard.trainer.data.groups import Group, group_line
from veraguard.trainer.data.items import Item
from veraguard.trainer.data.ledger import Ledger, split_of
from veraguard.trainer.data.manifest import Counts, Manifest, SetInfo, Split, write_manifest
from veraguard.trainer.data.swaps import swapped_groups

HOLDOUT_SHARE = 0.05

Placed = Iterable[tuple[Split, Group]]


@dataclass
class Build:
    """`training_items` fills with the items behind the train groups, by set."""

    source: Path
    out: Path
    manifest: Manifest = field(default_factory=Manifest)
    converter: Converter = by_rules
    converter_name: str = "rules"
    seed: int = 0
    announce: Callable[[str], None] = lambda message: None
    ledger: Ledger = field(default_factory=Ledger)
    training_items: dict[str, list[Item]] = field(default_factory=dict)

    def run(self, only: Sequence[str] = (), download: bool = True) -> Manifest:
        """Build the sets in `only`, which must all be found, or else every set that can be."""
        if unknown := [name for name in only if name not in SOURCES]:
            raise InputError(f"No set is named {unknown[0]!r}. Choose from: {', '.join(SOURCES)}.")
        wanted = [source for name, source in SOURCES.items() if not only or name in only]
        found = [source for source in wanted if self._obtain(source, download, bool(only))]
        if not found:
            raise InputError(
                f"{self.source} holds none of the data sets. See docs/guide/training.md."
            )
        # Every dev set at hand is barred from training, including those not built now.
        dev = {s.name: self._dev(s, s in found) for s in SOURCES.values() if s.dev}
        for source in found:
            groups, notes = dev.get(source.name, ([], Counter()))
            info = SetInfo(
                role=source.role,
                boolean=source.boolean,
                licence=source.licence,
                commercial_use=source.commercial_use,
                counts={},
                seed=self.seed,
                made_by=self.converter_name,
            )
            self.add(source.name, info, self._training(source, notes), notes, groups)
        return self.manifest

    def add(
        self,
        name: str,
        info: SetInfo,
        training: Placed,
        notes: Counter[str],
        dev: Sequence[Group] = (),
    ) -> None:
        """Write one set's files and enter it in the manifest."""
        try:
            counts = _write_splits(self.out / name, training, dev)
            self.manifest.sets[name] = info.model_copy(
                update={"counts": counts, "left_out": dict(notes)}
            )
            self.manifest.missing.pop(name, None)
            write_manifest(self.out, self.manifest)
        except OSError as error:
            raise InputError(f"Cannot write to {self.out}: {error.strerror}.") from error
        sizes = ", ".join(f"{count.groups:,} {split}" for split, count in counts.items())
        self.announce(f"{name}: {sizes or 'no'} groups")

    def _obtain(self, source: DataSet, download: bool, required: bool) -> bool:
        problem = where_to_get(source.name, self.source)
        if download and not source.is_in(self.source):
            try:
                fetch_set(source.name, self.source)
            except InputError as error:
                problem = str(error)
        if source.is_in(self.source):
            return True
        if required:
            raise InputError(problem)
        self.manifest.missing[source.name] = problem
        self.announce(f"{source.name}: skipped. {problem}")
        return False

    def _dev(self, source: DataSet, wanted: bool) -> tuple[list[Group], Counter[str]]:
        items, notes = list(source.rows(self.source, "dev")), Counter[str]()
        groups = list(dev_groups(items, source.name, self.converter if wanted else by_rules, notes))
        self.ledger.reserve(map(answered, items))
        self.ledger.reserve(text for group in groups for text in group.statements)
        return groups, notes

    def _training(self, source: DataSet, left_out: Counter[str]) -> Iterator[tuple[Split, Group]]:
        if source.role == "knowledge":
            swapped = swapped_groups(
                lambda: source.rows(self.source, "train"), source.name, self.seed, left_out
            )
            yield from (pair for pair in swapped if self._admit(*pair, left_out))
            return
        items = list(source.rows(self.source, "train"))
        for item, group in training_groups(items, source.name, self.converter, left_out):
            family = item.family or item.question or min(map(fingerprint, item.options))
            split = split_of(family, HOLDOUT_SHARE)
            if self.ledger.is_reserved(answered(item)):
                left_out["in an evaluation set"] += 1
            elif self._admit(split, group, left_out):
                if split == "train":
                    self.training_items.setdefault(source.name, []).append(item)
                yield split, group

    def _admit(self, split: Split, group: Group, left_out: Counter[str]) -> bool:
        if reason := self.ledger.admit(group, split):
            left_out[reason] += 1
        return reason is None


def _write_splits(folder: Path, training: Placed, dev: Sequence[Group]) -> dict[Split, Counts]:
    """The files replace older ones only once all are complete. An empty split has no file."""
    splits: tuple[Split, ...] = get_args(Split)
    counts = {split: Counts() for split in splits}
    partials = {split: folder / f"{split}.jsonl.partial" for split in splits}
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        files = {s: stack.enter_context(partials[s].open("w", encoding="utf-8")) for s in splits}

        def write(split: Split, group: Group) -> None:
            files[split].write(group_line(group))
            counts[split].groups += 1
            counts[split].true += len(group.golds)
            counts[split].false += len(group.distractors)

        for split, group in training:
            write(split, group)
        for group in dev:
            write("dev", group)
    for split, partial in partials.items():
        complete = partial.replace(partial.with_suffix(""))
        if not counts[split].groups:
            complete.unlink()
    return {split: count for split, count in counts.items() if count.groups}
