"""ATOMIC 2020 and ConceptNet: head, relation and tail, put into words."""

import re
from collections.abc import Iterator
from pathlib import Path

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.phrases import Shape
from veraguard.trainer.data.english.situations import as_action, as_feeling, as_trait
from veraguard.trainer.data.english.surface import lower_first, tidy
from veraguard.trainer.data.items import SUBJECT, Entry, Item, statement_item
from veraguard.trainer.data.readers.files import fields, quoted_fields, records

_UNFINISHED = w.DETERMINERS | w.word_set("to of with for from at makes takes gets gives puts")


def _event(phrase: str) -> str | None:
    if (
        w.bare(phrase.split()[-1]) in _UNFINISHED
        or phrase.endswith("'s")
        or "PersonX not" in phrase
    ):
        return None
    owned = re.search(r"(\w+) Person[XY] ([a-z]+)$", phrase)
    if owned and w.is_countable(owned[2]) and not w.can_be(owned[2], "ADJ"):
        return None  # "visits PersonY friend" has lost its possessive.
    if re.search(r"^PersonX .*PersonX(?!')", phrase):
        return None
    if phrase.startswith("PersonX "):
        return phrase.replace("PersonX's", "their")
    return phrase if phrase.startswith("Person") or kinds.is_clause(phrase) else None


def _effect(phrase: str) -> str | None:
    return phrases.as_form(re.sub(r"^(he|she|they) ", "", phrase), "VBZ")


def _property(phrase: str) -> str | None:
    return phrase if all(w.can_be(word, "ADJ") for word in phrase.split(" and ")) else None


def _purpose(phrase: str) -> str | None:
    if kinds.is_verb(phrase) or (" " in phrase and kinds.can_be_verb(phrase)):
        return f"to {phrases.as_verb(phrase)}"
    noun = phrases.as_noun(phrase)
    return noun and f"for {noun}"


def _wish(phrase: str) -> str | None:
    return f"to {phrases.as_verb(phrase)}" if kinds.is_verb(phrase) else phrases.as_noun(phrase)


def _activity(phrase: str) -> str | None:
    short = len(phrase.split()) <= 4 and not re.search(r"\b(you|be|go \w+)$|\b(you|i) ", phrase)
    return phrases.as_gerund(phrase) if short and kinds.is_verb(phrase) else None


def _thing_or_activity(phrase: str) -> str | None:
    return _activity(phrase) or _thing(phrase)


def _place(phrase: str) -> str | None:
    known = all(map(w.is_known, phrase.split()))
    return phrases.as_place(phrase) if known else None


def _object(phrase: str) -> str | None:
    return phrases.as_noun(phrase) if w.is_known(kinds.head_noun(phrase)) else None


def _thing(phrase: str) -> str | None:
    """A short noun phrase. ConceptNet's longer ones have lost their inflections."""
    words = phrase.split()
    if len(words) > 3 or kinds.is_verb(phrase) or any(map(w.is_closed, words)):
        return None
    if any("VB" in w.verb_tags(word) and not w.can_be(word, "ADJ") for word in words[:-1]):
        return None  # "bowl alley"
    return _object(phrase)


# Relation: the shapes of head and tail, and the wording. "is/are" follows the head's number.
_RELATIONS: dict[str, tuple[Shape, str, Shape]] = {
    "xIntent": (_event, "{head} because PersonX wants to {tail}", as_action),
    "xNeed": (_event, "Before {head}, PersonX needs to {tail}", as_action),
    "xWant": (_event, "After {head}, PersonX wants to {tail}", as_action),
    "xEffect": (_event, "{head}. As a result, PersonX {tail}", _effect),
    "xReact": (_event, "{head}, so PersonX feels {tail}", as_feeling),
    "xAttr": (_event, "{head}, which shows that PersonX is {tail}", as_trait),
    "oWant": (_event, "After {head}, PersonY wants to {tail}", as_action),
    "oEffect": (_event, "{head}. As a result, PersonY {tail}", _effect),
    "oReact": (_event, "{head}, so PersonY feels {tail}", as_feeling),
    "isAfter": (_event, "{head} after {tail}", _event),
    "isBefore": (_event, "{head}, and then {tail}", _event),
    "HinderedBy": (_event, "It is less likely that {head} if {tail}", _event),
    "xReason": (_activity, "One reason for {head} is {tail}", _thing_or_activity),
    "ObjectUse": (_object, "{head} can be used {tail}", _purpose),
    "UsedFor": (_thing, "{head} can be used {tail}", _purpose),
    "AtLocation": (_thing, "You can find {head} {tail}", _place),
    "CapableOf": (_thing, "{head} can {tail}", phrases.as_verb),
    "Causes": (_thing_or_activity, "{head} can lead to {tail}", _thing_or_activity),
    "CausesDesire": (_thing, "{head} can make you want to {tail}", phrases.as_verb),
    "Desires": (_thing, "{head} wants/want {tail}", _wish),
    "HasA": (_thing, "{head} has/have {tail}", _thing),
    "HasPrerequisite": (_activity, "{head} requires {tail}", _thing_or_activity),
    "HasProperty": (_thing, "{head} is/are {tail}", _property),
    "HasSubEvent": (_activity, "{head} can involve {tail}", _activity),
    "HasSubevent": (_activity, "{head} can involve {tail}", _activity),
    "IsA": (_thing, "{head} is/are {tail}", _thing),
    "MadeOf": (_thing, "{head} can be made of {tail}", _thing),
    "MadeUpOf": (_thing, "{head} can include {tail}", _thing),
    "MotivatedByGoal": (_activity, "One reason for {head} is {tail}", _activity),
    "PartOf": (_thing, "{head} is/are part of {tail}", _thing),
}
# The Not… relations are absent: with another subject, most of them would still be true.


