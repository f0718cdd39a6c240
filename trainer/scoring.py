"""Scores statement groups with any verifier."""

from collections.abc import Sequence

import numpy as np

from veraguard.trainer.data.groups import Group
from veraguard.trainer.metrics import Floats, Scored
from veraguard.verifiers.claims import Assessment, Claim
from veraguard.verifiers.scale import logit
from veraguard.verifiers.verifier import Verifier


def logits_of(verifier: Verifier, claims: Sequence[Claim]) -> Floats:
    """The logit of each score. A statement that the verifier cannot score gets NaN."""
    return _logits(verifier.assess(claims))


def _logits(assessments: Sequence[Assessment]) -> Floats:
    scores = (each.score for each in assessments)
    return np.array([np.nan if each is None else logit(each) for each in scores], dtype=np.float64)


def claims_of(groups: Sequence[Group]) -> list[Claim]:
    return [Claim(text, group.context) for group in groups for text in group.statements]


def as_scored(groups: Sequence[Group], logits: Floats) -> Scored:
    labels = np.array([label for group in groups for label in group.labels], dtype=np.bool_)
    return Scored(logits, labels, np.array([len(g.labels) for g in groups], dtype=np.int64))


def score_groups(verifier: Verifier, groups: Sequence[Group]) -> Scored:
    """Leaves out each group that has a statement without a score, such as one that is too long."""
    assessments = verifier.assess(claims_of(groups))
    scored = as_scored(groups, _logits(assessments))
    unread = np.array([each.reason == "unreadable" for each in assessments], dtype=np.bool_)
    unreadable = int(np.count_nonzero(scored.per_group(unread)))
    whole = scored.per_group(np.isnan(scored.logits)) == 0
    rows = np.repeat(whole, scored.sizes)
    return Scored(scored.logits[rows], scored.labels[rows], scored.sizes[whole], unreadable)
