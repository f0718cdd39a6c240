"""Fetch public data files by address and checksum."""

import csv
import hashlib
import http.client
import urllib.request
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from veraguard.errors import InputError, summarise

TIMEOUT_SECONDS = 30

# Sets with no address that is known to hold the same bytes, or that may not be passed on.
BRING_YOUR_OWN = {
    "ai2_science_elementary": "http://data.allenai.org/ai2-science-questions",
    "ai2_science_middle": "http://data.allenai.org/ai2-science-questions",
    "dolly": "https://huggingface.co/datasets/databricks/databricks-dolly-15k",
    "hellaswag": "your own copy; its distribution is disputed, so it is never downloaded",
    "i2d2_anno": "https://i2d2.apps.allenai.org/, converted to golds and distractors",
    "qa2d": "https://worksheets.codalab.org/worksheets/0xd4ebc52cebb84130a07cbfe81597aaf0/",
    "qasc": "http://data.allenai.org/downloads/qasc/qasc_dataset.tar.gz",
    "rainier_anno": "the authors of Rainier, https://github.com/liujch1998/rainier",
    "sciq": "https://s3-us-west-2.amazonaws.com/ai2-website/data/SciQ.zip",
    "skd_anno": "https://storage.googleapis.com/ai2-mosaic-public/projects/"
    "symbolic-knowledge-decoding/symbolic-knowledge-distillation.tar.gz",
    "story_cloze": "the request form at https://cs.rochester.edu/nlp/rocstories/",
}


@dataclass(frozen=True)
class Address:
    file: str
    size: int
    sha256: str
    url: str


def addresses(name: str) -> list[Address]:
    table = files("veraguard.trainer.data").joinpath("addresses.tsv").read_text(encoding="utf-8")
    rows = csv.reader(table.splitlines()[1:], delimiter="\t")
    return [
        Address(path.removeprefix(f"{name}/"), int(size), sha256, url)
        for path, size, sha256, url in rows
        if path.startswith(f"{name}/")
    ]


def where_to_get(name: str, folder: Path) -> str:
    if name in BRING_YOUR_OWN:
        return f"Put the files of {name} in {folder / name}. Source: {BRING_YOUR_OWN[name]}"
    return f"The files of {name} are not in {folder / name}; they can be downloaded."


def fetch_set(name: str, folder: Path) -> Path:
    """Return `folder/name`, after downloading those of its files that are missing.

    Files that are there are left alone. New ones appear together, once all have been checked.
    """
    target, known = Path(folder) / name, addresses(name)
    if not known:
        if name not in BRING_YOUR_OWN:
            raise InputError(f"There is no data set named {name!r}.")
        if not any(target.glob("*")):
            raise InputError(where_to_get(name, Path(folder)))
    missing = [address for address in known if not (target / address.file).exists()]
    partials = [Path(folder) / f".{name}-{address.file}.partial" for address in missing]
    try:
        for address, partial in zip(missing, partials, strict=True):
            _download(address, partial, target)
        for address, partial in zip(missing, partials, strict=True):
            target.mkdir(exist_ok=True)
            partial.replace(target / address.file)
    finally:
        for partial in filter(Path.exists, partials):
            partial.unlink()
    return target


def _download(address: Address, partial: Path, target: Path) -> None:
    digest = hashlib.sha256()
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        with (
            partial.open("wb") as file,
            urllib.request.urlopen(address.url, timeout=TIMEOUT_SECONDS) as response,
        ):
            while file.tell() <= address.size and (block := response.read(1 << 16)):
                digest.update(block)
                file.write(block)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"Could not download {address.url} ({summarise(error)}). "
            f"Save it as {target / address.file} and run this again."
        ) from error
    if digest.hexdigest() != address.sha256:
        raise InputError(
            f"{address.url} does not have the expected SHA-256, {address.sha256}, "
            "so it was not kept."
        )
