"""Finds a model's files: in a folder, in the local cache, or else on the Hugging Face hub."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from veraguard.errors import ModelError, summarise
from veraguard.model.checkpoint import REVIEW_FILES, SPEC_FILE, WEIGHTS_FILE, read_json
from veraguard.model.loading import has_tokenizer

_SETTINGS = (
    SPEC_FILE,
    *REVIEW_FILES,
    "config.json",
    "tokenizer*",
    "special_tokens_map.json",
    "chat_template.jinja",
    "spiece.model",
    "vocab.*",
    "merges.txt",
)
# In order of preference. Released Vera has only .bin files, which torch reads as tensors alone.
_WEIGHT_FORMATS: tuple[tuple[str, ...], ...] = (
    ("model.safetensors",),
    ("model.safetensors.index.json", "model?*.safetensors"),
    ("pytorch_model.bin",),
    ("pytorch_model.bin.index.json", "pytorch_model?*.bin"),
)
_TIMEOUT_SECONDS = 15


def find_model(
    name: str, revision: str | None = None, *, beside: Path | None = None, also: Sequence[str] = ()
) -> Path:
    """The folder with a model's files. The network is used only if the cache lacks some.

    Args:
        beside: The folder in which a relative path is looked for.
        also: One more file to fetch, followed by patterns for the files that it refers to.
    """
    folder = (beside or Path()) / Path(name).expanduser()
    return folder if folder.is_dir() else _Download(name, revision, True, also).find()


def find_settings(name: str) -> Path:
    """The folder with a hub model's config and tokenizer. Its weights are not fetched."""
    return _Download(name, None, False, ()).find()


class _NoBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]


class _Download:
    """The files that are wanted of one hub model."""

    def __init__(self, name: str, revision: str | None, weights: bool, also: Sequence[str]) -> None:
        self._name, self._revision, self._weights, self._also = name, revision, weights, also
        self._is_gated = False

    def find(self) -> Path:
        if folder := self._cached():
            return folder
        try:
            return self._fetch()
        # The hub's HTTP library, and so the type of a connection error, varies with its version.
        except Exception as error:
            if folder := self._usable():
                return folder
            raise ModelError(self._explain(error)) from error

    def _cached(self) -> Path | None:
        """The cache's folder, if it is complete by the list of files that was saved with it."""
        try:
            files = list(self._listed(self._revision))
        except errors.HFValidationError as error:
            raise ModelError(f"{self._name} is neither a folder nor a hub name") from error
        except errors.CachedRepoTreeNotFoundError:
            return self._usable()
        for weights in self._weight_choices(files):
            if folder := self._local([*self._settings(files), *weights]):
                return folder
        return None

    def _usable(self) -> Path | None:
        """A cache that transformers filled has no list of files, and only those that it needed."""
        folder = self._local([])
        if folder is None:
            return None
        files = [file.name for file in folder.iterdir() if file.exists()]
        needed = list(self._also[:1])
        if SPEC_FILE in files:
            needed += [WEIGHTS_FILE]
        elif not has_tokenizer(folder):
            return None
        else:
            needed += ["config.json"]
            if self._weights:
                first = next((each[0] for each in _WEIGHT_FORMATS if each[0] in files), "")
                is_index = first.endswith(".json")
                needed += read_json(folder / first)["weight_map"].values() if is_index else [first]
        return folder if set(needed) <= set(files) else None

    def _fetch(self) -> Path:
        name, revision = self._name, self._revision
        # This call has a time limit and no retries, so being offline is noticed at once.
        info = huggingface_hub.model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS)
        self._is_gated = bool(info.gated)
        files = [file.rfilename for file in info.siblings or []]
        folder = Path(
            huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=self._settings(files), tqdm_class=_NoBar
            )
        )
        sizes = self._listed(folder.name)
        missing = [each for each in self._weight_choices(sizes)[0] if not (folder / each).exists()]
        if missing:
            size = sum(sizes[each] for each in missing)
            amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
            print(f"Downloading {name} ({amount}), once.", file=sys.stderr)
        for file in missing:
            huggingface_hub.hf_hub_download(name, file, revision=folder.name)
        _remove_abandoned(folder.parents[1] / "blobs")
        return folder

    def _listed(self, revision: str | None) -> dict[str, int]:
        tree = huggingface_hub.get_cached_repo_tree(self._name, revision=revision)
        return {file.path: file.size for file in tree}

    def _local(self, files: list[str]) -> Path | None:
        try:
            return Path(
                huggingface_hub.snapshot_download(
                    self._name, revision=self._revision, allow_patterns=files, local_files_only=True
                )
            )
        except errors.LocalEntryNotFoundError:
            return None

    def _settings(self, files: Iterable[str]) -> list[str]:
        return _matching(files, [*_SETTINGS, *self._also])

    def _weight_choices(self, files: Iterable[str]) -> list[list[str]]:
        """The weight files of each format that the model comes in, best first. One is enough."""
        if not self._weights:
            return [[]]
        formats = [each for each in _WEIGHT_FORMATS if each[0] in files] or [()]
        return [_matching(files, [WEIGHTS_FILE, *each]) for each in formats]

    def _explain(self, error: Exception) -> str:
        name, revision = self._name, self._revision
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if isinstance(error, errors.GatedRepoError) or (self._is_gated and status in (401, 403)):
            return (
                f"{name} is gated: accept its terms on its hub page, then run `hf auth login` or "
                "set HF_TOKEN"
            )
        is_unknown = isinstance(error, errors.RepositoryNotFoundError)
        is_refused = status in (401, 403, 404) and not isinstance(error, errors.EntryNotFoundError)
        if is_refused and revision and status == 404 and not is_unknown:
            return f"the hub has no revision {revision!r} of {name}: correct it or leave it out"
        if is_refused:
            return (
                f"unknown model {name!r}: there is no such folder, and the hub does not offer it "
                f"(HTTP {status}). If it is private, run `hf auth login` or set HF_TOKEN"
            )
        pin = f" --revision {revision}" if revision else ""
        return (
            f"{name} is not on this machine and could not be downloaded ({summarise(error)}). "
            f"Connect once, or run `hf download {name}{pin}` elsewhere and copy the Hugging Face "
            "cache (HF_HOME) here"
        )


def _matching(files: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """A `*` does not reach into a subfolder."""
    return [
        file
        for file in files
        if any(fnmatch(file, each) and file.count("/") == each.count("/") for each in patterns)
    ]


def _remove_abandoned(blobs: Path) -> None:
    """Delete what killed downloads left of files that have since arrived whole."""
    for part in blobs.glob("*.incomplete"):
        if (blobs / part.name.partition(".")[0]).exists():
            with suppress(OSError):
                part.unlink()
