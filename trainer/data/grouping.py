"""From a set's items to its statement groups."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from veraguard.trainer.data.conversion import Statements, convert, question_and_answer
from veraguard.trainer.data.english.surface import fingerprint
from veraguard.trainer.data.groups import Group
from veraguard.trainer.data.items import Item

# Takes items and `lenient`, and gives each item's statements.
Converter = Callable[[Sequence[Item], bool], list[Statements]]


def by_rules(items: Sequence[Item], lenient: bool) -> list[Statements]:
    return [convert(item, lenient) for item in items]


def answered(item: Item) -> str:
    """Identifies an item whatever its conversion: the question with its right answer."""
    return f"{item.context} {item.question} {item.options[item.answer or 0]}"


def dev_groups(
    items: Sequence[Item], source: str, converter: Converter, notes: Counter[str]
) -> Iterator[Group]:
    """One group for every item, so that the benchmark stays whole."""
    for item, statements in zip(items, converter(items, True), strict=True):
        if None in statements:
            notes["dev as question and answer"] += 1
            statements = list(question_and_answer(item))
        if group := group_of(item, statements, source):
            yield group


def training_groups(
    items: Sequence[Item], source: str, converter: Converter, left_out: Counter[str]
) -> Iterator[tuple[Item, Group]]:
    """Leaves out what cannot be said grammatically, and statements that have both labels."""
    made = []
    for item, statements in zip(items, converter(items, False), strict=True):
        group = group_of(item, statements, source)
        if group is None or (len(item.options) > 1 and len(group.statements) == 1):
            left_out["no grammatical statement"] += 1
        else:
            made.append((item, group))
    trues = {fingerprint(text) for _, group in made for text in group.golds}
    falses = {fingerprint(text) for _, group in made for text in group.distractors}
    contested = trues & falses
    for item, group in made:
        if contested.isdisjoint(map(fingerprint, group.statements)):
            yield item, group
        else:
            left_out["labelled both true and false"] += 1


def group_of(item: Item, statements: Statements, source: str) -> Group | None:
    """Drops doubled answers and repeated options. None if the right answer has no statement."""
    gold = None if item.answer is None else statements[item.answer]
    if item.answer is not None and not gold:
        return None
    distinct = {fingerprint(text): text for text in statements if text}
    if gold:
        distinct.pop(fingerprint(gold))
    if not gold and not distinct:
        return None
    return Group((gold,) if gold else (), tuple(distinct.values()), source, item.premise)
