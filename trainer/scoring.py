"""Scores statement groups with any verifier."""

from collections.abc import Sequence

import numpy as np

from veraguard.trainer.data.groups import Group
from veraguard.trainer.metrics import Floats, Scored
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.verifier import Verifier

# Beyond this, a score is 1 to the precision of a double.
_MAX_LOGIT = 37.0


def logits_of(verifier: Verifier, claims: Sequence[Claim]) -> Floats:
    """Calibrated logits. A statement over the verifier's token limit gets NaN."""
    scores = np.array([each.score for each in verifier.assess(claims)], dtype=np.float64)
    with np.errstate(divide="ignore"):
        logits: Floats = np.log(scores) - np.log1p(-scores)
    return logits.clip(-_MAX_LOGIT, _MAX_LOGIT)


def claims_of(groups: Sequence[Group]) -> list[Claim]:
    return [Claim(text, group.context) for group in groups for text in group.statements]


def as_scored(groups: Sequence[Group], logits: Floats) -> Scored:
    labels = np.array([label for group in groups for label in group.labels], dtype=np.bool_)
    return Scored(logits, labels, np.array([len(g.labels) for g in groups], dtype=np.int64))


def score_groups(verifier: Verifier, groups: Sequence[Group]) -> Scored:
    """Leaves out each group that has a statement over the token limit."""
    scored = as_scored(groups, logits_of(verifier, claims_of(groups)))
    whole = scored.per_group(np.isnan(scored.logits)) == 0
    rows = np.repeat(whole, scored.sizes)
    return Scored(scored.logits[rows], scored.labels[rows], scored.sizes[whole])
