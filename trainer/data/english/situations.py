"""Gaps for two formulaic kinds of question: PIQA's goals and SocialIQA's prompts."""

import re

from veraguard.trainer.data.english import kinds, phrases
from veraguard.trainer.data.english import words as w
from veraguard.trainer.data.english.gaps import Gap
from veraguard.trainer.data.english.phrases import Shape
from veraguard.trainer.data.english.questions import find_gap
from veraguard.trainer.data.english.surface import lower_first

_HOW_TO = re.compile(
    r"(?:how (?:to|(?:do|can|would|should|could|does) (?:you|i|one|we))|(?:in order )?to"
    r"|(?:what(?: is|'s) )?(?:the |an? )?(?:\w+ ){0,2}way to) (.+)",
    re.I,
)


def goal_gap(goal: str, solutions: list[str]) -> Gap | None:
    """A goal is a task, an unfinished sentence, a question or the name of a thing."""
    goal = goal.rstrip(" .?:!")
    if not goal or not all(solutions):
        return None
    how_to = _HOW_TO.fullmatch(goal)
    if re.search(r"\b(you|can|should|will|to|by|is|use|must|could|with|need)$", goal) and (
        not goal.lower().startswith(("how", "what", "where"))
    ):
        return Gap(goal, "")
    if how_to or (" " in goal and goal[0].isupper() and kinds.can_be_verb(goal.lower())):
        task = how_to[1] if how_to else goal
        task = task.lower() if sum(map(str.istitle, task.split())) > 2 else lower_first(task)
        task = re.sub(r"\bmy\b", "your", task).rstrip(",")
        if not re.search(r"\b[Ii]\b", task) and kinds.can_be_verb(task):
            return Gap(f"To {task},", "", _as_instruction)
        return None
    if w.bare(goal.split()[0]) in w.QUESTION_WORDS:
        return find_gap(goal) if all(len(s.split()) <= 8 for s in solutions) else None
    if len(goal.split()) <= 3 and not kinds.is_verb(goal.lower()):
        thing = phrases.as_noun(goal.lower())
        return Gap(thing, "", _as_ability) if thing else None
    if kinds.can_be_verb(goal):
        return Gap(f"To {goal.rstrip(',')},", "", _as_instruction)
    return Gap(goal, "") if goal.endswith(",") else None


def _as_instruction(solution: str) -> str | None:
    solution = re.sub(r"^to [^,.]+, ", "", solution)  # The goal, said again.
    first = w.bare(solution.split()[0])
    if first == "by" or kinds.is_gerund(solution):
        return phrases.as_verb(solution.removeprefix("by "))
    opens = first in w.SUBORDINATORS | w.PREPOSITIONS and "," in solution
    if opens or "VB" in w.verb_tags(first) or w.is_adverb(first) or kinds.is_clause(solution):
        return solution
    noun = phrases.as_noun(solution) if w.is_known(first) else None
    return noun and f"use {noun}"


def _as_ability(solution: str) -> str | None:
    if w.bare(solution.split()[0]) in w.MODALS:
        return solution
    first, _, rest = solution.partition(" ")
    if "VBZ" in w.verb_tags(first):
        solution = f"{w.verb_lemma(first)} {rest}".strip()
    verb = phrases.as_verb(solution)
    return verb and f"can {verb}"


def as_feeling(answer: str) -> str | None:
    """What may follow "feels"."""
    answer = re.sub(
        r"^(?:(?:he|she|they) )?(?:would |will )?(?:feels?|felt|be|is|are) ", "", answer
    )
    if answer.startswith(("like ", "as if ", "as though ", "that ")):
        return None if kinds.is_verb(answer.partition(" ")[2]) else answer
    if kinds.is_adjective(answer):
        return answer
    return (
        f"like {answer}" if answer.startswith(("a ", "an ")) and phrases.as_noun(answer) else None
    )


def as_trait(answer: str) -> str | None:
    """What may follow "is"."""
    answer = re.sub(r"^(?:as|like|(?:he|she) is|is) (?!if|though)", "", answer)
    if kinds.is_adjective(answer):
        return answer
    described = answer.startswith(("a ", "an ", "someone ")) or answer.endswith(" person")
    return phrases.as_noun(answer) if described else None


def as_action(answer: str) -> str | None:
    """What may follow "wants to"."""
    answer = re.sub(r"^(?:(?:he|she|they) )?(?:will |would )?(?:(?:want|need)\w* to )?", "", answer)
    answer = re.sub(r" (next|as a result|before this)$", "", answer)
    if not answer or (kinds.is_adjective(answer) and not kinds.can_be_verb(answer)):
        return None
    return phrases.as_verb(answer)


def _as_motive(answer: str) -> str | None:
    if answer.startswith(("because ", "so ")) or kinds.is_clause(answer):
        return phrases.as_reason(answer)
    action = as_action(answer)
    return action and f"to {action}"


# The question, the start of the statement, and the shape of the answer.
_SOCIAL: tuple[tuple[str, str, Shape], ...] = (
    (r"what (?:will|would|does) (.+) want to do\b.*", "Next, {} will want to", as_action),
    (r"how would you describe (.+?)(?: as a person)?", "This shows that {} is", as_trait),
    (
        r"how (?:would|will|does|did) (.+) feel(?: after\w*| as a .*)?",
        "Then {} would feel",
        as_feeling,
    ),
    (r"why did (.+?) (?:want to )?do (?:this|that)", "{} did this", _as_motive),
    (r"what (?:does|did) (.+) need to do before\b.*", "Before this, {} needed to", as_action),
    (r"what will happen to (.+?)(?: next| after\w*)?", "As a result, {} will", as_action),
)


def social_gap(question: str) -> Gap | None:
    for pattern, start, shape in _SOCIAL:
        if match := re.fullmatch(pattern, question.rstrip(" ?."), re.I):
            person = "the others" if match[1].lower() == "others" else match[1]
            start = start.replace("{} is", "{} are") if person == "the others" else start
            return Gap(start.format(person), "", shape)
    return find_gap(question)
