"""From segments to scores: scope, each sentence's context, the verifier and a second opinion."""

from collections.abc import Sequence

from veraguard.pipeline.discourse import Discourse, Question
from veraguard.pipeline.settings import Settings
from veraguard.text import Segment
from veraguard.verifiers.claims import Assessment
from veraguard.verifiers.verifier import Verifier

# Scores outside these are left to the first verifier. The upper one bounds how much is sent on.
DOUBTFUL = (0.02, 0.8)


def judge(guard: Settings, work: Sequence[tuple[Discourse, Segment]]) -> list[Assessment]:
    """A score, or a reason for having none, for each segment. Each text's must come in order."""
    wanted = [text for discourse, segment in work for text in discourse.to_read(segment)]
    readings = guard.verifier.read(wanted)
    framed = [discourse.frame(segment, readings) for discourse, segment in work]
    questions = [each for each in framed if isinstance(each, Question)]
    found = guard.verifier.assess([each.claim for each in questions])
    if guard.second_opinion is not None:
        found = _reconsider(guard.second_opinion, questions, found, guard.threshold)
    scored = iter(found)
    return [next(scored) if isinstance(each, Question) else each for each in framed]


def is_doubtful(score: float, threshold: float) -> bool:
    """Whether a score goes to the second opinion. One next to the threshold always does."""
    return min(DOUBTFUL[0], threshold / 2) <= score < max(DOUBTFUL[1], (1 + threshold) / 2)


def _reconsider(
    second: Verifier, questions: list[Question], first: list[Assessment], threshold: float
) -> list[Assessment]:
    doubted = {
        index: each.score
        for index, each in enumerate(first)
        if each.score is not None and is_doubtful(each.score, threshold)
    }
    settled = list(first)
    opinions = second.assess([questions[index].in_full for index in doubted])
    for (index, score), opinion in zip(doubted.items(), opinions, strict=True):
        if opinion.score is not None:
            settled[index] = opinion._replace(decided_by=second.name)
        elif score >= threshold:  # With no answer, a flag stands and a doubt stays open.
            settled[index] = opinion
    return settled
