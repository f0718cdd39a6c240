"""The progress file: a line that identifies the job, then a line of results for each chunk.

It is only ever appended to, and a line counts once its line end is there. So a kill at any
moment leaves the results of the first rows, each once.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from veraguard.errors import InputError
from veraguard.integrations.batch.checking import Result
from veraguard.stored import check_format, sole_writer

FORMAT_VERSION = 1

_OPENING = b'{"format": "veraguard batch progress"'
_RESTART = "add --restart to discard it and check every row again"


class Journal:
    """Holds the results of the first `rows` rows."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.rows = 0
        self._path = path
        self._file = file

    def append(self, results: list[Result]) -> None:
        self._write({"first_row": self.rows, "results": results})
        self.rows += len(results)

    def results(self) -> Iterator[Result]:
        self._file.seek(0)
        self._file.readline()
        for line in self._file:
            yield from json.loads(line)["results"]

    def begin(self, job: dict[str, Any]) -> None:
        self._file.truncate(0)
        self._write(json.loads(_OPENING + b"}") | {"format_version": FORMAT_VERSION, "job": job})

    def resume(self, job: dict[str, Any]) -> None:
        """Take over the finished rows of an earlier run, if it was the same job."""
        self._file.seek(0)
        first = self._file.readline()
        if not first.endswith(b"\n"):
            return
        earlier = self._read_header(first)
        intact = len(first)
        for line in self._file:
            if not (rows := self._count_rows(line)):
                break
            self.rows += rows
            intact += len(line)
        changed = [name for name in job if job[name] != earlier.get(name)]
        if self.rows and changed:
            raise InputError(
                f"cannot resume from {self._path}: {' and '.join(changed)} changed since that "
                f"run. Undo the change, or {_RESTART}"
            )
        self._file.truncate(intact)

    def _read_header(self, line: bytes) -> dict[str, Any]:
        try:
            header = json.loads(line)
            check_format(header["format_version"], FORMAT_VERSION, self._path)
            return dict(header["job"])
        except InputError as error:
            raise InputError(f"{error}, or {_RESTART}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._path} is damaged; {_RESTART}") from error

    def _count_rows(self, line: bytes) -> int:
        """Zero for a line that is torn or out of place: its rows are checked again."""
        try:
            chunk = json.loads(line)
            whole = line.endswith(b"\n") and chunk["first_row"] == self.rows
            return len(chunk["results"]) if whole else 0
        except (ValueError, KeyError, TypeError):
            return 0

    def _write(self, record: dict[str, Any]) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps(record).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def open_journal(path: Path, job: dict[str, Any], *, restart: bool) -> Iterator[Journal]:
    """The file is removed when the block succeeds, or fails with no work to keep."""
    with sole_writer(path, Path(f"{path}.lock")), path.open("a+b") as file:
        file.seek(0)
        if not _OPENING.startswith(file.read(len(_OPENING))):
            raise InputError(f"{path} is not a progress file; move it, or choose another output")
        journal = Journal(path, file)
        if not restart:
            journal.resume(job)
        if not journal.rows:
            journal.begin(job)
        try:
            yield journal
        except BaseException:
            if not journal.rows:
                file.close()
                path.unlink()
            raise
        file.close()
        path.unlink()
