"""Where the text is in each shape of answer, whole or streamed, and how checked text goes back.

The decorator, the proxy and the LangChain adapters are built on the names below.
"""

from veraguard.formats.attempts import abest_of, best_of
from veraguard.formats.content import Json, is_from, text_of
from veraguard.formats.data import DataResult, FieldStatement
from veraguard.formats.format import Format
from veraguard.formats.guard import Guard
from veraguard.formats.langchain_messages import MessageRelay, TextRelay, is_message
from veraguard.formats.langchain_runs import (
    Curtain,
    listeners_in,
    stream_using_config,
    using_config,
)
from veraguard.formats.langchain_structured import StructuredAnswer, with_echoes
from veraguard.formats.options import (
    GuardKeywords,
    OnReport,
    announce,
    check_on_report,
    check_retries,
    resolve_guard,
)
from veraguard.formats.providers import FORMATS, format_of, format_of_event
from veraguard.formats.redaction import Redactor
from veraguard.formats.relay import Relay
from veraguard.formats.streams import guard_stream, is_stream
from veraguard.formats.values import Checked, check_answer, check_value, redact_error

__all__ = [
    "FORMATS",
    "Checked",
    "Curtain",
    "DataResult",
    "FieldStatement",
    "Format",
    "Guard",
    "GuardKeywords",
    "Json",
    "MessageRelay",
    "OnReport",
    "Redactor",
    "Relay",
    "StructuredAnswer",
    "TextRelay",
    "abest_of",
    "announce",
    "best_of",
    "check_answer",
    "check_on_report",
    "check_retries",
    "check_value",
    "format_of",
    "format_of_event",
    "guard_stream",
    "is_from",
    "is_message",
    "is_stream",
    "listeners_in",
    "redact_error",
    "resolve_guard",
    "stream_using_config",
    "text_of",
    "using_config",
    "with_echoes",
]
