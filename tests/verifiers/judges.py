"""A scripted OpenAI-compatible server that plays the judge."""

import json
import math
import random
from contextlib import contextmanager

from tests.integrations.server_helpers import scripted


def said(text, *positions, finish_reason="stop"):
    """A reply. Each position is a token, or a dict of probabilities that starts with the token."""
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    content = []
    for position in positions:
        shares = {position: 1} if isinstance(position, str) else position
        listed = [{"token": token, "logprob": math.log(share)} for token, share in shares.items()]
        content.append(listed[0] | {"top_logprobs": listed})
    return {"choices": [choice | {"logprobs": {"content": content} if content else None}]}


def refusal(message, param=None, status=400):
    return {"error": {"message": message, "param": param}}, status


def asked(body):
    """The statement and context that a request holds."""
    (message,) = body["messages"]
    (line,) = (each for each in message["content"].split("\n") if each.startswith("{"))
    return json.loads(line)


@contextmanager
def judging(answer):
    """Yield a server that replies with `answer(body)`: a body, or a body, status and headers."""

    def script(reply):
        found = answer(json.loads(reply.body))
        reply.whole(*found if isinstance(found, tuple) else [found])

    with scripted(script) as server:
        yield server


def labelled(count=400):
    """Statements that end in a logit, and labels that are true as often as that logit says."""
    rng = random.Random(0)
    logits = [rng.gauss(0, 2) for _ in range(count)]
    labels = [rng.random() < 1 / (1 + math.exp(-each)) for each in logits]
    return [f"Box {each:.4f}" for each in logits], labels


def overconfident(statement):
    """The score of a judge whose logits are twice too large, and lean towards yes by 3."""
    return 1 / (1 + math.exp(-(2 * float(statement.split()[-1]) + 3)))
