"""How a scope model reads the sentences that were held out of its training."""

from collections import defaultdict
from collections.abc import Sequence

from veraguard.model.scope import Scope
from veraguard.pipeline.scope import reason_to_skip, role_of
from veraguard.trainer.scope.examples import Example
from veraguard.verifiers.claims import Reading


def outcomes(scope: Scope, held_out: Sequence[Example]) -> dict[str, list[bool]]:
    """For each kind, whether its sentences are judged; for each role, whether they get it."""
    found: dict[str, list[bool]] = defaultdict(list)
    for example, result in zip(held_out, scope.read([e.text for e in held_out]), strict=True):
        reading = Reading(*result)
        if example.label in reading.roles:
            found[f"read as {example.label}"].append(role_of(reading) == example.label)
        else:
            truth = {True: ", true", False: ", false", None: ""}[example.true]
            found[f"judged: {example.label}{truth}"].append(reason_to_skip(reading) is None)
    return dict(sorted(found.items()))
