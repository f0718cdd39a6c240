"""`veraguard choose`."""

import json as json_format
import sys
from itertools import chain, islice
from typing import Annotated

import typer

from veraguard import options
from veraguard.cli.check import write
from veraguard.cli.reading import read_chunks, read_lines
from veraguard.errors import InputError
from veraguard.terminal import printable

MAX_SENTENCES = 10_000


def choose(
    sentences: Annotated[
        list[str] | None,
        typer.Argument(help="The sentences; else one a line from --file or standard input."),
    ] = None,
    file: options.FileOption = None,
    context: options.ContextOption = None,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    json: Annotated[bool, typer.Option("--json", help="Write its index and every score.")] = False,
) -> None:
    """Print the sentence that makes most sense."""
    verifier = options.load_verifier(model, base_url, device, precision)
    if file is not None or len(sentences or []) < 2:
        chunks = read_chunks(sentences[0] if sentences else None, file)
        lines = map(str.strip, chain.from_iterable(read_lines(chunks)))
        sentences = list(islice(filter(None, lines), MAX_SENTENCES + 1))
    if not sentences or not 2 <= len(sentences) <= MAX_SENTENCES:
        raise InputError(f"give 2 to {MAX_SENTENCES:,} sentences, as arguments or one a line")
    if json:
        scores = verifier.score(sentences, context)
        index = scores.index(max(scores))
        record = {"index": index, "sentence": sentences[index], "scores": scores}
        write(json_format.dumps(record) + "\n")
    else:
        best = sentences[verifier.choose(sentences, context)]
        write((printable(best) if sys.stdout.isatty() else best) + "\n")
