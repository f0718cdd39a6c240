"""Under "drop" and "raise", no field carries a copy of a withheld sentence."""

import contextlib
import json
import operator
from functools import reduce

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk

from veraguard import Guard, ImplausibleError, InputError
from veraguard.formats import FORMATS, check_value, redact_error

WRONG = 'Café rocks are **"cheese"**.'
TEXT, KEPT = f"Ice is cold. {WRONG} Fire is hot.", "Ice is cold. Fire is hot."
TOKENS = ["Ice is", " cold.", " Café", " rocks", " are", ' **"', "cheese", '"**.', " Fire is hot."]
CHAT = FORMATS["/chat/completions"]


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        (TEXT, KEPT),
        (f"<s>{TEXT}</s>", f"<s>{KEPT}</s>"),
        ("Café rocks\nare cheese", ""),
        ({"content": TEXT, "tokens": [1, 2], "n": 3}, {"content": KEPT, "tokens": None, "n": 3}),
        ([{"token": "cheese"}], None),
        (TOKENS, [""] * len(TOKENS)),
        ("Some rocks are hard.", "Some rocks are hard."),
    ],
)
def test_copies_in_a_whole_answer(cheese, copy, expected):
    def body(text, other):
        message = {"content": text, "reasoning": other, "tool_calls": [{"arguments": WRONG}]}
        return {"choices": [{"message": message, "text": other}], "__verbose": other}

    assert check_value(Guard(cheese, "drop"), body(TEXT, copy)).value == body(KEPT, expected)


def test_a_copy_inside_json_text_leaves_it_valid(cheese):
    body = {"choices": [{"message": {"content": TEXT}}], "raw": json.dumps({"a": TEXT})}
    assert json.loads(check_value(Guard(cheese, "drop"), body).value["raw"]) == {"a": KEPT}


@pytest.mark.parametrize("action", ["drop", "raise"])
def test_copies_in_a_stream(cheese, action):
    def chunk(token, so_far, reason=None):
        choice = {"delta": {"content": token}, "text": token, "message": {"content": so_far}}
        verbose = {"content": token, "tokens": [77], "log": f"sent {token!r}"}
        return {"choices": [{**choice, "finish_reason": reason}], "__verbose": verbose, "by": "Us"}

    chunks = [chunk(token, "".join(TOKENS[: i + 1])) for i, token in enumerate(TOKENS)]
    relay, sent = CHAT.relay(Guard(cheese, action)), []
    with contextlib.suppress(ImplausibleError):
        for each in [*chunks, chunk("", TEXT, "stop"), {"choices": [], "__verbose": TEXT}]:
            sent.extend(relay.feed(each))
    choices = [choice for each in sent for choice in each["choices"]]
    expected = KEPT if action == "drop" else "Ice is cold."
    assert "".join(choice["delta"]["content"] for choice in choices) == expected
    assert "".join(choice["text"] for choice in choices) == expected
    assert not any(word in str(sent) for word in ("Café", "rocks", "cheese", "77"))
    assert sent[0]["by"] == "Us"


def test_copies_in_langchain_chunks(drop):
    cited = {"type": "text", "text": "", "index": 0, "citations": [{"cited_text": WRONG}]}
    chunks = [
        AIMessageChunk([{"type": "text", "text": t, "index": 0}], additional_kwargs={"raw": t})
        for t in TOKENS
    ]
    merged = reduce(operator.add, drop(lambda: iter([AIMessageChunk([cited]), *chunks]))())
    assert merged.text == KEPT and "cheese" not in repr(merged)


def test_a_short_answer_is_no_copy_in_the_models_name(drop):
    chunks = [AIMessageChunk("4"), AIMessageChunk("", response_metadata={"model_name": "gpt-4.1"})]
    merged = reduce(operator.add, drop(lambda: iter(chunks))())
    assert (merged.text, merged.response_metadata) == ("4", {"model_name": "gpt-4.1"})


@pytest.mark.parametrize("kind", [{"type": "output_text"}, {}])
def test_every_kind_of_text_part_is_checked(drop, kind):
    body = {"choices": [{"message": {"content": [{**kind, "text": TEXT}]}}]}
    assert drop(lambda: body)()["choices"][0]["message"]["content"] == [{**kind, "text": KEPT}]


def test_content_is_never_left_an_empty_list(drop):
    blocks = [{"type": "text", "text": "Rocks are cheese."}] * 2
    assert drop(lambda: AIMessage(blocks))().content == ""
    assert drop(lambda: {"role": "assistant", "content": blocks})()["content"] == ""


@pytest.mark.parametrize("action", ["drop", "raise"])
def test_an_error_that_quotes_the_generation(cheese, action):
    def error(text):
        return {"error": {"message": "The call failed.", "code": 400, "failed_generation": text}}

    assert redact_error(Guard(cheese, action), error(TEXT)) == error(KEPT)
    assert redact_error(Guard(cheese, action), TEXT) == KEPT
    failed = {"object": "response", "output": []}
    assert redact_error(Guard(cheese, action), failed | error(TEXT)) == failed | error(KEPT)
    assert redact_error(Guard(cheese), error(TEXT)) == error(TEXT)


@pytest.mark.parametrize(
    "message",
    [
        'The model wrote "{}" and stopped.',
        "Invalid output: '{}'",
        "Cannot parse `{}`",
        "```\n{}\n```",
        '<tool_call>{{"note": "{}"}}</tool_call>',
        "<html><body><pre>{}</pre></body></html>",
    ],
)
def test_an_error_is_checked_inside_its_quotations_and_code(cheese, message):
    guard, harmless = Guard(cheese, "drop"), message.format("Ice is cold.")
    assert "cheese" not in redact_error(guard, message.format("Rocks are cheese."))
    assert redact_error(guard, harmless) == harmless


@pytest.mark.parametrize("endpoint", FORMATS)
@pytest.mark.parametrize(
    "body", [{"answer": TEXT}, dict.fromkeys(["choices", "output", "content"], TEXT)]
)
def test_a_body_in_another_shape_is_refused(cheese, endpoint, body):
    with pytest.raises(InputError):
        check_value(Guard(cheese), body, None, FORMATS[endpoint])
