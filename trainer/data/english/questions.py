"""Find the statement behind a one-sentence question, with a gap where the answer goes."""

import re
from dataclasses import replace

from veraguard.trainer.data.english import kinds
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.events import (
    ADVERBIAL,
    action_gap,
    adverbial_gap,
    duration_gap,
    happening_gap,
)
from veraguard.trainer.data.english.gaps import Gap, shape_after
from veraguard.trainer.data.english.inversion import Clause, undo_inversion
from veraguard.trainer.data.english.phrases import Shape
from veraguard.trainer.data.english.positions import (
    NAMING,
    asked_length,
    lacks_subject,
    main_clause_end,
    object_position,
)
from veraguard.trainer.data.english.words import bare

_OF_THESE = re.compile(r"\b(which|what|who)(?: one)? of (?:the following|these|them)\b", re.I)


def find_gap(question: str) -> Gap | None:
    """None if the rules do not understand the question."""
    question = _OF_THESE.sub(r"\1", question.strip(" ?.!:"))
    question = re.sub(r"[,?] (the|an?)$", "", question)  # It led into the options.
    question = re.sub(r"\b(what|where|who)'s\b", r"\1 is", question, flags=re.I)
    words = question.replace("what else", "what").split()
    if question.lower().split().count("what") > 1:
        return None
    for index in _question_word_positions(words):
        start = index - (index > 0 and bare(words[index - 1]) in w.PREPOSITIONS)
        lead = words[:start]
        opens = not lead or lead[-1].endswith((",", ";")) or bare(lead[-1]) in ("so", "then")
        if gap := _fronted(words[start:index], words[index:], opens):
            return replace(gap, before=f"{_lead_in(lead)} {gap.before}".strip())
        if index and (gap := _in_place(words[:index], words[index:])):
            return gap
    return None


def affirm(question: str) -> str | None:
    """The statement that "yes" makes of a yes/no question. Statements stay as they are."""
    words = question.strip(" ?.!").split()
    if not words or bare(words[0]) in w.QUESTION_WORDS - {"when"}:
        return None
    for index, word in enumerate(words):
        opens = index == 0 or (words[index - 1].endswith(",") and _is_lead_in(words))
        if opens and bare(word) in w.AUXILIARIES:
            clause = undo_inversion(words[index:], needs_complement=True)
            if clause is None or not clause.rest:
                return None
            text = " ".join(words[:index] + clause.lead + clause.rest)
            return re.sub(r"^it is true (?:that )?", "", text)
    return " ".join(words)


def _is_lead_in(words: list[str]) -> bool:
    first = bare(words[0])
    return first in w.SUBORDINATORS | w.PREPOSITIONS or not kinds.is_clause(" ".join(words))


def _lead_in(words: list[str]) -> str:
    text = " ".join(words)
    if not words or bare(words[-1]) in w.CONJUNCTIONS | {"so", "then"}:
        return text
    return text.rstrip(",;") + ("," if _is_lead_in(words) else ";")


def _question_word_positions(words: list[str]) -> list[int]:
    """Likeliest first: "when", "who" and "which" are often conjunctions or relatives."""
    found = [index for index, word in enumerate(words) if bare(word) in w.QUESTION_WORDS]
    if found[:1] == [0]:
        is_conjunction = (
            bare(words[0]) == "when" and bare(words[1 % len(words)]) not in w.AUXILIARIES
        )
        return found[:0:-1] if is_conjunction else [0]
    return sorted(found, key=lambda index: (bare(words[index]) != "what", -index))


def _counting(asked: list[str]) -> Shape:
    """ "How many legs" and "four" give "four legs"."""
    unit = " ".join(asked[2:])
    return lambda answer: answer if not unit or bare(asked[2]) in answer else f"{answer} {unit}"


def _naming(asked: list[str], shape: Shape) -> Shape:
    """ "What kind of energy" and the adjective "solar" give "solar energy"."""
    noun = re.sub(r"^(?:\w+ )?(?:kind|type|sort|form)s? of (?:an? )?", "", " ".join(asked[1:]))
    if not noun or len(noun.split()) > 2:
        return shape

    def named(answer: str) -> str | None:
        modifies = " " not in answer and kinds.is_adjective(answer)
        return shape(f"{answer} {noun}" if modifies and noun != "color" else answer)

    return named


def _noun_shape(asked: list[str], before: str) -> Shape:
    if bare(asked[0]) == "how":
        return _counting(asked)
    return _naming(asked, shape_after(before))


