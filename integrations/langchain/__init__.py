"""Guards for LangChain: a chat model, an output parser, agent middleware, and asking again."""

from veraguard.errors import require

require("langchain", "langchain", "langchain_core")

from veraguard.integrations.langchain.flags import ImplausibleOutputError  # noqa: E402
from veraguard.integrations.langchain.middleware import GuardMiddleware  # noqa: E402
from veraguard.integrations.langchain.model import GuardedChatModel  # noqa: E402
from veraguard.integrations.langchain.parser import GuardParser  # noqa: E402
from veraguard.integrations.langchain.retry import ask_again  # noqa: E402

__all__ = [
    "GuardMiddleware",
    "GuardParser",
    "GuardedChatModel",
    "ImplausibleOutputError",
    "ask_again",
]
