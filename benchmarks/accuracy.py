"""Every dev set at hand, sampled, for several verifiers side by side and beside Vera's means."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data import add_data_option, data_root
from benchmarks.inputs import load_judge
from benchmarks.untrained import write_untrained
from veraguard.errors import VeraguardError
from veraguard.trainer import evaluation
from veraguard.trainer.data import Group, read_groups
from veraguard.trainer.data.build import Build
from veraguard.trainer.data.english.surface import fingerprint
from veraguard.trainer.display import HEADINGS, markdown_table
from veraguard.trainer.evaluation import Evaluation, LabelledSet
from veraguard.trainer.sources import WRITTEN

# Unweighted mean dev accuracy in Liu et al. (2023), as given in a third party's digest of it.
PUBLISHED = {
    "Vera-T5 (published)": {"seen": 85.51, "unseen1": 81.65, "unseen2": 83.37},
    "Vera-LLaMA (published)": {"seen": 82.99, "unseen1": 75.51, "unseen2": 82.56},
}
NOTES = """\
Percentages, with 95% bootstrap intervals over groups. "accuracy" chooses within a group where \
there is a choice; "alone" judges each statement at 0.5.
Vera's means cover 17, 5 and 7 sets, converted to statements differently: they are only a guide.
Flan-T5's own training mix includes several of these sets, among them ComVE, CREAK, QASC and \
StrategyQA."""


def table(results: Sequence[Evaluation], measure: str) -> str:
    columns = [each.sets | each.paper_groups for each in results]
    published = PUBLISHED if measure == "accuracy" else {}
    rows = []
    for name, first in columns[0].items():
        is_group = name in results[0].paper_groups
        rows.append(
            [
                f"{name} ({len(first.sets)} sets)" if is_group else name,
                "/".join(dict.fromkeys(str(column[name].groups) for column in columns)),
                *(str(column[name].measures.get(measure, "-")) for column in columns),
                *(f"{means[name]:.1f}" if is_group else "" for means in published.values()),
            ]
        )
    return markdown_table(["set", "groups", *(each.model for each in results), *published], rows)


def read_dev_sets(options: argparse.Namespace) -> list[LabelledSet]:
    if not options.groups.exists():
        draft = options.groups.with_name(f"{options.groups.name}.partial")
        Build(data_root(options.data), draft, announce=lambda m: print(m, file=sys.stderr)).run()
        draft.rename(options.groups)
    sets = evaluation.read_sets([], options.groups, options.sets, "dev", options.limit)
    return without_written(sets)


def without_written(sets: list[LabelledSet]) -> list[LabelledSet]:
    """Leave out the few groups that share a statement with the model-written training pairs."""
    groups = (group for path in WRITTEN.glob("*.tsv") for group in read_groups(path))
    written = {fingerprint(text) for group in groups for text in group.statements}

    def is_new(group: Group) -> bool:
        return written.isdisjoint(map(fingerprint, group.statements))

    return [replace(each, groups=list(filter(is_new, each.groups))) for each in sets]


def measure_models(options: argparse.Namespace, scratch: Path) -> list[Evaluation]:
    models = {model: model for model in options.models}
    if options.untrained:
        write_untrained(options.untrained, scratch)
        models[f"{Path(options.untrained).stem}, untrained"] = str(scratch)
    # Naming a verifier loads nothing, and reports a wrong name before hours go into the others.
    verifiers = {label: load_judge(m, precision=options.precision) for label, m in models.items()}
    sets, results = read_dev_sets(options), []
    for label in models:
        scored = evaluation.score_sets(verifiers.pop(label), sets)
        results.append(evaluation.summarise_scores(label, sets, scored, options.rounds))
        if options.json:
            lines = "".join(each.model_dump_json() + "\n" for each in results)
            options.json.write_text(lines, encoding="utf-8")
    return results


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["builtin"], help="a chat model is NAME@URL")
    parser.add_argument("--untrained", metavar="RECIPE", help="add this recipe's bare backbone")
    add_data_option(parser)
    parser.add_argument(
        "--groups", type=Path, default=Path("build/groups"), help="built from --data if missing"
    )
    parser.add_argument("--sets", nargs="+", default=[])
    parser.add_argument("--limit", type=int, default=200, help="groups from each set")
    parser.add_argument("--rounds", type=int, default=1000, help="bootstrap rounds")
    default = ["accuracy", "balanced_accuracy", "auroc", "ece"]
    parser.add_argument("--measures", nargs="+", choices=list(HEADINGS), default=default)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--json", type=Path, help="keep every figure here, a line for each model")
    options = parser.parse_args(arguments)
    if options.limit < 1:
        parser.error("--limit must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    try:
        with TemporaryDirectory() as scratch:
            results = measure_models(options, Path(scratch))
    except VeraguardError as error:
        parser.exit(2, f"{error}\n")
    for measure in options.measures:
        print(f"## {HEADINGS[measure]}\n\n{table(results, measure)}\n")
    print(NOTES)


if __name__ == "__main__":
    main()
