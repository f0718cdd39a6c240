"""Options that several commands share, and the verifiers that they name."""

from pathlib import Path
from typing import Annotated

import typer

from veraguard.errors import InputError
from veraguard.model.request import Precision
from veraguard.pipeline.report import Action
from veraguard.verifiers.verifier import Verifier, is_url

FLAGGED, FAILED = 1, 2

ActionOption = Annotated[
    Action, typer.Option(case_sensitive=False, help="What to do with implausible statements.")
]
ThresholdOption = Annotated[float, typer.Option(help="A score below this is implausible (0 to 1).")]
ContextOption = Annotated[str | None, typer.Option(help="The user's question, or any premise.")]
ScopeOption = Annotated[
    bool, typer.Option(help="Leave stories, quotations, suppositions and the like unchecked.")
]
ModelOption = Annotated[
    str,
    typer.Option(help="builtin, light, fast, a hub name, a folder, a URL or a chat model."),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(help="The OpenAI-compatible server of a chat --model. Key: VERAGUARD_JUDGE_KEY."),
]
SecondOpinionOption = Annotated[
    str | None, typer.Option(help="A model, named as for --model, that settles doubtful sentences.")
]
SecondOpinionUrlOption = Annotated[
    str | None, typer.Option(help="The OpenAI-compatible server of a chat --second-opinion.")
]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
PrecisionOption = Annotated[Precision, typer.Option(help="The arithmetic that the model runs in.")]
FileOption = Annotated[Path | None, typer.Option("--file", "-f", help="Read this UTF-8 file.")]


def load_verifier(model: str, base_url: str | None, device: str, precision: Precision) -> Verifier:
    """The verifier that --model and --base-url name."""
    if base_url is None:
        return Verifier.load(model, device=device, precision=precision)
    if model == "builtin" or is_url(model):
        raise InputError("a chat server's URL needs the name of a model on that server")
    return Verifier.chat(model, base_url=base_url)


def load_second_opinion(model: str | None, base_url: str | None, device: str) -> Verifier | None:
    """The verifier that --second-opinion and --second-opinion-url name, if any."""
    if model is None and base_url is not None:
        raise InputError("--second-opinion-url needs --second-opinion, the model's name")
    return None if model is None else load_verifier(model, base_url, device, "auto")
