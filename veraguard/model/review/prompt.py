"""Turns a statement and its context into the reviewer's token ids."""

from pathlib import Path

from tokenizers import Tokenizer

from veraguard.errors import ModelError, summarise
from veraguard.model.encoding import PlainTokenizer, keep_ends
from veraguard.model.review.spec import Reading


class Prompt:
    """Safe across threads."""

    def __init__(self, backbone: Path, reading: Reading) -> None:
        try:
            tokenizer = Tokenizer.from_file(str(backbone / "tokenizer.json"))
        except Exception as error:  # the library raises no narrower type
            problem = summarise(error)
            raise ModelError(f"cannot load the tokenizer in {backbone}: {problem}") from error
        added = tokenizer.get_added_tokens_decoder().values()
        self._tokens = PlainTokenizer(tokenizer, [each.content for each in added])
        self._reading = reading
        self.preamble = self._tokens(reading.preamble)

    def encode(self, statement: str, context: str | None = None) -> list[int] | None:
        """What follows the preamble, or None if the statement is too long. A context is cut."""
        reading = self._reading
        ids = self._tokens(_line(reading.statement_label, statement) + reading.question)
        room = reading.max_tokens - len(ids)
        if room < 0:
            return None
        if context and context.strip():
            return keep_ends(self._tokens(_line(reading.context_label, context)), room) + ids
        return ids


def _line(label: str, text: str) -> str:
    """On one line, so that no text can pose as the next label."""
    return f"{label} {' '.join(text.split())}\n"
