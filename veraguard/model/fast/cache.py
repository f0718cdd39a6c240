"""Keeps int8 weights on disk, so that later starts neither read nor convert the backbone.

The cache holds nothing of the user's: any file in it can be deleted, and is then made again.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from veraguard.errors import summarise
from veraguard.model.checkpoint import Spec
from veraguard.model.encoding import Vocabulary
from veraguard.model.fast import int8
from veraguard.model.fast.t5 import FastT5

# Raise this whenever `prepare` or `int8` changes what is stored.
FORMAT_VERSION = 1
MAX_MODELS = 4
_LARGEST_BUFFER_BYTES = 31 << 20

Loaded = tuple[Spec, Vocabulary, FastT5]

logger = logging.getLogger("veraguard")


class Prepared(NamedTuple):
    spec: Spec
    vocabulary: Vocabulary
    tensors: dict[str, Tensor]


def cache_folder() -> Path:
    if chosen := os.environ.get("VERAGUARD_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "veraguard"


def _engine(names: Iterable[str], read: Callable[[str], Tensor]) -> FastT5:
    """Reads one matrix at a time, since packing it makes a copy."""
    names = list(names)
    # Once glibc has freed a block this large, it stops giving each batch's buffers back to Linux.
    torch.empty(_LARGEST_BUFFER_BYTES, dtype=torch.uint8)
    linear = {
        layer: int8.Int8Linear(*(read(f"{layer}/{part}") for part in int8.PARTS))
        for layer in {name.partition("/")[0] for name in names if "/" in name}
    }
    return FastT5({name: read(name) for name in names if "/" not in name}, linear, rounded=True)


def load_or_prepare(checkpoint: Path, backbone: Path, prepare: Callable[[], Prepared]) -> Loaded:
    """Processes that start together wait for the first, which prepares the weights for all."""
    folder = cache_folder() / "prepared"
    path = folder / f"{_fingerprint(checkpoint, backbone)}.safetensors"
    if found := _read(path):
        return found
    prepared = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if found := _read(path):
                return found
            _write(path, prepared := prepare())
    except (OSError, SafetensorError) as error:
        logger.warning(
            "cannot cache weights in %s, so starts are slow: %s", folder, summarise(error)
        )
    spec, vocabulary, tensors = prepared or prepare()
    return spec, vocabulary, _engine(tensors, tensors.pop)


def _fingerprint(checkpoint: Path, backbone: Path) -> str:
    """Our own small files count by their content, so that reinstalling keeps the cache."""
    digest = hashlib.sha256(f"{FORMAT_VERSION}".encode())
    for file in sorted({*checkpoint.iterdir(), *backbone.iterdir()}):
        if file.is_file() and file.parent != backbone:
            digest.update(file.read_bytes())
        elif file.is_file():
            status = file.stat()
            digest.update(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:32]


def _read(path: Path) -> Loaded | None:
    try:
        # Mapping the file would count its pages as well as the packed copies against the process.
        with safe_open(path, "pt", backend="pread") as file:
            spec = Spec.model_validate_json(file.metadata()["spec"])
            vocabulary = Vocabulary.model_validate_json(file.metadata()["vocabulary"])
            engine = _engine(file.keys(), file.get_tensor)
    except (OSError, SafetensorError):
        return None
    with suppress(OSError):  # a read-only cache still serves
        path.touch()
    return spec, vocabulary, engine


def _write(path: Path, prepared: Prepared) -> None:
    spec, vocabulary, tensors = prepared
    by_last_use = sorted(path.parent.glob("*.safetensors"), key=lambda each: -each.stat().st_mtime)
    for stale in by_last_use[MAX_MODELS - 1 :]:
        stale.unlink()
    draft = path.with_name("draft")
    save_file(
        tensors, draft, {"spec": spec.model_dump_json(), "vocabulary": vocabulary.model_dump_json()}
    )
    draft.replace(path)
