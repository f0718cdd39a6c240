"""Our checkpoint format: a folder with `verifier.json` and `weights.safetensors`.

The weights hold only what differs from the backbone, under the names that `Network` uses:

- `head.weight` and `head.bias`, always;
- `backbone.PARAMETER`, which replaces that parameter;
- `backbone.MODULE.lora_A` and `.lora_B`, which add `lora_scale * B @ A` to that module's weight.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from veraguard.errors import ModelError, summarise
from veraguard.stored import check_format

if TYPE_CHECKING:
    from collections.abc import Mapping

    from torch import Tensor

FORMAT_VERSION = 1
SPEC_FILE = "verifier.json"
WEIGHTS_FILE = "weights.safetensors"
REVIEW_FILES = ("review.json", "review.safetensors")  # optional; see review/spec.py

Readout = Literal["last_token", "yes_no"]
Settings = TypeVar("Settings", bound=BaseModel)


class Spec(BaseModel):
    """How to turn a statement into a score: `sigmoid((logit + bias) / temperature)`.

    The model reads `context_prefix context context_suffix statement suffix EOS`, or only the last
    three when there is no context.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    # A hub name or a folder. A relative folder is looked for inside the checkpoint, which is how
    # a fully fine-tuned backbone travels with it.
    backbone: str
    revision: str | None = None
    readout: Readout
    suffix: str = ""
    context_prefix: str = ""
    context_suffix: str = ""
    max_tokens: int = Field(default=128, ge=8, le=2048)
    lora_scale: float = 1.0
    temperature: float = Field(default=1.0, gt=0)
    bias: float = 0.0


def read_json(path: Path) -> dict[str, Any]:
    """A settings file of a checkpoint."""
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {path}: {summarise(error)}") from error
    if not isinstance(fields, dict):
        raise ModelError(f"cannot read {path}: it does not hold a JSON object")
    return fields


def read_versioned(kind: type[Settings], path: Path, newest: int) -> Settings:
    """A settings file of ours, unless a later release wrote it."""
    fields = read_json(path)
    check_format(fields.get("format_version"), newest, path, ModelError)
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise ModelError(f"{path} is broken: {summarise(error)}") from error


def read_spec(folder: Path) -> Spec:
    return read_versioned(Spec, folder / SPEC_FILE, FORMAT_VERSION)


def read_weights(folder: Path, name: str = WEIGHTS_FILE) -> dict[str, Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(folder / name)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"cannot read {folder / name}: {summarise(error)}") from error


def read_checkpoint(folder: Path) -> tuple[Spec, dict[str, Tensor]]:
    return read_spec(folder), read_weights(folder)


def write_checkpoint(folder: Path, spec: Spec, weights: Mapping[str, Tensor]) -> None:
    """Write both files, each whole or not at all."""
    from safetensors.torch import save

    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / ".draft"
    draft.write_bytes(
        save({name: each.detach().cpu().contiguous() for name, each in weights.items()})
    )
    draft.replace(folder / WEIGHTS_FILE)
    draft.write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / SPEC_FILE)
