"""Keeps each generation, score and pass as soon as it exists, so that a killed run resumes."""

import hashlib
import json
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from veraguard.errors import InputError

FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"vgkn")
_SECONDS_BETWEEN_LINES = 15

Item = TypeVar("Item")
Value = TypeVar("Value")
# Takes the missing items, and yields batches of (index among them, value) in any order.
Work = Callable[[list[Item]], Iterable[Iterable[tuple[int, Value]]]]


class Cache:
    """A SQLite file that threads and processes can share. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None, *, progress: bool = False) -> None:
        self._path = path
        self._progress = progress
        with self._open(path):
            pass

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
        identity = identify() if self._path else None
        prefix = _digest([kind, identity]).hex()
        keys = [_digest([prefix, describe(item)]) for item in items]
        distinct = dict(zip(keys, items, strict=True))
        with self._open(None if identity is None else self._path) as store:
            found: dict[bytes, Any] = {
                key: json.loads(value)
                for key in distinct
                for (value,) in store.execute("SELECT value FROM results WHERE key = ?", [key])
            }
            missing = [key for key in distinct if key not in found]
            last_line = time.monotonic()
            for batch in work([distinct[key] for key in missing]) if missing else ():
                values = {missing[index]: value for index, value in batch}
                rows = [(key, json.dumps(value)) for key, value in values.items()]
                with store:
                    store.executemany("INSERT OR IGNORE INTO results VALUES (?, ?)", rows)
                found.update(values)
                if self._progress and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                    print(f"{len(found):,} of {len(distinct):,} {kind} done.", file=sys.stderr)
                    last_line = time.monotonic()
        return [found[key] for key in keys]

    @staticmethod
    @contextmanager
    def _open(path: Path | None) -> Iterator[sqlite3.Connection]:
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot use {path} as a cache: {error}") from error
        try:
            with closing(sqlite3.connect(path or ":memory:", timeout=60)) as store:
                _prepare(store, path)
                yield store
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path} as a cache: {error}") from error


def _prepare(store: sqlite3.Connection, path: Path | None) -> None:
    with store:
        store.execute("BEGIN IMMEDIATE")
        if not store.execute("SELECT 1 FROM sqlite_master").fetchall():
            store.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            store.execute("CREATE TABLE results (key BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID")
    if store.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise InputError(f"cannot use {path} as a cache: it is a database of another kind")
    (version,) = store.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}; upgrade veraguard to read it")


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


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:16]
