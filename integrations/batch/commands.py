"""`veraguard batch`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from veraguard import options
from veraguard.errors import InputError, require
from veraguard.terminal import printable


def batch(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A JSON lines, CSV or Parquet file.")
    ],
    output: Annotated[
        Path, typer.Argument(metavar="OUTPUT", help="A new .jsonl, .csv, .tsv or .parquet file.")
    ],
    column: Annotated[str, typer.Option(help="The column to check.")] = "text",
    context_column: Annotated[
        str | None, typer.Option(help="The column with each row's question or messages.")
    ] = None,
    context: options.ContextOption = None,
    action: options.ActionOption = "flag",
    threshold: options.ThresholdOption = 0.5,
    scope: options.ScopeOption = True,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    second_opinion: options.SecondOpinionOption = None,
    second_opinion_url: options.SecondOpinionUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    prefix: Annotated[str, typer.Option(help="Starts each added column's name.")] = "veraguard_",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace OUTPUT.")] = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the progress of an earlier run.")
    ] = False,
    ray: Annotated[
        bool, typer.Option("--ray", help="Run on Ray Data: at RAY_ADDRESS, or else locally.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="With --ray: copies of the model. One a GPU, or per 4 cores."),
    ] = None,
) -> None:
    """Check a column of a file; run it again to resume. Exits 0, 1 if flagged, 2 on an error."""
    from veraguard.integrations.batch import job
    from veraguard.integrations.batch.checking import Engine, check_here
    from veraguard.integrations.batch.settings import Settings

    engine: Engine = check_here
    if ray:
        require("ray", "ray", "pyarrow", "pandas")
        from veraguard.integrations.batch.ray_engine import check_on_ray

        engine = partial(check_on_ray, workers=workers)
    elif workers is not None:
        raise InputError("--workers needs --ray")
    settings = Settings(
        column=column,
        context_column=context_column,
        context=context,
        action=action,
        threshold=threshold,
        scope=scope,
        model=model,
        base_url=base_url,
        second_opinion=second_opinion,
        second_opinion_url=second_opinion_url,
        device=device,
        precision=precision,
    )
    tally = job.run(
        source, output, settings, engine, prefix=prefix, overwrite=overwrite, restart=restart
    )
    typer.echo(printable(f"Wrote {output}. {tally}"), err=True)
    raise typer.Exit(options.FAILED if tally.bad else options.FLAGGED if tally.flagged else 0)
