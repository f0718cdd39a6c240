import json
import random

import pytest

from benchmarks import false_alarms
from benchmarks.planting import Answer, plant, plant_all, read_answers, read_nonsense
from veraguard.errors import InputError
from veraguard.verifiers.claims import Assessment, Reading
from veraguard.verifiers.verifier import Verifier

ANSWERS = [
    Answer(0, "# Title\n\nIce is cold. Try the cheese today. Is it good?\n\n```\nx = 1\n```\n"),
    Answer(2, "Rocks are cheese. Fire is hot."),
]


class Backend:
    """Rejects cheese. Its scope leaves out what starts with "Try"."""

    def __init__(self):
        self.scored = []

    def assess(self, claims):
        self.scored += claims
        return [Assessment(0.15 if "cheese" in claim.text else 0.85) for claim in claims]

    def read(self, sentences):
        roles = {"belief": 1.0, "circumstance": 0.0}
        kinds = ({"opinion": float(text.startswith("Try"))} for text in sentences)
        return [Reading(each, roles, [1.0]) for each in kinds]


def figures(point):
    shares = (point.sentences_flagged, point.answers_flagged, point.nonsense_caught)
    return [(round(share.value * share.n), share.n) for share in shares]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "chat_answers").mkdir()
    outputs = [{"output": f"Box {number} is red."} for number in range(5)]
    (tmp_path / "chat_answers" / "model.json").write_text(json.dumps(outputs))
    (tmp_path / "comve").mkdir()
    for split, size in (("train", 200), ("dev", 3)):
        rows = [
            f"{i},The {split} box {i} is wood.,The {split} box {i} is cheese." for i in range(size)
        ]
        (tmp_path / "comve" / f"{split}.csv").write_text("\n".join(["id,sent0,sent1", *rows]))
        labels = "\n".join(f"{i},1" for i in range(size))
        (tmp_path / "comve" / f"{split}-labels.csv").write_text(labels)
    return tmp_path


def test_the_three_figures_with_and_without_scope_and_nothing_scored_twice():
    backend = Backend()
    nonsense = ["rain is cheese", "Try eating cheese clouds.", "Fish can knit.", "Cars are cheese."]
    verifier = Verifier(lambda: backend, "test", reader=backend.read)
    results = false_alarms.measure(verifier, ANSWERS, nonsense, 2)
    assert figures(results["with_scope"].default) == [(1, 5), (1, 2), (2, 4)]
    assert figures(results["without_scope"].default) == [(2, 5), (2, 2), (3, 4)]
    curve = {point.threshold: figures(point) for point in results["with_scope"].curve}
    assert curve[0.1] == [(0, 5), (0, 2), (0, 4)]
    assert curve[0.9] == [(3, 5), (2, 2), (3, 4)]
    assert len(backend.scored) == len(set(backend.scored))


def test_a_flag_elsewhere_in_the_answer_is_no_catch(cheese):
    results = false_alarms.measure(cheese, ANSWERS[1:], ["Fish can knit."] * 3, 0)
    assert list(results) == ["with_scope"]
    assert figures(results["with_scope"].default)[2] == (0, 3)


def test_nonsense_is_planted_as_a_sentence_and_never_in_code_or_headings():
    places = set()
    for seed in range(20):
        _, text, start, end = plant(ANSWERS[0], "FISH KNIT", random.Random(seed))
        assert text[start:end] == "Fish knit."
        assert text[: start - 1] + text[end:] == ANSWERS[0].text
        places.add(text[:start].split()[-1])
    assert places == {"cold.", "today."}
    assert plant(Answer(0, "```\nx\n```"), "a b", random.Random(0)).text == "A b.\n\n```\nx\n```"


def test_no_nonsense_is_planted_twice():
    planted = plant_all(ANSWERS * 3, ["One swims.", "Two swim."])
    assert [each.text[each.start : each.end] for each in planted] == ["One swims.", "Two swim."]


def test_tuning_sees_neither_odd_prompts_nor_dev_nonsense(data):
    assert sorted(answer.prompt for answer in read_answers(data, "even")) == [0, 2, 4]
    odd = [Answer(1, "Box 1 is red."), Answer(3, "Box 3 is red.")]
    assert sorted(read_answers(data, "odd")) == odd
    even, odd = read_nonsense(data, "even"), read_nonsense(data, "odd")
    assert 0 < len(even) < 30
    assert all("train" in text and "cheese" in text for text in even)
    assert sorted(odd) == [f"The dev box {i} is cheese." for i in range(3)]


def test_a_broken_file_of_answers_is_named(data):
    (data / "chat_answers" / "model.json").write_text('[{"answer": "Hello."}]')
    with pytest.raises(InputError, match=r"model\.json is not a JSON list"):
        read_answers(data, "even")


def test_the_command_prints_tables_or_json_and_draws_the_curves(data, cheese, monkeypatch, capsys):
    monkeypatch.setattr(Verifier, "load", lambda name: cheese)
    arguments = ["--data", str(data), "--prompts", "odd", "--limit", "1"]
    false_alarms.main([*arguments, "--json", "--plot", str(data / "curve.png")])
    default = json.loads(capsys.readouterr().out)["with_scope"]["default"]
    assert (default["answers_flagged"]["n"], default["nonsense_caught"]["value"]) == (1, 1)
    assert (data / "curve.png").read_bytes().startswith(b"\x89PNG")
    false_alarms.main(arguments)
    assert "planted nonsense caught   100.0%" in capsys.readouterr().out
