"""What a run needs to go on: one safetensors file, with versioned JSON in its header.

Batches, dropout and the learning rate are all functions of the step, so no other state exists.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor
from torch.optim import Optimizer

from veraguard.errors import InputError, summarise
from veraguard.stored import check_format, replacing
from veraguard.trainer.batches import Plan
from veraguard.trainer.data.groups import Group
from veraguard.trainer.recipe import Recipe

FORMAT_VERSION = 1
STATE_FILE = "state.safetensors"

# These may change between sittings. Data files are compared by content instead of by path.
_FREE = {"save_every", "cache", "file", "context_file"}
# Recipe keys that some stored runs lack, with the values that those runs had in effect.
_ADDED = {"binary_weight": 1.0, "false_weight": 1.0, "taught": True}


class Validation(BaseModel):
    """Holdout results after `step` steps: the mean over sources, and each source's."""

    step: int
    mean: dict[str, float]
    sources: dict[str, dict[str, float]]


class Progress(BaseModel):
    """How far a run has come. `best_step` is the step whose weights are in `best`."""

    format_version: int = FORMAT_VERSION
    step: int = 0
    steps: int
    statements: int = 0
    best_step: int | None = None
    validations: list[Validation] = []
    recipe: dict[str, Any]
    data_digest: str
    holdout_digest: str

    @property
    def finished(self) -> bool:
        return bool(self.validations) and self.validations[-1].step >= self.steps


def resume(
    out: Path, recipe: Recipe, plan: Plan, holdout: dict[str, list[Group]], allow_changes: bool
) -> Progress:
    """The progress of the run in `out`, or that of a new one."""
    pools = [pool for stage in plan.stages for pool in stage.pools]
    new = Progress(
        steps=plan.steps,
        recipe=recipe.model_dump(),
        data_digest=_digest([pool.train for pool in pools], [pool.contexts for pool in pools]),
        holdout_digest=_digest(holdout.values(), recipe.validation.measure),
    )
    path = out / STATE_FILE
    if not path.exists():
        return new
    try:
        with safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()["progress"])
        check_format(fields["format_version"], FORMAT_VERSION, path)
        old = Progress.model_validate(fields)
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {summarise(error)}") from error
    changed = list(_differences(old.recipe, new.recipe))
    if any(_makes_another_model(key, old.recipe) for key in changed):
        raise InputError(
            f"{out} holds a run of another model ({', '.join(changed)}): give a new --out"
        )
    if (old.data_digest, old.holdout_digest) != (new.data_digest, new.holdout_digest):
        changed.append("the data")
    if changed and not allow_changes:
        raise InputError(
            f"{out} holds a run that differs in {', '.join(changed)}: give a new --out, "
            "or --allow-changes to go on from its weights and step"
        )
    kept = ["step", "statements"]
    if old.holdout_digest == new.holdout_digest:  # Otherwise the results cannot be compared.
        kept += ["validations", "best_step"]
    return new.model_copy(update={name: getattr(old, name) for name in kept})


def _makes_another_model(key: str, old: dict[str, Any]) -> bool:
    if key in ("model.backbone", "model.checkpoint"):
        source = Path(old["model"][key.removeprefix("model.")] or "")
        has_moved = source.is_absolute() and not source.exists()
        return not has_moved
    return key.startswith(("model", "lora")) and key != "model.dropout"


def _digest(sets: Iterable[list[Group]], settings: object) -> str:
    digest = hashlib.sha256(ascii(settings).encode())
    for group in chain.from_iterable(sets):
        digest.update(ascii((group.golds, group.distractors, group.context)).encode())
    return digest.hexdigest()


def _differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            if name not in _FREE:
                before = old.get(name, _ADDED.get(name))
                yield from _differences(before, new.get(name), f"{key}.{name}")
    elif old != new:
        yield key.removeprefix(".")


def whole(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def gather(tensors: Mapping[str, Tensor], keep: bool) -> dict[str, Tensor]:
    """Whole CPU copies, for the process that keeps them. Under FSDP, all must call this."""
    wholes = ((name, whole(value)) for name, value in tensors.items())
    return {name: value.detach().cpu().contiguous() for name, value in wholes if keep}


def moments(optimizer: Optimizer) -> dict[str, Tensor]:
    return {
        f"optimizer.{index}.{kind}": value
        for index, values in optimizer.state_dict()["state"].items()
        for kind, value in values.items()
    }


def save(out: Path, progress: Progress, tensors: dict[str, Tensor]) -> None:
    text = progress.model_dump_json(indent=2)
    with replacing(out / "progress.json") as draft:  # A copy, for people and scripts to read.
        draft.write_text(text + "\n", encoding="utf-8")
    with replacing(out / STATE_FILE) as draft:
        save_file(tensors, draft, metadata={"progress": text})


@torch.no_grad()
def restore(out: Path, parameters: Mapping[str, Tensor], optimizer: Optimizer) -> None:
    saved = load_file(out / STATE_FILE)
    state: dict[int, dict[str, Tensor]] = {}
    shapes = {name: each.shape for name, each in saved.items() if not name.startswith("optimizer.")}
    if shapes != {name: each.shape for name, each in parameters.items()}:
        raise InputError(f"{out} holds the weights of another model: give a new --out")
    for name, parameter in parameters.items():
        parameter.copy_(_like(saved.pop(name), parameter))
    optimised = optimizer.param_groups[0]["params"]
    for name, value in saved.items():
        _, index, kind = name.split(".")
        moment = _like(value.clone(), optimised[int(index)]) if value.dim() else value.clone()
        state.setdefault(int(index), {})[kind] = moment
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _like(value: Tensor, parameter: Tensor) -> Tensor:
    if isinstance(parameter, DTensor):
        return distribute_tensor(value, parameter.device_mesh, parameter.placements)
    return value
