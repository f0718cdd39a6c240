"""Shape a short answer into the phrase that a gap needs. None means that it cannot be done."""

import re
from collections.abc import Callable
from itertools import takewhile

from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.kinds import (
    can_be_verb,
    first_after_adverbs,
    head_noun,
    is_adjective,
    is_clause,
    is_gerund,
    is_noun_compound,
    is_verb,
)
from veraguard.trainer.data.english.words import bare

Shape = Callable[[str], str | None]

_PLACE_ADVERBS = w.word_set(
    "outside inside outdoors indoors everywhere anywhere somewhere nowhere underground underwater "
    "upstairs downstairs downtown abroad here there away up down next north south east west"
)
_ON = w.word_set(
    "table desk shelf floor ground wall street road highway beach farm roof bed couch chair stage "
    "counter surface island planet earth moon internet television bus train plane airplane boat "
    "ship map sidewalk bridge mountain hill plate page ceiling coast porch lawn land paper"
)
_AT = w.word_set(
    "home work school party store shop market supermarket mall airport station restaurant bar "
    "concert wedding funeral game meeting zoo university college church event night noon bank"
)
_BARE_PLACES = w.word_set("home work school college space bed town jail prison church heaven hell")
_UNIQUE = w.word_set("sun moon sky ground atmosphere environment internet world truth future")
_NO_ARTICLE = _BARE_PLACES | w.word_set(
    "care place part order front ball line track sense contact control advantage touch progress "
    "notice business class today tomorrow yesterday night love tennis football basketball"
)


def _inflected(phrase: str, tag: str) -> str:
    """Inflect the leading verb, and one that "and" joins to it."""
    words = phrase.split()
    start = words.index(first_after_adverbs(phrase))
    old_tags = w.verb_tags(words[start])
    for index in range(start, len(words)):
        joined = words[index - 1] == "and" and w.is_surely_verb(words[index])
        if index == start or (joined and old_tags & w.verb_tags(words[index])):
            words[index] = w.inflect(words[index], tag)
    return " ".join(words)


def _with_articles(verb_phrase: str) -> str:
    """Short answers are often clipped: "cross road" becomes "cross a road"."""
    words = verb_phrase.split()
    if len(words) > 5 or w.is_adverb(words[0]):
        return verb_phrase
    for start in range(len(words) - 1, 0, -1):
        if start > 1 and words[start - 1] not in w.PREPOSITIONS - {"by", "of"}:
            continue
        run = list(takewhile(lambda word: word.islower() and not w.is_closed(word), words[start:]))
        if not run or run[0] in w.QUESTION_WORDS or run[-1] in _NO_ARTICLE or "'" in "".join(run):
            continue
        infinitive = words[start - 1] == "to" and "VB" in w.verb_tags(run[0])
        nominal = w.is_countable(run[-1]) and not w.can_be(run[-1], "ADJ")
        modified = all(w.can_be(word, "ADJ") or w.is_countable(word) for word in run[:-1])
        adverb = any(w.can_be(word, "ADV") and not w.can_be(word, "NOUN") for word in run)
        if nominal and modified and not (infinitive or adverb or any(map(w.is_surely_verb, run))):
            words.insert(start, "the" if run[-1] in _UNIQUE else w.indefinite_article(run[0]))
    return " ".join(words)


def as_verb(phrase: str) -> str | None:
    """ "to eat", "eating" or "eats" as "eat"."""
    phrase = phrase.removeprefix("to ").strip()
    if can_be_verb(phrase):
        return _with_articles(phrase)
    first = first_after_adverbs(phrase)
    has_object = re.match(r"\w+ (up|out|down|off|an?|the) ", phrase)
    finite = w.verb_tags(first) & {"VBZ", "VBD"} and (w.is_surely_verb(first) or has_object)
    if finite and " " not in phrase and w.can_be(first, "ADJ"):
        return None
    if (finite or (is_gerund(phrase) and not is_noun_compound(phrase))) and not is_clause(phrase):
        return _with_articles(_inflected(phrase, "VB"))
    return None


def as_form(phrase: str, tag: str) -> str | None:
    verb = as_verb(phrase)
    if verb and verb.startswith("not ") and tag in ("VBZ", "VBD") and verb.split()[1] != "be":
        return f"{w.inflect('do', tag)} {verb}"
    return verb and _inflected(verb, tag)


