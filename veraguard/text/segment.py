"""What the splitter hands to the guard and to the assembler."""

from dataclasses import dataclass, field
from typing import NamedTuple

QUOTE = ">"


class Container(NamedTuple):
    """A block quote or a list item. Its position in the source tells it from its siblings."""

    position: int
    column: int
    marker: str  # QUOTE, or a bullet or number with the spaces after it

    @property
    def is_symbol(self) -> bool:
        """Whether the bullet is one that Markdown does not know, such as an emoji."""
        return not self.marker.isascii()


class Mark(NamedTuple):
    """An opening quote, bracket, tag or run of emphasis, which may outlive its sentence."""

    position: int
    opener: str


class Layout(NamedTuple):
    """Where a segment sits in the text: all that is needed to close the hole it would leave."""

    gap: str = ""  # the source since the previous segment: whitespace and container markers
    block: int = 0  # where the paragraph, heading, table or other block starts
    containers: tuple[Container, ...] = ()
    inherits: tuple[Mark, ...] = ()  # marks that earlier sentences left open
    closes: tuple[tuple[Mark, str], ...] = ()  # those that end here, with their closers
    leaves: tuple[Mark, ...] = ()  # marks still open at the end
    is_label: bool = False  # a bold label, which stays only if something under it stays
    pictures: tuple[str, ...] = ()  # the images in a sentence, which stay if it goes
    about: str = ""  # the first cell of a table cell's row, or the key of a JSON string
    field: str = ""  # "cell" or "json" inside a table cell or JSON string, a text of its own
    field_start: int = -1  # where that starts
    in_array: bool = False  # whether the JSON string is an item of an array


@dataclass(frozen=True)
class Segment:
    """One statement, with `text == source[start:end]`.

    `plain` is what a model should see. `reason` is None for a declarative English sentence, and
    otherwise says why there is nothing to score.
    """

    start: int
    end: int
    text: str
    plain: str
    reason: str | None
    layout: Layout = field(default=Layout(), repr=False)
