"""Generates again until an answer passes, and otherwise picks the best one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from veraguard.formats.values import Checked

Check = Callable[[Any], Checked]


def best_of(generate: Callable[[Checked | None], object], check: Check, retries: int) -> Checked:
    """The first attempt without flags, or else the best of `retries + 1`.

    `generate` gets the attempt before, if any. Its own exceptions are not retried.
    """
    tried = [check(generate(None))]
    while tried[-1].flagged and len(tried) <= retries:
        tried.append(check(generate(tried[-1])))
    return min(tried, key=_badness)


async def abest_of(
    generate: Callable[[Checked | None], Awaitable[object]], check: Check, retries: int
) -> Checked:
    """`best_of`, with the model kept off the event loop."""
    tried = [await asyncio.to_thread(check, await generate(None))]
    while tried[-1].flagged and len(tried) <= retries:
        tried.append(await asyncio.to_thread(check, await generate(tried[-1])))
    return min(tried, key=_badness)


def _badness(checked: Checked) -> tuple[bool, int, float]:
    """Of those that still fit their schema, the fewest flags win, then the mildest worst one."""
    scores = [statement.score or 0.0 for statement in checked.flagged]
    return checked.broken is not None, len(scores), -min(scores, default=1.0)
