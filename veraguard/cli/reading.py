"""A command's input, from its argument, a file or standard input, as it arrives."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from veraguard.arguments import check_size
from veraguard.errors import InputError

_READ_BYTES = 1 << 16


def read_chunks(text: str | None, file: Path | None) -> Iterator[str]:
    """The text exactly as it is, line ends included."""
    if text is not None and file is not None:
        raise InputError("give either the text or --file, not both")
    if text is not None and text != "-":
        if os.path.isfile(text):  # noqa: PTH113 (Path.is_file raises on long text)
            raise InputError(f"{text} is a file; to read it, use --file {text}")
        yield text
    elif file is not None and str(file) != "-":
        try:
            stream = file.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from error
        with stream:
            yield from _decode(stream, str(file))
    elif text is None and file is None and sys.stdin.isatty():
        raise InputError("give some text as an argument, with --file or on standard input")
    else:
        yield from _decode(sys.stdin.buffer, "standard input")


def read_lines(chunks: Iterator[str]) -> Iterator[list[str]]:
    """The lines that each chunk completes, whichever line ends they have."""
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    for chunk in chunks:
        *lines, unfinished = (unfinished + decoder.decode(chunk)).split("\n")
        check_size(len(unfinished), "a line")
        yield lines
    yield [unfinished]


def _decode(stream: Any, name: str) -> Iterator[str]:
    problem = f"{name} is not UTF-8 text; it is binary, or saved in another encoding"
    try:
        blocks = iter(lambda: stream.read1(_READ_BYTES), b"")
        for chunk in codecs.iterdecode(blocks, "utf-8-sig"):
            if "\0" in chunk:
                raise InputError(problem)
            yield chunk
    except UnicodeDecodeError as error:
        raise InputError(problem) from error
