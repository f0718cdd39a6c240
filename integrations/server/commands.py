"""`veraguard serve`."""

import os
from typing import Annotated

import typer

from veraguard import options
from veraguard.errors import require
from veraguard.formats.guard import Guard
from veraguard.integrations.server import SERVER_MODULES
from veraguard.integrations.server.limits import Limits
from veraguard.pipeline.report import Action
from veraguard.verifiers.served import KEY_VARIABLE

_UPSTREAM_KEY_VARIABLE = "VERAGUARD_UPSTREAM_API_KEY"


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8377,
    upstream: Annotated[
        str | None,
        typer.Option(help="The base URL of a server with OpenAI's or Anthropic's API, to guard."),
    ] = None,
    use_question: Annotated[
        bool, typer.Option(help="Judge the upstream's answers with the conversation as context.")
    ] = True,
    action: Annotated[
        Action, typer.Option(case_sensitive=False, help="For chat, and other routes' default.")
    ] = "flag",
    threshold: options.ThresholdOption = 0.5,
    scope: options.ScopeOption = True,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    second_opinion: options.SecondOpinionOption = None,
    second_opinion_url: options.SecondOpinionUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    max_requests: Annotated[
        int, typer.Option(min=1, help="How many may run or wait; one more gets 429.")
    ] = Limits.max_requests,
    max_body_bytes: Annotated[
        int, typer.Option(min=1, help="A larger body gets 413.")
    ] = Limits.max_body_bytes,
    max_chat_bytes: Annotated[
        int, typer.Option(min=1, help="The same, for requests that go upstream.")
    ] = Limits.max_chat_bytes,
    timeout: Annotated[
        float, typer.Option(help="Seconds to wait for a silent client or upstream.")
    ] = Limits.timeout,
    grace: Annotated[
        int, typer.Option(min=1, help="Seconds that requests get to finish at shutdown.")
    ] = 30,
) -> None:
    """Serve the guard over HTTP, with a page to try it on and a proxy for chat models.

    Keys are read from VERAGUARD_API_KEY and VERAGUARD_UPSTREAM_API_KEY.
    """
    require("server", *SERVER_MODULES)
    from veraguard.integrations.server.app import create_app
    from veraguard.integrations.server.running import run

    verifier = options.load_verifier(model, base_url, device, precision)
    second = options.load_second_opinion(second_opinion, second_opinion_url, device)
    api_key = os.getenv(KEY_VARIABLE)
    app = create_app(
        Guard(verifier, action, threshold, scope=scope, second_opinion=second),
        api_key=api_key,
        upstream=upstream,
        upstream_key=os.getenv(_UPSTREAM_KEY_VARIABLE),
        use_question=use_question,
        max_requests=max_requests,
        max_body_bytes=max_body_bytes,
        max_chat_bytes=max_chat_bytes,
        timeout=timeout,
    )
    run(app, host, port, grace=grace, has_key=api_key is not None)
