"""A guarded LangChain chain. Put your own chat model in place of the scripted one."""

from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from veraguard import Guard
from veraguard.integrations.langchain import GuardedChatModel, GuardParser, ask_again

DRAFT = "Ice melts in the sun. Fish ride bicycles to school. Rain makes the ground wet."
CORRECTED = "Ice melts in the sun. Fish swim in water. Rain makes the ground wet."


def main() -> None:
    guard = Guard(action="drop")
    prompt = ChatPromptTemplate([("user", "{question}")])
    question = {"question": "What happens in nature?"}
    model = FakeListChatModel(responses=[DRAFT])

    print("Streamed, a sentence at a time:")
    for chunk in (prompt | GuardedChatModel(model, guard)).stream(question):
        if chunk.text:
            print(" ", repr(chunk.text))

    print("The report:")
    report = (prompt | model | GuardParser(guard, output="report")).invoke(question)
    for statement in report.statements:
        print(f"  {statement.verdict:<12} {statement.text}")

    print("Asking again:")
    learner = prompt | FakeListChatModel(responses=[DRAFT, CORRECTED]) | StrOutputParser()
    print(" ", ask_again(learner, guard).invoke(question))


if __name__ == "__main__":
    main()
