"""Put the subject back before the auxiliary: "do cats eat fish" to "cats eat fish"."""

import re
from dataclasses import dataclass

from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.words import bare

_USUAL_ADJECTIVES = w.word_set("first second third last good average common main red blue green")
_CLAUSE_STARTS = w.word_set("if when because while unless")


@dataclass(frozen=True)
class Clause:
    """`lead` is the subject and any auxiliary; `rest` starts at the verb or the complement."""

    lead: list[str]
    rest: list[str]


def undo_inversion(words: list[str], needs_complement: bool = False) -> Clause | None:
    """`words` start with the auxiliary. None if the end of the subject cannot be found."""
    auxiliary, tail = bare(words[0]), words[1:]
    if not tail:
        return None
    if auxiliary in w.BE:
        end = _complement_start(tail, needs_complement)
    else:
        end = _verb_position(tail, "VBN" if auxiliary in w.HAVE else "VB")
    if end is None:
        return None
    verb = end
    while end > 1 and w.is_adverb(tail[end - 1]):
        end -= 1
    subject, rest = tail[:end], tail[end:]
    if auxiliary in ("do", "does", "did") and "not" not in tail[end:verb]:
        if auxiliary != "do":
            tag = "VBZ" if auxiliary == "does" else "VBD"
            rest[verb - end] = w.inflect(tail[verb], tag) + "," * tail[verb].endswith(",")
        return Clause(subject, rest)
    return Clause([*subject, auxiliary], rest)


def _can_end_subject(word: str) -> bool:
    word = bare(word)
    if word in w.PRONOUNS or word in ("one", "this", "that", "these", "those"):
        return True
    return not (w.is_closed(word) or word.endswith(("'s", "s'")))


def _verb_position(words: list[str], tag: str) -> int | None:
    """The likeliest main verb: the first sure one, else the best placed of the possible ones."""
    best, best_score, in_relative = None, 0, False
    for index, word in enumerate(words[1:], start=1):
        start = index
        while start > 1 and w.is_adverb(words[start - 1]):
            start -= 1
        previous = words[start - 1]
        if bare(word) in _CLAUSE_STARTS and best is not None:
            break
        if bare(word) in w.RELATIVES and best is None:
            in_relative = True
        elif in_relative and (w.verb_tags(word) or bare(word) in w.AUXILIARIES):
            in_relative = bare(word) in w.MODALS
        elif tag in w.verb_tags(word) and word.islower() and _can_end_subject(previous):
            after_pronoun = start == 1 and bare(previous) in w.SUBJECT_PRONOUNS
            following = bare(" ".join(words[index + 1 : index + 2]))
            modified = w.can_be(previous, "ADJ") and (
                not w.can_be(previous, "NOUN") or previous in _USUAL_ADJECTIVES
            )
            in_noun = w.can_be(word, "NOUN") and (
                modified or following == "of" or (_is_sure(following, tag) and word != "help")
            )
            if after_pronoun or (w.is_surely_verb(word) and not in_noun):
                return index
            score = 1 + 2 * w.is_plural(previous) + (not following or w.is_closed(following))
            if not in_noun and score > best_score:
                best, best_score = index, score
            if best == index and (w.is_plural(previous) or following in w.DETERMINERS):
                return index
    return best


def _is_sure(word: str, tag: str) -> bool:
    return tag in w.verb_tags(word) and w.is_surely_verb(word)


def _complement_start(words: list[str], needed: bool) -> int | None:
    """Where the subject of "be" ends; at the end, if there is no complement and none needed."""
    if bare(words[0]) in w.SUBJECT_PRONOUNS:
        return 1
    if not needed and (naming := re.search(r" (called|known as|referred to as)$", " ".join(words))):
        return len(words) - len(naming[1].split())
    for index, word in enumerate(words[1:], start=1):
        previous, tags = words[index - 1], w.verb_tags(word)
        following = bare(" ".join(words[index + 1 : index + 2]))
        if bare(word) in w.RELATIVES | _CLAUSE_STARTS:
            break
        if not _can_end_subject(previous) or not word.islower():
            continue
        after_noun = not w.can_be(previous, "ADJ") or w.can_be(previous, "NOUN")
        after_noun = after_noun or (w.is_adverb(previous) and index > 1)
        participle = tags & {"VBN", "VBG"} and ("VB" not in tags or not w.can_be(word, "NOUN"))
        if after_noun and (
            ((participle and following != "of") or word == "made") or word == "likely"
        ):
            return index
        adjective = w.can_be(word, "ADJ") and (not following or w.is_closed(following))
        if needed and after_noun and (adjective or following == "than" or word in w.ARTICLES):
            return index
        comparative = word.endswith("er") and w.can_be(word, "ADJ") and "than" in words[index:]
        if needed and (comparative or word in ("more", "less")):
            return index
    if not needed:
        return len(words) - (len(words) > 1 and bare(words[-1]) in w.PREPOSITIONS)
    starts = (i for i, word in enumerate(words) if i and word in w.PREPOSITIONS - {"of"})
    return next(starts, None)
