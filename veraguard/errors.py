"""The errors that veraguard raises on purpose. Each message names its cause."""

from importlib.util import find_spec
from typing import Any

from pydantic import ValidationError


class VeraguardError(Exception):
    """The base of every error below."""


class InputError(VeraguardError, ValueError):
    """An argument or a file cannot be used as given."""


class NotTextError(InputError, TypeError):
    """Something other than a string was given where text belongs."""


class ModelError(VeraguardError, RuntimeError):
    """A model could not be found, loaded or run."""


class MissingExtraError(VeraguardError, ImportError):
    """A feature needs an optional dependency."""


class ImplausibleError(VeraguardError, ValueError):
    """The action is "raise" and a statement was flagged. `report` is the `Report`."""

    def __init__(self, report: Any) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        first, *others = self.report.flagged
        more = f" and {len(others)} more" if others else ""
        return f"implausible statement (score {first.score:.2f}): {first.text!r}{more}"


def require(extra: str, *modules: str) -> None:
    """Name the install command if one of an extra's top-level modules is absent."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"this needs {module}; from a clone of veraguard, run: pip install '.[{extra}]'"
            )


def summarise(error: BaseException) -> str:
    """Another library's error as one line, to quote in one of ours."""
    if isinstance(error, ValidationError):
        return "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
            for problem in error.errors()
        )
    return str(error).strip().partition("\n")[0] or type(error).__name__
