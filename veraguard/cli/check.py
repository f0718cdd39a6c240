"""`veraguard check`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from json import loads
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from veraguard import options
from veraguard.arguments import check_size
from veraguard.cli.reading import read_chunks
from veraguard.errors import ImplausibleError, InputError
from veraguard.formats.guard import Guard
from veraguard.pipeline import render
from veraguard.pipeline.conversation import Context, as_conversation
from veraguard.pipeline.report import Report, Statement
from veraguard.pipeline.session import Session
from veraguard.pipeline.streams import Stream
from veraguard.terminal import printable, printable_json


def check(
    text: Annotated[
        str | None, typer.Argument(help="The text; else --file or standard input.")
    ] = None,
    file: options.FileOption = None,
    action: options.ActionOption = "flag",
    threshold: options.ThresholdOption = 0.5,
    context: options.ContextOption = None,
    messages: Annotated[
        Path | None, typer.Option(help="A JSON file with the list of messages before the text.")
    ] = None,
    reasoning_tags: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="OPEN CLOSE", help="More tags whose content is left unchecked."),
    ] = None,
    starts_in_reasoning: Annotated[
        bool,
        typer.Option("--starts-in-reasoning", help="The prompt opened the reasoning block."),
    ] = False,
    scope: options.ScopeOption = True,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    second_opinion: options.SecondOpinionOption = None,
    second_opinion_url: options.SecondOpinionUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    json: Annotated[bool, typer.Option("--json", help="Write the report as JSON.")] = False,
) -> None:
    """Check text for commonsense errors. Exits 0 if nothing is flagged, 1 if so, 2 on an error."""
    if messages is not None and context is not None:
        raise InputError("give either --context or --messages, not both")
    conversation = context if messages is None else _read_messages(messages)
    verifier = options.load_verifier(model, base_url, device, precision)
    guard = Guard(
        verifier,
        action,
        threshold,
        scope=scope,
        second_opinion=options.load_second_opinion(second_opinion, second_opinion_url, device),
        reasoning_tags=[reasoning_tags] if reasoning_tags else [],
        starts_in_reasoning=starts_in_reasoning,
    )
    chunks = read_chunks(text, file)
    if json or (file is not None and file.is_file()):
        # Reading first means that a bad file is refused before any work or output.
        chunks = iter([_read_all(chunks)])
    if json:
        report = _write_json(guard, next(chunks), conversation)
    elif sys.stdout.isatty():
        report = _show(guard, chunks, conversation)
    else:
        report = _write_text(guard, chunks, conversation)
    raise typer.Exit(0 if report.ok else options.FLAGGED)


def _read_messages(file: Path) -> Context:
    try:
        messages = loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON: {error}") from error
    if not isinstance(messages, list):
        raise InputError(f"{file} must hold a list of messages, each with a role and content")
    return as_conversation(messages)


def _read_all(chunks: Iterator[str]) -> str:
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        check_size(size := size + len(chunk), "text")
    return "".join(parts)


def _write_json(guard: Guard, text: str, context: Context) -> Report:
    try:
        report = guard.check(text, context)
    except ImplausibleError as error:
        report = error.report
    write(printable_json(report.model_dump_json()) + "\n")
    return report


def _write_text(guard: Guard, chunks: Iterator[str], context: Context) -> Report:
    """The text goes to the pipe untouched, and the flags to standard error."""
    stream = guard.stream(chunks, context)
    with suppress(ImplausibleError):
        for piece in stream:
            write(piece)
    report = stream.report
    for statement in report.statements:
        text = " ".join(statement.text.split())
        if statement.verdict == "implausible":
            why = f" ({' '.join(statement.explanation.split())})" if statement.explanation else ""
            line = f"implausible ({statement.score:.2f}): {text}{why}"
        elif statement.dropped_because == "leans_on_dropped":
            line = f"dropped, as it leans on a dropped sentence: {text}"
        else:
            continue
        typer.echo(printable(line), err=True)
    return report


def _show(guard: Guard, chunks: Iterator[str], context: Context) -> Report:
    """Colour each sentence as soon as it is settled."""
    console = Console(soft_wrap=True)

    def show(gap: str, statement: Statement) -> None:
        console.print(render.highlight(gap, statement), end="")

    stream = Stream(Session(guard, context, on_statement=show), chunks)
    with suppress(ImplausibleError):
        for _ in stream:
            pass
    console.print(render.ending(stream.report))
    return stream.report


def write(text: str) -> None:
    """As UTF-8 bytes, so that neither the locale nor the platform changes the text."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
