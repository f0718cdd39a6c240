"""What a job was asked to do."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from veraguard.arguments import as_context
from veraguard.errors import InputError
from veraguard.formats.guard import Guard
from veraguard.model.request import PACKAGED, Precision
from veraguard.pipeline.report import Action
from veraguard.verifiers.verifier import Verifier


@dataclass(frozen=True, kw_only=True)
class Settings:
    column: str
    context_column: str | None
    context: str | None
    action: Action
    threshold: float
    scope: bool
    model: str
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
        verifier = Verifier.load(self.model, device=self.device, precision=self.precision)
        return Guard(verifier, self.action, self.threshold, scope=self.scope)

    def anchored(self) -> Self:
        """The same settings for a process with another working directory."""
        folder = self._model_folder()
        return self if folder is None else replace(self, model=str(folder))

    def identity(self) -> dict[str, Any]:
        """What may not change within a job. The device may, so that a job can move."""
        fields = asdict(self.anchored())
        del fields["device"]
        folder = self._model_folder()
        files = {file.name: file.stat() for file in folder.iterdir()} if folder else {}
        return {f"--{name.replace('_', '-')}": value for name, value in fields.items()} | {
            "the model's files": {
                name: [stat.st_size, stat.st_mtime_ns]
                for name, stat in files.items()
                if name.endswith((".safetensors", ".bin", "verifier.json", "config.json"))
            },
            "veraguard's version": version("veraguard"),
        }

    def _model_folder(self) -> Path | None:
        folder = Path(self.model).expanduser()
        return folder.resolve() if self.model not in PACKAGED and folder.is_dir() else None