def as_gerund(phrase: str) -> str | None:
    return as_form(phrase, "VBG")


def as_noun(phrase: str, article: str = "a") -> str | None:
    """A noun phrase with the article that it needs; a verb becomes a gerund."""
    first = bare(phrase.split()[0])
    if is_verb(phrase.removeprefix("to ")):
        return as_gerund(phrase)
    if first in w.PREPOSITIONS | w.AUXILIARIES - {"can"} | w.SUBORDINATORS or is_clause(phrase):
        return None
    if first in w.DETERMINERS | w.PRONOUNS or not phrase[0].islower() or first.endswith("'s"):
        return phrase
    if is_gerund(phrase) and not is_noun_compound(phrase):
        return phrase
    head = head_noun(phrase)
    finite = w.verb_tags(first) & {"VBZ", "VBD"} and w.is_surely_verb(first) and " " in phrase
    if not w.can_be(head, "NOUN") or (finite and "VBN" not in w.verb_tags(first)):
        return None
    if bare(head) in _UNIQUE:
        return f"the {phrase}"
    if not w.is_countable(head) or (phrase == head and w.is_gradable(head) and article == "a"):
        return phrase
    return f"{w.indefinite_article(first) if article == 'a' else article} {phrase}"


def as_complement(phrase: str) -> str | None:
    """What may follow "is"."""
    if is_clause(phrase):
        return f"that {phrase}"
    if is_adjective(phrase) or bare(phrase.split()[0]) in w.PREPOSITIONS | {"that", "when"}:
        return phrase
    return as_noun(phrase)


def as_place(phrase: str, preposition: str = "") -> str | None:
    first, head = bare(phrase.split()[0]), bare(head_noun(phrase))
    if first in w.PREPOSITIONS or phrase.startswith("next to"):
        return _with_articles(f"be {phrase}").removeprefix("be ")
    if first == "where" or (first in _PLACE_ADVERBS and first == head):
        return phrase
    if preposition == "to" and phrase == "home":
        return phrase
    noun = phrase if phrase in _BARE_PLACES else as_noun(phrase)
    if noun is None or (is_gerund(noun) and not is_noun_compound(noun) and " " in noun):
        return None
    if phrase.islower() and first not in w.DETERMINERS and not w.is_plural(head):
        if not w.is_known(head) or re.match(r"new (york|jersey|england)", phrase):
            noun = phrase.title()
        elif noun == phrase and phrase not in _BARE_PLACES and head not in w.MASS_NOUNS:
            noun = f"the {phrase}"
    return f"{preposition or ('on' if head in _ON else 'at' if head in _AT else 'in')} {noun}"


def as_time(phrase: str) -> str | None:
    first, head = bare(phrase.split()[0]), bare(head_noun(phrase))
    if first in w.PREPOSITIONS | w.SUBORDINATORS or w.is_adverb(phrase) or head == "ago":
        return phrase
    if is_clause(phrase) or (is_gerund(phrase) and " " in phrase) or is_adjective(phrase):
        return f"when {phrase}"
    if phrase.endswith(("a.m", "p.m", "AM", "PM")) or head in ("night", "noon", "midnight", "dawn"):
        return f"at {phrase}"
    if any(map(str.isdigit, phrase)) or phrase.istitle():
        is_date = head.endswith("day") or any(len(bare(x)) < 3 for x in phrase.split())
        return f"{'on' if is_date else 'in'} {phrase}"
    noun = as_noun(phrase, "the")
    return noun and f"during {noun}"


def as_reason(phrase: str) -> str | None:
    first = bare(phrase.split()[0])
    if first in ("because", "to", "for", "so", "since", "due") or phrase.startswith("in order"):
        return phrase
    if is_clause(phrase):
        return f"because {phrase}"
    if is_verb(phrase):
        return f"to {as_verb(phrase)}"
    noun = as_noun(phrase)
    return noun and f"because of {noun}"


def as_manner(phrase: str) -> str | None:
    words = phrase.split()
    if bare(words[0]) in w.PREPOSITIONS - {"to"} or all(map(w.is_adverb, words)):
        return phrase
    if is_verb(phrase) or is_gerund(phrase):
        gerund = as_gerund(phrase)
        return gerund and f"by {gerund}"
    noun = as_noun(phrase)
    return noun and f"with {noun}"


def as_is(phrase: str) -> str | None:
    return phrase
