"""Checks three model-written answers, each with one error put in, with the real verifier."""

from rich.console import Console

from veraguard import Guard

EXCHANGES = {
    "A bad step": (
        "I dropped my phone in the sink. What should I do?",
        "1. Take it out of the water and turn it off.\n"
        "2. Wipe it with a soft cloth.\n"
        "3. Dry your phone in the microwave.\n"
        "4. Leave the phone in an airy place for a day to dry.",
    ),
    "A wrong list item": (
        "Which animals can fly?",
        "Animals that can fly:\n- Eagles\n- Cows\n- Butterflies",
    ),
    "A mistaken belief": (
        "My friend says fish live in trees. Is she right?",
        "Fish live in water. Fish live in trees.",
    ),
}

guard, console = Guard(action="drop"), Console(markup=False, highlight=False)
for title, (question, answer) in EXCHANGES.items():
    report = guard.check(answer, context=question)
    console.rule(title)
    console.print(question, style="bold")
    console.print(report)
    console.print(f"\nWhat is left:\n{report.text}\n")
