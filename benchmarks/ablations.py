"""The paper's ablations and its scaling curve, from short runs with several seeds.

Finished runs and their evaluations are kept in `--out`, so the command can be stopped and run
again.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

from veraguard import Verifier
from veraguard.errors import VeraguardError
from veraguard.trainer import evaluation, load_recipe, train
from veraguard.trainer.display import markdown_table
from veraguard.trainer.evaluation import Evaluation

TABLES = {
    "ablations": {
        "ablation": "whole method",
        "ablation-no-contrastive": "no contrastive loss",
        "ablation-no-knowledge": "no first stage",
        "ablation-no-falsehoods": "no falsehoods",
        "ablation-no-multiclass": "no multi-class loss",
        "ablation-no-binary": "no binary loss",
    },
    "scaling": {
        "scaling-small": "flan-t5-small",
        "scaling-base": "flan-t5-base",
        "scaling-large": "flan-t5-large",
    },
}


def accuracies(result: Evaluation) -> dict[str, float]:
    """Mean accuracy in each of the paper's groups, and over their sets by kind of task."""
    columns = {role: each.measures["accuracy"].value for role, each in result.paper_groups.items()}
    kinds: dict[str, list[float]] = {"multiple choice": [], "boolean": []}
    for name in (name for group in result.paper_groups.values() for name in group.sets):
        measures = result.sets[name].measures
        kind = "multiple choice" if "choice_accuracy" in measures else "boolean"
        kinds[kind].append(measures["accuracy"].value)
    return columns | {kind: fmean(values) for kind, values in kinds.items() if values}


def table(runs: Mapping[str, Sequence[Evaluation]]) -> str:
    """One row for each recipe: the mean over its seeds, and their standard deviation."""
    first = next(iter(runs.values()))[0]
    columns = list(accuracies(first))
    rows = [
        [label, str(len(seeds)), *(_spread([accuracies(s)[c] for s in seeds]) for c in columns)]
        for label, seeds in runs.items()
    ]
    sampling = "; ".join(
        f"{role} {each.measures['accuracy']} on {each.groups:,} groups of {len(each.sets)} sets"
        for role, each in first.paper_groups.items()
    )
    return (
        f"{markdown_table(['recipe', 'seeds', *columns], rows)}\n\n"
        "Dev accuracy in percent: mean ± standard deviation over seeds, all on the same items.\n"
        f"The first run, with 95% intervals for the choice of items: {sampling}."
    )


def _spread(values: Sequence[float]) -> str:
    noise = f" ± {100 * stdev(values):.1f}" if len(values) > 1 else ""
    return f"{100 * fmean(values):.1f}{noise}"


def measure(name: str, seed: int, options: argparse.Namespace) -> Evaluation:
    folder = options.out / f"{name}-seed{seed}"
    recipe = load_recipe(name, [*options.override, f"seed={seed}"])
    if not train(recipe, folder, data=options.groups).finished:
        sys.exit("Stopped. Run the same command to resume.")
    sets = evaluation.read_sets([], options.groups, [], "dev", options.limit)
    sets = [each for each in sets if each.role in evaluation.PAPER_GROUPS]
    kept = folder / f"dev-{options.limit}-v{evaluation.FORMAT_VERSION}.json"
    if kept.exists():
        result = Evaluation.model_validate_json(kept.read_bytes())
        if list(result.sets) == [each.name for each in sets]:
            return result
    scored = evaluation.score_sets(Verifier.load(folder / "best"), sets)
    result = evaluation.summarise_scores(name, sets, scored, options.rounds)
    draft = folder / ".draft"
    draft.write_text(result.model_dump_json(indent=2), encoding="utf-8")
    draft.replace(kept)
    return result


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=Path, required=True, help="built by `veraguard data`")
    parser.add_argument("--out", type=Path, default=Path("build/ablations"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--limit", type=int, default=100, help="groups from each dev set")
    parser.add_argument("--rounds", type=int, default=200, help="bootstrap rounds")
    names = [name for rows in TABLES.values() for name in rows]
    parser.add_argument("--only", nargs="+", choices=[*TABLES, *names], default=list(TABLES))
    parser.add_argument("--override", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args(arguments)
    if min(options.seeds, options.limit) < 1:
        parser.error("--seeds and --limit must be at least 1")
    for title, rows in TABLES.items():
        try:
            runs = {
                label: [measure(name, seed, options) for seed in range(options.seeds)]
                for name, label in rows.items()
                if name in options.only or title in options.only
            }
        except VeraguardError as error:
            parser.exit(2, f"{error}\n")
        if runs:
            print(f"## {title.capitalize()}\n\n{table(runs)}\n", flush=True)


if __name__ == "__main__":
    main()
