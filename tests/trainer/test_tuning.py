import csv
import json
import math
import random
import re
from fractions import Fraction
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from veraguard import Guard, InputError, Verifier
from veraguard.cli.app import app as whole_app
from veraguard.pipeline.conversation import as_conversation
from veraguard.testing import FakeVerifier
from veraguard.trainer.data.groups import read_groups
from veraguard.trainer.tuning import commands, figures, fitting, thresholds
from veraguard.trainer.tuning.checking import Case, Checker, Lesson
from veraguard.trainer.tuning.families import find_families, hold_out
from veraguard.trainer.tuning.result import Tuning
from veraguard.trainer.tuning.rows import Item, Layout, Span, read_labelled
from veraguard.verifiers.claims import Claim

EXAMPLE = Path(__file__).parents[2] / "examples" / "labelled.csv"
WORDS = ("ice", "cold", "fire", "hot", "rocks", "rain", "wet", "moon", "red", "birds", "fish")

app = typer.Typer()
app.command()(commands.tune)


def written_score(statement):
    """A sentence such as "The box is 30 wide." scores 0.3."""
    return int(re.search(r"\d+", statement)[0]) / 100


def sentence(score, name="box"):
    return f"The {name} is {score} wide."


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            csv.writer(file).writerows(rows)
    return path


def scored_file(folder, errors, correct, labels=("error", "ok"), column="label"):
    rows = [(sentence(each), labels[0]) for each in errors]
    rows += [(sentence(each, "bag"), labels[1]) for each in correct]
    return write(folder / "rows.csv", [("statement", column), *rows])


