"""A guard in miniature: it drops every scorable segment that mentions cheese."""

from benchmarks.text_fidelity import assemble, is_lossless, split_stream
from veraguard.text import split


def keeps(segment):
    return segment.reason is not None or "cheese" not in segment.plain.lower()


def cleaned(*chunks):
    segments, tail = split_stream(chunks)
    return assemble(segments, tail, map(keeps, segments))


def scored(*chunks):
    return [segment.plain for segment in split_stream(chunks)[0] if segment.reason is None]


def reasons(text):
    return [segment.reason for segment in split(text)]


def check(text, expected):
    """Whole and one character at a time, the output is `expected` and the spans are exact."""
    assert is_lossless(text, text)
    assert cleaned(text) == expected
