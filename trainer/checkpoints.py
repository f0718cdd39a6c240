"""Reads any model that `Verifier.load` takes as a checkpoint of ours, and rewrites its scale."""

import hashlib
import shutil
from pathlib import Path

from torch import Tensor

from veraguard.errors import InputError
from veraguard.model.checkpoint import SPEC_FILE, Spec, read_checkpoint, write_checkpoint
from veraguard.model.request import Request
from veraguard.model.source import CheckpointFiles, find_checkpoint
from veraguard.trainer.calibration import Calibration


def locate(model: str) -> Path:
    return find_checkpoint(Request.parse(model, "auto", "auto", True))


def fingerprint(model: str) -> str:
    """A digest of a model's files."""
    digest = hashlib.sha256()
    for path in sorted(locate(model).rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def portable_checkpoint(model: str) -> tuple[Spec, dict[str, Tensor]]:
    """A model's settings and weights, with a backbone that is found from any other folder."""
    folder = locate(model)
    if (folder / SPEC_FILE).exists():
        spec, weights = read_checkpoint(folder)
        if (folder / spec.backbone).is_dir():
            spec = spec.model_copy(update={"backbone": str(folder / spec.backbone)})
        return spec, weights
    spec, network = CheckpointFiles(folder, folder, None, check_head=True).load()
    if not Path(model).expanduser().is_dir():
        spec = spec.model_copy(update={"backbone": model, "revision": folder.name})
    return spec, dict(network.head.state_dict(prefix="head."))


def check_destination(model: str, out: Path) -> None:
    """`out` must be new, empty, or the checkpoint itself."""
    folder, out = locate(model), out.resolve()
    if out == folder and (folder / SPEC_FILE).exists():
        return
    if out.is_relative_to(folder) or out.is_file() or any(out.glob("*")):
        raise InputError(f"{out} is in use or inside the model: give a new or empty folder")


def write_calibrated(model: str, calibration: Calibration, out: Path) -> Spec:
    """Copy a model to `out`, with a calibration of its present scores folded into its settings."""
    folder = locate(model)
    if (folder / SPEC_FILE).exists():
        spec, weights = read_checkpoint(folder)
        if out.resolve() != folder:
            shutil.copytree(folder, out, dirs_exist_ok=True)
    else:
        spec, weights = portable_checkpoint(model)
    scale = {
        "bias": spec.bias + calibration.offset * spec.temperature,
        "temperature": spec.temperature * calibration.temperature,
    }
    spec = spec.model_copy(update=scale)
    write_checkpoint(out, spec, weights)
    return spec
