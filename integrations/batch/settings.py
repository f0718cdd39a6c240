"""What a job was asked to do."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from veraguard.arguments import as_context
from veraguard.errors import InputError
from veraguard.formats.guard import Guard
from veraguard.model.request import PACKAGED, Precision
from veraguard.options import load_second_opinion, load_verifier
from veraguard.pipeline.report import Action

_MODEL_FILES = (".safetensors", ".bin", "verifier.json", "review.json", "config.json")


@dataclass(frozen=True, kw_only=True)
class Settings:
    column: str
    context_column: str | None
    context: str | None
    action: Action
    threshold: float
    scope: bool
    model: str
    base_url: str | None
    second_opinion: str | None
    second_opinion_url: str | None
    device: str
    precision: Precision

    def __post_init__(self) -> None:
        if self.action == "raise":
            raise InputError("batch checks every row, so --action must be flag or drop")
        if as_context(self.context) and self.context_column is not None:
            raise InputError("give either --context or --context-column, not both")
        self.guard()  # Loads no weights, and refuses a wrong setting before any work.

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.context_column is None else [self.column, self.context_column]

    def guard(self) -> Guard:
        verifier = load_verifier(self.model, self.base_url, self.device, self.precision)
        second = load_second_opinion(self.second_opinion, self.second_opinion_url, self.device)
        return Guard(verifier, self.action, self.threshold, scope=self.scope, second_opinion=second)

    def anchored(self) -> Self:
        """The same settings for a process with another working directory."""
        return replace(
            self,
            model=_folder(self.model, self.base_url) or self.model,
            second_opinion=_folder(self.second_opinion, self.second_opinion_url)
            or self.second_opinion,
        )

    def identity(self) -> dict[str, Any]:
        """What may not change within a job. The device may, so that a job can move.

        A journal that lacks an entry has None for it, so None must be each new setting's default.
        """
        fields = asdict(self.anchored())
        del fields["device"]
        second = _folder(self.second_opinion, self.second_opinion_url)
        return {f"--{name.replace('_', '-')}": value for name, value in fields.items()} | {
            "the model's files": _model_files(_folder(self.model, self.base_url)),
            "the second opinion's files": _model_files(second) or None,
            "veraguard's version": version("veraguard"),
        }


def _folder(model: str | None, server: str | None) -> str | None:
    """The absolute path of a model that is a folder on this machine."""
    if model is None or server is not None or model in PACKAGED:
        return None
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else None


def _model_files(folder: str | None) -> dict[str, list[int]]:
    """The size and time of each file that decides a model's scores."""
    return {
        file.name: [file.stat().st_size, file.stat().st_mtime_ns]
        for file in (Path(folder).iterdir() if folder else ())
        if file.name.endswith(_MODEL_FILES)
    }
