"""Statement groups, the unit of training and evaluation, and the files that hold them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veraguard.errors import InputError
from veraguard.stored import check_format, replacing
from veraguard.tables import BadRow, Row, Table

FORMAT_VERSION = 1
MAX_PROBLEMS_SHOWN = 5

_GROUPED, _LABELLED, _PAIRED = ("golds", "distractors"), ("statement", "label"), ("true", "false")
_LABELS = dict.fromkeys(("1", "true", "t", "yes", "y", "plausible"), True) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "implausible"), False
)


@dataclass(frozen=True)
class Group:
    """At most one true statement, and false ones that come from the same question or entry.

    A boolean item has one statement, in either list. `context` is a premise under which all
    of the statements are judged.
    """

    golds: tuple[str, ...]
    distractors: tuple[str, ...]
    source: str = ""
    context: str | None = None

    def __post_init__(self) -> None:
        if len(self.golds) > 1:
            raise InputError(f"a group has at most one gold, not {len(self.golds)}")
        if not self.statements:
            raise InputError("a group needs at least one statement")

    @property
    def statements(self) -> tuple[str, ...]:
        """The gold, if there is one, then the distractors."""
        return (*self.golds, *self.distractors)

    @property
    def labels(self) -> tuple[bool, ...]:
        return (True,) * len(self.golds) + (False,) * len(self.distractors)


def write_groups(path: Path, groups: Iterable[Group]) -> None:
    """Write JSON lines. The file appears only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(map(group_line, groups))


def group_line(group: Group) -> str:
    record = {"format_version": FORMAT_VERSION, **vars(group)}
    if group.context is None:
        del record["context"]
    return json.dumps(record, ensure_ascii=False) + "\n"


def read_groups(path: Path) -> list[Group]:
    """Read built groups, Vera's JSON, or a table of `statement,label` or `true,false`.

    Raises `InputError` with the lines of the bad rows. A group's `source` is the file's stem
    unless the file says otherwise.
    """
    path = Path(path)
    # The parts of each group, by its name or, where it has none, by its line.
    parts: dict[object, list[Group]] = {}
    problems: list[str] = []
    for position, row in enumerate(_rows(path)):
        if isinstance(row, BadRow):
            problems.append(f"line {row.line}: {row.problem}")
            continue
        try:
            group = _group(row, path.stem)
        except InputError as error:
            problems.append(f"line {row.line}: {error}")
            continue
        name = row.get("group") if "label" in row else None
        name = "" if name is None else str(name).strip()
        parts.setdefault((name, group.context) if name else position, []).append(group)
    if problems:
        hidden = len(problems) - MAX_PROBLEMS_SHOWN
        more = f"; and {hidden} more bad rows" if hidden > 0 else ""
        raise InputError(f"{path}, {'; '.join(problems[:MAX_PROBLEMS_SHOWN])}{more}.")
    return [group for members in parts.values() for group in _joined(members)]


def _rows(path: Path) -> Iterable[Row | BadRow]:
    if path.suffix.lower() == ".json" and path.is_file():
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {path} as UTF-8 text: {error}.") from error
        if text.lstrip().startswith("["):
            return _array_rows(path, text)
    if path.suffix == ".jsonl" and path.is_file() and not path.stat().st_size:
        return []  # What `write_groups` makes of no groups.
    return Table(path, _LABELLED, _PAIRED, _GROUPED)


def _array_rows(path: Path, text: str) -> Iterator[Row | BadRow]:
    """The items of a JSON list, each with the line on which it starts."""
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    decoder, item_start = json.JSONDecoder(), re.compile(r"[^\s,]")
    line, previous, end = 1, 0, text.index("[") + 1
    for item in items:
        start = next(item_start.finditer(text, end)).start()
        line, previous = line + text.count("\n", previous, start), start
        end = decoder.raw_decode(text, start)[1]
        if isinstance(item, dict):
            yield Row(line, item)
        else:
            yield BadRow(line, "not a JSON object", text[start:end])


def _group(row: Row, default_source: str) -> Group:
    check_format(row.get("format_version", FORMAT_VERSION), FORMAT_VERSION, "the group")
    source, context = default_source, _text(row, "context") or None
    if all(name in row for name in _LABELLED):
        statement = _text(row, "statement")
        if not statement:
            raise InputError("the statement is empty")
        golds, distractors = ((statement,), ()) if _label(row["label"]) else ((), (statement,))
        return Group(golds, distractors, source, context)
    if all(name in row for name in _PAIRED):
        true, false = _text(row, "true"), _text(row, "false")
        group = Group((true,) if true else (), (false,) if false else (), source, context)
    elif all(name in row for name in _GROUPED):
        source = _text(row, "source") if "source" in row else source
        group = Group(_texts(row, "golds"), _texts(row, "distractors"), source, context)
    else:
        raise InputError("the object needs golds and distractors, or statement and label")
    return group


def _text(row: Row, name: str) -> str:
    value = row.get(name)
    if value is not None and not isinstance(value, str):
        raise InputError(f"{name} must be text, not {value!r:.40}")
    return _spaced(value or "")


def _texts(row: Row, name: str) -> tuple[str, ...]:
    value = row[name]
    if not isinstance(value, list) or not all(isinstance(s, str) and s.strip() for s in value):
        raise InputError(f"{name} must be a JSON list of statements, not {value!r:.40}")
    return tuple(map(_spaced, value))


def _spaced(text: str) -> str:
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()


def _label(value: Any) -> bool:
    # Spreadsheets write 1 as 1.0, 1,00 or 1E+00.
    word = re.sub(r"(?<=^\d)([.,]0+)?(e\+0+)?$", "", str(value).strip().casefold())
    if word not in _LABELS:
        raise InputError(f"the label {value!r:.40} is none of true/false, yes/no and 1/0")
    return _LABELS[word]


def _joined(members: list[Group]) -> list[Group]:
    """One group of the first true statement and the false ones; the rest stay boolean items."""
    trues = [member for member in members if member.golds]
    if len(members) == 1 or not trues:
        return members
    falses = tuple(text for member in members for text in member.distractors)
    return [Group(trues[0].golds, falses, trues[0].source, trues[0].context), *trues[1:]]
