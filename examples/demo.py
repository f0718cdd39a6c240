"""Checks a model-written chat answer, into which three errors were put, with the real verifier."""

from pathlib import Path

from rich.console import Console

from veraguard import Guard

answer = Path(__file__).with_name("answer.md").read_text(encoding="utf-8")
report = Guard().check(answer)

console = Console()
console.print(report)
for statement in report.flagged:
    console.print(f"{statement.score:.2f}  {statement.text}", style="red", markup=False)
