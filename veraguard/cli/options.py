"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from veraguard.model.request import Precision
from veraguard.pipeline.report import Action

FLAGGED, FAILED = 1, 2

ActionOption = Annotated[
    Action, typer.Option(case_sensitive=False, help="What to do with implausible statements.")
]
ThresholdOption = Annotated[float, typer.Option(help="A score below this is implausible (0 to 1).")]
ContextOption = Annotated[str | None, typer.Option(help="The user's question, or any premise.")]
ScopeOption = Annotated[
    bool, typer.Option(help="Leave advice, fiction, specialist facts and the like unchecked.")
]
ModelOption = Annotated[
    str, typer.Option(help="builtin, fast, a hub name, a checkpoint folder or a server's URL.")
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
PrecisionOption = Annotated[Precision, typer.Option(help="The arithmetic that the model runs in.")]
FileOption = Annotated[Path | None, typer.Option("--file", "-f", help="Read this UTF-8 file.")]
