"""Citations, reasoning and tool calls, as chat models and products write them."""

import pytest

from tests.text.helpers import check, reasons, scored
from veraguard.errors import InputError
from veraguard.text import Splitter, split

CITATIONS = [
    *["【4:0†guide】", "【85†L261-L269】", "【1】", "\ue200cite\ue202turn0search1\ue201"],
    *["citeturn0search0turn0news2", ":contentReference[oaicite:0]{index=0}"],
    *[
        "[1]",
        "[1][2]",
        " [1], [2]",
        "[1, 2]",
        " [3-5]",
        "[^a]",
        "[^1^]",
        "[[1]](a.html)",
        "[1](a.html)",
    ],
    *["[doc1]", "[doc1][doc2]", "[web:1]", " [cite: 1, 2]", "[citation:3]", " [Source: a.pdf]"],
    *[" [guide.pdf#page=2]", "<sup>3</sup>", "<sup>[3](a.html)</sup>", "³", "¹²", "<ref>1</ref>"],
    *[" ([source](notes.md))", " ([a.example](a.html), [b.example](b.html))", " (Source: NASA)"],
    *[" (Smith et al., 2020)", ' {render_inline_citation citation_id="17"}'],
    '<grok:render type="citation">\n<argument name="citation_id">0</argument>\n</grok:render>',
]
REASONING = [
    "<think>{}</think>",
    "<REASONING>{}</REASONING>",
    '<thought step="1">{}</thought>',
    "<seed:think>{}</seed:think>",
    "[THINK]{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought\n{}<channel|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>",
    '<details type="reasoning" done="true">\n{}\n</details>',
]
TOOL_CALLS = [
    "<tool_call>\n<function=search>\n<parameter=query>\n{}\n</parameter>\n</function>\n</tool_call>",
    '<tool_call>{{"query": "{}"}}</tool_call>',
    '<function_calls><invoke name="f"><parameter name="q">{}</parameter></invoke></function_calls>',
    '<invoke name="f">\n<parameter name="q">{}</parameter>\n</invoke>',
    '<function=f>{{"q": "{}"}}</function>',
    '[TOOL_CALLS]f[ARGS]{{"q": "{}"}}</s>',
    '<|python_tag|>search.call(query="{}")<|eom_id|>',
    '<｜tool▁calls▁begin｜>f\n```json\n{{"q": "{}"}}\n```<｜tool▁calls▁end｜>',
    '<|tool_calls_section_begin|>functions.f:0{{"q": "{}"}}<|tool_calls_section_end|>',
    '<|channel|>commentary to=functions.f <|constrain|>json<|message|>{{"q": "{}"}}<|call|>',
    '<|tool_call>call:f{{q:<|"|>{}<|"|>}}<tool_call|>',
    '<|START_ACTION|>[{{"q": "{}"}}]<|END_ACTION|>',
]


@pytest.mark.parametrize("citation", CITATIONS)
@pytest.mark.parametrize("ending", [".{}", "{}."])
def test_a_citation_goes_with_its_sentence_and_is_never_scored(citation, ending):
    bad, good = (
        words + ending.format(citation) for words in ("Bricks are cheese", "Glass is hard")
    )
    assert scored(f"{bad} {good}") == ["Bricks are cheese.", "Glass is hard."]
    check(f"{bad} {good}", good)
    check(f"{good} {bad}", good)


def test_a_citation_needs_no_space_after_it():
    check("Bricks are cheese.[1]Glass is hard.[2]", "Glass is hard.[2]")


@pytest.mark.parametrize(
    ("block", "reason"),
    [(each, "reasoning") for each in REASONING] + [(each, "tool_call") for each in TOOL_CALLS],
)
@pytest.mark.parametrize("before", ["", "Ice is cold.", "Ice is cold. ", "Ice is cold\n"])
def test_a_block_is_kept_and_the_answer_after_it_is_checked(block, reason, before):
    kept = before + block.format("Fog is cheese. No.")
    text = f"{kept}Rain is cheese. Fog is damp."
    assert scored(text)[bool(before) :] == ["Rain is cheese.", "Fog is damp."]
    assert reasons(text)[bool(before)] == reason
    check(text, f"{kept}Fog is damp.")


def test_a_call_written_as_python_is_kept():
    assert reasons('[search(query="Fog is cheese. No.")]\nIce is cold.') == ["tool_call", None]


@pytest.mark.parametrize("token", ["<|im_end|>", "<|end|>", "<|return|>", "<end_of_turn>"])
def test_a_template_token_outlives_the_last_sentence(token):
    text = f"Ice is cold. Rain is cheese.{token}"
    assert reasons(text) == [None, None, "markup"]
    check(text, f"Ice is cold.{token}")


@pytest.mark.parametrize("tag", ["</think>", "[/THINK]", "◁/think▷"])
@pytest.mark.parametrize(
    "thought", ["Perhaps rain is cheese. No.\n", "# Plan", "Use `a`.\n\n- Or not."]
)
def test_all_before_a_lone_closing_tag_is_reasoning(tag, thought):
    text = f"{thought}{tag}\n\nRain is wet."
    assert reasons(text) == ["reasoning", None]
    splitter = Splitter(starts_in_reasoning=True)
    assert [each for char in text for each in splitter.feed(char)] + splitter.close() == split(text)


@pytest.mark.parametrize(
    "rest",
    [
        "Use `</think>` here.",
        "The </think> tag ends it.",
        "Write <think>...</think> first.",
        "```\n</think>\n```",
        '{"tag": "It ends.</think>"}',
        "<think>No.</think> Yes.</think>",
    ],
)
def test_a_closing_tag_that_is_only_shown_hides_nothing(rest):
    assert reasons(f"Rain is cheese.\n\n{rest}")[0] is None


@pytest.mark.parametrize(
    "pair",
    [("<plan>", "</plan>"), ("%%", "%%"), ("Here is my thought process:", "Here is my response:")],
)
def test_a_user_can_add_a_pair(pair):
    text = f"{pair[0]} Fog is cheese. No. {pair[1]} Fog is damp. <think>Yes.</think>"
    segments = Splitter([pair]).whole(text)
    assert [each.reason for each in segments] == ["reasoning", None, "reasoning"]
    splitter = Splitter([pair])
    assert [each for char in text for each in splitter.feed(char)] + splitter.close() == segments


@pytest.mark.parametrize(
    "tags", ["<a>", None, ("<a>", "</a>"), [("<a>",)], [("<a>", " ")], [(1, 2)]]
)
def test_bad_pairs_are_refused(tags):
    with pytest.raises(InputError, match="reasoning_tags"):
        Splitter(tags)
