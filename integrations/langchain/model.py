"""A chat model that gives out only the checked text of another."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Unpack

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, ensure_config
from langchain_core.tools import StructuredTool
from pydantic import ConfigDict

from veraguard.errors import InputError
from veraguard.formats import (
    Checked,
    Curtain,
    Guard,
    GuardKeywords,
    MessageRelay,
    OnReport,
    StructuredAnswer,
    check_on_report,
    check_value,
    is_from,
    resolve_guard,
    stream_using_config,
    using_config,
)
from veraguard.integrations.langchain.flags import METADATA_KEY, Flags, with_counts
from veraguard.integrations.langchain.retry import ask_again
from veraguard.pipeline.streams import aclose_source, close_source

_NAME = "GuardedChatModel"
_SCHEMA_KEYS = ("schema", "parameters", "input_schema")
_INHERITED = ("callbacks", "tags", "metadata", "name", "profile", "output_version", "verbose")


class GuardedChatModel(BaseChatModel):
    """Takes the place of a chat model, and streams its answer sentence by sentence once checked.

    Callbacks, traces and LangGraph see one model run, which holds only checked text. The messages
    that the model is given are the context.

    Args:
        model: A chat model, with or without bound tools.
        guard: Or give `Guard`'s keywords instead.
        on_report: Called with the `Report` on each answer. Without it, "flag" logs a warning.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    wrapped: BaseChatModel
    wrapped_kwargs: dict[str, Any]
    guard: Guard
    on_report: OnReport | None = None
    streaming: bool = False
    # Set where an agent asks for structured output: the tools whose calls hold it, if any.
    answer_tools: list[str] | None = None

    def __init__(
        self,
        model: Runnable[Any, Any],
        guard: Guard | None = None,
        *,
        on_report: OnReport | None = None,
        **keywords: Unpack[GuardKeywords],
    ) -> None:
        check_on_report(on_report)
        wrapped, kwargs = _unbind(model)
        can_stream = wrapped._should_stream(async_api=False, **{**kwargs, "stream": True})
        fields: dict[str, Any] = {
            **{name: getattr(wrapped, name) for name in _INHERITED},
            **({"streaming": True} if getattr(wrapped, "streaming", None) is True else {}),
            "disable_streaming": wrapped.disable_streaming if can_stream else True,
            "cache": False,  # the wrapped model has its own, whose answers are checked each time
            "wrapped": wrapped,
            "wrapped_kwargs": kwargs,
            "guard": resolve_guard(guard, keywords),
            "on_report": on_report,
        }
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return self.wrapped._llm_type

    @property
    def _identifying_params(self) -> Any:
        return self.wrapped._identifying_params

    @property
    def model_name(self) -> str | None:
        """The wrapped model's name, by which agents pick a strategy for structured output."""
        return self._get_ls_params().get("ls_model_name")  # type: ignore[no-any-return]

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> Any:
        return self.wrapped._get_ls_params(stop, **kwargs)

    def _requires_finish_signal(self) -> bool:
        return self.wrapped._requires_finish_signal()

    def _combine_llm_outputs(self, llm_outputs: list[Any], /) -> dict[str, Any]:
        return self.wrapped._combine_llm_outputs(llm_outputs)

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, Any]:
        """Bind tools as the wrapped model does. Their calls are passed on unchecked."""
        # An agent's `ToolStrategy` asks for its response by way of tools that have no function.
        plain = (each for each in tools if type(each) is StructuredTool)
        answer_tools = [each.name for each in plain if not (each.func or each.coroutine)]
        has_format = "response_format" in kwargs
        is_openai = is_from(self.wrapped, "langchain_openai")
        if has_format and is_openai and not getattr(self.wrapped, "use_responses_api", False):
            kwargs.setdefault("strict", True)  # as an agent does for a model of that class
        wrapped, bound = _unbind(self.wrapped.bind_tools(tools, **kwargs))
        fields: dict[str, Any] = {"wrapped": wrapped}
        if answer_tools or has_format:
            fields |= {"answer_tools": answer_tools, "disable_streaming": True}
        return self.model_copy(update=fields).bind(**bound)

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Runnable[Any, Any]:
        """The wrapped model's structured output, checked field by field and given out whole."""
        chain = self.wrapped.with_structured_output(schema, **kwargs)
        if isinstance(schema, dict):  # a JSON Schema, bare or in a provider's envelope
            schema = schema.get("json_schema") or schema.get("function") or schema
            schema = next((schema[key] for key in _SCHEMA_KEYS if key in schema), schema)
        return ask_again(chain, self.guard, retries=0, schema=schema, on_report=self.on_report)

    # LangChain does not hand a call's config to `_stream`, which needs it to send the flags.

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with using_config(_inheritable(config)):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with using_config(_inheritable(config)):
            return await super().ainvoke(input, config, **kwargs)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return stream_using_config(_inheritable(config), super().stream(input, config, **kwargs))

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return stream_using_config(_inheritable(config), super().astream(input, config, **kwargs))

    # The wrapped model is called below its callbacks, so that its tokens are not counted twice.

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raw = self._call(self.wrapped._generate_with_cache, messages, stop, kwargs)
        result: ChatResult = self._flags().conclude(self._check(raw, messages))
        return result

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        raw = await self._call(self.wrapped._agenerate_with_cache, messages, stop, kwargs)
        checked = await asyncio.to_thread(self._check, raw, messages)
        result: ChatResult = await self._flags().aconclude(checked)
        return result

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        def chunks() -> Iterator[BaseMessage]:
            if self.wrapped.rate_limiter:
                self.wrapped.rate_limiter.acquire()
            source = self._call(self.wrapped._stream, messages, stop, kwargs)
            try:
                yield from map(_message_in, source)
            finally:
                close_source(source)
            yield AIMessageChunk(content="", chunk_position="last")

        relay = MessageRelay(self.guard, messages)
        for chunk in self._flags().stream(relay, chunks()):
            yield _generation_of(chunk, relay)

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        async def chunks() -> AsyncIterator[BaseMessage]:
            if self.wrapped.rate_limiter:
                await self.wrapped.rate_limiter.aacquire()
            source = self._call(self.wrapped._astream, messages, stop, kwargs)
            try:
                async for each in source:
                    yield _message_in(each)
            finally:
                await aclose_source(source)
            yield AIMessageChunk(content="", chunk_position="last")

        relay = MessageRelay(self.guard, messages)
        async for chunk in self._flags().astream(relay, chunks()):
            yield _generation_of(chunk, relay)

    def _call(self, method: Any, messages: list[BaseMessage], stop: Any, kwargs: Any) -> Any:
        # The wrapped model may itself call another.
        return Curtain().behind(method)(messages, **{"stop": stop, **self.wrapped_kwargs, **kwargs})

    def _flags(self) -> Flags:
        return Flags(self.on_report, _NAME, own_callbacks=self.callbacks)

    def _check(self, result: ChatResult, context: list[BaseMessage]) -> Checked:
        tools, answers = self.answer_tools, [each.message for each in result.generations]
        values = answers if tools is None else [StructuredAnswer(a, None, tools) for a in answers]
        checked = check_value(self.guard, values, context)
        if checked.refusal:
            return checked
        answers = checked.value if tools is None else [each.message for each in checked.value]
        generations = [
            ChatGeneration(
                message=with_counts(new, [report]),
                # The message's metadata has a copy of this, from which a drop has been removed.
                generation_info={
                    key: new.response_metadata[key]
                    for key in (old.generation_info or {}).keys() & new.response_metadata.keys()
                },
            )
            for old, new, report in zip(result.generations, answers, checked.reports, strict=True)
        ]
        return checked._replace(value=result.model_copy(update={"generations": generations}))


