"""Gathers the subcommands. Each imports what is heavy only when it runs."""

import os
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from veraguard.cli.check import check
from veraguard.cli.choose import choose
from veraguard.cli.knowledge import knowledge
from veraguard.cli.score import score
from veraguard.errors import VeraguardError, summarise
from veraguard.integrations.batch.commands import batch
from veraguard.integrations.server.commands import serve
from veraguard.options import FAILED
from veraguard.terminal import printable
from veraguard.trainer.commands import calibrate, evaluate, train
from veraguard.trainer.data.commands import data
from veraguard.trainer.review.commands import train_review
from veraguard.trainer.scope.commands import train_scope
from veraguard.trainer.tuning.commands import tune

_DEBUG = "VERAGUARD_DEBUG"


class _Commands(TyperGroup):
    """Ends any failure with one line and exit code 2, so that 1 always means "flagged"."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader left, as `head` does. Python would complain again on its last flush.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            raise typer.Exit(FAILED) from None
        except Exception as error:
            if type(error).__module__.startswith(("typer", "click")) or os.getenv(_DEBUG):
                raise
            typer.echo(f"veraguard: {printable(_explain(error))}", err=True)
            raise typer.Exit(FAILED) from None


def _explain(error: Exception) -> str:
    if isinstance(error, VeraguardError | OSError):
        return str(error)
    return f"{type(error).__name__}: {summarise(error)} (set {_DEBUG}=1 for the traceback)"


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"veraguard {version('veraguard')}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Catch commonsense errors in what language models write."""


app.command()(check)
app.command()(score)
app.command()(choose)
app.command()(knowledge)
app.command()(batch)
app.command()(serve)
app.command()(tune)
app.command(rich_help_panel="Training")(data)
app.command(rich_help_panel="Training")(train)
app.command(rich_help_panel="Training")(train_review)
app.command(rich_help_panel="Training")(train_scope)
app.command(rich_help_panel="Training")(calibrate)
app.command("eval", rich_help_panel="Training")(evaluate)


def main() -> None:
    app(prog_name="veraguard")
