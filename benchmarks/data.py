"""Where benchmarks find their data."""

import argparse
from pathlib import Path

_BESIDE_THE_CHECKOUT = Path(__file__).parents[2] / "shared" / "data"
_DOWNLOADS = Path(__file__).parents[1] / "build" / "data"


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a folder that holds one folder for each set")


def data_root(data: Path | None) -> Path:
    """`--data`, else a data folder beside the checkout, else the folder that downloads go to."""
    return data or (_BESIDE_THE_CHECKOUT if _BESIDE_THE_CHECKOUT.is_dir() else _DOWNLOADS)


def find_set(name: str, data: Path | None) -> Path:
    """The folder of one data set, downloaded if it is missing."""
    root = data_root(data)
    if (root / name).is_dir():
        return root / name
    from veraguard.trainer.data.download import fetch_set

    return fetch_set(name, root)
