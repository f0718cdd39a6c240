"""Keeps each generation, score and pass as soon as it exists, so that a killed run resumes."""

import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from veraguard.disk_cache import DiskCache, key_of

_APPLICATION_ID = int.from_bytes(b"vgkn")
_SECONDS_BETWEEN_LINES = 15

Item = TypeVar("Item")
Value = TypeVar("Value")
# Takes the missing items, and yields batches of (index among them, value) in any order.
Work = Callable[[list[Item]], Iterable[Iterable[tuple[int, Value]]]]


class Cache:
    """Results in the SQLite file at `path`. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, *, progress: bool = False) -> None:
        self._store = DiskCache(path, "results", "value", _APPLICATION_ID) if path else None
        self._progress = progress

    def resolve(
        self,
        kind: str,
        identify: Callable[[], object | None],
        items: Sequence[Item],
        work: Work[Item, Value],
        describe: Callable[[Item], object] = str,
    ) -> list[Value]:
        """A value for each item, working out each distinct one that is missing once.

        `identify` describes the model and its settings, or gives None if they cannot be known.
        """
        if not items:
            return []
        identity = identify() if self._store else None
        store = None if identity is None else self._store
        prefix = key_of([kind, identity]).hex()
        keys = [key_of([prefix, describe(item)]) for item in items]
        distinct = dict(zip(keys, items, strict=True))
        stored = store.read(distinct) if store else {}
        found: dict[bytes, Any] = {key: json.loads(value) for key, value in stored.items()}
        missing = [key for key in distinct if key not in found]
        last_line = time.monotonic()
        for batch in work([distinct[key] for key in missing]) if missing else ():
            values = {missing[index]: value for index, value in batch}
            if store:
                store.write((key, json.dumps(value)) for key, value in values.items())
            found.update(values)
            if self._progress and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                print(f"{len(found):,} of {len(distinct):,} {kind} done.", file=sys.stderr)
                last_line = time.monotonic()
        return [found[key] for key in keys]


def fingerprint(folder: Path) -> str:
    """What a model's files hold: the commit of a download, else a digest of the folder."""
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        return folder.name
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".json", ".safetensors", ".bin", ".model", ".txt") and path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
