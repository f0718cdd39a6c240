"""Finds a model's files: in a folder, in the local cache, or else on the Hugging Face hub."""

import sys
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from veraguard.errors import ModelError, summarise
from veraguard.model.checkpoint import SPEC_FILE, read_json

_SETTINGS = [
    SPEC_FILE,
    "config.json",
    "tokenizer*",
    "special_tokens_map.json",
    "spiece.model",
    "vocab.*",
    "merges.txt",
]
# In order of preference. Released Vera has only the second, which torch reads as tensors alone.
_WEIGHTS = [("*.safetensors", "model.safetensors"), ("pytorch_model*.bin", "pytorch_model.bin")]
_TIMEOUT_SECONDS = 15


def find_model(name: str, revision: str | None = None, *, beside: Path | None = None) -> Path:
    """The folder with a model's files. The network is used only if the cache lacks them."""
    folder = (beside or Path()) / Path(name).expanduser()
    if folder.is_dir():
        return folder
    cached = _cached(name, revision)
    if cached is not None and _is_complete(cached):
        return cached
    return _download(name, revision, weights=True)


def find_settings(name: str) -> Path:
    """A hub model's small files, so that a wrong model is refused before its weights come."""
    cached = _cached(name, None)
    if cached is not None and _is_complete(cached):
        return cached
    return _download(name, None, weights=False)


def _cached(name: str, revision: str | None) -> Path | None:
    for marker in (SPEC_FILE, "config.json"):
        try:
            found = huggingface_hub.try_to_load_from_cache(name, marker, revision=revision)
        except HFValidationError as error:
            raise ModelError(f"{name} is neither a folder nor a hub name") from error
        if isinstance(found, str):
            return Path(found).parent
    return None


def _is_complete(folder: Path) -> bool:
    """Weights are fetched last, so a folder that has them all has everything."""
    for pattern, whole in _WEIGHTS:
        index = folder / f"{whole}.index.json"
        if index.exists():
            if all((folder / shard).exists() for shard in read_json(index)["weight_map"].values()):
                return True
        elif any(folder.glob(pattern)):
            return True
    return False


def _download(name: str, revision: str | None, *, weights: bool) -> Path:
    try:
        listing = huggingface_hub.model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS)
        files = [file.rfilename for file in listing.siblings or []]
        small = [file for file in files if any(fnmatch(file, each) for each in _SETTINGS)]
        index, large = _weight_files(files)
        folder = huggingface_hub.snapshot_download(
            name, revision=revision, allow_patterns=small + index
        )
        if weights and large:
            print(f"Downloading {name} ({_size(name, revision, large)}), once.", file=sys.stderr)
            huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=large)
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise _unreachable(name, revision, error) from error
        raise ModelError(
            f"unknown model {name!r}: there is no such folder, and the hub does not offer it "
            f"(HTTP {error.response.status_code})"
        ) from error
    # The hub's HTTP library, and so the type of a connection error, varies with its version.
    except Exception as error:
        raise _unreachable(name, revision, error) from error
    return Path(folder)


def _weight_files(files: list[str]) -> tuple[list[str], list[str]]:
    """The index of the shards, if there is one, and the weights, in one format only."""
    for pattern, whole in _WEIGHTS:
        if found := [file for file in files if "/" not in file and fnmatch(file, pattern)]:
            return [file for file in files if file == f"{whole}.index.json"], found
    return [], []


def _size(name: str, revision: str | None, files: list[str]) -> str:
    urls = [huggingface_hub.hf_hub_url(name, file, revision=revision) for file in files]
    size = sum(huggingface_hub.get_hf_file_metadata(url).size or 0 for url in urls)
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _unreachable(name: str, revision: str | None, error: Exception) -> ModelError:
    pin = f" --revision {revision}" if revision else ""
    return ModelError(
        f"{name} is not on this machine and could not be downloaded ({summarise(error)}). "
        f"Connect once, or run `hf download {name}{pin}` elsewhere and copy the Hugging Face "
        "cache (HF_HOME) here"
    )
