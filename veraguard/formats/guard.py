"""The public guard."""

import asyncio

from veraguard.formats.data import DataResult, Value
from veraguard.formats.values import check_data
from veraguard.pipeline.conversation import Context
from veraguard.pipeline.guard import TextGuard


class Guard(TextGuard):
    """Checks text with a verifier. One guard can serve many threads and streams at once.

    Args:
        verifier: The built-in one if left out.
        action: "flag" leaves the text alone, "drop" removes implausible statements, and "raise"
            raises `ImplausibleError`.
        threshold: A score below this is implausible.
        scope: Leave stories, quotations, suppositions and the like unchecked.
        second_opinion: A verifier that settles what the first is unsure of.
        reasoning_tags: More pairs of tags, opening and closing, whose content is left unchecked.
        starts_in_reasoning: The opening tag was in the prompt, so the text starts as reasoning.
    """

    def check_data(self, value: Value, context: Context = None) -> DataResult[Value]:
        """Check the sentences in a dict, list, dataclass or pydantic model, at any depth.

        `value` is not changed. Under "drop", a list loses a string that is emptied and a field
        keeps "". Raises `ImplausibleError` under "raise", and if a drop would break a schema.
        """
        return check_data(self, value, context)

    async def acheck_data(self, value: Value, context: Context = None) -> DataResult[Value]:
        """`check_data`, without blocking the event loop."""
        return await asyncio.to_thread(self.check_data, value, context)
