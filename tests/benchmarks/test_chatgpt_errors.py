import json
from pathlib import Path

import pytest

from benchmarks import chatgpt_errors
from benchmarks.labelled_errors import READERS, Answer, Outcome, detection, sample, through_guard
from veraguard import Guard, Verifier
from veraguard.verifiers.claims import Assessment, Claim

WRITTEN = Path(__file__).parents[2] / "trainer" / "written"
PAIRS = """error,correction
The moon is cheese.,The moon is rock.
Cars run on cheese.,Cars run on petrol.
Mice fear cheese.,Mice eat cheese.
Ice is hot.,Ice is cold.
Fire is wet.,Fire is hot.
"""


@pytest.fixture
def run(monkeypatch, capsys, cheese, tmp_path):
    monkeypatch.setattr(Verifier, "load", lambda model: cheese)

    def run(*options, pairs=None):
        if pairs is not None:
            (tmp_path / "pairs.txt").write_text(pairs, "utf-8")
            options = (*options, "--pairs", str(tmp_path / "pairs.txt"))
        chatgpt_errors.main(["--data", str(tmp_path), *options])
        return capsys.readouterr().out

    return run


@pytest.fixture
def data(tmp_path):
    felm = {
        "prompt": "Tell me about the moon.",
        "response": float("nan"),
        "segmented_response": ["It is round.\\nIt is cheese.", "Is it cheese?", "It is far away."],
        "labels": [False, False, True],
    }
    claims = [("Paris is cheese.", "false"), ("Rome is old.", "not_enough_evidence")]
    files = {
        "commonclaim/common_claim.csv": ",examples,label,agreement\n"
        "0,Rocks are cheese.,False,1.0\n1,Rocks are cheese.,False,1.0\n2,Ice is cold.,True,1.0\n"
        "3,Cats are cheese.,False,0.5\n4,Tea is nice.,Neither,1.0\n"
        "5,Owls are wise.,True,1.0\n6,Owls are wise.,False,1.0\n",
        "felm/all.jsonl": json.dumps(felm),
        "factcheck_bench/claim_factuality.jsonl": "\n".join(
            json.dumps({"claim": claim, "label": label}) for claim, label in claims
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return tmp_path


def test_every_shipped_pair_has_a_source_and_is_not_trained_on():
    pairs = chatgpt_errors.read_pairs(chatgpt_errors.ITEMS)
    sources = ("Liu et al. 2023", "chatgpt_failures", "felm", "halueval")
    assert all(pair.source.startswith(sources) for pair in pairs)
    training = "\n".join(path.read_text("utf-8") for path in WRITTEN.rglob("*.t[sx][vt]"))
    assert training
    assert not [text for p in pairs for text in (p.error, p.correction) if text in training]


def test_errors_are_the_positive_class(run):
    result = json.loads(run("--json", pairs=PAIRS))
    values = {name: share["value"] for name, share in result["pairs"].items() if name != "note"}
    assert values == pytest.approx(
        {"precision": 0.75, "recall": 0.6, "f1": 2 / 3, "false_alarms": 0.2}
        | {"correction_higher": 0.4}
    )
    assert [pair["error_score"] for pair in result["scores"]] == [0.02, 0.02, 0.02, 0.98, 0.98]
    assert not set(READERS) & set(result)


def test_the_papers_counts_give_the_papers_figures():
    groups = [[Outcome(True, index < 20), Outcome(False, index < 2)] for index in range(27)]
    figures = detection(groups)
    for name, published in chatgpt_errors.PUBLISHED.items():
        assert round(figures[name].value, 2) == published
        assert figures[name].low < published < figures[name].high


def test_flagging_nothing_has_no_precision():
    figures = detection([[Outcome(True, False), Outcome(False, False)]])
    assert (figures["precision"].value, figures["f1"].value) == (None, 0)


def test_the_table_says_whose_pairs_these_are(run, received):
    table = run("--only", "pairs", "--limit", "3")
    assert "Model-written" in table and "not public" in table and "published 91%" in table
    assert len(received) == 6
    assert "0.02  error       The moon is cheese." in run(pairs=PAIRS)


@pytest.mark.parametrize(
    "text",
    [
        "My pairs\n\nCORRECTION;Error\r\nIce is cold.; Ice is hot. \r\n;\r\n",
        "\ufefforiginal\tcorrected\nIce is hot.\tIce is cold.\n",
        '{"error": "Ice is hot.", "correction": "Ice is cold.", "context": null, "source": 7}\n',
    ],
)
def test_files_as_people_save_them(run, text):
    [pair] = json.loads(run("--json", pairs=text))["scores"]
    assert (pair["error"], pair["correction"]) == ("Ice is hot.", "Ice is cold.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nx,y\n", "no header with the columns 'error,correction'"),
        ("error,correction\n", "no rows"),
        ("error,correction\nIce is hot.,\n", "line 2: 'correction' is empty"),
        ("error,correction\nIce, too, is hot.,Ice is cold.\n", "line 2: 4 cells"),
        ('{"error": true, "correction": "Ice is cold."}\n', "line 1: 'error' must be text"),
    ],
)
def test_a_faulty_file_is_refused_before_any_scoring(run, capsys, received, text, message):
    with pytest.raises(SystemExit, match="2"):
        run(pairs=text)
    assert message in capsys.readouterr().err
    assert not received


def test_a_context_is_passed_on_and_an_overlong_pair_is_named():
    class Overflowing:
        def assess(self, claims):
            assert claims == [Claim("a", "In orbit."), Claim("b", "In orbit.")]
            return [Assessment(0.5), Assessment(reason="too long")]

    pair = chatgpt_errors.Pair(7, "a", "b", "In orbit.", "")
    with pytest.raises(ValueError, match="line 7 is too long"):
        chatgpt_errors.score_pairs(Verifier(Overflowing, "full"), [pair])


def test_control_characters_are_shown_and_not_obeyed(run):
    assert "\\x1b[2JIce" in run(pairs="error,correction\n\x1b[2JIce is hot.,Ice is cold.\n")


def test_only_agreed_true_or_false_labels_count(data):
    assert READERS["commonclaim"](data / "commonclaim") == [
        Answer(["Rocks are cheese."], [True]),
        Answer(["Ice is cold."], [False]),
    ]
    assert len(READERS["factcheck_bench"](data / "factcheck_bench")) == 1


def test_flags_land_on_their_own_segments(data, cheese):
    assert through_guard(Guard(cheese), READERS["felm"](data / "felm")) == [
        [Outcome(True, True, True), Outcome(True, False, False), Outcome(False, False, True)]
    ]


def test_an_unchecked_error_is_a_miss(data, run):
    felm = json.loads(run("--json"))["felm"]
    assert felm["in_scope"]["value"] == pytest.approx(2 / 3)
    assert (felm["errors_in_scope"]["value"], felm["recall"]["value"]) == (0.5, 0.5)
    assert felm["recall_in_scope"]["value"] == 1


def test_a_sample_keeps_answers_whole():
    answers = [Answer([f"{index}a", f"{index}b"], [False, True]) for index in range(9)]
    assert len(sample(answers, 5)) == 3
    assert sample(answers, 5) == sample(answers, None)[:3]
