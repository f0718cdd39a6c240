"""A guarded LangChain agent. Put your own chat model in place of the scripted one."""

from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from veraguard import Report
from veraguard.integrations.langchain import GuardMiddleware


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools: Any, **kwargs: Any) -> Self:
        return self


def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"Rain in {city}."


def show_flags(report: Report) -> None:
    for statement in report.flagged:
        print(f"flagged ({statement.score:.2f}): {statement.text}")


def main() -> None:
    call = {"name": "weather", "args": {"city": "Oslo"}, "id": "1"}
    answer = "Yes, take one. Umbrellas keep people dry. People wear umbrellas on their feet."
    model = ScriptedModel(responses=[AIMessage("", tool_calls=[call]), AIMessage(answer)])
    guard = GuardMiddleware(action="drop", on_report=show_flags)
    agent = create_agent(model, [weather], middleware=[guard])

    question = {"messages": [("user", "Do I need an umbrella in Oslo?")]}
    for message, _ in agent.stream(question, stream_mode="messages"):
        if message.text:
            print(f"{message.type}: {message.text}")


if __name__ == "__main__":
    main()
