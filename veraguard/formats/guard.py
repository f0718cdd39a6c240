"""The public guard."""

from veraguard.pipeline.guard import TextGuard


class Guard(TextGuard):
    """Checks text with a verifier. One guard can serve many threads and streams at once.

    Args:
        verifier: The built-in one if left out.
        action: "flag" leaves the text alone, "drop" removes implausible statements, and "raise"
            raises `ImplausibleError`.
        threshold: A score below this is implausible.
        scope: Leave stories, quotations, suppositions and the like unchecked.
    """
