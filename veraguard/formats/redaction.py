"""Removes the copies of withheld sentences from any JSON, whatever field they are in.

Tool calls are left as they are, and so is signed reasoning, which a provider refuses once changed.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from veraguard.pipeline.report import Action, Report, Statement

# Escapes and all but ASCII separate words, so a copy is found however it was encoded or marked up.
_WORD = re.compile(r"\\u[0-9a-fA-F]{4}|\\[nrt]|([A-Za-z0-9]+)")
_TOKEN_KEY = re.compile(r"(?!prompt_).*(?:tokens|token_ids|probs|probabilities)")
_TOOL_TYPE = re.compile(r"tool_use|_call(?:$|_arguments|_input|_chunk)|input_json_delta")
_UNTOUCHED_KEYS = {"tool_calls", "function_call", "usage", "id", "item_id", "model", "object"}
_UNTOUCHED_KEYS |= {"type", "role", "status", "finish_reason", "stop_reason", "system_fingerprint"}
_UNTOUCHED_KEYS |= {"model_name", "model_provider", "service_tier"}
# These are streams of their own, in which a word of the answer is no sign of a copy.
_OWN_STREAMS = {"reasoning", "reasoning_content", "reasoning_details", "thinking", "refusal"}
_TELLING_LENGTH = 12


class Redactor:
    """Knows which sentences must not go out: the dropped ones, and under "raise" the flagged."""

    def __init__(self, reports: Iterable[Report] = ()) -> None:
        # A trie of words. At the end of a sentence, "" holds the punctuation before and after it.
        self._sentences: dict[str, Any] = {}
        self._answers: dict[str, str] = {}
        for report in reports:
            self.add_report(report)

    def __bool__(self) -> bool:
        return bool(self._sentences)

    def add_report(self, report: Report) -> None:
        self.add(report.statements, report.action)
        if report.text != report.source:
            self._answers[report.source] = report.text

    def add(self, statements: Iterable[Statement], action: Action) -> None:
        for each in statements:
            if each.dropped or (action == "raise" and each.verdict == "implausible"):
                node, words = self._sentences, _words(each.text)
                for word in words:
                    node = node.setdefault(word[0], {})
                start, end = (words[0].start(), words[-1].end()) if words else (0, 0)
                node[""] = each.text[:start], each.text[end:]

    def apply(self, value: Any, *, tokens: bool = True, held: Sequence[str] = ()) -> Any:
        """A copy of a JSON value without the sentences.

        Args:
            tokens: Also remove token ids and log probabilities, which spell the text out.
            held: Pieces of a stream that await a verdict. A string that repeats one is emptied.
        """
        if isinstance(value, str):
            return "" if any(_repeats(value, piece) for piece in held) else self._cut(value)
        if isinstance(value, list):
            items = [self.apply(item, tokens=tokens, held=held) for item in value]
            is_split_copy = all(isinstance(item, str) for item in items) and self._spans(
                "".join(items)
            )
            return [""] * len(items) if is_split_copy else items
        if not isinstance(value, dict):
            return value
        if _is_signed(value) or _TOOL_TYPE.search(str(value.get("type"))):
            return dict(value)
        copy = dict(value)
        for key, item in value.items():
            if tokens and _holds_tokens(str(key), item):
                copy[key] = [] if key == "logprobs" and isinstance(item, list) else None
            elif key not in _UNTOUCHED_KEYS:
                copy[key] = self.apply(
                    item, tokens=tokens, held=() if key in _OWN_STREAMS else held
                )
        return copy

    def _cut(self, text: str) -> str:
        if text in self._answers:
            return self._answers[text]
        kept, position = [], 0
        for start, end in self._spans(text):
            kept.append(text[position:start])
            position = end + text.startswith(" ", end)
        return "".join([*kept, text[position:]])

    def _spans(self, text: str) -> list[tuple[int, int]]:
        words = _words(text) if self else []
        spans: list[tuple[int, int]] = []
        for first, word in enumerate(words):
            node, span = self._sentences, None
            for last in range(first, len(words)):
                if words[last][0] not in node:
                    break
                node = node[words[last][0]]
                # One word, such as "Yes", is a copy only where it stands alone.
                if "" in node and (last > first or len(words) == 1):
                    span = _widened(text, word.start(), words[last].end(), *node[""])
            if span and not (spans and span[1] <= spans[-1][1]):
                spans.append(span)
        return spans


def _words(text: str) -> list[re.Match[str]]:
    return [match for match in _WORD.finditer(text) if match[1]]


def _widened(text: str, start: int, end: int, before: str, after: str) -> tuple[int, int]:
    """The span of a copy's words, with the punctuation around them, plain or escaped."""
    leads = (len(f) for f in (json.dumps(before)[1:-1], before) if text.endswith(f, 0, start))
    trails = (len(f) for f in (json.dumps(after)[1:-1], after, ".") if text.startswith(f, end))
    return start - next(leads, 0), end + next(trails, 0)


def _is_signed(block: dict[str, Any]) -> bool:
    kind, extras = str(block.get("type")), block.get("extras")
    has_signature = "signature" in block or (isinstance(extras, dict) and "signature" in extras)
    return kind == "thinking_delta" or (
        has_signature and kind.startswith(("thinking", "reasoning"))
    )


def _holds_tokens(key: str, value: object) -> bool:
    if isinstance(value, list) and value:
        return bool(_TOKEN_KEY.fullmatch(key)) or (
            isinstance(value[0], dict) and "token" in value[0]
        )
    return isinstance(value, dict) and key in ("logprobs", "token")


def _repeats(text: str, piece: str) -> bool:
    piece = piece.strip()
    if not piece or piece not in text:
        return False
    if len(piece) >= _TELLING_LENGTH or text.strip() == piece:
        return True
    return bool(_words(piece) and re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", text))
