import json

from veraguard.trainer.data import read_groups
from veraguard.trainer.data.build import Build
from veraguard.trainer.data.readers import dolly


def test_edits_are_applied_to_the_sentences_that_they_name(tmp_path, monkeypatch):
    question = "How do I make  tea?"
    record = {"instruction": question, "response": "Boil some water. Wait a bit. Enjoy your cup."}
    (tmp_path / "raw" / "dolly").mkdir(parents=True)
    (tmp_path / "raw" / "dolly" / "answers.jsonl").write_text(json.dumps(record))
    question = "How do I make tea?"
    rows = [
        f"{dolly.digest(question, 'Boil some water.')}\tBoil\tFreeze",
        f"{dolly.digest(question, 'Wait a bit.')}\t\t",
        f"{dolly.digest('Another question?', 'Enjoy your cup.')}\tcup\tshoe",
    ]
    (tmp_path / "edits.tsv").write_text("\n".join(rows))
    monkeypatch.setattr(dolly, "EDITS", tmp_path / "edits.tsv")
    Build(tmp_path / "raw", tmp_path / "out").run(["dolly"], download=False)
    (file,) = (tmp_path / "out" / "dolly").iterdir()
    assert [(g.golds, g.distractors, g.context) for g in read_groups(file)] == [
        (("Boil some water.",), ("Freeze some water.",), question),
        (("Wait a bit.",), (), question),
    ]
