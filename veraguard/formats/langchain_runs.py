"""Keeps the model calls inside a guard out of LangGraph's and LangChain's live streams.

`stream_mode="messages"` and `astream_events` listen to every model through callbacks, so they would
show raw tokens before any check. Nothing here imports LangChain unless the program has.
"""

import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CellType, FunctionType
from typing import Any
from uuid import uuid4

from veraguard.formats.clients import is_from_client
from veraguard.formats.content import is_from
from veraguard.formats.langchain_messages import is_ai_message
from veraguard.pipeline.streams import aclose_source, close_source

_CONFIG_MODULE = "langchain_core.runnables.config"
_NO_STREAM_TAG = "nostream"
_HARMLESS_EVENTS = ("on_custom_event", "on_tool_", "on_retriever_")


def listeners_in(config: object) -> list[Any]:
    """The callback handlers in a run's config that stream to the user. Tracers are not those."""
    callbacks = config.get("callbacks") if isinstance(config, dict) else None
    if is_from(callbacks, "langchain_core.callbacks"):
        callbacks = getattr(callbacks, "handlers", None)
    handlers = callbacks if isinstance(callbacks, list) else []
    return [each for each in handlers if hasattr(each, "tap_output_iter")]


@contextmanager
def using_config(config: Any) -> Iterator[None]:
    """Make `config` the one that LangChain calls inherit."""
    current = sys.modules[_CONFIG_MODULE].var_child_runnable_config
    token = current.set(config)
    try:
        yield
    finally:
        current.reset(token)


def stream_using_config(config: Any, source: Any) -> Any:
    """A stream, sync or async, whose source runs under `config`, while its reader does not."""

    def steps() -> Generator[Any, None, Any]:
        try:
            while True:
                with using_config(config):
                    item = next(source)
                yield item
        except StopIteration as end:
            return end.value
        finally:
            close_source(source)

    async def asteps() -> AsyncIterator[Any]:
        try:
            while True:
                with using_config(config):
                    item = await anext(source)
                yield item
        except StopAsyncIteration:
            return
        finally:
            await aclose_source(source)

    return asteps() if isinstance(source, AsyncIterator) else steps()


