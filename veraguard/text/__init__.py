"""Split generated Markdown into statements, and put it together again without some of them."""

from veraguard.text.assembler import Assembler
from veraguard.text.segment import Segment
from veraguard.text.splitter import Splitter, split

__all__ = ["Assembler", "Segment", "Splitter", "split"]
