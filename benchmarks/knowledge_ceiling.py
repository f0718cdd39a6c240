"""What a perfect filter would gain, beside what the verifier gains on the same knowledge.

The statements are SmolLM2-1.7B-Instruct's, for the first dev questions of `knowledge_filtering`.
A model labelled each true or false without seeing its question, as the verifier judges it.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.data import add_data_option
from benchmarks.inputs import ITEMS, THRESHOLD, parser_for, read_rows, refusing, show_sections
from benchmarks.knowledge_filtering import CACHE, show
from benchmarks.knowledge_sets import dev_file, sample
from benchmarks.knowledge_statistics import Outcomes, summarise
from benchmarks.stats import Share
from veraguard import Verifier
from veraguard.knowledge import Answer, Pipeline, Question


class Labelled(NamedTuple):
    """A `Generator` that replays the statements of each question, and knows which are true."""

    statements: dict[Question, list[str]]
    truth: dict[str, bool]

    def identity(self) -> None:
        return None

    def generate(self, questions: Sequence[Question]) -> list[list[str]]:
        by_text = {(each.text, *each.options): own for each, own in self.statements.items()}
        return [by_text[each.text, *each.options] for each in questions]


def read_labelled(path: Path, data: Path | None, limit: int | None) -> dict[str, Labelled]:
    """By set. A row's `question` is its place in the seeded order of that set."""
    sets: dict[str, Labelled] = {}
    questions: dict[str, list[Question]] = {}
    for row in read_rows(path, ["set", "question", "statement", "label"]):
        name, place = row["set"], int(row["question"])
        if name not in sets:
            sets[name] = Labelled(defaultdict(list), {})
            questions[name] = sample(dev_file(name, data), limit)
        if place < len(questions[name]):
            sets[name].statements[questions[name][place]].append(row["statement"])
            sets[name].truth[row["statement"]] = row["label"] == "true"
    return sets


def perfectly_scored(answer: Answer, truth: dict[str, bool]) -> Answer:
    statements = [
        each.model_copy(update={"score": float(truth[each.text]), "kept": truth[each.text]})
        for each in answer.statements
    ]
    return answer.model_copy(update={"statements": statements})


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="answer this many questions of each set")
    add_data_option(parser)
    parser.add_argument("--items", type=Path, default=ITEMS / "knowledge_labelled.tsv")
    parser.add_argument("--qa", default="google/flan-t5-base", help="the model that answers")
    parser.add_argument("--threshold", type=float, default=THRESHOLD)
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args(argv)
    real, perfect = [], []
    kept: dict[bool, list[bool]] = {True: [], False: []}
    with refusing(parser):
        verifier = Verifier.load(args.model)
        for labelled in read_labelled(args.items, args.data, args.limit).values():
            pipeline = Pipeline(
                labelled, verifier, args.threshold, qa=args.qa, split=False, cache=args.cache
            )
            answers = pipeline.answer_many(labelled.statements)
            real.append(list(map(Outcomes.of, answers)))
            perfect.append([Outcomes.of(perfectly_scored(a, labelled.truth)) for a in answers])
            for statement in (each for answer in answers for each in answer.statements):
                kept[labelled.truth[statement.text]].append(statement.kept)
    filters = {
        "verifier": summarise(real, args.threshold),
        "perfect": summarise(perfect, THRESHOLD),
    }
    shares = {"kept": {"true": Share.of(kept[True]), "false": Share.of(kept[False])}}
    show_sections(shares | (filters if args.json else {}), args.json, model=args.model, qa=args.qa)
    if not args.json:
        for name, summary in filters.items():
            show(name, summary)


if __name__ == "__main__":
    main()
