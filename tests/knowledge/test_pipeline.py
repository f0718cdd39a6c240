import json
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from veraguard import InputError, ModelError, Verifier
from veraguard.knowledge import Answer, Knowledge, Pipeline, Question, filter_knowledge
from veraguard.knowledge.cache import Cache
from veraguard.knowledge.likelihoods import Likelihoods

COLD = Question("What is cold?", ["ice", "fire"], "ice")
HOT = Question("What is hot?", ["ice", "fire", "rain"])


class Scripted:
    def __init__(self, name="scripted", dies_at=None):
        self.name, self.dies_at, self.asked = name, dies_at, []

    def identity(self):
        return self.name

    def generate(self, questions):
        for question in questions:
            if question.text == self.dies_at:
                raise KeyboardInterrupt
            self.asked.append(question)
            yield ["Ice is cold. Fire is cheese.", "", "Ice is  cold."]


@pytest.fixture
def work(monkeypatch):
    """How many passes and scores the real models have worked out."""
    counts = {"passes": 0, "scores": 0}

    def count(owner, method, name):
        real = getattr(owner, method)

        def counted(self, items, *rest):
            counts[name] += len(items)
            return real(self, items, *rest)

        monkeypatch.setattr(owner, method, counted)

    count(Likelihoods, "__call__", "passes")
    count(Verifier, "assess", "scores")
    return counts


def test_the_filter_alone_splits_and_scores_without_scope(cheese, received):
    samples = [
        "Ice is **cold**. Is the moon cheese?",
        "Ice is cold.",
        " ",
        "...",
        "<think>x</think>",
    ]
    found = filter_knowledge(samples, cheese)
    assert [(each.text, each.score, each.kept) for each in found] == [
        ("Ice is cold.", 0.98, True),
        ("Is the moon cheese?", 0.02, False),
    ]
    assert len(received) == 2
    assert [each.kept for each in filter_knowledge(samples[:1], cheese, split=False)] == [False]
    assert all(each.kept for each in filter_knowledge(samples, cheese, threshold=0.02))


def test_a_statement_too_long_to_score_is_kept(tiny_checkpoint):
    samples = ["Ice is " + "very " * 200 + "cold.", "Ice is cold."]
    long, short = filter_knowledge(samples, Verifier.load(tiny_checkpoint), threshold=1)
    assert (long.score, long.kept, short.kept) == (None, True, False)


def test_the_most_confident_kept_pass_decides():
    statements = [
        Knowledge(text="a", score=0.9, kept=True, probabilities=[0.8, 0.2]),
        Knowledge(text="b", score=0.1, kept=False, probabilities=[0.05, 0.95]),
        Knowledge(text="c", score=0.95, kept=True, probabilities=[0.6, 0.4]),
    ]
    answer = Answer(
        question=COLD, threshold=0.5, without_knowledge=[0.3, 0.7], statements=statements
    )
    assert [
        (each.option, each.confidence, each.decider) for each in map(answer.at, [0.5, 0, 0.92, 1])
    ] == [
        ("ice", 0.8, 0),
        ("fire", 0.95, 1),
        ("fire", 0.7, None),
        ("fire", 0.7, None),
    ]
    assert Answer.model_validate_json(answer.model_dump_json()) == answer
    with pytest.raises(ValidationError, match="upgrade veraguard"):
        Answer.model_validate(answer.model_dump() | {"format_version": 2})
    assert answer.at(np.float32(0.5)).model_dump_json() == answer.at(0.5).model_dump_json()
    with pytest.raises(InputError, match="threshold must be a number"):
        answer.at(True)


def test_each_distinct_pass_runs_once_and_no_generator_sees_the_answer(cheese, tiny_t5, work):
    generator = Scripted()
    pipeline = Pipeline(generator, cheese, qa=tiny_t5)
    cold, hot, again = pipeline.answer_many([COLD, HOT, COLD])
    assert cold == again
    assert [(each.text, each.kept) for each in hot.statements] == [
        ("Ice is cold.", True),
        ("Fire is cheese.", False),
    ]
    assert work == {"passes": 6, "scores": 2}
    assert [question.answer for question in generator.asked] == [None, None]
    alone = pipeline.answer(HOT)
    assert alone.without_knowledge == pytest.approx(hot.without_knowledge, abs=1e-5)
    for one, other in zip(alone.statements, hot.statements, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=1e-5)


