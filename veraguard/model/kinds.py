"""Tells from a folder's settings what kind of model it holds, without torch."""

from pathlib import Path
from typing import Literal

from veraguard.errors import ModelError
from veraguard.model.checkpoint import SPEC_FILE, read_json

Kind = Literal["checkpoint", "released", "instruct"]

_WRITES_TEXT = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")


def kind_of(folder: Path, name: str) -> Kind:
    """A checkpoint of ours, a released Vera, or a language model that is asked yes or no."""
    if (folder / SPEC_FILE).exists():
        return "checkpoint"
    if not (folder / "config.json").exists():
        raise ModelError(f"{name} is not a checkpoint: it has no {SPEC_FILE} and no config.json")
    match architectures := read_json(folder / "config.json").get("architectures"):
        case ["T5EncoderModel"]:
            return "released"
        case [str(first), *_] if first.endswith(_WRITES_TEXT):
            return "instruct"
    raise ModelError(
        f"{name} is not a Vera checkpoint, nor a seq2seq or causal language model: its "
        f"architecture is {architectures}. Verifier.from_function can wrap any other model"
    )