def call(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def tune(*arguments):
    return Tuning.model_validate_json(call(*arguments, "--json"))


def read(path, **layout):
    return read_labelled(path, Layout(**layout))


def cases_of(errors, correct):
    scores = [(True, each) for each in errors] + [(False, each) for each in correct]
    return [Case(None, n, is_error, "", score, None) for n, (is_error, score) in enumerate(scores)]


@pytest.fixture
def fake(monkeypatch, received):
    def score(statement):
        received.append(statement)
        return written_score(statement)

    monkeypatch.setattr(commands, "load_verifier", lambda *_: FakeVerifier(score))


@pytest.mark.parametrize(
    ("header", "wrong", "right", "layout"),
    [
        ("statement,label", "FALSE", "True", {}),
        ("Sentence;Verdict", "error", "OK", {}),
        ("text\tlabel", "wrong", "correct", {}),
        ("answer,label", "0.0", "1.0", {}),
        ("text,error", "1", "0", {}),
        ("text,has_error", "true", "false", {}),
        ("text,Correct?", "no", "yes", {}),
        ("text,error", "wrong", "ok", {}),
        ("text,label", "1", "0", {"error_labels": ["1"]}),
        ("text,label", "yes", "no", {"correct_labels": ["no"]}),
        ("text,error", "x", "", {"error_labels": ["x"], "correct_labels": [""]}),
        ("mine,flag", "y", "n", {"column": "mine", "label_column": "flag", "error_labels": ["y"]}),
    ],
)
def test_labels_are_read_the_right_way_round(tmp_path, header, wrong, right, layout):
    separator = re.search("[,;\t]", header)[0]
    path = tmp_path / "rows.csv"
    path.write_text(f"{header}\nIce is hot.{separator}{wrong}\nIce is cold.{separator}{right}\n")
    found = read(path, **layout)
    assert [(each.text, each.errors) for each in found.items] == [
        ("Ice is hot.", (Span(0, 11),)),
        ("Ice is cold.", ()),
    ]
    assert "marks an error" in found.reading


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("text,label\n", {}, "has no rows"),
        ("text,label\nA.,ok\nB.,ok\n", {}, "has no errors"),
        ("text,label\nA.,error\nB.,\n", {}, "no correct text.*1 rows have no label"),
        ("text,label\nA.,ok\nB.,unsure\n", {}, "line 3: the label 'unsure' needs --error-label"),
        ("text,label\nA.,ok\n,error\n", {}, "line 3: 'text' is empty"),
        ("text,flag\nA.,1\nB.,0\n", {}, "--label-column: one of 'text', 'flag'"),
        ("text,flag\nA.,1\nB.,0\n", {"label_column": "flag"}, "does not say.*--error-label 1"),
        ("text,ok,error\nA.,1,0\n", {}, "--label-column"),
        ("text,answer,label\nA.,B.,ok\n", {}, "--column"),
        ("text,label\nA.,1\n", {"context_column": "asked"}, "no column 'asked'"),
        ("text,label\nA.,1\n", {"error_labels": ["1"], "correct_labels": ["yes"]}, "contradict"),
        ('text,errors\nA.,"[[0,9]]"\n', {}, "line 2: the span 0 to 9 is not within"),
        ('text,errors\nA.,"[[0,1]]"\nB.,\n', {}, r"no label; .* write \[\]"),
        ('text,errors\nA A.,"[""A""]"\n', {}, "once, not 2 times"),
        ('text,errors,label\nA.,"[[0,1]]",ok\n', {}, "labelled correct, but has error spans"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, content, layout, message):
    (tmp_path / "rows.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.csv", **layout)


def test_pairs_contexts_and_spans(tmp_path):
    pairs = [("question", "true", "false"), ("Why?", "It is cold.", "It is hot.")]
    right, wrong = read(write(tmp_path / "pairs.csv", pairs)).items
    assert (right.is_correct, wrong.errors) == (True, (Span(0, 10),))
    assert right.context == wrong.context == as_conversation("Why?")

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
    text = " Ice is cold. Ice is hot."
    marks = [[{"start": 14, "end": 25}], [[14.0, "25"]], ["Ice is hot."], [], None]
    rows = [{"messages": messages, "answer": text, "errors": each} for each in marks]
    found = read(write(tmp_path / "answers.jsonl", rows))
    assert [each.errors for each in found.items] == [(Span(14, 25),)] * 3 + [()]
    assert (found.items[0].text, found.unlabelled) == (text, 1)
    assert found.items[0].context == as_conversation(messages)


def test_the_example_has_enough_rows_to_train_on():
    items = read(EXAMPLE).items
    families = find_families(items)
    held = hold_out(items, families)
    correct = [i.is_correct for i, family in zip(items, families, strict=True) if family in held]
    assert thresholds.shortfall(correct.count(False), sum(correct), Fraction(1, 20)) is None


def test_the_curve_the_recommendation_and_the_mistakes(fake, tmp_path, received):
    path = scored_file(tmp_path, [*range(10, 20), 35, 90], [15, 25, *range(40, 58)])
    with path.open("a") as file:
        file.write("Is the box 1 wide?,error\n")
    result = tune(path, "--false-flags", "5%", "--worst", 2)
    now = next(each for each in result.curve if each.threshold == 0.5)
    assert (now.caught.count, now.caught.of) == (11, 13)
    assert (now.false_flags.count, now.false_flags.of) == (12, 20)
    assert result.unchecked_errors == {"question": 1}
    best = result.recommendation
    assert best.threshold == 0.22
    assert (best.same_rows.caught.count, best.same_rows.false_flags.count) == (10, 1)
    assert [(each.line, each.score) for each in result.mistakes.missed] == [(13, 0.9), (12, 0.35)]
    assert [each.text for each in result.mistakes.falsely_flagged] == [sentence(15, "bag")]
    assert [each.reason for each in result.mistakes.unchecked] == ["question"]
    assert "cannot promise 5%" in result.notes[0]
    assert len(received) == len(set(received)) == 32
    assert tune(path, "--false-flags", "0.1").recommendation.same_rows.caught.count == 11
    with pytest.raises(ValueError, match="upgrade veraguard"):
        Tuning.model_validate(result.model_dump() | {"format_version": 2})


def test_only_a_flag_on_the_marked_words_is_a_catch(fake, tmp_path):
    answer = f"{sentence(10)} {sentence(80)}"
    rows = [
        {"answer": answer, "errors": ["80 wide"]},
        {"answer": answer, "errors": ["10 wide", "80 wide"]},
        {"answer": answer, "errors": []},
        {"answer": answer, "errors": [], "doubtful": [{"start": 0, "end": 3}]},
    ]
    result = tune(write(tmp_path / "rows.jsonl", rows))
    now = next(each for each in result.curve if each.threshold == 0.5)
    assert (now.caught.count, now.caught.of) == (1, 3)
    assert (now.false_flags.count, now.false_flags.of) == (1, 1)
    assert result.recommendation is None
    assert "Too few rows" in result.notes[-1]


def test_the_text_is_safe_for_a_terminal_and_the_plot_is_drawn(fake, tmp_path):
    path = scored_file(tmp_path, range(10, 22), range(60, 80))
    with path.open("a", encoding="utf-8") as file:
        file.write("The [red]box\x1b];title\x07 is 99 \u202ewide\x9b.,error\n")
    shown = call(path, "--plot", tmp_path / "plot.svg")
    assert r"[red]box\x1b];title\x07 is 99 \u202ewide\x9b." in shown
    assert "On the rows that chose it (optimistic)" in shown
    assert not re.search("[\x1b\x07\u202e\x9b]", shown + call(path, "--json"))
    assert "recommended, 0.5" in (tmp_path / "plot.svg").read_text()


def test_the_direction_of_the_labels_is_checked(fake, tmp_path):
    low, high = range(10, 30), range(60, 80)
    assert "'0' marks an error" in tune(scored_file(tmp_path, low, high, ("0", "1"))).reading
    with pytest.raises(InputError, match=r"look inverted.*--error-label '1'"):
        tune(scored_file(tmp_path, low, high, ("1", "0")))
    assert tune(tmp_path / "rows.csv", "--error-label", 1).curve[4].caught.value == 1
    stated = tune(tmp_path / "rows.csv", "--error-label", 0)
    assert "look inverted" in stated.notes[0]
    assert stated.recommendation is None
    with pytest.raises(InputError, match=r"too mixed, to confirm.*--error-label '0'"):
        tune(scored_file(tmp_path, low, low, ("0", "1")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--false-flags", "5"], "such as 5% or 0.05"),
        (["--false-flags", "nan"], "such as 5% or 0.05"),
        (["--train"], "needs --out"),
        (["--out", "new"], "Too few rows for --out"),
        (["--out", "."], "in use"),
        (["--plot", "plot.docx"], "not a .png"),
    ],
)
def test_mistakes_are_named_before_any_scoring(
    fake, tmp_path, monkeypatch, received, options, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        call(scored_file(tmp_path, range(12), range(60, 80)), *options)
    assert not received


def test_the_command_is_registered(tmp_path):
    result = CliRunner().invoke(whole_app, ["tune", str(scored_file(tmp_path, [], [1]))])
    assert result.exit_code == 2
    assert "has no errors" in result.stderr


def test_no_threshold_does_better_than_the_chosen_one():
    draw = random.Random(0)
    for _ in range(300):
        scores = [0.0, 1e-12, 1 - 1e-12, 1.0, math.inf, *(draw.random() for _ in range(8))]
        errors, correct = draw.choices(scores, k=8), draw.choices(scores, k=20)
        allowed = draw.randint(1, 10)

        def merit(threshold, errors=errors, correct=correct):
            return sum(s < threshold for s in errors), -sum(s < threshold for s in correct)

        chosen = thresholds.choose(cases_of(errors, correct), Fraction(allowed, 20), 0.5)
        options = [merit(each) for each in scores if each <= 1]
        assert merit(chosen) == max(each for each in options if -each[1] <= allowed)


def test_cross_validation_takes_the_flattery_out():
    draw, budget, gain = random.Random(0), Fraction(1, 10), 0
    for _ in range(40):
        cases = cases_of(*([draw.random() for _ in range(20)] for _ in range(2)))
        same = figures.flags_at(cases, thresholds.choose(cases, budget, 0.5))
        unseen = thresholds.cross_validated_flags(cases, budget, 0.5)
        gain += (sum(same[:20]) - sum(same[20:])) - (sum(unseen[:20]) - sum(unseen[20:]))
    assert gain > 20


def test_intervals():
    none = figures.rate([False] * 20, range(20))
    assert (none.low, none.high) == (0, pytest.approx(0.161, abs=0.001))
    flags = [True] * 50 + [False] * 50
    related = figures.rate(flags, [n // 10 for n in range(100)])
    assert related.high > figures.rate(flags, range(100)).high + 0.1
    same = figures.rate_change(flags, flags, range(100)).difference
    assert same.low < same.value == 0 < same.high
    assert figures.auroc(cases_of([0.1, 0.5, math.inf], [0.5, 0.9])) == pytest.approx(3.5 / 6)


def test_related_rows_are_one_family():
    def families(*rows):
        items = [
            Item(line, text, as_conversation(asked), group=group)
            for line, text, asked, group in rows
        ]
        found = find_families(items)
        return [found.index(each) for each in found]

    assert families(
        (1, "Ice is cold.", "Why?", ""),
        (2, "Fire is hot.", "why", ""),
        (3, "FIRE is hot", "How?", ""),
        (4, "Yes.", "Is it?", "a"),
        (5, "Yes.", "Was it?", ""),
        (6, "Rain is wet.", None, "a"),
        (7, "Birds can fly.", None, ""),
        (7, "Rocks can fly.", None, ""),
    ) == [0, 0, 0, 3, 4, 3, 6, 6]
    assert families(*((n, sentence(n), "Be brief.", "") for n in (1, 2, 3))) == [0, 1, 2]


def test_lessons_are_the_claims_that_the_guard_asks():
    text = f"{sentence(90)} It is 20 tall. {sentence(50)}"
    marked = Item(1, text, as_conversation("I am Tom."), (Span(20, 25),), (Span(36, 40),))
    whole = Item(2, text, as_conversation(None), (Span(0, len(text)),))
    lessons = Checker(FakeVerifier(written_score), [marked, whole], [0, 1], True).at(0.5).lessons
    assert [(each.claim, each.is_true, each.is_guess) for each in lessons] == [
        (Claim(sentence(90), "I am Tom."), True, False),
        (Claim("It is 20 tall.", f"I am Tom. {sentence(90)}"), False, False),
        (Claim("It is 20 tall.", sentence(90)), False, True),
    ]


def test_a_sentence_that_is_held_out_is_not_fitted():
    texts = [f"{sentence(n)} {sentence(99, 'lid')}" for n in range(70)]
    items = [
        Item(n + 1, text, as_conversation(None), (Span(0, 5),) if n < 30 else ())
        for n, text in enumerate(texts)
    ]
    lessons = Checker(FakeVerifier(written_score), items, range(70), True).at(0.5).lessons
    fitted = [each.claim.text for each in fitting.usable_lessons(lessons, {0, 69})]
    assert sorted(fitted) == sorted(sentence(n) for n in range(1, 69))


def sentences(count, ending, seed):
    draw = random.Random(seed)
    return [f"The {' '.join(draw.sample(WORDS, 4))} is {ending}." for _ in range(count)]


def flagged(folder, threshold, texts):
    guard = Guard(Verifier.load(folder, precision="fp32"), threshold=threshold, scope=False)
    return sum(not report.ok for report in guard.check_many(texts))


@pytest.mark.parametrize("kind", ["tiny_checkpoint", "tiny_t5"])
def test_the_threshold_is_right_for_the_calibrated_folder(kind, request, tmp_path):
    model, texts = request.getfixturevalue(kind), sentences(120, "water", 0)
    scores = Verifier.load(model, precision="fp32").score(texts)
    draw = random.Random(0)
    ranks = {
        text: rank + draw.gauss(0, 15)
        for rank, (_, text) in enumerate(sorted(zip(scores, texts, strict=True)))
    }
    wrong, right = [t for t in texts if ranks[t] < 40], [t for t in texts if ranks[t] >= 40]
    rows = [("text", "label"), *((t, "error") for t in wrong), *((t, "ok") for t in right)]
    path, out = write(tmp_path / "rows.csv", rows), tmp_path / "out"
    options = [path, "--model", model, "--no-scope", "--precision", "fp32"]
    result = tune(*options, "--out", out)
    best = result.written.recommendation
    assert best.threshold != result.recommendation.threshold
    assert flagged(out, best.threshold, wrong) == best.same_rows.caught.count > 0
    assert (
        flagged(out, best.threshold, right) == best.same_rows.false_flags.count <= len(right) / 20
    )
    assert result.written.changes["brier"].difference.value < 0
    assert Verifier.load(out).calibrated
    with pytest.raises(InputError, match="needs a trained verifier"):
        tune(
            path,
            "--model",
            request.getfixturevalue("tiny_t5"),
            "--train",
            "--out",
            out.parent / "x",
        )


def test_training_helps_on_rows_that_it_never_saw(tiny_checkpoint, tmp_path, monkeypatch):
    from veraguard.trainer import loop
    from veraguard.trainer.tuning.display import as_text

    trained_on, train = set(), loop.train

    def watched(recipe, *arguments, **options):
        groups = read_groups(recipe.stages[0].sources[0].file)
        trained_on.update(text for group in groups for text in group.statements)
        return train(recipe, *arguments, **options)

    monkeypatch.setattr(loop, "train", watched)
    monkeypatch.setattr(fitting, "LEARNING_RATE", 0.02)  # The tiny model starts from nothing.
    pairs = list(zip(sentences(70, "water", 1), sentences(70, "cheese", 1), strict=True))
    path, out = write(tmp_path / "pairs.csv", [("true", "false"), *pairs]), tmp_path / "out"
    options = ["--model", tiny_checkpoint, "--no-scope", "--precision", "fp32", "--device", "cpu"]
    result = tune(path, *options, "--train", "--out", out)

    written = result.written
    right, wrong = zip(*(pairs[line - 2] for line in written.held_out_lines), strict=True)
    assert len(trained_on) == written.fitted_statements
    assert trained_on.isdisjoint(right + wrong)
    assert written.changes["auroc"].after.value > 0.95
    assert "Training helped" in as_text(result)
    best = written.recommendation
    assert flagged(out, best.threshold, wrong) == best.same_rows.caught.count > 20
    assert flagged(out, best.threshold, right) == best.same_rows.false_flags.count <= 1
    assert sorted(each.name for each in out.iterdir()) == ["verifier.json", "weights.safetensors"]


def test_the_recipe_fits_a_verifier_without_a_decoder(tiny_vera, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "EPOCHS", 1)
    texts = sentences(16, "water", 0)
    lessons = [Lesson(Claim(text, "Why?"), n % 2 == 0, 0.5, n) for n, text in enumerate(texts)]
    fitting.train(lessons, str(tiny_vera), tmp_path, cpu=True)
    before, after = (Verifier.load(m, precision="fp32").score(texts) for m in (tiny_vera, tmp_path))
    assert after != before
    assert after == pytest.approx(before, abs=0.1)
