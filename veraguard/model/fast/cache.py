"""Keeps int8 weights on disk, so that later starts neither read nor convert the backbone.

The cache holds nothing of the user's: any file in it can be deleted, and is then made again.
So is a damaged file: its header holds a checksum of itself and of each tensor.
"""

import hashlib
import json
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from veraguard.errors import summarise
from veraguard.model.fast import int8
from veraguard.model.fast.t5 import Linear

# Raise this whenever `prepare` or `int8` changes the stored numbers.
FORMAT_VERSION = 1
MAX_MODELS = 6
_LARGEST_BUFFER_BYTES = 31 << 20
_ROW_BYTES = 4096
_HEADER_CHECKSUM = re.compile(rb'"header_crc32":"[0-9a-f]{8}"')

logger = logging.getLogger("veraguard")


class Prepared(NamedTuple):
    """A matrix is among the tensors as the parts of an int8 layer, named `MATRIX/PART`."""

    settings: dict[str, str]
    tensors: dict[str, Tensor]


class Loaded(NamedTuple):
    settings: dict[str, str]
    tensors: dict[str, Tensor]
    linear: dict[str, Linear]


def cache_folder() -> Path:
    if chosen := os.environ.get("VERAGUARD_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "veraguard"


def _packed(
    settings: dict[str, str], names: Iterable[str], read: Callable[[str], Tensor]
) -> Loaded:
    """Build the layers from named tensors, one matrix at a time, since packing makes a copy."""
    names = list(names)
    # Once glibc has freed a block this large, it stops giving each batch's buffers back to Linux.
    torch.empty(_LARGEST_BUFFER_BYTES, dtype=torch.uint8)
    linear = {
        layer: int8.linear(*(read(f"{layer}/{part}") for part in int8.PARTS))
        for layer in {name.partition("/")[0] for name in names if "/" in name}
    }
    return Loaded(settings, {name: read(name) for name in names if "/" not in name}, linear)


def load_or_prepare(name: str, prepare: Callable[[], Prepared]) -> Loaded:
    """The cached model, or else `prepare`'s. Of processes that start together, one prepares."""
    folder = cache_folder() / "prepared"
    path = folder / f"{name}.safetensors"
    if _drafts(folder):
        # Only the holder of the lock writes, so with the lock free they are a killed run's.
        with suppress(OSError), FileLock(folder / "lock", timeout=0):
            _remove(_drafts(folder))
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
    settings, tensors = prepared or prepare()
    return _packed(settings, tensors, tensors.pop)


def fingerprint(contents: Iterable[bytes], backbone: Path) -> str:
    """A name for some weights. What is ours counts by content, so reinstalling keeps the name."""
    digest = hashlib.sha256(f"{FORMAT_VERSION}".encode())
    for content in contents:
        digest.update(content)
    for file in sorted(backbone.iterdir()):
        if file.is_file():
            status = file.stat()
            digest.update(f"{file.resolve()} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()[:32]


def _read(path: Path) -> Loaded | None:
    """The model in a file, or None if the file is absent or damaged."""
    try:
        # Mapping the file would count its pages as well as the packed copies against the process.
        with safe_open(path, "pt", backend="pread") as file, path.open("rb") as raw:
            header, metadata = _header(raw), file.metadata()
            if not _HEADER_CHECKSUM.search(header) or header != _with_checksum(header):
                return None
            checksums = json.loads(metadata["tensor_checksums"])

            def read(name: str) -> Tensor:
                tensor: Tensor = file.get_tensor(name)
                if _checksum(tensor) != checksums[name]:
                    raise OSError(f"{name} is damaged")
                return tensor

            loaded = _packed(metadata, file.keys(), read)
    except (OSError, SafetensorError):
        return None
    with suppress(OSError):  # a read-only cache still serves
        path.touch()
    return loaded


def _write(path: Path, prepared: Prepared) -> None:
    """Write the file whole or not at all, and delete the least recently used to make room."""
    settings, tensors = prepared
    others = {*path.parent.glob("*.safetensors")} - {path}
    _remove(sorted(others, key=lambda each: -each.stat().st_mtime)[MAX_MODELS - 1 :])
    metadata = settings | {
        "tensor_checksums": json.dumps({name: _checksum(each) for name, each in tensors.items()}),
        "header_crc32": "0" * 8,
    }
    draft = path.with_name("draft")
    try:
        save_file(tensors, draft, metadata)
        with draft.open("r+b") as file:
            header = _header(file)
            file.seek(0)
            file.write(_with_checksum(header))
        draft.replace(path)
    finally:
        _remove(_drafts(path.parent))


def _checksum(tensor: Tensor) -> int:
    """The CRC-32 of the bytes' row and column sums, which is far quicker than that of them all."""
    data = tensor.numpy().reshape(-1).view(np.uint8)
    rows, rest = np.split(data, [len(data) - len(data) % _ROW_BYTES])
    table = rows.view(np.uint64).reshape(-1, _ROW_BYTES // 8)
    return zlib.crc32(table.sum(axis=0).tobytes() + table.sum(axis=1).tobytes() + rest.tobytes())


def _header(file: BinaryIO) -> bytes:
    """All that comes before the tensors: a length in eight bytes, and that much JSON."""
    length = file.read(8)
    return length + file.read(int.from_bytes(length, "little"))


def _with_checksum(header: bytes) -> bytes:
    """The header, with its checksum field set to the checksum of all the rest."""
    checksum = zlib.crc32(_HEADER_CHECKSUM.sub(b"", header))
    return _HEADER_CHECKSUM.sub(b'"header_crc32":"%08x"' % checksum, header)


def _drafts(folder: Path) -> list[Path]:
    """Unfinished files: ours, and the temporary ones that safetensors writes on the way to it."""
    return [*folder.glob("draft"), *folder.glob(".tmp*")]


def _remove(files: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
