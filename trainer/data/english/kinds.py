"""What kind of phrase a short text is."""

import re

from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.words import bare

_HEAD_ENDS = w.PREPOSITIONS | w.RELATIVES | w.SUBORDINATORS | w.CONJUNCTIONS


def head_noun(phrase: str) -> str:
    """The last word before any modifier that follows the noun."""
    words = phrase.split()
    for index, word in enumerate(words[1:], start=1):
        participle = w.verb_tags(word) & {"VBG", "VBN"} and "VB" not in w.verb_tags(word)
        after_noun = w.can_be(words[index - 1], "NOUN") and not w.can_be(words[index - 1], "ADJ")
        if bare(word) in _HEAD_ENDS or (participle and after_noun):
            return words[index - 1]
    return words[-1]


def is_plural(phrase: str) -> bool:
    if is_gerund(phrase) and not is_noun_compound(phrase):
        return False
    words, head = phrase.split(), head_noun(phrase)
    return w.is_plural(head) or words[words.index(head) + 1 :][:1] == ["and"]


def is_noun_compound(phrase: str) -> bool:
    """ "Living things" and "swimming pool", as against "eating things"."""
    first, *rest = phrase.split()
    modifiers = "living swimming shopping dining parking flowering building washing sporting"
    return bool(rest) and bare(first) in modifiers.split() and not w.is_closed(rest[0])


def first_after_adverbs(phrase: str) -> str:
    words = phrase.split()
    return next((word for word in words if not w.is_adverb(word)), words[-1])


def is_gerund(phrase: str) -> bool:
    return "VBG" in w.verb_tags(first_after_adverbs(phrase))


def can_be_verb(phrase: str) -> bool:
    """Whether the phrase can be read as starting with a verb's base form."""
    first, words = first_after_adverbs(phrase), phrase.split()
    if "VB" not in w.verb_tags(first) or (words[1:2] == ["of"] and not w.is_surely_verb(first)):
        return False
    if first.istitle() or re.match(r"(increase|decrease|change|rise|drop) in ", phrase):
        return False
    return w.is_surely_verb(first) or not is_clause(phrase)


def is_verb(phrase: str) -> bool:
    """Whether a verb is the likeliest reading."""
    if not can_be_verb(phrase):
        return False
    first, *rest = phrase.split()
    if not rest:
        return not (w.can_be(first, "NOUN") or w.can_be(first, "ADJ")) or first in ("go", "eat")
    if rest[0] == "of" or (w.can_be(first, "ADJ") and not w.is_closed(rest[0])):
        return False
    takes_object = bare(rest[0]) in w.DETERMINERS | w.PRONOUNS
    return takes_object or w.is_surely_verb(first_after_adverbs(phrase))


def is_clause(phrase: str) -> bool:
    """Whether the phrase has a subject and a finite verb."""
    words = phrase.split()
    first = bare(words[0])
    if len(words) < 2 or first in w.PREPOSITIONS | w.AUXILIARIES | w.QUESTION_WORDS:
        return False
    if first.split("'")[0] in w.SUBJECT_PRONOUNS and not first.startswith(("some", "every", "no")):
        return True
    if "VB" in w.verb_tags(first) and bare(words[1]) in w.DETERMINERS | w.PRONOUNS:
        return False
    for index, word in enumerate(words[1:], start=1):
        previous, tags = bare(words[index - 1]), w.verb_tags(word)
        if bare(word) in w.RELATIVES | w.SUBORDINATORS | w.QUESTION_WORDS | w.SUBJECT_PRONOUNS:
            return False
        if previous in w.DETERMINERS | w.PREPOSITIONS or previous.endswith("'s"):
            continue
        if bare(word) in w.AUXILIARIES:
            return True
        agrees = ("VB" if w.is_plural(previous) else "VBZ") in tags
        has_object = bare(" ".join(words[index + 1 : index + 2])) in w.DETERMINERS | w.PRONOUNS
        after_subject = not (w.can_be(previous, "ADJ") or w.is_surely_verb(previous))
        if after_subject and (
            (agrees and w.is_surely_verb(word)) or ("VBD" in tags and has_object)
        ):
            return True
        if after_subject and ((agrees and has_object) or ("VBD" in tags and "VBN" not in tags)):
            return True
    return False


def is_adjective(phrase: str) -> bool:
    words = [word for word in phrase.split() if not w.is_adverb(word)]
    words = [word for word in words if bare(word) not in ("more", "less")]
    if not words or (len(words) > 1 and not w.is_closed(words[1]) and words[1] != "than"):
        return False
    tags = w.verb_tags(words[0])
    return w.can_be(words[0], "ADJ") or ("VBN" in tags and "VB" not in tags)
