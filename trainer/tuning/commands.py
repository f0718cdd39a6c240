"""`veraguard tune`."""

from pathlib import Path
from typing import Annotated

import typer

from veraguard.arguments import as_probability
from veraguard.errors import InputError, require
from veraguard.options import (
    BaseUrlOption,
    DeviceOption,
    ModelOption,
    PrecisionOption,
    ScopeOption,
    load_verifier,
)
from veraguard.terminal import printable_json


def tune(
    file: Annotated[Path, typer.Argument(help="Labelled sentences or answers: CSV or JSON lines.")],
    false_flags: Annotated[
        str, typer.Option(help="The share of correct rows that may be flagged: 5% or 0.05.")
    ] = "5%",
    plot: Annotated[
        Path | None, typer.Option(help="Draw catches against false flags in a PNG, SVG or PDF.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a calibrated verifier to this new folder.")
    ] = None,
    train: Annotated[
        bool, typer.Option("--train", help="With --out, adapt the weights instead.")
    ] = False,
    worst: Annotated[int, typer.Option(min=0, help="How many mistakes of each kind to list.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")] = False,
    column: Annotated[str | None, typer.Option(help="The column with the text to check.")] = None,
    label_column: Annotated[str | None, typer.Option(help="The column with the labels.")] = None,
    context_column: Annotated[
        str | None, typer.Option(help="The column with each row's question or messages.")
    ] = None,
    error_label: Annotated[
        list[str] | None, typer.Option(help="A label that marks an error; repeatable.")
    ] = None,
    correct_label: Annotated[
        list[str] | None, typer.Option(help="A label that marks correct text; repeatable.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="The threshold that you use now.")] = 0.5,
    scope: ScopeOption = True,
    model: ModelOption = "builtin",
    base_url: BaseUrlOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Measure the guard on your own labelled text, choose a threshold, and fit a verifier to it."""
    from veraguard.trainer.tuning import display, rows, steps, thresholds

    if train and out is None:
        raise InputError("--train needs --out, a new folder for the trained verifier")
    if plot is not None:
        require("train", "matplotlib")
        if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
            raise InputError(f"{plot} is not a .png, .svg or .pdf file in an existing folder")
    job = steps.Job(
        file=file,
        model=model,
        base_url=base_url,
        load=lambda name, url: load_verifier(name, url, device, precision),
        scope=scope,
        threshold=as_probability(threshold, "--threshold"),
        budget=thresholds.parse_budget(false_flags),
        worst=worst,
        out=out and out.expanduser(),
        train=train,
        cpu=device == "cpu",
    )
    layout = rows.Layout(
        column, label_column, context_column, error_label or (), correct_label or ()
    )
    result = steps.run(job, rows.read_labelled(file, layout))
    typer.echo(
        printable_json(result.model_dump_json(indent=2)) if as_json else display.as_text(result)
    )
    if plot is not None:
        display.draw(result, plot)
