"""The command that trains a scope model."""

from pathlib import Path
from typing import Annotated

import typer


def train_scope(
    out: Annotated[Path, typer.Option(help="The folder to write the model to.")],
    groups: Annotated[
        Path | None, typer.Option(help="The built sets: a folder with SET/train.jsonl.")
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML recipe. By default, that of the packaged model.")
    ] = None,
) -> None:
    """Train the model that decides which sentences are judged, and with what context."""
    import torch

    from veraguard.model.scope import Scope
    from veraguard.trainer.scope.evaluation import outcomes
    from veraguard.trainer.scope.examples import read_corpus
    from veraguard.trainer.scope.recipe import PACKAGED_RECIPE, read_recipe
    from veraguard.trainer.scope.training import train

    settings = read_recipe(recipe or PACKAGED_RECIPE)
    corpus = read_corpus(settings, groups)
    train(settings, corpus.training, out, lambda line: typer.echo(line, err=True))
    typer.echo(f"Wrote {out}. Held-out sentences:")
    for name, found in outcomes(Scope.load(torch.device("cpu"), out), corpus.held_out).items():
        typer.echo(f"{sum(found) / len(found):7.1%} of {len(found):<5} {name}")
