"""Reports as highlighted text, for a terminal and for a notebook."""

from __future__ import annotations

import html
import re
from collections import Counter
from typing import TYPE_CHECKING

from rich.text import Text

if TYPE_CHECKING:
    from collections.abc import Iterator

    from veraguard.pipeline.report import Report, Statement

_TERMINAL_STYLES = {"plausible": "green", "implausible": "bold red", "unchecked": ""}
_NOTEBOOK_STYLES = {
    "plausible": "background:#2da44e26",
    "implausible": "background:#e5484d4d;font-weight:600",
    "unchecked": "",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def summary(report: Report) -> str:
    counts = Counter(statement.verdict for statement in report.statements)
    fate = " and dropped" if report.action == "drop" and counts["implausible"] else ""
    return (
        f"{counts['implausible']} implausible{fate}, {counts['plausible']} plausible, "
        f"{counts['unchecked']} unchecked"
    )


def highlight(gap: str, statement: Statement, *, dropping: bool) -> Text:
    """A statement with its score or reason, after the text that leads up to it."""
    style = _TERMINAL_STYLES[statement.verdict]
    if dropping and statement.verdict == "implausible":
        style += " strike"
    return Text.assemble(
        printable(gap), (printable(statement.text), style), (f" [{_note(statement)}]", "dim")
    )


def for_terminal(report: Report) -> Text:
    shown = Text()
    for gap, statement in _with_gaps(report):
        shown.append(highlight(gap, statement, dropping=report.action == "drop"))
    return shown.append(ending(report))


def ending(report: Report) -> Text:
    """What follows the last statement, and the counts."""
    return Text.assemble(printable(_tail(report).rstrip()), "\n\n", (summary(report), "bold"))


def for_notebook(report: Report) -> str:
    parts = []
    for gap, statement in _with_gaps(report):
        style = _NOTEBOOK_STYLES[statement.verdict]
        if report.action == "drop" and statement.verdict == "implausible":
            style += ";text-decoration:line-through"
        parts.append(
            f'{html.escape(gap)}<span style="{style}">{html.escape(statement.text)}</span>'
            f'<small style="opacity:.6"> [{html.escape(_note(statement))}]</small>'
        )
    body = "".join(parts) + html.escape(_tail(report))
    # The classes stop a notebook from typesetting the text between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">'
        f"{body}<p><b>{summary(report)}</b></p></div>"
    )


def _note(statement: Statement) -> str:
    if statement.score is None:
        return printable(statement.reason or "unchecked").replace("_", " ")
    mark = "✗ " if statement.verdict == "implausible" else ""
    return f"{mark}{statement.score:.2f}"


def _with_gaps(report: Report) -> Iterator[tuple[str, Statement]]:
    position = 0
    for statement in report.statements:
        yield report.source[position : statement.start], statement
        position = statement.end


def _tail(report: Report) -> str:
    return report.source[report.statements[-1].end if report.statements else 0 :]
