"""A chat model behind an OpenAI-compatible server, asked whether each statement is true."""

import math
import re
import threading
from collections.abc import Mapping, Sequence
from itertools import accumulate

from pydantic import BaseModel, Field, ValidationError

from veraguard.completions import Completions, TooLong
from veraguard.errors import ModelError, summarise
from veraguard.http_client import Client
from veraguard.model.prompt import judge_prompt
from veraguard.verifiers.claims import Assessment, Claim

KEY_VARIABLE = "VERAGUARD_JUDGE_KEY"

# Five is the most alternatives that every server gives.
_SETTINGS = {"temperature": 0, "logprobs": True, "top_logprobs": 5}
_MAX_TOKENS = 64
_MAX_STATEMENT_CHARACTERS = 8192
_MAX_REASON_CHARACTERS = 300
# For a reply without log probabilities. Short of certain, so that calibration can move them.
_WORD_SCORES = {"yes": 0.99, "no": 0.01}
_LEAST_PROBABILITY = 1e-9

# The word must stand alone: "No one knows" and "Yes and no" are not verdicts.
_VERDICT = re.compile(
    r"\W*(?:(?:final )?(?:answer|verdict)\W+)?(?P<word>yes|no)[*_`\"']*[ \t]*"
    r"(?:$|[\r\n.,:;!(—–]|-\s|(?=because\b))(?!\W*(?:yes|no)\W*$)",
    re.IGNORECASE,
)
_END_OF_REASONING = re.compile(r"</think(?:ing)?>|\[/THINK\]")
# Some servers show a token's leading space as the tokenizer writes it.
_AROUND_A_WORD = " \t\n*_`\"'.,Ġ▁"


class _Token(BaseModel):
    token: str
    logprob: float = Field(le=0.001)


class _Position(_Token):
    top_logprobs: list[_Token] | None = None


class _Logprobs(BaseModel):
    content: list[_Position]


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: object = None

    @property
    def text(self) -> str:
        if isinstance(parts := self.message.content, list):
            return "".join(part.text for part in parts if part.type == "text")
        return parts or ""


class ChatBackend:
    """One request for each claim, so that no statement can sway the verdict on another."""

    def __init__(
        self,
        model: str,
        url: str,
        api_key: str | None,
        concurrency: int,
        extra: Mapping[str, object] | None,
    ) -> None:
        client = Client(url, api_key, KEY_VARIABLE)
        self._server = Completions(client, "/chat/completions", concurrency, extra)
        self._model = model
        self._reasons_first = False

    def assess(self, claims: Sequence[Claim]) -> list[Assessment]:
        return list(self._server.side_by_side(self._judge, claims))

    def _judge(self, claim: Claim, stopped: threading.Event) -> Assessment:
        if len(claim.text) > _MAX_STATEMENT_CHARACTERS:
            return Assessment(reason="too_long")
        prompt, is_capped = judge_prompt(*claim, with_reason=True), not self._reasons_first
        try:
            choice = self._ask(prompt, is_capped, stopped)
            if is_capped and _was_cut_while_reasoning(choice):
                self._reasons_first = True
                choice = self._ask(prompt, False, stopped)
        except TooLong:
            return Assessment(reason="too_long")
        return _read(choice)

    def _ask(self, prompt: str, is_capped: bool, stopped: threading.Event) -> _Choice:
        # Some chat templates refuse a system message.
        required = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        wanted = _SETTINGS | ({"max_tokens": _MAX_TOKENS} if is_capped else {})
        try:
            return _Choice.model_validate(self._server.choices(required, wanted, stopped)[0])
        except ValidationError as error:
            raise ModelError(
                f"{self._server.endpoint} did not answer with a chat message ({summarise(error)})"
            ) from None


def _find_verdict(reply: str) -> re.Match[str] | None:
    """The yes or no that opens the reply, or that follows its reasoning."""
    after_reasoning = [end.end() for end in _END_OF_REASONING.finditer(reply)][-1:]
    return next(filter(None, (_VERDICT.match(reply, at) for at in [0, *after_reasoning])), None)


def _was_cut_while_reasoning(choice: _Choice) -> bool:
    text = choice.text.lstrip()
    is_reasoning = not text or text.lower().startswith(("<think", "[think"))
    return choice.finish_reason == "length" and is_reasoning and not _find_verdict(choice.text)


def _read(choice: _Choice) -> Assessment:
    verdict = _find_verdict(choice.text)
    if verdict is None:
        return Assessment(reason="unreadable")
    word = verdict["word"].lower()
    score = _probability_of_yes(choice, verdict)
    score = _WORD_SCORES[word] if score is None else score
    # A sampled word can go against the probabilities, and its reason with it.
    agrees = (score >= 0.5) == (word == "yes")
    return Assessment(score, explanation=_reason(choice.text[verdict.end() :]) if agrees else None)


def _probability_of_yes(choice: _Choice, verdict: re.Match[str]) -> float | None:
    """Yes against no, at the verdict's token. None if the server does not show that token."""
    try:
        positions = _Logprobs.model_validate(choice.logprobs).content
    except ValidationError:
        return None
    # The tokens may also cover reasoning that the message leaves out.
    written = "".join(each.token for each in positions).replace("Ġ", " ").replace("▁", " ")
    start = written.rfind(choice.text[verdict.start("word") :].rstrip())
    if start < 0 and "think" not in written and (opening := _VERDICT.match(written)):
        start = opening.start("word")
    ends = accumulate(len(each.token) for each in positions)
    chosen = next((each for each, end in zip(positions, ends, strict=True) if end > start), None)
    if start < 0 or chosen is None or _word(chosen.token) != verdict["word"].lower():
        return None
    listed = [(each.token, math.exp(each.logprob)) for each in chosen.top_logprobs or []]
    if chosen.token not in dict(listed):
        listed.append((chosen.token, math.exp(chosen.logprob)))
    shares = [share for _, share in listed]
    # A word that is not listed is at most as likely as the least that is.
    unlisted = max(min(*shares, 1 - sum(shares)), _LEAST_PROBABILITY)
    yes, no = (
        sum(share for token, share in listed if _word(token) == word) or unlisted
        for word in ("yes", "no")
    )
    return yes / (yes + no) if yes != no else None


def _word(token: str) -> str:
    return token.strip(_AROUND_A_WORD).lower()


def _reason(rest: str) -> str | None:
    lines = rest.lstrip("*_`.,:;—–- \t\r\n").splitlines() or [""]
    line = "".join(each if each.isprintable() else " " for each in lines[0])
    line = re.sub(r"^reason\W*:[* ]*", "", " ".join(line.split()), flags=re.IGNORECASE)
    return line[:_MAX_REASON_CHARACTERS] if any(map(str.isalnum, line)) else None
