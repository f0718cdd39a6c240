import csv
import json

import pytest

from benchmarks import broken_assumptions
from benchmarks.assumption_items import as_statement, read_items, split_by_assumption
from veraguard import InputError, Verifier
from veraguard.verifiers.claims import Assessment

HEADER = "Common Assumption,Context,Context_Breaking,Question,Answer_context,Answer_breaking"


class Reader:
    """Follows the context, but loses the thread when it says "Generally" or asks a question."""

    def __init__(self):
        self.claims = []

    def assess(self, claims):
        self.claims += claims
        return [Assessment(0.9 if self.accepts(*claim) else 0.1) for claim in claims]

    def accepts(self, text, context):
        if context is None or context.endswith("?"):
            return context is None or "Ice" in text
        hates = "hates" in context and "Generally" not in context
        return ("refuse" in text) == hates


def write_questions(data, rows):
    (data / "break_assumptions").mkdir(exist_ok=True)
    with (data / "break_assumptions" / "Data_Binary.csv").open("w", newline="") as file:
        csv.writer(file).writerows([HEADER.split(","), *rows])
    return data / "break_assumptions"


def questions(number):
    start = [f"Generally, people like dish {number}.", f"Ann loves dish {number}"]
    return [
        [*start, f"Ann hates dish {number}", "It is served, will she eat it?", "Yes", "No"],
        [*start, f"Ann avoids dish {number}", "Will she refuse it?", "No", "Yes"],
        [*start, f"Ann hates dish {number}", "Why?", "No", "Yes"],
    ]


@pytest.fixture
def data(tmp_path):
    write_questions(tmp_path, [row for number in range(6) for row in questions(number)])
    (tmp_path / "comve").mkdir()
    (tmp_path / "comve" / "dev.csv").write_text(
        "id,sent0,sent1\n1,Ice is cold.,Ice is hot.\n2,Ice melts.,Rocks sing.\n"
    )
    (tmp_path / "chat_answers").mkdir()
    prompts = [{"instruction": "What is a haiku?"}, {"instruction": "word " * 50}]
    (tmp_path / "chat_answers" / "gpt-4o-2024-05-13.json").write_text(json.dumps(prompts))
    return tmp_path


@pytest.fixture
def reader(monkeypatch):
    reader = Reader()
    monkeypatch.setattr(Verifier, "load", lambda model: Verifier(lambda: reader, model))
    return reader


@pytest.fixture
def run(data, reader, capsys):
    def run(*options):
        broken_assumptions.main(["--data", str(data), "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("question", "scenario", "statement"),
    [
        ("Will she sing?", "", "She will sing."),
        ("It is late. Is he tired?", "It is late.", "He is tired."),
        ("Jo is out. It is late,will he sleep.", "Jo is out. It is late.", "He will sleep."),
        ("Jo is out. If it rains, will he run?", "Jo is out.", "If it rains, he will run."),
        ("After tea, it rained, will he run?", "After tea, it rained.", "He will run."),
        ("Will he take a pet, e.g. cats?", "", "He will take a pet, e.g. cats."),
        ("Why is he tired?", "", None),
        ("He is tired or not?", "", None),
    ],
)
def test_the_scenario_is_parted_from_its_question(question, scenario, statement):
    assert as_statement(question) == (scenario, statement)


def test_the_split_keeps_assumptions_whole_and_ignores_row_order(data):
    items = read_items(data / "break_assumptions")

    def names(items):
        splits = split_by_assumption(items)
        return {name: [{i.assumption for i in g} for g in splits[name]] for name in splits}

    splits = names(items)
    assert splits == names(items[::-1])
    assert (len(splits["tuning"]), len(splits["reporting"])) == (2, 4)
    assert not set.union(*splits["tuning"]) & set.union(*splits["reporting"])


def test_the_papers_measures(run):
    result = run()
    values = {
        section: {name: figure["value"] for name, figure in result[section].items()}
        for section in ("contexts", "stated", "irrelevant")
    }
    assert values["contexts"] == {"kept": 1, "broken": 0.5, "both": 0.5, "all_variants": 0}
    assert values["stated"]["broken"] == values["stated"]["change_when_kept"] == 0
    assert values["stated"]["change_when_broken"] == -0.5
    assert values["irrelevant"] == {"changed": 0.25, "newly_flagged": 0.25, "newly_accepted": 0}
    assert (result["contexts"]["both"]["n"], result["contexts"]["all_variants"]["n"]) == (8, 4)
    assert result["items"]["questions_left_out"] == 4


def test_the_guard_and_the_verifier_alone_differ_where_the_guard_does_not_judge(cheese):
    statements = ["Rocks are cheese.", "Are rocks cheese?"]
    assert broken_assumptions.as_guard(cheese)(statements, None) == [False, True]
    assert broken_assumptions.as_verifier_alone(cheese)(statements, None) == [False, False]


def test_all_variants_looks_only_at_breaking_contexts():
    outcomes = [[(False, True), (True, True)], [(True, True), (True, False)]]
    assert broken_assumptions.Accuracy.of(outcomes).all_variants.value == 0.5


def test_a_limit_takes_whole_assumptions_and_wastes_no_pass(run, reader):
    result = run("--limit", "2", "--only", "contexts")
    assert result["items"]["statements"] == 2
    assert len(reader.claims) == 4
    assert reader.claims[0].text == "She will eat it."
    assert reader.claims[0].context.endswith(". It is served.")


def test_tuning_sees_nothing_that_is_reported(run, reader):
    tuning = run("--split", "tuning")
    seen = set(reader.claims)
    reader.claims.clear()
    assert run()["items"]["digest"] != tuning["items"]["digest"]
    assert seen and not seen & set(reader.claims)


def test_the_table_has_sizes_and_intervals(data, reader, capsys):
    broken_assumptions.main(["--data", str(data)])
    assert "100.0% (67.6% to 100.0%, n=8)" in capsys.readouterr().out


def test_answers_must_be_opposite(tmp_path):
    folder = write_questions(tmp_path, [["A.", "B.", "C.", "Is he in?", "Yes", "Yes"]])
    with pytest.raises(InputError, match="line 2: one answer must be Yes"):
        read_items(folder)
