"""Turn an item into one statement per option, by rule."""

import re

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.gaps import Gap
from veraguard.trainer.data.english.questions import affirm, find_gap
from veraguard.trainer.data.english.situations import goal_gap, social_gap
from veraguard.trainer.data.english.surface import (
    lower_first,
    normalise,
    split_last_sentence,
    tidy,
    upper_first,
)
from veraguard.trainer.data.items import Item

# One statement per option; None where no grammatical one can be made.
Statements = list[str | None]

_BLANK = re.compile(r"_+|\[MASK\]|<mask>")
_REFERS_TO_OPTIONS = re.compile(r"\b(all|none|both|any|neither) of (the above|these)\b", re.I)
_ASKS_FOR_TRUTH = re.compile(
    r"^(which|what)\b.*\b(is|are) (\w+ ){0,2}(true|accurate|correct|a fact)\b"
    r"|^which (of \w+ )?(following )?(statement|sentence)s? (best |correctly )?describes",
    re.I,
)


def convert(item: Item, lenient: bool = False) -> Statements:
    """`lenient` also fills in the options that do not fit, provided that most do."""
    if item.form == "statement":
        return [with_context(item.context, option) for option in item.options]
    earlier, last = split_last_sentence(tidy(item.question))
    context = f"{item.context} {earlier}"
    if item.form == "yes_no":
        statement = affirm(last)
        return [statement and with_context(context, statement)]
    options = [_as_phrase(option, item) for option in item.options]
    if item.form == "goal":
        context, gap = "", goal_gap(tidy(item.question), options)
    elif item.form == "social":
        gap = social_gap(last)
    else:
        gap = _gap(last, options)
        if len(_BLANK.findall(earlier)) == 1:
            context, gap = item.context, _cloze(tidy(item.question))
    if gap is None:
        return [None] * len(options)
    fits = [bool(o) and gap.fits(o) and not _REFERS_TO_OPTIONS.search(o) for o in options]
    forced = lenient and 2 * sum(fits) >= len(fits)
    return [
        with_context(context, _filled(gap, option, context)) if fit or (forced and option) else None
        for option, fit in zip(options, fits, strict=True)
    ]


def needs_rewriting(item: Item) -> bool:
    """Whether the item is a true question, rather than a cloze, a continuation or a statement."""
    last = split_last_sentence(tidy(item.question))[1]
    if item.form == "yes_no":
        return affirm(last) != last.strip(" ?.!")
    asks = item.form in ("question", "goal", "social") and _is_question(last)
    return asks and not _BLANK.search(item.question)


def question_and_answer(item: Item) -> list[str]:
    """The fallback that keeps a benchmark whole."""
    question = upper_first(tidy(item.question))
    question += (
        "" if question.endswith((".", "?", "!", ":")) else "?" if _is_question(question) else "."
    )
    return [with_context(item.context, f"{question} {upper_first(o)}") or "" for o in item.options]


def with_context(context: str, statement: str) -> str | None:
    if not (statement := normalise(statement)):
        return None
    return f"{normalise(context)} {statement}".strip()


def _is_question(sentence: str) -> bool:
    return sentence.endswith("?") or bool(
        re.search(r"^(what|which|where|why|how|who)\b|\bwhat\W*$", sentence, re.I)
    )


def _as_phrase(option: str, item: Item) -> str:
    option = tidy(option).strip(" .;,?")
    if option.istitle() and all(map(w.is_known, option.split())) and option not in item.question:
        # Title case throughout is one writer's habit, unless every option is a name.
        option = option if all(o.istitle() for o in item.options) else option.lower()
    is_name = option.istitle() and (
        f" {option}" in f" {item.question}"
        or (
            all(map(str.istitle, item.options))
            and not all(map(w.is_known, item.options))
            and " " not in option
        )
    )
    if is_name and not option.startswith(("The ", "A ")):
        return option
    return lower_first(option, f"{item.context} {item.question}")


def _filled(gap: Gap, option: str, context: str) -> str:
    statement = gap.fill(option)
    if gap.shape is not phrases.as_is and f" {option}" in context:
        for article in ("a", "an"):  # The context has introduced it.
            statement = f" {statement}".replace(f" {article} {option}", f" the {option}").strip()
    return statement


def _cloze(text: str) -> Gap:
    before, after = _BLANK.split(text)
    return Gap(before, after)


def _gap(last: str, options: list[str]) -> Gap | None:
    blanks = len(_BLANK.findall(last))
    if blanks:
        return _cloze(last) if blanks == 1 else None
    if _ASKS_FOR_TRUTH.search(last):
        return Gap("", "", _only_clauses)
    if _is_question(last):
        if explained := re.match(r"(?:which|what)\b.* explains? why (.*?)\W*$", last, re.I):
            return Gap(explained[1], "", phrases.as_reason)
        if gap := find_gap(last):
            return gap
        if any(w.bare(word) in w.QUESTION_WORDS for word in last.split()) or not _is_open(last):
            return None
    if last.endswith((".", "!")) and not last.endswith("..") and not _is_open(last):
        return Gap(last, "", _only_clauses)
    if re.search(r"\b(these|following|this|which)\b[\w ]*:$", last):
        return None
    stem = last.rstrip(" .?:")
    unpunctuated = w.bare(stem.partition(" ")[0]) in ("if", "when", "as") and "," not in stem
    if unpunctuated and not _is_open(stem) and all(o and kinds.is_clause(o) for o in options):
        stem += ","
    return Gap(stem, "")


def _is_open(sentence: str) -> bool:
    """Whether the sentence breaks off, whatever punctuation follows."""
    last = w.bare(sentence.rpartition(" ")[2])
    return last in w.ARTICLES | w.BE | w.MODALS | w.PREPOSITIONS | {"be", "because"}


def _only_clauses(option: str) -> str | None:
    return option if kinds.is_clause(option) else None
