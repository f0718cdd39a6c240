"""Sets that are for evaluation only."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from veraguard.trainer.data.english.surface import lower_first, normalise
from veraguard.trainer.data.items import Item, statement_item
from veraguard.trainer.data.readers.files import beside, fields, lines, quoted_fields, records

_NUMBERS = "no zero one two three four five six seven eight nine ten"


def _alternatives(statements: list[str], answer: int) -> Item:
    return Item("", tuple(statements), answer, "statement")


def alphanli(path: Path) -> Iterator[Item]:
    for record, label in zip(records(path), lines(beside(path, "-labels.lst")), strict=True):
        stories = [(record["obs1"], record[key], record["obs2"]) for key in ("hyp1", "hyp2")]
        yield _alternatives([" ".join(map(normalise, story)) for story in stories], int(label) - 1)


def codah(path: Path) -> Iterator[Item]:
    for _, prompt, *endings, label in fields(path):
        yield _alternatives([f"{prompt} {ending}" for ending in endings], int(label))


def commonclaim(path: Path) -> Iterator[Item]:
    for _, sentence, label, agreement in quoted_fields(path):
        if label in ("True", "False") and float(agreement) == 1:
            yield statement_item(sentence, label == "True")


def copa(path: Path) -> Iterator[Item]:
    for item in ElementTree.parse(path).iter("item"):
        premise, first, second = (item.findtext(tag, "") for tag in ("p", "a1", "a2"))
        start = premise.rstrip(" .") + (" because" if item.get("asks-for") == "cause" else ", so")
        answer = int(item.attrib["most-plausible-alternative"]) - 1
        yield _alternatives([f"{start} {lower_first(end)}" for end in (first, second)], answer)


def creak(path: Path) -> Iterator[Item]:
    for record in records(path):
        yield statement_item(record["sentence"], record["label"] == "true")


def hellaswag(path: Path) -> Iterator[Item]:
    for record in records(path):
        passages = [f"{record['ctx']} {ending}" for ending in record["endings"]]
        yield _alternatives(passages, int(record["label"]))


def neg1500(path: Path) -> Iterator[Item]:
    """Both lines of a pair are true. Swapping their categories makes both false."""
    text = [line.strip(" ,") for line in lines(path)]
    for affirmed, denied in zip(text[::2], text[1::2], strict=True):
        subject, _, right = affirmed.partition(" is ")
        wrong = denied.partition(" is not ")[2]
        if right and wrong:
            for category, holds in ((right, True), (wrong, False)):
                noun = category.partition(" ")[2]
                uncounted = noun in ("furniture", "clothing", "weather", "music", "footwear")
                category = f"a kind of {noun}" if uncounted else category
                yield statement_item(f"{subject} is {category}", holds)
                yield statement_item(f"{subject} is not {category}", not holds)


def negated_lama(path: Path) -> Iterator[Item]:
    """Each fact is true and its negation false.

    Wrapping both in "It is not true that" gives the other two corners, so that no word of
    negation tells the label.
    """
    for record in records(path):
        fact, denial = (
            record[key][0].replace("[MASK]", record["obj_label"])
            for key in ("masked_sentences", "masked_negations")
        )
        # "Some are not" does not contradict "some are".
        if re.search(r"\b(some|sometimes|many|often|may|might)\b", fact, re.IGNORECASE):
            continue
        for statement, holds in ((fact, True), (denial, False)):
            yield statement_item(statement, holds)
            yield statement_item(f"It is not true that {lower_first(statement)}", not holds)


def numersense(path: Path) -> Iterator[Item]:
    for sentence, answer in fields(path):
        synonym = {"no": "zero", "zero": "no"}.get(answer)
        options = tuple(number for number in _NUMBERS.split() if number != synonym)
        yield Item(sentence, options, options.index(answer))


def yes_no(path: Path) -> Iterator[Item]:
    """StrategyQA and Spatial Commonsense."""
    for record in records(path):
        holds = record["answer"] if "answer" in record else record["label"]
        yield Item(record["question"], ("yes",), 0 if holds else None, "yes_no")


def story_cloze(path: Path) -> Iterator[Item]:
    for _, *story, first, second, label in quoted_fields(path):
        if label.isdigit():
            yield Item("", (first, second), int(label) - 1, "statement", " ".join(story))


def swag(path: Path) -> Iterator[Item]:
    """The makers' val.csv, or the sample in the CATS benchmark."""
    if path.suffix != ".csv":
        for label, *passages in fields(path, "\x01"):
            yield _alternatives(passages, int(label))
        return
    rows = quoted_fields(path)
    header = next(rows, [])
    for row in rows:
        record = dict(zip(header, row, strict=True))
        passages = [f"{record['startphrase']} {record[f'ending{n}']}" for n in range(4)]
        yield _alternatives(passages, int(record["label"]))


def wsc273(path: Path) -> Iterator[Item]:
    for record in records(path):
        sentences = [f"{start} {record['continuation']}" for start in record["context_options"]]
        yield _alternatives(sentences, record["gold"])
