"""Wraps each kind of function in one of the same kind."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from typing import Any, TypeVar, Unpack, overload

from veraguard.errors import ImplausibleError, InputError
from veraguard.formats import (
    Checked,
    Curtain,
    Guard,
    GuardKeywords,
    OnReport,
    abest_of,
    announce,
    best_of,
    check_on_report,
    check_retries,
    check_value,
    guard_stream,
    is_stream,
    resolve_guard,
)
from veraguard.pipeline.conversation import Context, Conversation, as_conversation, as_conversations
from veraguard.pipeline.report import Report
from veraguard.pipeline.streams import aclose_source, close_source

Function = TypeVar("Function", bound=Callable[..., Any])
_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]

# The argument in which the Anthropic and OpenAI clients take the system prompt of a conversation.
_SYSTEM = {"messages": "system", "input": "instructions"}

_NO_STREAM_RETRIES = (
    "retries cannot be used with a stream, since text that was sent cannot be taken back; "
    "return the whole answer, or leave retries out"
)


@overload
def guarded(
    guard: Guard | None = None,
    *,
    context: str | None = None,
    on_report: OnReport | None = None,
    retries: int = 0,
    feedback: str | None = None,
    **keywords: Unpack[GuardKeywords],
) -> Callable[[Function], Function]: ...
@overload
def guarded(guard: Function, /) -> Function: ...
def guarded(
    guard: Any = None,
    *,
    context: str | None = None,
    on_report: OnReport | None = None,
    retries: int = 0,
    feedback: str | None = None,
    **keywords: Unpack[GuardKeywords],
) -> Any:
    """Guard the text that a function returns or yields, keeping its type.

    Use it bare, with a `Guard`, or with `Guard`'s keywords.

    Args:
        context: The name of the argument that holds the user's question, or the conversation.
        on_report: Called with the `Report` on each answer. Without it, "flag" logs a warning.
        retries: How often to call the function again while something is flagged. After that,
            the action applies to the attempt with the fewest flags.
        feedback: The name of the argument that gets, on a retry, the sentences flagged last time.
    """
    function = guard if callable(guard) or isinstance(guard, classmethod) else None
    resolved = resolve_guard(None if function is not None else guard, keywords)
    check_on_report(on_report)
    check_retries(retries)
    if feedback is not None and not retries:
        raise InputError("feedback is passed on a retry, so it needs retries of 1 or more")

    def decorate(target: Any) -> Any:
        if isinstance(target, staticmethod | classmethod):
            return type(target)(decorate(target.__func__))
        return _wrap(_Guarded(target, resolved, context, on_report, retries, feedback))

    return decorate if function is None else decorate(function)


class _Guarded:
    """A function with its options. It holds no state of any call."""

    def __init__(
        self,
        function: Callable[..., Any],
        guard: Guard,
        context: str | None,
        on_report: OnReport | None,
        retries: int,
        feedback: str | None,
    ) -> None:
        self.function, self.retries = function, retries
        self._guard, self._on_report = guard, on_report
        self._context, self._feedback = context, feedback
        self._name = f"{getattr(function, '__qualname__', type(function).__name__)}()"
        if context is not None or feedback is not None:
            self._signature = inspect.signature(function)
            self._check_argument("context", context)
            self._check_argument("feedback", feedback)

    def call(self, args: _Args, kwargs: _Kwargs) -> Any:
        context, curtain = self._context_of(args, kwargs), Curtain()
        attempt = functools.partial(self._generate, curtain.behind(self.function), args, kwargs)
        first = attempt(None)
        # Clients wrap their async methods in plain functions.
        if inspect.isawaitable(first):
            return self._acall(first, attempt, context, curtain)
        if is_stream(first):
            if self.retries and isinstance(first, Iterator):
                close_source(first)
            return self._stream(first, context, curtain)

        def generate(previous: Checked | None) -> Any:
            return first if previous is None else attempt(previous)

        check = functools.partial(check_value, self._guard, context=context)
        return self._conclude(best_of(generate, check, self.retries), curtain)

    async def _acall(
        self,
        started: Awaitable[Any],
        attempt: Callable[[Checked], Awaitable[Any]],
        context: Context,
        curtain: Curtain,
    ) -> Any:
        first = await started
        if is_stream(first):
            if self.retries:
                await aclose_source(first)
            return self._stream(first, context, curtain)

        async def generate(previous: Checked | None) -> Any:
            return first if previous is None else await attempt(previous)

        check = functools.partial(check_value, self._guard, context=context)
        return self._conclude(await abest_of(generate, check, self.retries), curtain)

    def _generate(
        self, function: Callable[..., Any], args: _Args, kwargs: _Kwargs, previous: Checked | None
    ) -> Any:
        if self._feedback is None:
            return function(*args, **kwargs)
        name, parameter = self._feedback, self._signature.parameters.get(self._feedback)
        bound = self._signature.bind_partial(*args, **kwargs)
        sentences = [each.text for each in previous.flagged] if previous else []
        if parameter is None:
            return function(*args, **({**kwargs, name: sentences} if previous else kwargs))
        if previous or (name not in bound.arguments and parameter.default is parameter.empty):
            bound.arguments[name] = sentences
        return function(*bound.args, **bound.kwargs)

    def _stream(self, source: Any, context: Context, curtain: Curtain) -> Any:
        if self.retries:
            raise InputError(_NO_STREAM_RETRIES)
        return curtain.show_stream(guard_stream(self._guard, source, context, self._announce))

    def _conclude(self, checked: Checked, curtain: Curtain) -> Any:
        self._announce(checked.reports)
        if checked.refusal:
            raise ImplausibleError(checked.refusal)
        curtain.show(checked.value)
        return checked.value

    def _announce(self, reports: list[Report]) -> None:
        announce(reports, self._on_report, self._name)

    def _context_of(self, args: _Args, kwargs: _Kwargs) -> Context:
        if self._context is None:
            return None
        arguments = kwargs
        if self._context in self._signature.parameters:
            bound = self._signature.bind_partial(*args, **kwargs)
            bound.apply_defaults()
            arguments = {**kwargs, **bound.arguments}
        said, system = arguments.get(self._context), arguments.get(_SYSTEM.get(self._context, ""))
        if isinstance(system, str | list):
            turns = as_conversation([("system", system)]).turns + as_conversation(said).turns
            return Conversation(turns)
        if not isinstance(said, list | tuple):
            return as_conversation(said)
        as_conversations(said, len(said))  # a bad one is refused before the model is called
        return list(said)  # the function may append its answer to the original

    def _check_argument(self, option: str, name: str | None) -> None:
        parameters = self._signature.parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if name is None or name in parameters or (takes_any and str(name).isidentifier()):
            return
        raise InputError(
            f"{option} must name an argument of {self._name} "
            f"({', '.join(parameters) or 'it has none'}), not {name!r}"
        )


def _wrap(target: _Guarded) -> Any:
    def plain(*args: Any, **kwargs: Any) -> Any:
        return target.call(args, kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await target.call(args, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from target.call(args, kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        async with aclosing(target.call(args, kwargs)) as items:
            async for item in items:
                yield item

    function = target.function
    wrapper: Callable[..., Any] = coroutine if inspect.iscoroutinefunction(function) else plain
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        if target.retries:
            raise InputError(_NO_STREAM_RETRIES)
        wrapper = generator if inspect.isgeneratorfunction(function) else async_generator
    return functools.wraps(function)(wrapper)
