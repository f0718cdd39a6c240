"""`veraguard train`, `veraguard calibrate` and `veraguard eval`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veraguard.errors import InputError, require
from veraguard.options import (
    BaseUrlOption,
    DeviceOption,
    ModelOption,
    PrecisionOption,
    load_verifier,
)

if TYPE_CHECKING:
    from veraguard.trainer.evaluation import LabelledSet

STOPPED = 3

Data = Annotated[Path | None, typer.Option(help="A folder that `veraguard data` built.")]
Files = Annotated[list[Path] | None, typer.Argument(help="Files of labelled statements.")]
Sets = Annotated[list[str] | None, typer.Option("--set", help="Only this built set; repeatable.")]
Limit = Annotated[int, typer.Option(min=1, help="Sample each set down to this many groups.")]


def train(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or the name of a built-in recipe.")],
    out: Annotated[
        Path | None, typer.Option(help="The run's folder; runs/RECIPE if unset.")
    ] = None,
    data: Data = None,
    override: Annotated[
        list[str] | None, typer.Option(help="Change a recipe value, as in stages.0.steps=100.")
    ] = None,
    stop_at: Annotated[int | None, typer.Option(min=1, help="Save and stop at this step.")] = None,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Resume although the recipe or data changed.")
    ] = False,
    cpu: Annotated[bool, typer.Option("--cpu", help="Use the CPU even if there is a GPU.")] = False,
) -> None:
    """Train a verifier from a recipe. Run the same command again to resume."""
    require("train", "accelerate", "peft", "tensorboard")
    from veraguard.trainer.recipe import load_recipe

    options = load_recipe(recipe, override or ())
    from veraguard.trainer import loop  # After the recipe, so that a typo is reported at once.

    out = out or Path("runs") / Path(recipe).stem
    progress = loop.train(
        options, out, data=data, cpu=cpu, stop_at=stop_at, allow_changes=allow_changes
    )
    if progress.finished:
        outcome = (
            f"Finished. The best checkpoint, from step {progress.best_step}, is {out / 'best'}"
        )
    else:
        outcome = f"Stopped at step {progress.step} of {progress.steps}. Run again to resume."
    if os.environ.get("RANK", "0") == "0":
        typer.echo(outcome)
    if not progress.finished and (stop_at is None or progress.step < stop_at):
        raise typer.Exit(STOPPED)


def calibrate(
    out: Annotated[Path, typer.Option(help="A new folder for the calibrated verifier.")],
    files: Files = None,
    model: ModelOption = "builtin",
    base_url: BaseUrlOption = None,
    data: Data = None,
    sets: Sets = None,
    recipe: Annotated[str | None, typer.Option(help="Use this recipe's held-out rows.")] = None,
    limit: Limit = 2000,
    bias: Annotated[
        bool | None,
        typer.Option(help="Fit the bias too, which can change verdicts. On if uncalibrated."),
    ] = None,
    balance: Annotated[
        bool, typer.Option("--balance", help="Count a group's false statements as one.")
    ] = False,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Fit a verifier's temperature on held-out rows or your own labelled file."""
    from veraguard.trainer import calibration, checkpoints, evaluation
    from veraguard.trainer.metrics import Scored

    if recipe is None:
        rows = evaluation.read_sets(files or (), data, sets or (), "holdout", limit)
    elif files or sets:
        raise InputError("--recipe chooses the rows: leave out files and --set")
    else:
        rows = _recipe_holdouts(recipe, data, limit)
    verifier = load_verifier(model, base_url, device, precision)
    checkpoints.check_destination(model, out, base_url)
    scored = Scored.join(list(evaluation.score_sets(verifier, rows).values()))
    # An untrained judge leans towards yes or no, which a temperature alone cannot correct.
    bias = not verifier.calibrated if bias is None else bias
    fit = calibration.fit(scored, bias=bias, balance=balance)
    scale = checkpoints.write_calibrated(model, fit, out, base_url)
    typer.echo(
        f"Temperature {scale.temperature:.3f}, bias {scale.bias:.3f}. ECE on these "
        f"{len(scored.labels):,} statements: {fit.ece_before:.1%} before, {fit.ece_after:.1%} "
        f"after. Wrote {out}"
    )


def evaluate(
    files: Files = None,
    model: ModelOption = "builtin",
    base_url: BaseUrlOption = None,
    data: Data = None,
    sets: Sets = None,
    limit: Limit = 2000,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    diagram: Annotated[
        Path | None, typer.Option(help="Draw a reliability diagram in this PNG, SVG or PDF file.")
    ] = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Measure a verifier on the dev sets of a built folder, or on your own labelled files."""
    from veraguard.trainer import display, evaluation

    if diagram is not None:
        require("train", "matplotlib")
        if diagram.suffix.lower() not in (".png", ".svg", ".pdf") or not diagram.parent.is_dir():
            raise InputError(f"{diagram} is not a .png, .svg or .pdf file in an existing folder")
    rows = evaluation.read_sets(files or (), data, sets or (), "dev", limit)
    verifier = load_verifier(model, base_url, device, precision)
    result = evaluation.summarise_scores(model, rows, evaluation.score_sets(verifier, rows))
    typer.echo(result.model_dump_json(indent=2) if as_json else display.evaluation_table(result))
    if diagram is not None:
        display.draw_reliability(result, diagram)


def _recipe_holdouts(name: str, data: Path | None, limit: int) -> list[LabelledSet]:
    require("train", "peft")
    from veraguard.trainer import sources
    from veraguard.trainer.evaluation import LabelledSet
    from veraguard.trainer.recipe import load_recipe
    from veraguard.trainer.student import Start

    recipe = load_recipe(name)
    pools = sources.read_pools(recipe, data)[-1]
    held = sources.holdouts(pools, limit, Start.of(recipe.model).fits)
    return [LabelledSet(source, "holdout", groups) for source, groups in held.items()]
