"""An answer as text for a terminal."""

from rich.text import Text

from veraguard.knowledge.results import Answer, most_probable
from veraguard.terminal import printable


def for_terminal(answer: Answer) -> Text:
    """One line a pass: its score, its fate, its statement and its choice. A star if it won."""
    question, decider = answer.question, answer.decider

    def line(label: str, text: str, probabilities: list[float], decides: bool, style: str) -> Text:
        choice = f"{most_probable(question, probabilities)} {max(probabilities):.0%}"
        return Text.assemble(
            (f"{'*' if decides else ' '} {label:<13}{printable(text)}", style),
            (f" [{printable(choice)}]", "dim"),
        )

    lines = [
        Text(printable(f"{question.context} {question.text}".strip()), "bold"),
        line("", "(no knowledge)", answer.without_knowledge, decider is None, ""),
    ]
    for index, each in enumerate(answer.statements):
        score = "long" if each.score is None else f"{each.score:.2f}"
        fate, style = ("kept", "green") if each.kept else ("dropped", "red")
        lines.append(
            line(f"{score} {fate}", each.text, each.probabilities, index == decider, style)
        )
    wrong = question.answer not in (None, answer.option)
    verdict = answer.option + (f" (expected: {question.answer})" if wrong else "")
    return Text("\n").join([*lines, Text(printable(f"Answer: {verdict}"), "bold")])
