"""Generates again until an answer passes, and otherwise picks the best one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from tenacity import AsyncRetrying, Retrying, retry_if_result, stop_after_attempt

from veraguard.formats.values import Checked, check_value
from veraguard.pipeline.conversation import Context
from veraguard.pipeline.settings import Settings


def best_of(
    generate: Callable[[Checked | None], object], guard: Settings, context: Context, retries: int
) -> Checked:
    """The first attempt without flags, or else the best of `retries + 1`.

    `generate` gets the attempt before, if any. Its own exceptions are not retried.
    """
    tried: list[Checked] = []

    def attempt() -> Checked:
        tried.append(check_value(guard, generate(tried[-1] if tried else None), context))
        return tried[-1]

    Retrying(**_policy(retries))(attempt)
    return min(tried, key=_badness)


async def abest_of(
    generate: Callable[[Checked | None], Awaitable[object]],
    guard: Settings,
    context: Context,
    retries: int,
) -> Checked:
    """`best_of`, with the model kept off the event loop."""
    tried: list[Checked] = []

    async def attempt() -> Checked:
        value = await generate(tried[-1] if tried else None)
        tried.append(await asyncio.to_thread(check_value, guard, value, context))
        return tried[-1]

    await AsyncRetrying(**_policy(retries))(attempt)
    return min(tried, key=_badness)


def _policy(retries: int) -> dict[str, Any]:
    return {
        "retry": retry_if_result(lambda checked: bool(checked.flagged)),
        "stop": stop_after_attempt(retries + 1),
        "retry_error_callback": lambda _: None,
    }


def _badness(checked: Checked) -> tuple[bool, int, float]:
    """Of those that still fit their schema, the fewest flags win, then the mildest worst one."""
    scores = [statement.score or 0.0 for statement in checked.flagged]
    return checked.broken is not None, len(scores), -min(scores, default=1.0)