class Curtain:
    """Hides one guarded call's models from the listeners, and then shows them the checked answer.

    Run the call through `behind`, and give its checked result to `show` or `show_stream`. Where
    nobody listens, none of them changes anything.
    """

    def __init__(self) -> None:
        self.model_run: dict[str, Any] | None = None  # how the last hidden model was started
        self._listeners: list[Any] = []
        current = getattr(sys.modules.get(_CONFIG_MODULE), "var_child_runnable_config", None)
        self._config = self._muted(current.get()) if current else None

    def behind(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, with the listeners muted in every config that it inherits or is given."""
        if _CONFIG_MODULE not in sys.modules:
            return function
        function = self._with_muted_closure(function)

        def call(*args: Any, **kwargs: Any) -> Any:
            given = [self._muted(each) for each in args]
            named = {name: self._muted(each) for name, each in kwargs.items()}
            if not self._listeners:
                return function(*args, **kwargs)
            with using_config(self._config):
                return self._keep_hidden(function(*given, **named))

        return call

    def show(self, value: Any, *, in_graph: bool = True) -> None:
        """Stream the text or message in `value` as the output of the hidden model.

        Without `in_graph`, LangGraph gets the message only once its node returns it.
        """
        if isinstance(value, dict):
            value = value.get("raw") or value.get("messages")
            value = value[-1] if isinstance(value, list) and value else value
        for each in value if isinstance(value, list) else [value]:
            with self._replay(in_graph) as send:
                send(each)

    def show_stream(self, source: Any) -> Any:
        """A stream that also sends each checked piece to the listeners."""

        def steps() -> Generator[Any, None, Any]:
            with self._replay() as send:
                try:
                    while True:
                        yield send(next(source))
                except StopIteration as end:
                    return end.value
                finally:
                    close_source(source)

        async def asteps() -> AsyncIterator[Any]:
            with self._replay() as send:
                try:
                    async for item in source:
                        yield send(item)
                finally:
                    await aclose_source(source)

        if not (self._listeners and _is_plain_stream(source)):
            return source
        return asteps() if isinstance(source, AsyncIterator) else steps()

    def _muted(self, config: Any) -> Any:
        if not (listeners := listeners_in(config)):
            return config
        self._listeners += [each for each in listeners if each not in self._listeners]

        def mute(handlers: list[Any]) -> list[Any]:
            return [_Muted(each, self) if each in listeners else each for each in handlers]

        if isinstance(config["callbacks"], list):
            return {**config, "callbacks": mute(config["callbacks"])}
        manager = config["callbacks"].copy()
        manager.handlers = mute(manager.handlers)
        manager.inheritable_handlers = mute(manager.inheritable_handlers)
        return {**config, "callbacks": manager}

    def _with_muted_closure(self, function: Any) -> Any:
        """A function that is defined inside a node can use that node's `config` directly."""
        if not (self._listeners and isinstance(function, FunctionType) and function.__closure__):
            return function
        cells = list(function.__closure__)
        for index, cell in enumerate(cells):
            with suppress(ValueError):  # a variable that has no value yet
                if listeners_in(cell.cell_contents):
                    cells[index] = CellType(self._muted(cell.cell_contents))
        code, defaults = function.__code__, function.__defaults__
        copy = FunctionType(code, function.__globals__, None, defaults, tuple(cells))
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy

    def _keep_hidden(self, result: Any) -> Any:
        """Coroutines and generators call their model only later."""

        async def awaited(pending: Awaitable[Any]) -> Any:
            with using_config(self._config):
                return self._keep_hidden(await pending)

        if inspect.isawaitable(result):
            return awaited(result)
        return stream_using_config(self._config, result) if _is_plain_stream(result) else result

    @contextmanager
    def _replay(self, in_graph: bool = True) -> Iterator[Callable[[Any], Any]]:
        """A model run for the listeners alone. It starts with the first piece that is sent."""
        runs: list[Any] = []
        chunks: list[Any] = []

        def send(piece: Any) -> Any:
            if self.model_run and (isinstance(piece, str) or is_ai_message(piece)):
                runs[:] = runs or self._start_run(self.model_run, in_graph)
                chunks.append(_as_chunk(piece, chunks[0].message.id if chunks else str(uuid4())))
                runs[0].on_llm_new_token(chunks[-1].text, chunk=chunks[-1])
            return piece

        try:
            yield send
        finally:
            if runs:
                runs[0].on_llm_end(_as_result(chunks))

    def _start_run(self, hidden: dict[str, Any], in_graph: bool) -> Any:
        from langchain_core.callbacks import CallbackManager

        manager = CallbackManager(
            self._listeners,
            parent_run_id=getattr((self._config or {}).get("callbacks"), "parent_run_id", None),
            tags=[*hidden["tags"], *([] if in_graph else [_NO_STREAM_TAG])],
            metadata=hidden["metadata"],
        )
        # The prompt is left out: on a retry, it quotes the rejected answer.
        return manager.on_chat_model_start(hidden["serialized"], [[]], name=hidden.get("name"))


@dataclass(frozen=True)
class _Muted:
    """Stands in for a listener, which still hears of tools, retrievers and custom events."""

    listener: Any
    curtain: Curtain = field(compare=False)

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self.curtain.model_run = {**run, "serialized": serialized}

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("_", "tap_")):
            raise AttributeError(name)
        if name.startswith("on_") and not name.startswith(_HARMLESS_EVENTS):
            return lambda *args, **kwargs: None
        return getattr(self.listener, name)


def _is_plain_stream(value: object) -> bool:
    return isinstance(value, Iterator | AsyncIterator) and not is_from_client(value)


def _as_chunk(piece: Any, new_id: str) -> Any:
    from langchain_core.messages import AIMessageChunk
    from langchain_core.outputs import ChatGenerationChunk

    if isinstance(piece, str):
        return ChatGenerationChunk(message=AIMessageChunk(content=piece, id=new_id))
    # LangGraph sends a node's message again unless it knows the id.
    piece.id = piece.id or new_id
    if not isinstance(piece, AIMessageChunk):
        piece = AIMessageChunk(**{**dict(piece), "type": "AIMessageChunk"}, chunk_position="last")
    return ChatGenerationChunk(message=piece)


def _as_result(chunks: list[Any]) -> Any:
    from langchain_core.language_models.chat_models import generate_from_stream
    from langchain_core.outputs import LLMResult

    return LLMResult(generations=[[*generate_from_stream(iter(chunks)).generations]])
