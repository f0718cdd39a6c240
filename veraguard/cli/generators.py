"""Builds the generator that a command line names."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from veraguard.cli.reading import read_chunks
from veraguard.errors import InputError
from veraguard.knowledge import Generator, ServerGenerator, TransformersGenerator, generation

Engine = Literal["transformers", "rainier", "vllm", "server", "chat-server"]


def build_generator(
    model: str | None,
    engine: Engine | None,
    url: str | None,
    prompt_file: Path | None,
    device: str,
    concurrency: int | None = None,
    extra: str | None = None,
    **sampling: int | None,
) -> Generator | None:
    """None if no model is named. A setting that would have no effect is refused."""
    changes = {name: value for name, value in sampling.items() if value is not None}
    if url is None and (concurrency is not None or (extra and engine != "vllm")):
        raise InputError("--concurrency and --extra need --url; --extra also suits --engine vllm")
    if model is None:
        if engine or url or prompt_file or changes:
            raise InputError("name the model that writes the knowledge, with --generator")
        return None
    engine = engine or ("server" if url else "transformers")
    if engine.endswith("server") != (url is not None):
        raise InputError("--url goes with --engine server or chat-server, and they need it")
    settings, prompt = generation.GKP_SAMPLING, generation.FEW_SHOT_PROMPT
    if engine == "rainier":
        settings, prompt = generation.RAINIER_SAMPLING, generation.RAINIER_PROMPT
    settings = replace(settings, **changes)
    if prompt_file is not None:
        prompt = "".join(read_chunks(None, prompt_file))
    if url is not None:
        options: dict[str, Any] = {"extra": _json_object(extra)}
        if concurrency is not None:
            options["concurrency"] = concurrency
        chat = engine == "chat-server"
        return ServerGenerator(url, model, settings, prompt=prompt, chat=chat, **options)
    if engine == "vllm":
        from veraguard.integrations.vllm import VLLMGenerator

        options = _json_object(extra)
        if taken := options.keys() & {"model", "sampling", "prompt"}:
            raise InputError(f"--extra holds options of vLLM's engine, and cannot set {min(taken)}")
        return VLLMGenerator(model, settings, prompt=prompt, **options)
    return TransformersGenerator(model, settings, prompt=prompt, device=device)


def _json_object(extra: str | None) -> dict[str, Any]:
    try:
        fields = json.loads(extra or "{}")
    except ValueError as error:
        raise InputError(f"--extra must be a JSON object: {error}") from None
    if not isinstance(fields, dict):
        raise InputError(f"--extra must be a JSON object, not {extra}")
    return fields
