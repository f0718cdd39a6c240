"""Scores statement groups with any verifier."""

from collections.abc import Sequence

import numpy as np

from veraguard.trainer.data.groups import Group
from veraguard.trainer.metrics import Floats, Scored
from veraguard.verifiers.claims import Claim
from veraguard.verifiers.scale import logit
from veraguard.verifiers.verifier import Verifier


def logits_of(verifier: Verifier, claims: Sequence[Claim]) -> Floats:
    """The logit of each score. A statement that the verifier cannot score gets NaN."""
    scores = (each.score for each in verifier.assess(claims))
    return np.array([np.nan if each is None else logit(each) for each in scores], dtype=np.float64)


def claims_of(groups: Sequence[Group]) -> list[Claim]:
    return [Claim(text, group.context) for group in groups for text in group.statements]


def as_scored(groups: Sequence[Group], logits: Floats) -> Scored:
    labels = np.array([label for group in groups for label in group.labels], dtype=np.bool_)
    return Scored(logits, labels, np.array([len(g.labels) for g in groups], dtype=np.int64))


def score_groups(verifier: Verifier, groups: Sequence[Group]) -> Scored:
    """Leaves out each group that has a statement without a score, such as one that is too long."""
    scored = as_scored(groups, logits_of(verifier, claims_of(groups)))
    whole = scored.per_group(np.isnan(scored.logits)) == 0
    rows = np.repeat(whole, scored.sizes)
    return Scored(scored.logits[rows], scored.labels[rows], scored.sizes[whole])
