"""What `Verifier.load` was asked for, checked as far as it can be without torch or a network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from veraguard.errors import InputError, ModelError
from veraguard.model.checkpoint import read_spec
from veraguard.model.kinds import Kind, kind_of

Precision = Literal["auto", "fp32", "bf16", "int8"]

WEIGHTS = Path(__file__).parent.parent / "weights"
# "light" is the built-in checkpoint without its reviewer.
PACKAGED = {"builtin": "builtin", "light": "builtin", "fast": "fast"}

_DEVICE = re.compile(r"auto|cpu|mps|cuda(:\d+)?")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


@dataclass(frozen=True)
class Request:
    model: str
    folder: Path | None  # None for a name on the hub
    device: str
    precision: Precision
    check_head: bool

    @classmethod
    def parse(
        cls, model: str | os.PathLike[str], device: str, precision: Precision, check_head: bool
    ) -> Self:
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"model must be a name or a folder, not {type(model).__name__}")
        if not _DEVICE.fullmatch(str(device)):
            raise InputError(f"unknown device {device!r}; use auto, cpu, mps, cuda or cuda:N")
        if precision not in get_args(Precision):
            raise InputError(
                f"unknown precision {precision!r}; use {', '.join(get_args(Precision))}"
            )
        folder = _find_folder(model)
        if folder is not None and kind_of(folder, os.fspath(model)) == "checkpoint":
            read_spec(folder)
        return cls(os.fspath(model), folder, str(device), precision, check_head)

    @property
    def wants_review(self) -> bool:
        return self.model != "light" or self.folder != WEIGHTS / PACKAGED["light"]

    def kind(self) -> Kind:
        """For a name on the hub, this fetches the model's settings, but not its weights."""
        if self.folder is not None:
            return kind_of(self.folder, self.model)
        from veraguard.model.hub import find_settings

        return kind_of(find_settings(self.model), self.model)


def _find_folder(model: str | os.PathLike[str]) -> Path | None:
    if isinstance(model, str) and model in PACKAGED:
        return WEIGHTS / PACKAGED[model]
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return folder.resolve()
    if isinstance(model, str) and _HUB_NAME.fullmatch(model) and not folder.exists():
        return None
    raise ModelError(
        f"unknown model {os.fspath(model)!r}: it is not {', '.join(map(repr, PACKAGED))}, "
        "a checkpoint folder, or a hub name such as 'liujch1998/vera'"
    )
