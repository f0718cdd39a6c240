"""A statement with a gap for the answer."""

import re
from dataclasses import dataclass

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.phrases import Shape

_PLURAL_OF = {"is": "are", "was": "were", "has": "have", "does": "do", "isn't": "aren't"}
_PLURAL_OF |= {"doesn't": "don't", "wasn't": "weren't", "hasn't": "haven't"}
_SINGULAR_OF = {plural: singular for singular, plural in _PLURAL_OF.items()}
_LINKING = w.BE | w.word_set("be been being become becomes became feel feels felt seem get got")


@dataclass(frozen=True)
class Gap:
    """`shape` fits an answer to the gap. The verb after a `subject` gap agrees with it."""

    before: str
    after: str
    shape: Shape = phrases.as_is
    subject: bool = False

    def fits(self, answer: str) -> bool:
        return self.shape(answer) is not None

    def fill(self, answer: str) -> str:
        """The statement. An answer that does not fit goes in unchanged."""
        phrase = self.shape(answer) or answer
        before, after = self.before.rstrip(), self.after.strip()
        if self.subject:
            after = _agreeing(after, kinds.is_plural(phrase))
        if article := re.search(r"(?:^[Aa]|(?<= )a|(?<=\. )A)(?:n|\(n\)|/an)?$|\b[Tt]he$", before):
            start, first = before[: article.start()], w.bare(phrase.split()[0])
            if first in w.ARTICLES:
                before = start
            elif article[0].lower() != "the":
                countless = kinds.is_plural(phrase) and not after
                before = start + ("" if countless else w.indefinite_article(first))
        if re.search(r"[a-z]{3}[.?!] *$", before):
            phrase = phrase[0].upper() + phrase[1:]
        return f"{before} {phrase} {after}".strip()


def shape_after(before: str) -> Shape:
    """The shape of a "what" that follows these words."""
    words = [w.bare(word) for word in before.split()]
    if words and words[-1] in ("he's", "she's", "it's", "that's"):
        return phrases.as_complement
    if words and (words[-1] in w.DETERMINERS or words[-1].endswith("'s")):
        return _without_article
    words = [word for word in words if not w.is_adverb(word)] or [""]
    last = words[-1]
    if last in w.MODALS or (last == "to" and _takes_infinitive(words[:-1])):
        return phrases.as_verb
    if last in _LINKING or last.endswith(("'re", "'m")):
        return phrases.as_complement
    # Here the answer is, or may be, a verb whose tense we cannot know.
    if last in w.SUBJECT_PRONOUNS - {"it", "you"}:
        return lambda _: None
    if last in w.CONJUNCTIONS:
        return lambda answer: None if kinds.is_verb(answer) else phrases.as_noun(answer)
    if w.is_known(last) and w.can_be(last, "NOUN") and not w.verb_tags(last):
        return _without_article  # "family what" asks for the rest of a compound.
    return phrases.as_noun


def _takes_infinitive(words: list[str]) -> bool:
    prepositional = "lead go due come belong listen attach relate contribute connect add give turn"
    adjectives = "similar close next equal harmful exposed important essential according"
    if not words:
        return True
    return w.verb_lemma(words[-1]) not in prepositional.split() and (
        words[-1] not in adjectives.split()
    )


def _without_article(phrase: str) -> str | None:
    return None if kinds.is_verb(phrase) or phrases.as_noun(phrase) is None else phrase


def _agreeing(predicate: str, plural: bool) -> str:
    words = predicate.split()
    for index, word in enumerate(words):
        if w.is_adverb(word):
            continue
        if word in _PLURAL_OF or word in _SINGULAR_OF:
            words[index] = (_PLURAL_OF if plural else _SINGULAR_OF).get(word, word)
        elif ("VBZ" if plural else "VB") in w.verb_tags(word) and "VBD" not in w.verb_tags(word):
            words[index] = w.inflect(word, "VB" if plural else "VBZ")
        break
    return " ".join(words)
