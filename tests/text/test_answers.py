"""Seeded random answers, built from the parts that chat products write."""

import json
import random
import re

import pytest

from benchmarks.text_fidelity import is_lossless, random_chunks
from tests.text.helpers import cleaned, scored
from tests.text.test_spellings import CITATIONS, REASONING, TOOL_CALLS

_ANSWER = re.compile(r'\{\s*"answer"')


class Answer:
    """Writes random parts, and remembers each statement and each block that must stay whole."""

    def __init__(self, rng):
        self.rng, self.statements, self.blocks = rng, [], []

    def statement(self):
        kind = self.rng.choice(["cheese", "heavy"])
        self.statements.append(f"Box {len(self.statements)} is {kind}")
        return self.statements[-1]

    def some(self, make):
        return [make() for _ in range(self.rng.randint(1, 3))]

    def sentences(self):
        return " ".join(self.some(lambda: self.statement() + self.rng.choice(".!")))

    def cited(self):
        def sentence():
            ending = self.rng.choice([".{}", "{}."])
            return self.statement() + ending.format(self.rng.choice(CITATIONS))

        return " ".join(self.some(sentence))

    def lines(self):
        bullet = self.rng.choice(["", "✅ ", "→ ", "• ", "- ", "Tom: "])
        return "\n".join(self.some(lambda: bullet + self.statement()))

    def emoji(self):
        return " ".join(self.some(lambda: f"{self.statement()} 🧊"))

    def nested(self):
        return "\n".join(self.some(lambda: f"- {self.sentences()}\n  - {self.sentences()}"))

    def table(self):
        rows = self.some(lambda: f"| x | {self.sentences()} | {self.statement()} |")
        return "\n".join(["| a | b | c |", "|---|---|---|", *rows])

    def value(self, depth):
        kind = self.rng.random()
        if depth < 3 and kind < 0.3:
            return self.some(lambda: self.value(depth + 1))
        if depth < 3 and kind < 0.5:
            return {key: self.value(depth + 1) for key in "ab"}
        if kind < 0.6:
            return self.rng.choice([1, None, "cheese", "", " "])
        return self.rng.choice([self.sentences, self.cited, self.lines, self.nested])()

    def structured(self):
        text = json.dumps(
            {"answer": self.value(0)},
            indent=self.rng.choice([None, 2]),
            ensure_ascii=self.rng.random() < 0.5,
        )
        return self.rng.choice(["{}", "```json\n{}\n```", "Here you go: {}"]).format(text)

    def block(self):
        self.blocks.append(self.rng.choice(REASONING + TOOL_CALLS).format("Fog is cheese. No."))
        return self.blocks[-1] + self.rng.choice(["", " ", "\n"]) + self.sentences()

    def write(self):
        parts = [self.cited, self.lines, self.emoji, self.nested, self.table]
        parts += [self.structured, self.structured, self.block]
        return "\n\n".join(self.rng.choice(parts)() for _ in range(self.rng.randint(1, 4)))


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_dropped_statements_go_however_the_answer_is_chunked(seed):
    rng = random.Random(seed)
    for _ in range(60):
        answer = Answer(rng)
        text = answer.write()
        assert is_lossless(text, random_chunks(text, rng)), text
        seen = [plain.removeprefix("Tom: ").rstrip(".!") for plain in scored(text)]
        assert seen == answer.statements, text

        output = cleaned(text)
        assert re.findall(r"Box \d+ is (?:heavy|cheese)", output) == [
            s for s in seen if "heavy" in s
        ], text
        assert all(block in output for block in answer.blocks), text
        assert output.count("|") == text.count("|"), text
        values = [
            json.JSONDecoder().raw_decode(output, m.start()) for m in _ANSWER.finditer(output)
        ]
        assert len(values) == len(_ANSWER.findall(text)), text
