"""Answers built at random from the parts that chat models write."""

import random
import re
from itertools import pairwise

import pytest

from veraguard import Guard
from veraguard.pipeline.drops import drop_statements

STANDING = ["Crate {n} is heavy.", "Owl {n} hoots when it is hungry.", "It is raining in town {n}."]
SENTENCES = [
    *STANDING,
    *["Rock {n} is cheese."] * 3,
    "It weighs {n} tons.",
    "They last {n} days.",
    "So bring {n} bags.",
    "That is false, as page {n} shows.",
    "Myth: Hat {n} is cheese.",
    "Is lake {n} deep?",
]
OPENERS = [
    *[" "] * 4,
    "\n\n",
    "\n- ",
    "\n  - ",
    "\n\n1. ",
    "\n\n> ",
    "\n\n**Tip {n}:** ",
    "\n- **Topic {n}:** ",
    "\n\n## Part {n}\n",
    "\n\nCommon myths {n}:\n- ",
    "\n\n```\ncode {n}\n```\n\n",
]


def answer(rng):
    parts = [rng.choice(each) for _ in range(rng.randint(1, 10)) for each in (OPENERS, SENTENCES)]
    return "".join(part.format(n=n) for n, part in enumerate(parts, 100)).lstrip()


def numbers(text):
    return re.findall(r"\d{3}", text)


@pytest.mark.parametrize("seed", range(4))
def test_every_sentence_survives_unless_the_report_says_why_not(cheese, seed):
    rng, guard = random.Random(seed), Guard(cheese, "drop")
    for _ in range(60):
        text = answer(rng)
        report = guard.check(text)
        kept = [each.text for each in report.statements if not each.dropped]
        assert numbers(report.text) == numbers(" ".join(kept)), text
        assert all(each in report.text for each in kept), text
        if report.ok:
            assert report.text == text
        for each in report.statements:
            assert each.dropped == (each.dropped_because is not None)
            assert (each.dropped_because == "implausible") == (each.verdict == "implausible")
            if each.text.startswith(("Crate", "Owl", "It is raining")) and "  - " not in text:
                assert not each.dropped, text

        cuts = [0, *sorted(rng.choices(range(len(text)), k=6)), len(text)]
        stream = guard.stream(text[start:end] for start, end in pairwise(cuts))
        assert "".join(stream) == report.text
        assert stream.report == report

        causes = {each.start: each.dropped_because for each in report.statements if each.dropped}
        starts = {each.start for each in report.flagged}
        assert drop_statements(guard, text, starts) == (report.text, causes)
        flags = Guard(cheese).check(text).statements
        assert [each.verdict for each in flags] == [each.verdict for each in report.statements]
