"""Reports as highlighted text, for a terminal and for a notebook."""

import html
from collections.abc import Iterator, Sequence
from typing import Protocol

from rich.text import Text

from veraguard.terminal import printable

_TERMINAL_STYLES = {"plausible": "green", "implausible": "bold red", "unchecked": ""}
_NOTEBOOK_STYLES = {
    "plausible": "background:#2da44e26",
    "implausible": "background:#e5484d4d;font-weight:600",
    "unchecked": "",
}
_DROP_NOTES = {
    "leans_on_dropped": "leans on a dropped sentence",
    "introduces_dropped": "nothing is left under it",
}


class ShownStatement(Protocol):
    """What the views read of a `Statement`."""

    @property
    def text(self) -> str: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def score(self) -> float | None: ...
    @property
    def verdict(self) -> str: ...
    @property
    def reason(self) -> str | None: ...
    @property
    def dropped_because(self) -> str | None: ...
    @property
    def explanation(self) -> str | None: ...


class ShownReport(Protocol):
    """What the views read of a `Report`."""

    @property
    def source(self) -> str: ...
    @property
    def calibrated(self) -> bool: ...
    @property
    def statements(self) -> Sequence[ShownStatement]: ...


def summary(report: ShownReport) -> str:
    """One line of counts, such as "2 of 3 checked: 1 implausible, 1 plausible, 1 unchecked"."""
    verdicts = [each.verdict for each in report.statements]
    bad, good = verdicts.count("implausible"), verdicts.count("plausible")
    line = f"{bad + good} of {len(verdicts)} checked: {bad} implausible, {good} plausible, "
    line += f"{verdicts.count('unchecked')} unchecked"
    if dropped := sum(each.dropped_because is not None for each in report.statements):
        line += f"; {dropped} dropped"
    return line if report.calibrated else f"{line}; the scores are not calibrated"


def highlight(gap: str, statement: ShownStatement) -> Text:
    """A statement with its score or reason, after the text that leads up to it."""
    style = _TERMINAL_STYLES[statement.verdict]
    if statement.dropped_because:
        style += " strike"
    return Text.assemble(
        printable(gap), (printable(statement.text), style), (f" [{note(statement)}]", "dim")
    )


def for_terminal(report: ShownReport) -> Text:
    shown = Text()
    for gap, statement in _with_gaps(report):
        shown.append(highlight(gap, statement))
    return shown.append(ending(report))


def ending(report: ShownReport) -> Text:
    """What follows the last statement, and the counts."""
    return Text.assemble(printable(_tail(report).rstrip()), "\n\n", (summary(report), "bold"))


def for_notebook(report: ShownReport) -> str:
    parts = []
    for gap, statement in _with_gaps(report):
        style = _NOTEBOOK_STYLES[statement.verdict]
        if statement.dropped_because:
            style += ";text-decoration:line-through"
        parts.append(
            f'{html.escape(gap)}<span style="{style}">{html.escape(statement.text)}</span>'
            f'<small style="opacity:.6"> [{html.escape(note(statement))}]</small>'
        )
    body = "".join(parts) + html.escape(_tail(report))
    # The classes stop a notebook from typesetting the text between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">'
        f"{body}<p><b>{summary(report)}</b></p></div>"
    )


def note(statement: ShownStatement) -> str:
    """The score or the reason for none, a judge's explanation, and why unflagged text went."""
    if statement.score is None:
        result = (statement.reason or "unchecked").replace("_", " ")
    else:
        result = f"{'✗ ' if statement.verdict == 'implausible' else ''}{statement.score:.2f}"
    parts = [result, statement.explanation, _DROP_NOTES.get(statement.dropped_because or "")]
    return printable("; ".join(" ".join(part.split()) for part in parts if part))


def _with_gaps(report: ShownReport) -> Iterator[tuple[str, ShownStatement]]:
    position = 0
    for statement in report.statements:
        yield report.source[position : statement.start], statement
        position = statement.end


def _tail(report: ShownReport) -> str:
    return report.source[report.statements[-1].end if report.statements else 0 :]
