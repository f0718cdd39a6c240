import json
import random
from itertools import combinations
from statistics import mean

import pytest

from benchmarks import knowledge_ceiling, knowledge_filtering, knowledge_sets
from benchmarks.knowledge_statistics import Outcomes, is_right, rightness, summarise
from veraguard import InputError, Verifier
from veraguard.knowledge import Answer, Knowledge, Question
from veraguard.knowledge.likelihoods import Likelihoods

QUESTION = Question("What is cold?", ["ice", "fire"], "ice")


def answer(without, *statements):
    """From the right option's probability without knowledge, and (score, probability) pairs."""
    return Answer(
        question=QUESTION,
        threshold=0.5,
        without_knowledge=[without, 1 - without],
        statements=[
            Knowledge(text="Ice.", score=score, kept=score >= 0.5, probabilities=[p, 1 - p])
            for score, p in statements
        ],
    )


def test_the_controls_are_the_mean_over_every_way_to_drop_as_many():
    rng = random.Random(1)
    answers = [
        answer(rng.uniform(0.3, 0.7), *[(rng.random(), rng.random()) for _ in range(count)])
        for count in (0, 3, 4, 3)
    ]

    def right_without(each, gone):
        left = [s.model_copy(update={"kept": s not in gone}) for s in each.statements]
        return each.model_copy(update={"statements": left}).option == "ice"

    def by_chance(each, among):
        ways = combinations(among, sum(not statement.kept for statement in among))
        return mean(right_without(each, gone) for gone in ways)

    everything = [statement for each in answers for statement in each.statements]
    table = rightness(list(map(Outcomes.of, answers)), 0.5)
    assert any(0 < chance < 1 for chance in table[:, 4])
    for each, row in zip(answers, table, strict=True):
        conditions = [float(each.at(threshold).option == "ice") for threshold in (1, 0, 0.5)]
        controls = [by_chance(each, everything), by_chance(each, each.statements)]
        assert list(row) == pytest.approx(conditions + controls)


def test_usefulness_gain_and_paired_intervals():
    helped, mended = answer(0.4, (0.9, 0.8)), answer(0.4, (0.9, 0.8), (0.1, 0.05))
    first = [helped] * 40 + [mended] * 20
    second = [answer(0.9)] * 70 + [answer(0.1)] * 70
    summary = summarise([list(map(Outcomes.of, each)) for each in (first, second)], 0.5)
    wanted = {"none": 0.35, "unfiltered": 0.55, "filtered": 0.65, "gain": 0.5, "dropped": 20}
    assert {key: summary[key] for key in wanted} == pytest.approx(wanted)
    # Only the first set's 20 of 60 vary in this difference: 1.96 * sqrt(60 * 1/3 * 2/3) / 200.
    interval = summary["intervals"]["filtered_minus_unfiltered"]
    assert interval == pytest.approx([0.1 - 0.036, 0.1 + 0.036], abs=0.006)
    assert (summary["mended"], summary["broken"]) == (20, 0)
    assert [summary["curve"][step]["filtered"] for step in (0, 10, 20)] == [0.55, 0.65, 0.35]
    assert knowledge_filtering.flipped([helped, mended]) == [mended]
    assert summarise([list(map(Outcomes.of, second))], 0.5)["gain"] is None
    assert is_right(Question("Snakes have _ legs.", ["no", "zero"], "no"), "zero")


@pytest.fixture
def run(tmp_path, tiny_t5, cheese, monkeypatch, capsys):
    (tmp_path / "gkp").mkdir()
    for name in ("qasc", "csqa"):
        fields = {"cands": ["ice", "fire"], "answer": "ice"}
        fields["knowledges"] = ["Ice is cold.", "Fire is hot. It is cheese."]
        items = [{"query": f"What is {name} {number}?", **fields} for number in range(4)]
        (tmp_path / "gkp" / knowledge_filtering.SETS[name]).write_text(json.dumps(items))
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)

    def run(*options):
        common = ["--data", tmp_path, "--cache", tmp_path / "c", "--qa", tiny_t5, "--limit", 3]
        knowledge_filtering.main(list(map(str, [*common, *options])))
        return capsys.readouterr().out

    return run


def test_passes_cached_set_by_set_are_pooled_later(run, received, monkeypatch, tmp_path):
    for name in ("qasc", "csqa"):
        assert run("--set", name, "--only", "passes") == ""
    assert not received
    monkeypatch.delattr(Likelihoods, "__call__")
    result = json.loads(run("--set", "qasc", "csqa", "--json", "--flips"))
    assert (result["questions"], result["statements"], result["dropped"]) == (6, 12, 6)
    for key in ("none", "unfiltered", "filtered"):
        assert result[key] == pytest.approx(mean(each[key] for each in result["sets"].values()))
    assert sum(map(len, result["flips"].values())) == result["mended"] + result["broken"]
    table = run("--set", "qasc", "csqa", "--flips", "--plot", tmp_path / "plot.png")
    assert "pooled: 6 questions, 6 of 12 statements dropped" in table
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_generated_knowledge_replaces_the_recorded(run, received, tiny_llama):
    options = ["--generator", tiny_llama, "--samples", 1, "--max-tokens", 12]
    result = json.loads(run("--set", "qasc", "--json", *options))
    assert 1 <= result["statements"] <= 3
    assert "Ice is cold." not in received


def test_training_questions_are_read_with_their_answers(tmp_path, run, tiny_llama):
    choices = [{"label": a, "text": b} for a, b in zip("ABC", ["fire", "ice", "ice"], strict=True)]
    rows = {
        "commonsenseqa": {
            "answerKey": "C",
            "question": {"stem": QUESTION.text, "choices": choices},
        },
        "qasc": {"context": QUESTION.text, "label": 7, "choice7": "ice"}
        | {f"choice{number}": "fire" for number in range(7)},
    }
    for name, row in rows.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.jsonl").write_text(json.dumps(row) + "\n")
    for name in ("csqa", "qasc"):
        found = knowledge_sets.training_sample(name, tmp_path, 5)
        assert found == [Question(QUESTION.text, ["fire", "ice"], "ice")]
    with pytest.raises(InputError, match="only csqa and qasc"):
        knowledge_sets.training_sample("numersense", tmp_path, 5)
    options = ["--generator", tiny_llama, "--samples", 1, "--max-tokens", 4]
    assert json.loads(run("--set", "qasc", "--train", "--json", *options))["questions"] == 1


@pytest.mark.usefixtures("run")
def test_the_perfect_filter_drops_by_label_and_the_verifier_by_score(tmp_path, tiny_t5, capsys):
    rows = [
        "set,question,statement,label",
        "qasc,0,Ice is cold.,true",
        "qasc,0,Ice is hot.,false",
        "qasc,2,Fire is cold.,false",
        "csqa,1,Ice is cheese.,false",
    ]
    (tmp_path / "items.csv").write_text("\n".join(rows))
    options = ["--data", tmp_path, "--cache", tmp_path / "c", "--qa", tiny_t5, "--json"]
    knowledge_ceiling.main(list(map(str, [*options, "--items", tmp_path / "items.csv"])))
    result = json.loads(capsys.readouterr().out)
    assert (result["verifier"]["dropped"], result["perfect"]["dropped"]) == (1, 3)
    assert result["perfect"]["questions"] == 3
    assert (result["kept"]["true"]["value"], result["kept"]["false"]["value"]) == (1, 2 / 3)
