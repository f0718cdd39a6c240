"""`veraguard data`."""

from pathlib import Path
from typing import Annotated

import typer

from veraguard.errors import require


def data(
    source_folder: Annotated[Path, typer.Argument(help="Holds one folder for each data set.")],
    out: Annotated[Path, typer.Argument(help="Where the groups and their manifest go.")],
    only: Annotated[
        list[str] | None, typer.Option(metavar="SET", help="Build just this set. Repeatable.")
    ] = None,
    download: Annotated[bool, typer.Option(help="Download the sets that are missing.")] = True,
    converter: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Convert questions with a seq2seq model, not rules."),
    ] = None,
    falsehoods: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Add wrong answers from this model.")
    ] = None,
    questions: Annotated[int, typer.Option(min=1, help="How many get such answers.")] = 2000,
    seed: Annotated[int, typer.Option(min=0, help="For subject swaps and sampling.")] = 0,
    device: Annotated[str, typer.Option(help="For the models: auto, cpu, cuda or mps.")] = "auto",
) -> None:
    """Turn public data sets into statement groups for training and evaluation."""
    require("train", "lemminflect", "yaml")
    from veraguard.trainer.data.build import Build
    from veraguard.trainer.data.falsehoods import add_falsehoods
    from veraguard.trainer.data.manifest import read_manifest

    build = Build(source_folder, out, seed=seed, announce=typer.echo)
    if (out / "manifest.json").exists():
        build.manifest = read_manifest(out)
    sampler = None
    if converter or falsehoods:
        from veraguard.trainer.data.generation import AnswerSampler, Seq2SeqConverter

        # Loaded first, so that a misspelt name fails before the long part.
        sampler = AnswerSampler(falsehoods, device) if falsehoods else None
        if converter:
            build.converter, build.converter_name = Seq2SeqConverter(converter, device), converter
    build.run(only or (), download)
    if sampler and falsehoods:
        add_falsehoods(build, sampler, falsehoods, questions)
