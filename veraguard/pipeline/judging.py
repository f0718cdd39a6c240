"""From segments to scores: scope, each sentence's context, and the verifier."""

from collections.abc import Sequence

from veraguard.pipeline.discourse import Discourse
from veraguard.pipeline.settings import Settings
from veraguard.text import Segment
from veraguard.verifiers.claims import Assessment, Claim


def judge(guard: Settings, work: Sequence[tuple[Discourse, Segment]]) -> list[Assessment]:
    """A score, or a reason for having none, for each segment. Each text's must come in order."""
    wanted = [text for discourse, segment in work for text in discourse.to_read(segment)]
    readings = guard.verifier.read(wanted)
    questions = [discourse.frame(segment, readings) for discourse, segment in work]
    scored = iter(guard.verifier.assess([each for each in questions if isinstance(each, Claim)]))
    return [next(scored) if isinstance(each, Claim) else each for each in questions]