def _entry(head: str, relation: str, tail: str) -> Entry | None:
    head, tail = tidy(head), lower_first(tidy(tail).strip(" .!,"))
    tail = re.sub(r"\b(?:person ?([xyz])|([xy]))\b", _person, tail, flags=re.IGNORECASE)
    if not head or tail.lower() in ("", "none") or "_" in tail or "/" in tail:
        return None
    if relation == "isFilledBy":
        return _filler_entry(head, tail)
    if relation not in _RELATIONS or "_" in head:
        return None
    head_shape, wording, tail_shape = _RELATIONS[relation]
    if head_shape is _event and tail_shape is not _event:
        tail = re.sub(rf"^Person{'Y' if relation[0] == 'o' else 'X'} ", "", tail)
    subject, predicate = head_shape(head), tail_shape(tail)
    if subject is None or predicate is None:
        return None
    introduced = "PersonY" in head or tail_shape is _event
    if "PersonY" in wording + predicate and not introduced:
        return None
    plural = head_shape is not _event and kinds.is_plural(subject)
    wording = re.sub(r"(\w+)/(\w+)", r"\2" if plural else r"\1", wording)
    kind = f"{relation} {plural} {'PersonY' in head} {subject.startswith(('a ', 'an '))}"
    return Entry(subject, wording.format(head=SUBJECT, tail=predicate), kind, family=head)


def _person(match: re.Match[str]) -> str:
    return f"Person{(match[1] or match[2]).upper()}"


def _filler_entry(head: str, tail: str) -> Entry | None:
    """Here the tail fills a blank in the head, so the tail is what gets swapped."""
    filler = phrases.as_noun(tail)
    if filler is None or head.count("___") != 1 or re.search(r"(\b(an?|the|\w+er)|'s) ___", head):
        return None
    return Entry(filler, head.replace("___", SUBJECT), "isFilledBy", family=head)


def atomic2020(path: Path) -> Iterator[Entry | None]:
    """The official files, or one file for each relation with quoted cells under a header."""
    official = path.stem in ("train", "dev", "test")
    for head, relation, *tail in fields(path) if official else quoted_fields(path, "\t"):
        if relation != "prefix":
            yield _entry(head, relation, " ".join(tail))


def conceptnet(path: Path) -> Iterator[Entry | None]:
    if path.name != "train-ids.tsv":
        yield from (_entry(head, relation, tail) for relation, head, tail, _ in fields(path))
        return
    phrase = {row[0]: row[1] for row in fields(path.with_name("entity-ids.tsv"))}
    relations = {row[0]: row[1] for row in fields(path.with_name("relation-ids.tsv"))}
    for head, relation, tail in fields(path):
        yield _entry(phrase[head], relations[relation], phrase[tail])


def _rated(path: Path, splits: tuple[str, ...]) -> Iterator[Item]:
    for record in records(path):
        if record.get("valid") and record["split"] in splits:
            head, relation, tail = record["head"], record["relation"], record["tail"]
            entry = _entry(head, relation, tail)
            plain = _RELATIONS[relation][1].format(head=head, tail=tail.removeprefix("to "))
            text = entry.statement() if entry else Entry("", plain, "", head).statement()
            yield statement_item(text, record["valid"] > 0, family=head)


def skd_train(path: Path) -> Iterator[Item]:
    """The triples of ATOMIC-10x that people rated."""
    return _rated(path, ("train",))


def skd_dev(path: Path) -> Iterator[Item]:
    return _rated(path, ("val", "dev"))
