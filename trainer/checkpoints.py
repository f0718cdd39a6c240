"""Reads a model as a checkpoint of ours, and writes a calibrated copy of any verifier."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from veraguard.errors import InputError
from veraguard.model.checkpoint import (
    REVIEW_FILES,
    SPEC_FILE,
    Spec,
    read_checkpoint,
    write_checkpoint,
)
from veraguard.model.request import Request
from veraguard.trainer.calibration import Calibration
from veraguard.verifiers.scale import Scale, ScaleFile
from veraguard.verifiers.verifier import find_scale_file, is_url

if TYPE_CHECKING:
    from torch import Tensor


def locate(model: str) -> Path:
    """The folder with a model's files, downloaded if need be."""
    if find_scale_file(model):
        return Path(model).expanduser().resolve()
    from veraguard.model.source import find_checkpoint

    return find_checkpoint(_request(model))


def fingerprint(model: str) -> str:
    """A digest of a model's files."""
    digest, unused = hashlib.sha256(), _unused_files(model)
    for path in sorted(locate(model).rglob("*")):
        if path.is_file() and path.name not in unused:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def portable_checkpoint(model: str) -> tuple[Spec, dict[str, Tensor]]:
    """A model's settings and weights, with a backbone that is found from any other folder."""
    from veraguard.model.source import CheckpointFiles

    if saved := find_scale_file(model):
        raise InputError(f"{model} holds a calibration of {saved.model}, and no weights")
    folder = locate(model)
    if (folder / SPEC_FILE).exists():
        spec, weights = read_checkpoint(folder)
        if (folder / spec.backbone).is_dir():
            spec = spec.model_copy(update={"backbone": str(folder / spec.backbone)})
        return spec, weights
    spec, network = CheckpointFiles.find(_request(model)).load()
    if Path(model).expanduser().is_dir():
        spec = spec.model_copy(update={"backbone": str(folder)})
    else:
        spec = spec.model_copy(update={"backbone": model, "revision": folder.name})
    return spec, dict(network.head.state_dict(prefix="head."))


def check_destination(model: str, out: Path, base_url: str | None = None) -> None:
    """`out` must be new, empty, or the model itself if that is a folder that we wrote."""
    folder, out = None if base_url or is_url(model) else locate(model), out.resolve()
    if out == folder and ((out / SPEC_FILE).exists() or ScaleFile.find(out)):
        return
    if (folder and out.is_relative_to(folder)) or out.is_file() or any(out.glob("*")):
        raise InputError(f"{out} is in use or inside the model: give a new or empty folder")


def write_calibrated(
    model: str, calibration: Calibration, out: Path, base_url: str | None = None
) -> Scale:
    """Write a folder for `Verifier.load`: the model, with a calibration of its present scores.

    A trained verifier is copied. Any other is only named, as a chat model if it has a `base_url`.
    """
    fitted = Scale(calibration.temperature, calibration.offset)
    if named := _by_name(model, base_url):
        scale = named.scale.then(fitted)
        named.model_copy(update=scale._asdict()).write(out)
        return scale
    folder = locate(model)
    if (folder / SPEC_FILE).exists():
        spec, weights = read_checkpoint(folder)
        if out.resolve() != folder:
            ignore = shutil.ignore_patterns(*_unused_files(model))
            shutil.copytree(folder, out, ignore=ignore, dirs_exist_ok=True)
    else:
        spec, weights = portable_checkpoint(model)
    scale = Scale(spec.temperature, spec.bias).then(fitted)
    write_checkpoint(out, spec.model_copy(update=scale._asdict()), weights)
    return scale


def _by_name(model: str, base_url: str | None) -> ScaleFile | None:
    """The settings for a model that has no weights of ours to copy."""
    if base_url or is_url(model):
        return ScaleFile(model=model, base_url=base_url)
    if saved := find_scale_file(model):
        return saved
    request = _request(model)
    return ScaleFile(model=str(request.folder or model)) if request.kind() == "instruct" else None


def _unused_files(model: str) -> tuple[str, ...]:
    return () if find_scale_file(model) or _request(model).wants_review else REVIEW_FILES


def _request(model: str) -> Request:
    return Request.parse(model, "auto", "auto", True)
