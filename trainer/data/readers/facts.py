"""Knowledge bases whose entries are already sentences."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.surface import lower_first, tidy
from veraguard.trainer.data.items import SUBJECT, Entry
from veraguard.trainer.data.readers.files import fields

# Marks of template output, inline synonyms and leftover markup.
_BROKEN = re.compile(r"\bisa\b|  |[;/()\[\]_|]|\b\w+(?:x|ch|sh|[^aeiou]y)s\b|\bsomething\b")
_MAX_SUBJECT_WORDS = 4


def _entry(subject: str, predicate: str) -> Entry | None:
    words = predicate.split()
    verb = next((word for word in words if not w.is_adverb(word)), "")
    if len(words) < 2 or not (w.bare(verb) in w.AUXILIARIES or w.verb_tags(verb) & {"VB", "VBZ"}):
        return None
    if re.search(r"\b(not|no|never|cannot)\b|n't", predicate):
        return None  # With another subject, a denial usually stays true.
    plural = kinds.is_plural(subject)
    if len(words) == 2 and verb == "is" and w.is_plural(words[1]):
        return None
    if w.bare(words[-1]) == w.bare(subject.split()[-1]):
        return None  # "Matrix algebra is algebra" can be judged by its spelling alone.
    if verb not in w.MODALS and plural == (verb in ("is", "was") or "VBZ" in w.verb_tags(verb)):
        return None
    # The article is part of the kind, so that "a" and "its" or "their" still fit after a swap.
    first = w.bare(subject.split()[0]).replace("an", "a")
    kind = f"{plural} {first if first in w.ARTICLES else ''}"
    return Entry(subject, f"{SUBJECT} {predicate}", kind, family=kinds.head_noun(subject))


def genericskb(path: Path) -> Iterator[Entry | None]:
    """GenericsKB-Best.tsv, or a headerless sample of term, sentence and score."""
    for row in fields(path):
        if row[0].upper() != "SOURCE" or row[1].upper() != "TERM":
            term, sentence = (row[0], row[1]) if len(row) == 3 else (row[1], row[3])
            yield _generic(term, sentence.replace(" (part)", "").strip())


def _generic(term: str, sentence: str) -> Entry | None:
    if _BROKEN.search(sentence) or not term.strip():
        return None
    words = tidy(sentence).rstrip(".").split()
    start = int(w.bare(words[0]) in w.ARTICLES) if words else 0
    end = start + len(term.split())
    named = " ".join(words[start:end]).lower()
    if not named.startswith(term.lower()[: max(len(term) - 2, 2)]) or named.endswith((",", "'s")):
        return None
    predicate = words[end:]
    noun = predicate[1] if len(predicate) == 2 and predicate[0] == "is" else ""
    if w.is_countable(noun) and not w.can_be(noun, "ADJ") and "VBN" not in w.verb_tags(noun):
        predicate.insert(1, "a kind of")
    return _entry(lower_first(" ".join(words[:end])), " ".join(predicate))


def worldtree(path: Path) -> Iterator[Entry | None]:
    for fact in json.loads(path.read_text(encoding="utf-8-sig")).values():
        yield _fact(tidy(fact))


def _fact(fact: str) -> Entry | None:
    words = fact.split()
    if _BROKEN.search(fact) or not words or words[0] in w.SUBORDINATORS | w.PREPOSITIONS:
        return None
    for end in range(1, min(len(words), _MAX_SUBJECT_WORDS + 1)):
        word, subject = words[end], " ".join(words[:end])
        agrees = ("VB" if kinds.is_plural(subject) else "VBZ") in w.verb_tags(word)
        if not w.is_closed(words[end - 1]) and (
            word in w.AUXILIARIES or (agrees and w.is_surely_verb(word))
        ):
            noun = phrases.as_noun(subject)
            return _entry(noun, " ".join(words[end:])) if noun else None
    return None
