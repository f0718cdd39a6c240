"""Seeded random documents: tidy Markdown for well-formedness, and noise for everything else."""

import random

import pytest

from benchmarks.text_fidelity import assemble, damage, is_lossless, random_chunks, split_stream
from tests.text.helpers import cleaned, keeps

NOISE = [
    *"\n\n\n   \t\r.!?…。:|*_~`$\\<>[](){}\"'“”’#-=&🧊é石\u00a0\ufeff\ud83e",
    *[
        "\n\n",
        "\r\n",
        "```",
        "~~~",
        "**",
        "$$",
        "\\[",
        "\\]",
        "\\(",
        "](",
        "- ",
        "1. ",
        "> ",
        "## ",
    ],
    *["<think>", "</think>", "<b>", "</b>", "<br>", "<!--", "-->", "<pre>", "---", "--|--", "    "],
    *[
        "Ice is cold. ",
        "Rocks are cheese. ",
        "The",
        "word ",
        "U.S. ",
        "e.g. ",
        "[1]",
        "[x] ",
        " ' ",
    ],
    *["**Label**: ", "**Title**\n", "&amp;", "![", "\\begin{a}", "\\end{a}", "]: http"],
    *[
        '{"a": "',
        '["',
        '", "',
        '"]',
        '"}',
        "\\n",
        '\\"',
        "\\u00e9",
        "\\ud83e",
        "```json\n",
        "|a|b|\n",
    ],
    *[
        "<|",
        "|>",
        "[THINK]",
        "<tool_call>",
        "<invoke ",
        "【",
        "†",
        "】",
        "³",
        "✅ ",
        "Tom: ",
        "![a](b)",
    ],
]
SENTENCES = ["Ice is cold.", "Fire is very\nhot!", "Rocks are cheese.", "Rain is `all` cheese."]
WRAPPERS = ["{}", "{}", "{}", "**{}**", "*{}*", '"{}"', "({})", "[{}](a.html)", "“{}”"]
FIXED = ["## Title", "```\nx = 1\n\ny = 2\n```", "| a | b |\n|---|---|\n| c | d |", "Some facts:"]


def paragraph(rng):
    runs = (" ".join(rng.choices(SENTENCES, k=rng.randint(1, 2))) for _ in range(rng.randint(1, 2)))
    label = "**Label**: " if rng.random() < 0.2 else ""
    return label + " ".join(rng.choice(WRAPPERS).format(run) for run in runs)


def item(rng, marker, depth):
    body = paragraph(rng)
    if rng.random() < 0.3:
        body += "\n" + listing(rng, depth + 1) if depth < 2 else ""
    elif rng.random() < 0.3:
        body += "\n\n" + block(rng, depth + 1)
    return marker + body.replace("\n", "\n" + " " * len(marker))


def listing(rng, depth):
    style = rng.choice(["- ", "* ", "{}. "])
    items = [item(rng, style.format(n + 1), depth) for n in range(rng.randint(1, 3))]
    return rng.choice(["\n", "\n\n"]).join(items)


def block(rng, depth):
    kind = rng.random()
    if kind < 0.3 and depth < 3:
        return listing(rng, depth)
    if kind < 0.45 and depth < 3:
        return "> " + document(rng, depth + 1).replace("\n", "\n> ")
    return rng.choice(FIXED) if kind > 0.85 else paragraph(rng)


def document(rng, depth=0):
    return "\n\n".join(block(rng, depth) for _ in range(rng.randint(1, 3)))


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_lossless_however_it_is_chunked(seed):
    rng = random.Random(seed)
    for _ in range(300):
        text = "".join(rng.choices(NOISE, k=rng.randint(1, 40)))
        assert is_lossless(text, text), text
        assert is_lossless(text, random_chunks(text, rng)), text


@pytest.mark.parametrize("seed", range(5))
def test_dropping_from_noise_keeps_every_other_statement_in_order(seed):
    rng = random.Random(seed)
    for _ in range(300):
        text = "".join(rng.choices(NOISE, k=rng.randint(1, 40)))
        segments, tail = split_stream([text])
        verdicts = [segment.reason is not None or rng.random() < 0.5 for segment in segments]
        output = iter(assemble(segments, tail, verdicts))
        for segment, keep in zip(segments, verdicts, strict=True):
            if keep and not segment.layout.is_label:
                assert all(char in output for char in "".join(segment.text.split())), text


@pytest.mark.parametrize("seed", range(5))
def test_drops_leave_markdown_well_formed(seed):
    rng = random.Random(seed)
    for _ in range(150):
        text = document(rng).replace("\n", rng.choice(["\n", "\r\n"]))
        segments, tail = split_stream(random_chunks(text, rng))
        assert damage(text, segments, tail, list(map(keeps, segments))) is None, text
        output = cleaned(text)
        assert "cheese" not in output, text
        assert output.count("Ice is cold.") == text.count("Ice is cold."), text