def _fronted(preposition: list[str], words: list[str], opens: bool) -> Gap | None:
    length = asked_length(words)
    asked, tail, kind = words[:length], words[length:], bare(words[0])
    if not tail:
        return None
    adverbial = kind in ADVERBIAL and length == 1
    auxiliary = bare(tail[0]) in w.AUXILIARIES
    if not adverbial and not preposition and lacks_subject(tail):
        return _subject_gap(asked, tail) if opens or (kind == "what" and auxiliary) else None
    if not auxiliary or (not opens and preposition and kind == "which"):
        return None
    clause = undo_inversion(tail, needs_complement=kind in ("why", "how") and length == 1)
    if clause is None:
        return _subject_gap(asked, tail) if bare(tail[0]) in w.HAVE and not adverbial else None
    end = main_clause_end(clause.rest)
    if kind == "where" and end > 2 and w.verb_lemma(clause.rest[0]) in ("go", "travel"):
        end = 1 if clause.rest[1] in ("on", "for", "to", "with", "at", "in") else end
    before, after = " ".join(clause.lead + clause.rest[:end]), " ".join(clause.rest[end:])
    if preposition:
        before = f"{before} {bare(preposition[0])}"
        return Gap(before, after, _noun_shape(asked, before))
    if adverbial:
        return adverbial_gap(kind, before, after)
    if kind == "how" and bare(asked[1]) not in ("many", "much"):
        return duration_gap(clause) if bare(asked[1]) == "long" else Gap(before, after)
    if not clause.rest:
        return _copula_gap(clause, asked)
    return _object_gap(clause, asked, end)


def _subject_gap(asked: list[str], tail: list[str]) -> Gap | None:
    predicate = " ".join(tail)
    if happening := re.match(r"((?:\w+ ){0,3})(?:happen|occur)(?:s|ed|red)?\b(.*)", predicate):
        return happening_gap(happening[2].strip(), predicate)
    if re.search(r"\b(explains?|statements?|true|correct|how|why)\b", " ".join(asked + tail)):
        return None
    return Gap("", predicate, _noun_shape(asked, ""), subject=True)


def _copula_gap(clause: Clause, asked: list[str]) -> Gap | None:
    *subject, verb = clause.lead
    if (bare(subject[0]) in ("a", "an") and len(asked) > 1) or bare(asked[0]) == "which":
        return _subject_gap(asked, [verb, *subject])
    return Gap(" ".join(clause.lead), "", _noun_shape(asked, verb))


def _object_gap(clause: Clause, asked: list[str], end: int) -> Gap | None:
    rest = clause.rest
    position = object_position(rest[:end])
    if position is None:
        return None
    before, after = clause.lead + rest[:position], " ".join(rest[position:])
    as_subject = Clause([*clause.lead[:-1], *rest, clause.lead[-1]], [])
    passive = clause.lead[-1] in w.BE and "VBN" in w.verb_tags(before[-1])
    if passive and w.verb_lemma(before[-1]) not in NAMING | {"do"}:
        # "What are the bones located in the ear": the participle belongs to the subject.
        return _copula_gap(as_subject, asked)
    if after and _starts_object(bare(rest[position])):
        # The verb has its object, so the gap is somewhere else.
        return _copula_gap(as_subject, asked) if clause.lead[-1] in w.BE else None
    if position and w.verb_lemma(before[-1]) == "do" and len(asked) == 1:
        return action_gap(before, after)
    return Gap(" ".join(before), after, _noun_shape(asked, " ".join(before)))


def _starts_object(word: str) -> bool:
    if word in (w.DETERMINERS | w.PRONOUNS) - {"every", "each", "most"}:
        return True
    return w.can_be(word, "NOUN") and w.verb_tags(word) <= {"VBZ"} and not w.can_be(word, "ADV")


def _in_place(before: list[str], words: list[str]) -> Gap | None:
    """ "Cats chase what" needs no reordering."""
    kind, start = bare(words[0]), " ".join(before)
    if kind in ADVERBIAL and len(words) == 1:
        return adverbial_gap(kind, start, "")
    counted = kind == "how" and bare(" ".join(words[1:2])) in ("many", "much")
    closes = kind in ("who", "whom", "which") and len(words) == 1
    selects = kind == "which" and len(words) <= 4 and w.can_be(words[-1], "NOUN")
    if not (kind == "what" or counted or closes or selects):
        return None
    length = 1 + counted
    while length < len(words) and not words[length - 1].endswith(","):
        word, previous = words[length], bare(words[length - 1])
        of_kind = word == "of" and previous in ("kind", "type", "sort", "form", "part")
        nominal = w.can_be(word, "NOUN") and not (w.is_surely_verb(word) and length > 1)
        modifier = w.can_be(word, "ADJ") and length < len(words) - 1 and not w.is_adverb(word)
        if not (
            of_kind or previous == "of" or ((nominal or modifier) and word not in w.AUXILIARIES)
        ):
            break
        length += 1
    asked, after = words[:length], " ".join(words[length:])
    if bare(after.partition(" ")[0]) in w.SUBJECT_PRONOUNS | w.ARTICLES:
        return None  # "Knew what he wanted" asks nothing.
    after = "," * asked[-1].endswith(",") + f" {after}"
    if bare(before[-1]) in ("do", "does", "did", "doing", "done") and length == 1:
        return action_gap(before, after.strip())
    return Gap(start, after, _noun_shape([bare(word) for word in asked], start))
