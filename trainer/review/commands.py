"""The command that fits a reviewer."""

from pathlib import Path
from typing import Annotated

import typer

from veraguard.options import DeviceOption


def train_review(
    out: Annotated[Path, typer.Option(help="A new folder for the verifier with its reviewer.")],
    model: Annotated[str, typer.Option(help="The trained verifier to review.")] = "light",
    groups: Annotated[
        Path | None, typer.Option(help="The built sets: a folder with SET/train.jsonl.")
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML recipe. By default, that of the built-in reviewer.")
    ] = None,
    cache: Annotated[
        Path, typer.Option(help="Keeps the larger model's states, so that a second run is quick.")
    ] = Path("runs/review-states.sqlite"),
    device: DeviceOption = "auto",
) -> None:
    """Fit a reviewer: a larger model's second look at what a verifier doubts."""
    from veraguard.model.devices import choose_device
    from veraguard.trainer.checkpoints import check_destination
    from veraguard.trainer.review.fitting import train
    from veraguard.trainer.review.recipe import PACKAGED_RECIPE, read_recipe
    from veraguard.trainer.review.states import States

    settings = read_recipe(recipe or PACKAGED_RECIPE)
    check_destination(model, out)
    states = States(settings.reading, choose_device(device), cache)
    count = train(settings, model, groups, states, out, lambda line: typer.echo(line, err=True))
    typer.echo(f"Wrote {out}, fitted to {count:,} statements.")