def _unbind(model: object) -> tuple[BaseChatModel, dict[str, Any]]:
    """A chat model, and the arguments that were bound to it."""
    if isinstance(model, BaseChatModel):
        return model, {}
    if isinstance(model, RunnableBinding) and not (model.config or model.config_factories):
        wrapped, kwargs = _unbind(model.bound)
        return wrapped, {**kwargs, **model.kwargs}
    raise InputError(
        f"model must be a LangChain chat model, not {type(model).__name__}; wrap the model first, "
        "and add with_config, with_retry, with_fallbacks or a chain to the result"
    )


def _inheritable(config: RunnableConfig | None) -> dict[str, Any]:
    return {k: v for k, v in ensure_config(config).items() if k not in ("run_id", "run_name")}


def _message_in(chunk: ChatGenerationChunk) -> BaseMessage:
    """A chunk's message with all that came beside it. The last chunk is one of our own."""
    metadata = {**(chunk.generation_info or {}), **chunk.message.response_metadata}
    metadata.pop(METADATA_KEY, None)  # another guard's counts would be added to ours
    return chunk.message.model_copy(update={"response_metadata": metadata, "chunk_position": None})


def _generation_of(chunk: Any, relay: MessageRelay) -> ChatGenerationChunk:
    is_last = getattr(chunk, "chunk_position", None) == "last"
    return ChatGenerationChunk(message=with_counts(chunk, relay.reports) if is_last else chunk)
