"""More wrong options, from the answers that a small language model finds unlikely."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from veraguard.errors import InputError
from veraguard.trainer.data.build import Build
from veraguard.trainer.data.conversion import needs_rewriting
from veraguard.trainer.data.english.surface import fingerprint
from veraguard.trainer.data.english.words import ARTICLES, is_known
from veraguard.trainer.data.grouping import Converter, group_of
from veraguard.trainer.data.groups import Group
from veraguard.trainer.data.items import Item
from veraguard.trainer.data.manifest import SetInfo, Split

NAME = "falsehoods"
SAMPLES, KEPT, MAX_PROBABILITY = 50, 3, 0.15
# Sets with short answers to open questions. SciQ would make the result non-commercial.
SETS = (
    "openbookqa",
    "arc_easy",
    "arc_challenge",
    "ai2_science_elementary",
    "ai2_science_middle",
    "commonsenseqa",
    "qasc",
)

# Takes a question, a number of samples and a seed; gives answers with their probabilities.
Sampler = Callable[[str, int, int], dict[str, float]]


def add_falsehoods(build: Build, sample: Sampler, model_name: str, questions: int) -> None:
    """Write the set "falsehoods", from train questions of the sets that `build` has just made."""
    names = [name for name in SETS if name in build.training_items]
    if not names:
        raise InputError(f"Falsehoods need one of these sets to be built too: {', '.join(SETS)}.")
    items = [item for name in names for item in build.training_items[name] if needs_rewriting(item)]
    items = random.Random(build.seed).sample(items, min(questions, len(items)))
    left_out: Counter[str] = Counter()

    def groups() -> Iterator[tuple[Split, Group]]:
        for number, item in enumerate(items, start=1):
            answers = sample(item.question, SAMPLES, build.seed + number)
            group = falsehood_group(item, answers, build.converter, build.ledger.is_held_out)
            if group:
                yield "train", group
            else:
                left_out["no usable answer"] += 1
            if number % 100 == 0:
                build.announce(f"{NAME}: {number:,} of {len(items):,} questions")

    sources = [build.manifest.sets[name] for name in names]
    info = SetInfo(
        role="seen",
        boolean=False,
        licence=f"as {', '.join(names)}, and the terms of {model_name}",
        commercial_use=all(source.commercial_use for source in sources),
        counts={},
        seed=build.seed,
        made_by=model_name,
    )
    build.add(NAME, info, groups(), left_out)


def falsehood_group(
    item: Item, answers: dict[str, float], converter: Converter, barred: Callable[[str], bool]
) -> Group | None:
    """The right answer against the three least probable of the usable answers under 0.15."""
    right = item.options[item.answer or 0]
    taken = set(fingerprint(right).split()) - ARTICLES
    # The least probable samples are often misspelt, or are the right answer in other words.
    wrong = [
        answer
        for answer in sorted(answers, key=answers.__getitem__)
        if answers[answer] < MAX_PROBABILITY
        and all(map(is_known, answer.split()))
        and taken.isdisjoint(fingerprint(answer).split())
    ]
    # Twice as many as are needed, since some will not fit the sentence.
    asked = replace(item, options=(right, *wrong[: 2 * KEPT]), answer=0)
    group = group_of(asked, converter([asked], False)[0], NAME)
    falses = [text for text in group.distractors if not barred(text)] if group else []
    return replace(group, distractors=tuple(falses[:KEPT])) if group and falses else None
