"""Asks a chain again when its answer is flagged."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Unpack

from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue, StringPromptValue
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, RunnableSequence

from veraguard.errors import InputError
from veraguard.formats import (
    Checked,
    Curtain,
    Guard,
    GuardKeywords,
    OnReport,
    abest_of,
    best_of,
    check_answer,
    check_on_report,
    check_retries,
    is_message,
    resolve_guard,
)
from veraguard.integrations.langchain.flags import Flags, feedback_on, with_counts
from veraguard.pipeline.conversation import Conversation, as_conversation

_USUAL_KEYS = ("question", "input", "query", "messages")
_NAME = "ask_again"


def ask_again(
    chain: Runnable[Any, Any],
    guard: Guard | None = None,
    *,
    retries: int = 2,
    question_key: str | None = None,
    schema: Any = None,
    on_report: OnReport | None = None,
    **keywords: Unpack[GuardKeywords],
) -> Runnable[Any, Any]:
    """Wrap a chain or a model, so that it is asked again with the flagged sentences as feedback.

    The conversation is the context. When the tries run out, the guard's action applies to the
    attempt with the fewest flags. Only that answer is streamed, once it has been checked.

    Args:
        chain: Takes a string, messages or a dict, and returns a string, a message or
            structured output.
        guard: Or give `Guard`'s keywords instead.
        retries: How often to ask again.
        question_key: Where a dict input has the question, if that is not evident.
        schema: A type or JSON Schema that structured output must still fit after a drop.
            Pydantic models and dataclasses need none.
        on_report: Called with the `Report` on the chosen answer.
    """
    if not isinstance(chain, Runnable):
        raise InputError(f"chain must be a LangChain Runnable, not {type(chain).__name__}")
    resolved = resolve_guard(guard, keywords)
    check_retries(retries)
    check_on_report(on_report)

    def check(question: _Question) -> Callable[[Any], Checked]:
        return partial(check_answer, resolved, context=question.context_in(chain), schema=schema)

    def run(input: Any, config: RunnableConfig) -> Any:
        question, curtain = _Question(input, question_key), Curtain()

        def generate(previous: Checked | None) -> Any:
            return curtain.behind(chain.invoke)(question.after(previous), config)

        best = best_of(generate, check(question), retries)
        answer = with_counts(Flags(on_report, _NAME, config).conclude(best), best.reports)
        curtain.show(answer)
        return answer

    async def arun(input: Any, config: RunnableConfig) -> Any:
        question, curtain = _Question(input, question_key), Curtain()

        async def generate(previous: Checked | None) -> Any:
            return await curtain.behind(chain.ainvoke)(question.after(previous), config)

        best = await abest_of(generate, check(question), retries)
        answer = with_counts(await Flags(on_report, _NAME, config).aconclude(best), best.reports)
        curtain.show(answer)
        return answer

    # A lambda runs each input of a batch on its own, which `with_retry` does not.
    return RunnableLambda(run, afunc=arun, name=_NAME)


class _Question:
    """The part of a chain's input that the user wrote."""

    def __init__(self, input: Any, key: str | None) -> None:
        self._input = input
        self._key = _key_in(input, key) if isinstance(input, Mapping) else None
        asked = input if self._key is None else input[self._key]
        if isinstance(asked, StringPromptValue):
            asked = asked.text
        if not isinstance(asked, str | list | tuple | PromptValue):
            raise InputError(f"the question must be text or messages, not {type(asked).__name__}")
        self._asked = asked if isinstance(asked, str) else convert_to_messages(asked)

    def context_in(self, chain: Runnable[Any, Any]) -> Conversation:
        """The chain's filled-in prompt if it starts with one, or else the input's messages."""
        prompt = chain.first if isinstance(chain, RunnableSequence) else None
        values = {} if self._key is None else self._input
        if isinstance(prompt, BasePromptTemplate):
            values = values or dict.fromkeys(prompt.input_variables[:1], self._asked)
            if values.keys() >= set(prompt.input_variables):
                return as_conversation(prompt.format_prompt(**values))
        lists = (v for key, v in values.items() if key != self._key and isinstance(v, list))
        history = [each for items in lists for each in items if is_message(each)]
        return Conversation(as_conversation(history).turns + as_conversation(self._asked).turns)

    def after(self, previous: Checked | None) -> Any:
        """The input for the next attempt, in the shape of the original."""
        if previous is None:
            return self._input
        feedback = feedback_on(previous.flagged)
        answer = "\n\n".join(report.source for report in previous.reports)
        asked = (
            f"{self._asked}\n\n{feedback}"
            if isinstance(self._asked, str)
            else [*self._asked, AIMessage(answer), HumanMessage(feedback)]
        )
        return asked if self._key is None else {**self._input, self._key: asked}


def _key_in(input: Mapping[str, Any], key: str | None) -> str:
    candidates = [key] if key is not None else list(input) if len(input) == 1 else _USUAL_KEYS
    found = [each for each in candidates if each in input]
    if len(found) != 1:
        raise InputError(
            f"set question_key to the key that holds the question: one of {list(input)}"
        )
    return found[0]
