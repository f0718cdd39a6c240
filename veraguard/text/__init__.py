"""Split generated Markdown into statements, and put it together again without some of them."""

# For the package's own use, so there is no __all__.
from veraguard.text.assembler import Assembler as Assembler
from veraguard.text.segment import Segment as Segment
from veraguard.text.splitter import Splitter as Splitter
from veraguard.text.splitter import split as split
from veraguard.text.tags import check_reasoning_tags as check_reasoning_tags
