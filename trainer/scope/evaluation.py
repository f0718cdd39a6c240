"""How much of each kind of held-out sentence a scope model keeps."""

import random
from collections import defaultdict
from collections.abc import Sequence

from veraguard.model.scope import CLAIM, Scope
from veraguard.trainer.scope.disguise import beside, in_frame, in_list_item
from veraguard.trainer.scope.examples import Example

_LONG_WORDS = 16
_DISGUISED = 200


def slices(held_out: Sequence[Example]) -> dict[str, list[str]]:
    """Sentences by kind. Kinds that start with "claim" should stay in scope, and no others."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for text, label, source, true in held_out:
        if label != CLAIM:
            kinds[label].append(text)
            continue
        truth = {True: ", true", False: ", false", None: ""}[true]
        kinds[f"claim: {source}{truth}"].append(text)
        if len(text.split()) >= _LONG_WORDS:
            kinds[f"claim: any of {_LONG_WORDS} words or more"].append(text)

    rng = random.Random(0)
    nonsense = [each.text for each in held_out if each.label == CLAIM and each.true is False]
    others = kinds["specialist"] + kinds["opinion"] + kinds["advice"]
    for text in rng.sample(nonsense, min(_DISGUISED, len(nonsense))):
        kinds["claim: false, after a run-in title"].append(in_list_item(text, rng))
        kinds["claim: false, in a chatty frame"].append(in_frame(text, rng))
        if others:
            kinds["claim: false, as one clause"].append(beside(text, rng.choice(others), rng))
    return {kind: texts for kind, texts in sorted(kinds.items()) if texts}


def count_in_scope(scope: Scope, held_out: Sequence[Example]) -> dict[str, tuple[int, int]]:
    """For each kind, how many sentences stay in scope, and how many there are."""
    return {
        kind: (scope.reasons(texts).count(None), len(texts))
        for kind, texts in slices(held_out).items()
    }
