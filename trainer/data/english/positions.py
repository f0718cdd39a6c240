"""Where the parts of a question end, and where its missing object belongs."""

from veraguard.trainer.data.english import kinds
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.inversion import undo_inversion
from veraguard.trainer.data.english.words import bare

_CLAUSE_STARTS = w.SUBORDINATORS - {"so", "once"}
# Verbs whose object comes before an infinitive: "use X to cut".
_OBJECT_FIRST = w.word_set("use take wear buy do add bring eat require make get put give")
_INTRANSITIVE = w.word_set("go come be have want need try like hope seem happen tend begin start")
NAMING = w.word_set("call consider name give term")


def asked_length(words: list[str]) -> int:
    """How many words the question phrase has: 1 in "what is", 4 in "what kind of dog is"."""
    first = bare(words[0])
    if first == "how":
        second = bare(" ".join(words[1:2]))
        if second not in ("many", "much"):
            return 1 if second in w.AUXILIARIES else 2
    elif first not in ("what", "which"):
        return 1
    for index, word in enumerate(words[1:], start=1):
        previous, tags = words[index - 1], w.verb_tags(word)
        following = bare(" ".join(words[index + 1 : index + 2]))
        if bare(word) in w.AUXILIARIES or (w.is_adverb(word) and previous not in w.DETERMINERS):
            return index
        if not tags & {"VBZ", "VBD", "VB"} or (following == "of" and not w.is_surely_verb(word)):
            continue
        if following in w.AUXILIARIES or (index > 1 and w.is_closed(previous)):
            continue
        if index == 1:
            verb_follows = w.is_surely_verb(following) and "VB" in w.verb_tags(following)
            singular_noun = tags <= {"VB", "VBP"} and w.can_be(word, "NOUN")
            if not (singular_noun or (verb_follows and w.can_be(word, "NOUN"))):
                return 1
        elif "VBD" in tags or ("VB" if w.is_plural(previous) else "VBZ") in tags:
            return index
    return len(words)


def lacks_subject(tail: list[str]) -> bool:
    """Whether the question word is itself the subject of `tail`."""
    first = bare(tail[0])
    following = next((word for word in tail[1:] if not w.is_adverb(word)), "")
    tags = w.verb_tags(following)
    if first not in w.AUXILIARIES or not following:
        return True
    if first in w.HAVE:
        return "VBN" in tags or undo_inversion(tail) is None
    if first in w.BE:
        rest = " ".join(tail[1:])
        participle = "VBN" in tags and (not w.can_be(following, "NOUN") or "VB" not in tags)
        stranded = bare(tail[-1]) in w.PREPOSITIONS | {"called"}
        participle = participle or ("VBG" in tags and len(tail) > 2 and "used" not in tail)
        complement = participle or bare(following) in w.PREPOSITIONS or kinds.is_adjective(rest)
        return (complement and not stranded) or kinds.is_adjective(rest)
    if bare(following) in ("be", "have") or ("VB" in tags and not w.can_be(following, "NOUN")):
        return True
    plain_do = first in ("do", "does", "did") and bare(tail[1]) != "not"
    return (
        not plain_do and "VB" in tags and (w.is_surely_verb(following) or not undo_inversion(tail))
    )


def main_clause_end(words: list[str]) -> int:
    for index, word in enumerate(words):
        if bare(word) in _CLAUSE_STARTS and index < len(words) - 1:
            return index - (index > 0 and words[index - 1] in ("even", "only", "just", "right"))
        if (word in ("that", "which") and index > 1) or words[index : index + 2] == ["in", "order"]:
            return index if word == "in" else len(words)
    return len(words)


def object_position(words: list[str]) -> int | None:
    """After a stranded preposition, or else after the verb that lacks its object."""
    if words and bare(words[-1]) in w.PREPOSITIONS | {"called", "do", "doing"}:
        return len(words)
    for index, word in enumerate(words[:-1]):
        stranded = bare(words[index + 1]) in w.PREPOSITIONS - {"of", "about"}
        if word in ("of", "for", "with", "from", "into", "on", "to", "as", "at") and stranded:
            return index + 1
    last_is_infinitive = len(words) > 2 and words[-2] == "to" and "VB" in w.verb_tags(words[-1])
    # "use gas to produce" has its first object; "use to breathe" does not.
    if last_is_infinitive and (
        w.verb_lemma(words[-3]) not in _OBJECT_FIRST or "VBN" in w.verb_tags(words[-3])
    ):
        return len(words)
    position = None
    for index, word in enumerate(words):
        if w.is_adverb(word) or (word == "to" and position != index):
            continue
        if word == "to":
            infinitive = "VB" in w.verb_tags(" ".join(words[index + 1 : index + 2]))
            passive = "be" in words[: index - 1] or w.verb_tags(words[index - 1]) >= {"VBN"}
            chained = w.verb_lemma(words[index - 1]) in _INTRANSITIVE or passive
            ends = index + 2 >= len(words) or bare(words[index + 2]) not in w.DETERMINERS
            if not (infinitive and chained and ends):
                break
        elif w.verb_tags(word) and (position is None or _continues_verb(words[index - 1], word)):
            position = index + 1
        elif word in ("up", "out", "down", "off") and position == index:
            position += 1
        elif word not in ("able", "going"):
            break
    if position and w.verb_lemma(words[position - 1]) in NAMING:
        return len(words)
    return position


def _continues_verb(previous: str, word: str) -> bool:
    if previous == "to" or w.is_adverb(previous):
        return True
    participle = bool(w.verb_tags(word) & {"VBG", "VBN"}) and "VB" not in w.verb_tags(word)
    return participle and w.verb_lemma(previous) in ("be", "have", "start", "begin", "stop", "get")
