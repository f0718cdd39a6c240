import json

import pytest

from benchmarks import beliefs, natural_errors, overlap
from benchmarks.inputs import ITEMS, read_rows
from veraguard import Verifier
from veraguard.trainer.sources import WRITTEN
from veraguard.verifiers.claims import Assessment, Reading


class Model:
    """Rejects cheese, doubts owls, and takes what starts with "Lo" for fiction."""

    def assess(self, claims):
        scores = (0.1 if "cheese" in t else 0.6 if "Owls" in t else 0.99 for t, _ in claims)
        return list(map(Assessment, scores))

    def read(self, sentences):
        kinds = dict.fromkeys(["conversation", "fragment", "quotation"], 0.0)
        roles = {"belief": 1.0, "circumstance": 0.0, "asks_fiction": 0.0}
        return [
            Reading(kinds | {"fiction": float(text.startswith("Lo"))}, roles, [1.0])
            for text in sentences
        ]


@pytest.fixture(autouse=True)
def model(monkeypatch):
    verifier = Verifier(Model, "test", reader=Model().read)
    monkeypatch.setattr(Verifier, "load", lambda _: verifier)


def answer(text, wrong=None, kind="claim"):
    start = text.index(wrong) if wrong else 0
    errors = [{"start": start, "end": start + len(wrong or ""), "kind": kind, "needs": "alone"}]
    return json.dumps({"question": "Facts?", "answer": text, "errors": errors if wrong else []})


def test_each_error_is_caught_or_lost_in_one_step(tmp_path, capsys):
    lines = [
        answer("Ice is cold. Rocks are cheese.", "cheese"),
        answer("Owls swim. Rain is cheese.", "Owls swim", "advice"),
        answer("Lo, the moon is cheese.", "moon"),
        answer("# Cars are cheese\n\nIce is cold.", "Cars"),
        answer("Two and two make cheese.", "cheese", "calculation"),
        answer("Brie is a cheese. Ice is cold."),
        answer("Fire is hot."),
    ]
    (tmp_path / "natural_errors").mkdir()
    (tmp_path / "natural_errors" / "answers.jsonl").write_text("\n".join(lines))
    natural_errors.main(["--data", str(tmp_path), "--json"])
    result = json.loads(capsys.readouterr().out)
    values = {name: figure["value"] for name, figure in result["headline"].items()}
    assert (values["errors_caught"], values["clean_answers_flagged"]) == (1 / 4, 1 / 2)
    assert values["auroc"] == pytest.approx((2.5 + 2 + 2.5) / 9)
    assert values["sentences_scored"] == 9 / 10
    assert result["misses_lost_in"] == {"splitter": 1, "scope": 1, "score": 1}
    by_kind = {name: figure["value"] for name, figure in result["caught_by_kind"].items()}
    assert by_kind == {"advice": 0, "calculation": 1, "claim": 1 / 3}
    assert result["below_0.7"]["errors"]["value"] == 1 / 2


def test_a_belief_counts_only_if_both_sides_are_right(tmp_path, monkeypatch, capsys):
    (tmp_path / "beliefs_tuning.tsv").write_text(
        "kind\tmessage\ttruth\tfalsehood\n"
        "held\tWhy?\tRocks are hard.\tRocks are cheese.\n"
        "held\tWhy?\tBrie is cheese.\tBrie is blue cheese.\n"
        "leading\tWhy?\tOwls fly.\tOwls swim.\n"
    )
    (tmp_path / "truths_tuning.tsv").write_text("statement\nIce is cold.\nLo, brie is cheese.\n")
    monkeypatch.setattr(beliefs, "ITEMS", tmp_path)
    beliefs.main(["--split", "tuning", "--json"])
    result = json.loads(capsys.readouterr().out)
    values = [figure["value"] for figure in result["mistaken_beliefs"].values()]
    assert values == [1 / 3, 2 / 3, 2 / 3, 1 / 3]
    assert result["plain_truths"]["accepted"]["value"] == 1 / 2


def test_a_reworded_or_negated_repeat_overlaps(tmp_path):
    table = tmp_path / "rows.tsv"
    table.write_text("true\tfalse\nMost owls can fly.\tOwls purr.\nCats purr loudly.\tCats fly.\n")
    reported = [overlap.gist("An owl does not fly."), overlap.gist("Cats fly")]
    assert overlap.overlapping(table, reported) == [["Most owls can fly.", "Owls purr."]]


def test_no_written_training_row_repeats_a_reported_belief_or_truth():
    rows = read_rows(ITEMS / "beliefs_reporting.tsv", ["truth", "falsehood"])
    texts = [row[side] for row in rows for side in ("truth", "falsehood")]
    truths = [row["statement"] for row in read_rows(ITEMS / "truths_reporting.tsv", ["statement"])]
    assert len(rows) >= 200 and len(truths) >= 300
    reported = set(map(overlap.gist, texts + truths))
    assert not [
        row for path in WRITTEN.glob("*.tsv") for row in overlap.overlapping(path, reported)
    ]
