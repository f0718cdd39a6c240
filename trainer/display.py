"""An evaluation as a Markdown table and as a reliability diagram."""

from collections.abc import Sequence
from pathlib import Path

from veraguard.errors import InputError, summarise
from veraguard.trainer.evaluation import Evaluation

HEADINGS = {
    "accuracy": "accuracy",
    "choice_accuracy": "choosing",
    "statement_accuracy": "alone",
    "balanced_accuracy": "alone, balanced",
    "auroc": "AUROC",
    "average_precision": "avg. precision",
    "ece": "ECE",
}


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it reads in a terminal too."""
    cells = [[_plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def evaluation_table(evaluation: Evaluation) -> str:
    results = evaluation.sets | {
        f"{role} ({len(each.sets)} sets)": each for role, each in evaluation.paper_groups.items()
    }
    rows = [
        [name, str(each.groups), *(str(each.measures.get(key, "-")) for key in HEADINGS)]
        for name, each in results.items()
    ]
    notes = ["Percentages, with 95% bootstrap intervals over groups."] + [
        f"{_plain(name)}: {count} groups {cause} were left out."
        for name, each in evaluation.sets.items()
        for count, cause in (
            (each.too_long, "over the model's token limit"),
            (each.unreadable, "with a reply that was neither yes nor no"),
        )
        if count
    ]
    return markdown_table(["set", "groups", *HEADINGS.values()], rows) + "\n\n" + "\n".join(notes)


def draw_reliability(evaluation: Evaluation, path: Path) -> None:
    """One curve for each of the paper's groups, and one for each set outside them."""
    from matplotlib.figure import Figure

    grouped = {name for each in evaluation.paper_groups.values() for name in each.sets}
    others = {name: each for name, each in evaluation.sets.items() if name not in grouped}
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect calibration")
    for name, result in (evaluation.paper_groups | others).items():
        label = f"{Path(name).name} (ECE {result.measures['ece'].value:.1%})".replace("$", r"\$")
        axes.plot(*zip(*result.reliability, strict=True), marker="o", label=label)
    axes.set(xlabel="mean score", ylabel="share of true statements", aspect="equal")
    axes.legend(loc="upper left", fontsize="small")
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {summarise(error)}") from error


def _plain(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text).replace("|", r"\|")
