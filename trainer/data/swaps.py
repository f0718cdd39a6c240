"""False statements for a knowledge base: each entry with other entries' subjects."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from veraguard.trainer.data.english.surface import fingerprint, normalise
from veraguard.trainer.data.groups import Group
from veraguard.trainer.data.items import Entry
from veraguard.trainer.data.ledger import digest, split_of
from veraguard.trainer.data.manifest import Split

NEGATIVES = 3
HOLDOUT_SHARE = 0.02
POOL_SIZE = 20_000
DRAWS = 30
# A frame that fits this share of its kind, like "… have shapes", is true of most subjects.
MAX_FRAME_SHARE, MIN_COMMON_FRAME = 0.001, 25

_OFFENSIVE = re.compile(
    r"\b(porn\w*|pedo\w*|rap(e[ds]?|ing|ists?)|molest\w*|fuck\w*|nigg\w*|fag(got)?s?|whores?"
    r"|sluts?|bitch\w*|cunts?|retard(ed|s)?)\b",
    re.IGNORECASE,
)
_COMMON_WORDS = frozenset({"a", "an", "the", "of", "to", "s", "is", "personx", "persony"})


def swapped_groups(
    read: Callable[[], Iterable[Entry | None]], source: str, seed: int, left_out: Counter[str]
) -> Iterator[tuple[Split, Group]]:
    """Reads the entries twice, keeping only digests and a sample of subjects between."""
    rng = random.Random(f"{seed} {source}")
    pools: dict[tuple[Split, str], list[str]] = defaultdict(list)
    kind_sizes: Counter[tuple[Split, str]] = Counter()
    frames: Counter[int] = Counter()
    known: set[int] = set()
    for entry in filter(None, read()):
        if (key := _digest(entry, entry.subject)) in known or _OFFENSIVE.search(entry.statement()):
            continue
        known.add(key)
        frames[digest(entry.frame)] += 1
        pool = split_of(entry.family, HOLDOUT_SHARE), entry.kind
        kind_sizes[pool] += 1
        # Reservoir sampling keeps each subject as frequent in false statements as in true ones.
        if len(pools[pool]) < POOL_SIZE:
            pools[pool].append(entry.subject)
        elif (slot := rng.randrange(kind_sizes[pool])) < POOL_SIZE:
            pools[pool][slot] = entry.subject
    for row in read():
        if row is None:
            left_out["no grammatical statement"] += 1
        elif _OFFENSIVE.search(row.statement()):
            left_out["offensive"] += 1
        elif frames[digest(row.frame)] > max(
            MIN_COMMON_FRAME, MAX_FRAME_SHARE * kind_sizes["train", row.kind]
        ):
            left_out["true of most subjects"] += 1
        else:
            split = split_of(row.family, HOLDOUT_SHARE)
            subjects = _other_subjects(row, pools[split, row.kind], known, rng)
            if len(subjects) < NEGATIVES:
                left_out["too few other subjects"] += 1
                continue
            falses = tuple(normalise(row.statement(subject)) for subject in subjects)
            yield split, Group((normalise(row.statement()),), falses, source)


def _digest(entry: Entry, subject: str) -> int:
    return digest(entry.statement(subject))


def _other_subjects(
    entry: Entry, pool: list[str], known: set[int], rng: random.Random
) -> list[str]:
    """Subjects that share no word with the entry and make no other entry of the base."""
    own = set(fingerprint(f"{entry.subject} {entry.frame}").split()) - _COMMON_WORDS
    chosen: dict[int, str] = {}
    for _ in range(DRAWS):
        subject = rng.choice(pool) if pool else entry.subject
        if own.isdisjoint(fingerprint(subject).split()):
            if (key := _digest(entry, subject)) not in known:
                chosen[key] = subject
            if len(chosen) == NEGATIVES:
                break
    return list(chosen.values())
