"""One job: size up the input, check the rows that are left, then write the whole output."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from veraguard.errors import InputError, require
from veraguard.integrations.batch.added import AddedColumns
from veraguard.integrations.batch.checking import Engine, Item, Result, in_chunks
from veraguard.integrations.batch.journal import open_journal
from veraguard.integrations.batch.progress import show_progress
from veraguard.integrations.batch.settings import Settings
from veraguard.integrations.batch.sources import InputFile, TextInput
from veraguard.integrations.batch.writers import Writer, write_csv, write_json_lines

_PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_WRITERS: dict[str, Writer] = {
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
}


@dataclass
class Tally:
    rows: int = 0
    flagged: int = 0
    bad: int = 0
    from_earlier_release: int = 0
    first_error: str | None = None

    def counting(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            self.rows += 1
            self.flagged += bool(result.get("flagged"))
            self.bad += "error" in result
            self.from_earlier_release += "ok" in result and "unchecked" not in result
            self.first_error = self.first_error or result.get("error")
            yield result

    def __str__(self) -> str:
        counts = f"Rows: {self.rows:,}. Flagged: {self.flagged:,}."
        if self.from_earlier_release:
            counts += f" Checked by an earlier release: {self.from_earlier_release:,}."
        return f"{counts} Bad: {self.bad:,} (first: {self.first_error})." if self.bad else counts


def run(
    path: Path,
    output: Path,
    settings: Settings,
    engine: Engine,
    *,
    prefix: str,
    overwrite: bool,
    restart: bool,
) -> Tally:
    write = _choose_writer(output)
    progress_file, draft = (Path(f"{output}.{ending}") for ending in ("progress", "partial"))
    _check_paths(path, output, progress_file, draft)
    digest = _digest(path)
    source = _open_source(path.absolute(), settings)
    layout = source.survey()
    added = AddedColumns(prefix, settings.action, layout)

    job = {"the input": digest} | settings.identity()
    with open_journal(progress_file, job, restart=restart) as journal:
        # With every row done, the output is that of a run killed just before it tidied up.
        if output.exists() and not overwrite and not 0 < journal.rows == layout.rows:
            raise InputError(f"{output} exists; add --overwrite to replace it")
        if journal.rows < layout.rows:
            chunks = engine(partial(_chunks, source, journal.rows), settings)
            with closing(chunks), show_progress(journal.rows, layout.rows) as show:
                for results in chunks:
                    journal.append(results)
                    show(journal.rows)
        tally = Tally()
        try:
            if unchanged := _digest(path) == digest:
                write(draft, source, layout, added, tally.counting(journal.results()))
            if not unchanged or tally.rows != layout.rows:
                raise InputError(f"{path} changed during the run; run it again with --restart")
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
    return tally


def _chunks(source: InputFile, done: int) -> Iterator[list[Item]]:
    return in_chunks(islice(source.items(), done, None))


def _check_paths(path: Path, output: Path, *scratch: Path) -> None:
    if not path.exists():
        raise InputError(f"cannot read {path}: there is no such file")
    if not path.is_file():
        raise InputError(f"{path} must be a regular file, since a job reads it more than once")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    for target in (output, *scratch):
        if target.exists() and target.samefile(path):
            raise InputError(f"{target} is the input, which is never changed; name another output")
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {target}: it is not a regular file")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _open_source(path: Path, settings: Settings) -> InputFile:
    if path.suffix.lower() not in _PARQUET_SUFFIXES:
        return TextInput(path, settings)
    require("parquet", "pyarrow")
    from veraguard.integrations.batch.parquet import ParquetInput

    return ParquetInput(path, settings)


def _choose_writer(output: Path) -> Writer:
    suffix = output.suffix.lower()
    if suffix in _TEXT_WRITERS:
        return _TEXT_WRITERS[suffix]
    if suffix not in _PARQUET_SUFFIXES:
        raise InputError(f"the output's name must end in .jsonl, .csv, .tsv or .parquet: {output}")
    require("parquet", "pyarrow")
    from veraguard.integrations.batch.parquet import write_parquet

    return write_parquet
