"""A tuning as text for a terminal, and as a plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from veraguard.errors import InputError, summarise
from veraguard.terminal import printable
from veraguard.trainer.display import markdown_table
from veraguard.trainer.evaluation import Estimate
from veraguard.trainer.tuning.result import Mistake, Outcome, Rate, Recommendation, Tuning, Written
from veraguard.trainer.tuning.thresholds import percent

_SHOWN_CHARACTERS = 200


def as_text(tuning: Tuning) -> str:
    sections = [_overview(tuning), _curve(tuning), *_mistakes(tuning)]
    if tuning.recommendation:
        sections.append(_advice(tuning, tuning.model, tuning.recommendation))
    if written := tuning.written:
        sections += _comparison(tuning, written)
        if written.recommendation:
            sections.append(_advice(tuning, written.folder, written.recommendation))
    return printable("\n\n".join(sections + tuning.notes))


def draw(tuning: Tuning, path: Path) -> None:
    """Catches against false flags, with each threshold's intervals and the budget."""
    from matplotlib.figure import Figure

    def percentages(rates: Sequence[Rate]) -> tuple[list[float], list[list[float]]]:
        below = [100 * max(0, each.value - each.low) for each in rates]
        above = [100 * max(0, each.high - each.value) for each in rates]
        return [100 * each.value for each in rates], [below, above]

    x, x_errors = percentages([each.false_flags for each in tuning.curve])
    y, y_errors = percentages([each.caught for each in tuning.curve])
    figure = Figure(figsize=(6.5, 5), layout="constrained")
    axes = figure.subplots()
    label = "thresholds, with 95% intervals"
    axes.errorbar(x, y, y_errors, x_errors, marker="o", ecolor="lightgrey", label=label)
    budget = f"budget, {percent(tuning.budget)}"
    axes.axvline(100 * tuning.budget, color="grey", linestyle=":", label=budget)
    names: dict[tuple[float, float], list[str]] = {}
    for point, place in zip(tuning.curve, zip(x, y, strict=True), strict=True):
        names.setdefault(place, []).append(str(point.threshold))
        if tuning.recommendation and point.threshold == tuning.recommendation.threshold:
            label = f"recommended, {point.threshold}"
            axes.plot(*place, "*", color="C3", markersize=15, zorder=3, label=label)
    for place, (first, *others) in names.items():
        name = f"{first} to {others[-1]}" if others else first
        axes.annotate(name, place, xytext=(7, -11), textcoords="offset points", fontsize="small")
    axes.set_xlabel(f"false flags, % of {tuning.correct_rows:,} correct rows")
    axes.set_ylabel(f"caught, % of {tuning.errors:,} errors")
    axes.set_ylim(-5, 103)
    axes.legend(loc="lower right", fontsize="small")
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {summarise(error)}") from error


def _overview(tuning: Tuning) -> str:
    scores = "" if tuning.calibrated else " Its scores are not calibrated."
    lines = [
        f"{tuning.file}: {tuning.errors:,} errors and {tuning.correct_rows:,} correct rows, "
        f"checked by {tuning.model}{'' if tuning.scope else ' without scope'}.{scores}",
        tuning.reading,
    ]
    if unchecked := tuning.unchecked_errors:
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in unchecked.items())
        lines.append(f"Unchecked errors count as missed: {sum(unchecked.values()):,} ({reasons}).")
    if tuning.unchecked_correct_rows:
        lines.append(f"Unchecked correct rows: {tuning.unchecked_correct_rows:,}.")
    return "\n".join(lines)


def _curve(tuning: Tuning) -> str:
    best = tuning.recommendation.threshold if tuning.recommendation else None
    marks = (("now", tuning.threshold), ("recommended", best))
    rows = [
        [
            str(point.threshold),
            _rate(point.caught),
            _rate(point.false_flags),
            ", ".join(name for name, threshold in marks if threshold == point.threshold),
        ]
        for point in tuning.curve
    ]
    table = markdown_table(["threshold", "errors caught", "correct rows flagged", ""], rows)
    return f"{table}\nWith 95% intervals."


def _mistakes(tuning: Tuning) -> Iterator[str]:
    found = tuning.mistakes
    kinds = {
        f"Worst missed errors at {found.threshold}:": found.missed,
        f"Worst false flags at {found.threshold}:": found.falsely_flagged,
        "Unchecked errors:": found.unchecked,
    }
    for title, mistakes in kinds.items():
        if mistakes:
            yield "\n".join([title, *map(_mistake, mistakes)])


def _mistake(mistake: Mistake) -> str:
    verdict = mistake.reason if mistake.score is None else f"{mistake.score:.3f}"
    context = f" (after: {_one_line(mistake.context)})" if mistake.context else ""
    return f"  line {mistake.line} [{verdict}] {_one_line(mistake.text)}{context}"


def _advice(tuning: Tuning, model: str, found: Recommendation) -> str:
    return (
        f"For {model}, within {percent(tuning.budget)} false flags: threshold {found.threshold}\n"
        f"  On the rows that chose it (optimistic): {_outcome(found.same_rows)}\n"
        f"  Cross-validated, as for new rows:       {_outcome(found.cross_validated)}"
    )


def _comparison(tuning: Tuning, written: Written) -> list[str]:
    budget = percent(tuning.budget)
    names = {
        "caught": f"errors caught at {tuning.threshold}",
        "false_flags": f"correct rows flagged at {tuning.threshold}",
        "caught_within_budget": f"errors caught, tuned for {budget}",
        "false_flags_within_budget": f"correct rows flagged, tuned for {budget}",
        "auroc": "AUROC",
        "brier": "Brier score (lower is better)",
    }
    rows = [
        [names[key], str(each.before), str(each.after), _difference(each.difference)]
        for key, each in written.changes.items()
    ]
    if ranking := written.changes.get("auroc"):
        verdict = (
            "These rows do not show that training helped: the change in AUROC is within noise."
        )
        if ranking.difference.low > 0:
            verdict = "Training helped: it tells errors from correct rows better."
        elif ranking.difference.high < 0:
            verdict = f"Training made it worse. Keep {tuning.model}."
    else:
        verdict = "Calibration moves the scores but keeps their order, so it finds no new errors."
    return [
        f"Wrote {written.folder}, {written.method} on {written.fitted_statements:,} sentences. "
        f"On the {len(written.held_out_lines):,} rows held out, in percent:",
        markdown_table(["", "before", "after", "change"], rows),
        verdict,
    ]


def _outcome(found: Outcome) -> str:
    return f"caught {_rate(found.caught)}; false flags {_rate(found.false_flags)}"


def _rate(rate: Rate) -> str:
    return f"{rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%}), {rate.count:,} of {rate.of:,}"


def _difference(change: Estimate) -> str:
    return f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})"


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else line[:_SHOWN_CHARACTERS] + "..."
