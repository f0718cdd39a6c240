"""Writes a recipe's backbone and prompt, with no training, for any benchmark's --model."""

import argparse
from pathlib import Path

from benchmarks.inputs import refusing
from veraguard.errors import VeraguardError
from veraguard.model.checkpoint import write_checkpoint
from veraguard.model.network import Network
from veraguard.trainer import load_recipe
from veraguard.trainer.student import Start


def write_untrained(recipe: str, folder: Path) -> None:
    start = Start.of(load_recipe(recipe).model)
    if start.spec.readout != "yes_no" or start.weights:
        raise VeraguardError(f"the recipe {recipe} does not start from a bare yes/no backbone")
    head = Network.from_backbone(start.backbone, "yes_no").head
    write_checkpoint(folder, start.spec, head.state_dict(prefix="head."))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    with refusing(parser):
        write_untrained(options.recipe, options.folder)


if __name__ == "__main__":
    main()