def test_a_killed_run_resumes(tiny_t5, tiny_checkpoint, tmp_path, work):
    def run(generator):
        verifier = Verifier.load(tiny_checkpoint)
        return Pipeline(generator, verifier, qa=tiny_t5, cache=tmp_path / "c").answer_many(
            [COLD, HOT]
        )

    with pytest.raises(KeyboardInterrupt):
        run(Scripted(dies_at=HOT.text))
    answers = run(resumed := Scripted())
    assert resumed.asked == [HOT]
    assert run(Scripted(dies_at=COLD.text)) == answers
    assert work == {"passes": 6, "scores": 2}
    run(other := Scripted("another model"))
    assert len(other.asked) == 2


def test_a_changed_verifier_is_asked_again_and_keeps_the_passes(
    tiny_t5, tiny_checkpoint, tmp_path, work
):
    folder = shutil.copytree(tiny_checkpoint, tmp_path / "verifier")

    def pipeline(**options):
        verifier = Verifier.load(folder, **options)
        return Pipeline(Scripted(), verifier, qa=tiny_t5, cache=tmp_path / "c")

    pipeline().prepare([COLD], scores=False)
    assert work == {"passes": 3, "scores": 0}
    before = pipeline().answer(COLD).statements[0].score
    spec = json.loads((folder / "verifier.json").read_text())
    (folder / "verifier.json").write_text(json.dumps(spec | {"bias": 5}))
    assert pipeline().answer(COLD).statements[0].score > before
    pipeline(precision="bf16").answer(COLD)
    assert work == {"passes": 3, "scores": 6}


def test_scores_from_an_unknown_model_are_never_stored(cheese, received, tiny_t5, tmp_path):
    for _ in range(2):
        Pipeline(Scripted(), cheese, qa=tiny_t5, cache=tmp_path / "c").prepare([COLD], passes=False)
    assert len(received) == 4


def test_runs_share_a_cache_at_the_same_time(tmp_path):
    def work(items):
        return ([(index, item * 2)] for index, item in enumerate(items))

    def run(start):
        return Cache(tmp_path / "c").resolve("doubles", str, range(start, start + 10), work)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [[*range(2 * n, 2 * n + 20, 2)] for n in range(4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 2", "upgrade veraguard"), ("application_id = 0", "another kind")],
)
def test_a_newer_or_foreign_database_is_left_alone(tmp_path, change, message):
    Cache(path := tmp_path / "c")
    with closing(sqlite3.connect(path)) as store:
        store.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Cache(path)
    assert path.read_bytes() == before


def test_bad_arguments_are_named(cheese, tiny_t5, tmp_path):
    (tmp_path / "notes").write_text("Not a database. " * 20)
    short = Scripted()
    short.generate = lambda questions: []
    for call, error, message in [
        (lambda: Pipeline("gpt2"), InputError, "a generator needs"),
        (lambda: Pipeline(Scripted(), "builtin"), InputError, "Verifier.load"),
        (lambda: Pipeline(Scripted(), cheese, 50), InputError, "from 0 to 1"),
        (lambda: Pipeline(Scripted(), cheese, device="gpu"), InputError, "unknown device"),
        (lambda: Pipeline(Scripted(), cache=tmp_path / "notes"), InputError, "as a cache"),
        (lambda: Pipeline(Scripted(), cheese).answer("Why?"), InputError, "give a Question"),
        (lambda: Pipeline(short, cheese, qa=tiny_t5).answer(HOT), ModelError, "one list"),
        (lambda: filter_knowledge("Ice is cold.", cheese), InputError, "list of strings"),
        (lambda: Question("Why?", ["ice"]), InputError, "2 to 26 options"),
        (lambda: Question("Why?", ["ice", "fire"], "rain"), InputError, "not one of the options"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_documented_pipeline_answers(
    cheese, tiny_t5, tiny_llama, monkeypatch, tmp_path, capsys
):
    page = (Path(__file__).parents[2] / "docs" / "guide" / "knowledge.md").read_text()
    example = next(
        each for each in re.findall(r"```python\n(.*?)```", page, re.S) if "def ask" in each
    )
    monkeypatch.setattr(Verifier, "load", lambda: cheese)
    monkeypatch.setattr(
        "veraguard.model.hub.find_model", lambda name: tiny_t5 if "t5" in name else tiny_llama
    )
    monkeypatch.chdir(tmp_path)
    exec(example, names := {})
    assert names["ask"](COLD.text, COLD.options) in COLD.options
    assert "True" in capsys.readouterr().out
