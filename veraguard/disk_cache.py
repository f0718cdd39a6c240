"""Keys and values in a SQLite file that threads and processes can share."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veraguard.errors import InputError
from veraguard.stored import check_format

FORMAT_VERSION = 1


def key_of(value: object) -> bytes:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:16]


@dataclass(frozen=True)
class DiskCache:
    """`table`, `column` and `application_id` mark the kind of file; another kind is refused."""

    path: Path
    table: str
    column: str
    application_id: int = 0

    def __post_init__(self) -> None:
        with self._connect() as store:
            store.execute("BEGIN IMMEDIATE")
            tables = store.execute("SELECT name FROM sqlite_master").fetchall()
            if not tables:
                store.execute(f"PRAGMA application_id = {self.application_id}")
                store.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                store.execute(
                    f"CREATE TABLE {self.table} (key BLOB PRIMARY KEY, {self.column}) WITHOUT ROWID"
                )
                return
            kind, version = (
                store.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            )
        if kind == self.application_id:
            check_format(version, FORMAT_VERSION, self.path)
        if kind != self.application_id or (self.table,) not in tables:
            raise InputError(f"cannot use {self.path} as a cache: it is a database of another kind")

    def read(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        """The values of those keys that the file has."""
        query = f"SELECT {self.column} FROM {self.table} WHERE key = ?"
        with self._connect() as store:
            return {key: value for key in keys for (value,) in store.execute(query, [key])}

    def write(self, rows: Iterable[tuple[bytes, bytes | str | float | None]]) -> None:
        """Save all the rows or none. A key keeps its first value."""
        with self._connect() as store:
            store.executemany(f"INSERT OR IGNORE INTO {self.table} VALUES (?, ?)", rows)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
                yield store
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot use {self.path} as a cache: {error}") from error
