"""The manifest of a built folder: what each set is for, its terms and its size."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from veraguard.errors import InputError
from veraguard.stored import check_format, replacing

FORMAT_VERSION = 1

Role = Literal["knowledge", "seen", "unseen1", "unseen2", "extra"]
Split = Literal["train", "holdout", "dev"]


class Counts(BaseModel):
    groups: int = 0
    true: int = 0
    false: int = 0


class SetInfo(BaseModel):
    """`counts` has an entry for each `<set>/<split>.jsonl`; `left_out` counts items by reason."""

    role: Role
    boolean: bool
    licence: str
    commercial_use: bool
    counts: dict[Split, Counts]
    left_out: dict[str, int] = {}
    seed: int = 0
    made_by: str = "rules"


class Manifest(BaseModel):
    """`missing` says, for each set that was not built, where to get it."""

    format_version: int = FORMAT_VERSION
    sets: dict[str, SetInfo] = {}
    missing: dict[str, str] = {}


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / "manifest.json") as draft:
        draft.write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest that `veraguard data` wrote into `folder`."""
    path = Path(folder) / "manifest.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        check_format(record["format_version"], FORMAT_VERSION, path)
        return Manifest.model_validate(record)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Build the folder with `veraguard data`."
        ) from error
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Build it again with `veraguard data`.") from error
