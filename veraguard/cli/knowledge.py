"""`veraguard knowledge`."""

import json as json_format
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from veraguard import options
from veraguard.cli.check import write
from veraguard.cli.generators import Engine, build_generator
from veraguard.errors import InputError
from veraguard.knowledge import Answer, Pipeline, RecordedGenerator, read_questions
from veraguard.knowledge.answering import UNIFIED_QA
from veraguard.knowledge.display import for_terminal
from veraguard.knowledge.results import most_probable


def _source(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Where knowledge comes from")


def knowledge(
    file: Annotated[Path, typer.Argument(help="Questions: CSV, JSON lines, GKP or Rainier.")],
    generator: Annotated[str | None, _source("The model that writes it.")] = None,
    engine: Annotated[Engine | None, _source("What runs it; transformers if unset.")] = None,
    url: Annotated[str | None, _source("An OpenAI-compatible server, ending in /v1.")] = None,
    prompt: Annotated[Path | None, _source("A file with your own prompt.")] = None,
    samples: Annotated[int | None, _source("Samples a question: 20, or Rainier's 10.")] = None,
    max_tokens: Annotated[int | None, _source("Tokens a sample: 64, or Rainier's 32.")] = None,
    seed: Annotated[int | None, _source("The seed of the samples; 0 if unset.")] = None,
    concurrency: Annotated[int | None, _source("Requests at once; 8 if unset.")] = None,
    extra: Annotated[str | None, _source("Request fields or vLLM options, as JSON.")] = None,
    recorded: Annotated[Path | None, _source("A file that holds it; else FILE itself.")] = None,
    qa: Annotated[str, typer.Option(help="The seq2seq model that answers.")] = UNIFIED_QA,
    threshold: options.ThresholdOption = 0.5,
    split: Annotated[bool, typer.Option(help="Make each sentence a statement.")] = True,
    cache: Annotated[
        Path | None, typer.Option(help="The cache file; one in veraguard's cache folder if unset.")
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Keep nothing on disk.")] = False,
    model: options.ModelOption = "builtin",
    base_url: options.BaseUrlOption = None,
    device: options.DeviceOption = "auto",
    precision: options.PrecisionOption = "auto",
    json: Annotated[bool, typer.Option("--json", help="Write JSON lines.")] = False,
) -> None:
    """Answer multiple-choice questions with generated knowledge, filtered by the verifier."""
    if generator is not None and recorded is not None:
        raise InputError("give either --generator or --recorded, not both")
    if cache is not None and no_cache:
        raise InputError("give either --cache or --no-cache, not both")
    questions = read_questions(file)
    sampling = {"samples": samples, "max_tokens": max_tokens, "seed": seed}
    source = build_generator(generator, engine, url, prompt, device, concurrency, extra, **sampling)
    pipeline = Pipeline(
        source or RecordedGenerator(recorded or file),
        options.load_verifier(model, base_url, device, precision),
        threshold,
        qa=qa,
        split=split,
        cache=None if no_cache else cache or _default_cache(),
        device=device,
        progress=True,
    )
    answers = pipeline.answer_many(questions)
    console = Console(soft_wrap=True)
    for answer in answers:
        if json:
            write(json_format.dumps(answer.model_dump(mode="json")) + "\n")
        elif console.is_terminal:
            console.print(for_terminal(answer), end="\n\n")
        else:
            write(for_terminal(answer).plain + "\n\n")
    typer.echo(_summary(answers), err=json)


def _default_cache() -> Path:
    from veraguard.model.fast.cache import cache_folder

    return cache_folder() / "knowledge.sqlite"


def _summary(answers: Sequence[Answer]) -> str:
    kept = [statement.kept for answer in answers for statement in answer.statements]
    summary = f"Kept {sum(kept):,} of {len(kept):,} statements."
    if known := [each for each in answers if each.question.answer is not None]:
        none = sum(
            most_probable(each.question, each.without_knowledge) == each.question.answer
            for each in known
        )
        unfiltered = sum(each.at(0).option == each.question.answer for each in known)
        filtered = sum(each.option == each.question.answer for each in known)
        summary += (
            f" Right, of {len(known):,}: {none:,} without knowledge, "
            f"{unfiltered:,} unfiltered, {filtered:,} filtered."
        )
    return summary
