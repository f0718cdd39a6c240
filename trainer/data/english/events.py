"""Gaps for answers that are not things: circumstances, actions and outcomes."""

import re

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.gaps import Gap
from veraguard.trainer.data.english.inversion import Clause
from veraguard.trainer.data.english.positions import main_clause_end
from veraguard.trainer.data.english.words import bare

ADVERBIAL = {
    "where": phrases.as_place,
    "when": phrases.as_time,
    "why": phrases.as_reason,
    "how": phrases.as_manner,
}
_MOTION = w.word_set("go travel move head walk drive fly run return bring send")


def adverbial_gap(kind: str, before: str, after: str) -> Gap:
    last = bare(before.split()[-1])
    if kind == "where" and last in w.PREPOSITIONS:
        return Gap(before, after, phrases.as_noun)
    if kind == "where" and w.verb_lemma(last) in _MOTION and not w.RELATIVES & set(before.split()):
        return Gap(before, after, lambda answer: phrases.as_place(answer, "to"))
    if kind == "how" and w.verb_lemma(last) in ("feel", "look", "appear", "seem", "taste", "be"):
        return Gap(before, after, lambda answer: answer if kinds.is_adjective(answer) else None)
    if kind in ("why", "when"):
        before, after = f"{before} {after}", ""
    return Gap(before, after, ADVERBIAL[kind])


def duration_gap(clause: Clause) -> Gap:
    words = clause.lead + clause.rest
    for index, word in enumerate(words):
        if w.verb_lemma(word) in ("take", "last") or (word in w.BE and not clause.rest):
            return Gap(" ".join(words[: index + 1]), " ".join(words[index + 1 :]))
    return Gap(" ".join(words), "", lambda answer: f"for {answer.removeprefix('for ')}")


def action_gap(before: list[str], after: str) -> Gap | None:
    """The answer replaces a form of "do"."""
    tag = {"do": "VB", "does": "VBZ", "did": "VBD", "doing": "VBG", "done": "VBN"}[bare(before[-1])]
    target = re.match(r"to (\w+)", after)
    if target and not (
        ("VB" in w.verb_tags(target[1]) and w.is_surely_verb(target[1])) or kinds.is_verb(after[3:])
    ):
        # "Do what to the wood" and "cut" give "cut the wood".
        return Gap(
            " ".join(before[:-1]),
            after.removeprefix("to "),
            lambda answer: None if " " in answer else phrases.as_form(answer, tag),
        )
    if tag == "VBN" and not set(before) & w.HAVE:
        return None
    return Gap(" ".join(before[:-1]), after, lambda answer: phrases.as_form(answer, tag))


def happening_gap(circumstance: str, predicate: str) -> Gap:
    """ "What happens when ice warms" takes a clause, a verb phrase or a noun."""
    first = bare(circumstance.partition(" ")[0])

    def outcome(answer: str) -> str | None:
        if kinds.is_clause(answer):
            if first == "to":
                return f"what {predicate} is that {answer}"
            return f"{circumstance}, {answer}" if circumstance else answer
        if first == "to" and (
            w.verb_tags(answer) & {"VB", "VBZ"} or w.is_surely_verb(answer.split()[0])
        ):
            return _change(circumstance.split()[1:], predicate.split()[0], answer)
        noun = phrases.as_noun(answer)
        return noun and Gap("", predicate, subject=True).fill(noun)

    return Gap("", "", outcome)


def _change(words: list[str], auxiliary: str, answer: str) -> str | None:
    """ "What happens to ice when it warms" and "melts" give "ice melts when it warms"."""
    end = main_clause_end(words)
    subject, verb = " ".join(words[:end]), phrases.as_verb(answer)
    if "VBZ" in w.verb_tags(answer):
        verb = w.verb_lemma(answer)
    if not subject or not verb:
        return None
    subject = {"them": "they", "him": "he", "her": "she", "me": "I"}.get(subject, subject)
    predicate = f"{auxiliary} {verb}" if auxiliary in w.MODALS else verb
    return Gap("", " ".join([predicate, *words[end:]]), subject=True).fill(subject)
