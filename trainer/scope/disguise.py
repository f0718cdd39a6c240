"""Dresses sentences as chat models do, so that neither length nor manner gives a label away."""

import random
import re
from collections.abc import Sequence

from veraguard.trainer.scope.examples import Example

# A claim that is joined to one of these is still asserted. Inside a myth or a story it is not.
_ASSERTED = {"claim", "specialist", "advice", "opinion"}
_UNASSERTED = {"conversation", "fiction", "quotation", "hypothetical", "myth"}

_LINKS = (
    "Additionally,", "Also,", "However,", "For example,", "For instance,", "In general,",
    "Overall,", "In short,", "Of course,", "In fact,", "Finally,", "First,", "Next,", "Yes,", "No,",
    "Similarly,", "On the other hand,", "In summary,", "As a result,", "Typically,", "That said,",
    "Interestingly,", "Of course!", "And", "But", "So", "After all,", "In most cases,", "Note:",
)  # fmt: skip
_FRAMES = (
    "It is important to note that", "It's worth mentioning that", "Keep in mind that",
    "Remember that", "This is because", "One reason is that", "This means that",
    "As you may know,", "The short answer is that", "Another thing to consider is that",
    "While individual experiences vary,", "Although there are many factors involved,",
    "To answer your question,", "It is well known that", "Research shows that",
)  # fmt: skip
_TAILS = (
    "which is worth keeping in mind", "although the details can vary", "as mentioned above",
    "which can make a big difference", "depending on the circumstances", "among other things",
    "and this plays an important role", "which is one of the main reasons for it",
    "especially in the long run", "so it pays to plan ahead", "as many people have found",
)  # fmt: skip
_JOINTS = (", and ", "; ", ", but ", ", because ", ", since ", ", while ", ", although ", ", as ")
_TITLES = ("Key point", "Background", "Example", "Benefits", "Reason", "Step 2", "Summary", "Tip")


def disguise(examples: Sequence[Example], rng: random.Random) -> list[Example]:
    """The same examples, about a third of them with an opener, a title or a second clause."""
    others = [each for each in examples if each.label in _ASSERTED - {"claim"}]
    return [_dressed(example, others, rng) for example in examples]


def _in_list_item(text: str, rng: random.Random) -> str:
    """The sentence after a run-in title, mostly made of its own longer words."""
    words = re.findall(r"[^\W\d]{5,}", text)
    if not words or rng.random() < 0.25:
        return f"{rng.choice(_TITLES)}: {text}"
    title = rng.sample(words, min(len(words), rng.randint(1, 2)))
    return f"{rng.choice([' ', ' and ']).join(title)}: {text}"


def _in_frame(text: str, rng: random.Random) -> str:
    """The sentence between words that assert nothing of their own."""
    opening, tail = f"{rng.choice(_FRAMES)} ", f", {rng.choice(_TAILS)}"
    opening, tail = rng.choice([(opening, ""), ("", tail), (opening, tail)])
    return f"{opening}{text.rstrip('.!')}{tail}"


def _beside(text: str, other: str, rng: random.Random) -> str:
    """One sentence with both as its clauses, in either order."""
    return rng.choice(_JOINTS).join(each.rstrip(".!") for each in rng.sample([text, other], 2))


def _dressed(example: Example, others: Sequence[Example], rng: random.Random) -> Example:
    text, roll = example.text, rng.random()
    if example.label not in _ASSERTED | _UNASSERTED:
        return example
    if roll < 0.10:
        text = f"{rng.choice(_LINKS)} {text}"
    elif example.label not in _ASSERTED:
        return example
    elif roll < 0.22:
        text = _in_list_item(text, rng)
    elif roll < 0.30:
        text = _in_frame(text, rng)
    elif roll < 0.38 and others:
        text = _beside(text, rng.choice(others).text, rng)
    return example._replace(text=text)
