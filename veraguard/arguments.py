"""Checks on what callers pass in, shared by the verifier and the guard."""

from collections.abc import Iterable, Mapping
from numbers import Real

from veraguard.errors import InputError, NotTextError

MAX_CHARACTERS = 10_000_000
_CONTEXT_END = 4096

Contexts = str | Iterable[str | None] | None


def as_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise NotTextError(f"{name} must be a string, not {type(value).__name__}")
    check_size(len(value), name)
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} is not valid Unicode: it has a lone surrogate at index {error.start}"
        ) from None
    return value


def check_size(characters: int, name: str) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(f"{name} is over the limit of {MAX_CHARACTERS:,} characters")


def as_texts(values: object, name: str) -> list[str]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise NotTextError(f"{name} must be a list of strings, not {type(values).__name__}")
    return [as_text(value, f"{name}[{index}]") for index, value in enumerate(values)]


def as_probability(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def as_context(value: object) -> str | None:
    """A blank context is the same as none. A model reads only the two ends of a long one."""
    context = "" if value is None else as_text(value, "context").strip()
    if len(context) > 2 * _CONTEXT_END:
        return f"{context[:_CONTEXT_END]} {context[1 - _CONTEXT_END :]}"
    return context or None


def as_contexts(context: Contexts, count: int) -> list[str | None]:
    """One context for each of `count` items, from one for all or a list."""
    if isinstance(context, str | bytes | Mapping) or not isinstance(context, Iterable):
        return [as_context(context)] * count
    contexts = [as_context(each) for each in context]
    if len(contexts) != count:
        raise InputError(f"got {len(contexts)} contexts for {count} items; give one, or one each")
    return contexts
