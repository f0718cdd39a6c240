import json
from collections import Counter

import pytest

from veraguard.errors import InputError
from veraguard.trainer.data import Group, read_groups, read_manifest
from veraguard.trainer.data.items import SUBJECT, Entry
from veraguard.trainer.data.ledger import Ledger
from veraguard.trainer.data.swaps import swapped_groups

DEV = [("What do cows eat?", "grass", "nails"), ("What makes what fall?", "gravity", "luck")]


@pytest.fixture
def build(run_data, tmp_path):
    def build(*options, out="out"):
        run_data(tmp_path / "raw", tmp_path / out, "--no-download", *options)
        return read_manifest(tmp_path / out)

    return build


def groups_in(folder, *splits):
    paths = [folder / f"{split}.jsonl" for split in splits]
    return [group for path in paths if path.exists() for group in read_groups(path)]


def test_training_is_cleaned_and_dev_stays_whole(build, write_questions, tmp_path):
    write_questions("qasc", "dev", DEV)
    (tmp_path / "raw" / "creak").mkdir()
    (tmp_path / "raw/creak/dev.jsonl").write_text(
        '{"sentence": "BEES make honey", "label": "true"}'
    )
    train = [
        ("What do owls eat?", "mice", "Mice", "sand", "sand"),
        ("what do  owls eat", "mice", "sand"),
        ("Cows eat", "grass", "wire"),
        ("What do bees make?", "honey", "milk"),
        ("What do cats eat?", "fish", "meat"),
        ("What do cats eat?", "meat", "fish"),
        ("What makes what rise?", "heat", "luck"),
    ]
    write_questions("qasc", "train", train)
    manifest = build("--only", "qasc")
    assert groups_in(tmp_path / "out/qasc", "train", "holdout") == [
        Group(("Owls eat mice.",), ("Owls eat sand.",), "qasc")
    ]
    assert [group.golds for group in groups_in(tmp_path / "out/qasc", "dev")] == [
        ("Cows eat grass.",),
        ("What makes what fall? Gravity.",),
    ]
    assert manifest.sets["qasc"].left_out == {
        "duplicate": 1,
        "in an evaluation set": 2,
        "labelled both true and false": 2,
        "no grammatical statement": 1,
        "dev as question and answer": 1,
    }
    assert build("--only", "creak").sets.keys() == {"qasc", "creak"}


def test_twins_stay_on_one_side_and_a_build_repeats(build, tmp_path):
    folder = tmp_path / "raw" / "winogrande"
    folder.mkdir(parents=True)
    twins = [
        {"qID": f"q{n}-{answer}", "sentence": f"Race {n} had _ {place}.", "answer": answer}
        for n in range(200)
        for answer, place in (("1", "first"), ("2", "last"))
    ]
    lines = [json.dumps(twin | {"option1": "Ann", "option2": "Bo"}) for twin in twins]
    (folder / "train_l.jsonl").write_text("\n".join(lines[2:]))
    (folder / "dev.jsonl").write_text("\n".join(lines[:2]))
    manifest = build()
    train, holdout = (
        {group.golds[0].split()[1] for group in groups_in(tmp_path / "out/winogrande", split)}
        for split in ("train", "holdout")
    )
    assert 3 <= len(holdout) <= 20
    assert len(train) + len(holdout) == 199
    info = manifest.sets["winogrande"]
    assert (info.role, info.boolean, info.commercial_use) == ("seen", False, True)
    assert info.counts["holdout"].groups == info.counts["holdout"].false == 2 * len(holdout)
    assert "never downloaded" in manifest.missing["hellaswag"]
    build("--seed", "1", out="again")
    assert groups_in(tmp_path / "again/winogrande", "holdout") == groups_in(
        tmp_path / "out/winogrande", "holdout"
    )


def test_a_statement_cannot_be_in_both_train_and_holdout():
    ledger = Ledger()
    assert ledger.admit(Group(("A b.",), ("C.",)), "train") is None
    assert ledger.admit(Group(("a  B",), ("D.",)), "holdout") == "in both train and holdout"
    assert ledger.admit(Group(("A b.",), ("D.",)), "train") is None


def test_each_entry_gets_three_other_subjects_of_its_kind_and_split():
    entries = [
        Entry(f"{kind}{n}", f"{SUBJECT} has {kind} part{n // 2}", kind, f"{kind}{n}")
        for kind in "xy"
        for n in range(400)
    ]
    vague = [Entry(f"x{n}", f"{SUBJECT} has a shape", "x", f"x{n}") for n in range(50)]
    left_out = Counter()
    placed = list(swapped_groups(lambda: [*entries, *vague, None], "kb", 0, left_out))
    assert (left_out["true of most subjects"], left_out["no grammatical statement"]) == (50, 1)
    assert len(placed) > 780
    sides = {"train": set(), "holdout": set()}
    trues = {group.golds[0] for _, group in placed}
    for split, group in placed:
        subjects, predicates = zip(*(text.split(" ", 1) for text in group.statements), strict=True)
        assert len(set(subjects)) == 4
        assert len(set(predicates)) == len({subject[0] for subject in subjects}) == 1
        assert trues.isdisjoint(group.distractors)
        sides[split].update(subjects)
    assert sides["holdout"]
    assert sides["train"].isdisjoint(sides["holdout"])


def test_a_knowledge_base_is_built_without_its_repeats(build, tmp_path):
    animals = ["Cows", "Hens", "Goats", "Bees", "Rats", "Bats", "Dogs", "Pigs"]
    rows = [f"{name[:-1]}\t{name} eat food number {n}.\t1.0" for n, name in enumerate(animals)]
    (tmp_path / "raw/genericskb").mkdir(parents=True)
    (tmp_path / "raw/genericskb/sample.tsv").write_text("\n".join(rows * 2))
    info = build().sets["genericskb"]
    assert (info.role, info.left_out) == ("knowledge", {"duplicate": 8})
    assert info.counts["train"].model_dump() == {"groups": 8, "true": 8, "false": 24}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "holds none of the data sets"),
        (["--only", "qasq"], "No set is named 'qasq'"),
        (["--only", "story_cloze"], "request form"),
    ],
)
def test_what_cannot_be_built_says_why(build, options, message):
    with pytest.raises(InputError, match=message):
        build(*options)
