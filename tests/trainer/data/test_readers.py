"""Each layout, in miniature. The right answer is never first, so a misread label shows."""

import gzip
import json

import pytest

from veraguard.errors import InputError
from veraguard.trainer.data.catalogue import SOURCES
from veraguard.trainer.data.conversion import convert
from veraguard.trainer.data.english.surface import normalise

ASK, WRONG, RIGHT = "What do cows eat?", "Cows eat nails.", "Cows eat grass."
CHOICES = [{"label": "A", "text": "nails"}, {"label": "B", "text": "grass"}]
AI2 = {"question": {"stem": ASK, "choices": CHOICES}, "answerKey": "B"}
REQUEST = {
    "doc": {
        "id": "a",
        "query": f"Question: {ASK}\nAnswer:",
        "choices": ["nails", "grass"],
        "gold": 1,
    }
}
PROMPT = (
    f"Choose the answer to the question: {ASK}\n"
    "\nAnswer1: nails Answer2: grass\n\nAnswer format: answer1/answer2"
)
LETTERED = f"{ASK} (A) nails or (B) grass"
CYCIC = {
    "questionType": "multiple choice",
    "question": ASK,
    "answer_option0": "nails",
    "answer_option1": "grass",
}
SENTENCES = [
    {"id": "f", "sent": WRONG, "label": "False"},
    {"id": "t", "sent": RIGHT, "label": "True"},
]

CHOICE_LAYOUTS = [
    ("openbookqa", {"dev.jsonl": AI2}),
    ("ai2_science_middle", {"dev.tsv": f"{ASK} \\n (A) nails (B) grass\tgrass"}),
    ("arc_easy", {"dev.jsonl.gz": f"{json.dumps(REQUEST)}\n" * 4}),
    ("arc_easy", {"train.json": [{"instruction": PROMPT, "answer": "answer2"}]}),
    ("qasc", {"train.jsonl": {"context": ASK, "choice0": "nails", "choice1": "grass", "label": 1}}),
    ("quartz", {"dev.jsonl": {"input": ASK, "options": ["nails", "grass"], "output": "grass"}}),
    ("quarel", {"dev.json": {"0": {"question": LETTERED, "answer": "(B)"}}}),
    (
        "quarel",
        {
            "train.json": {
                "0": {"question": LETTERED, "gold_label": "(b)", "predicted_label": "(a)"}
            }
        },
    ),
    ("quarel", {"quarel-v1-dev.jsonl": {"question": LETTERED, "answer_index": 1}}),
    (
        "sciq",
        {
            "dev.json": {
                "0": {"question": ASK, "option1": "nails", "option2": "grass", "answer_index": 2}
            }
        },
    ),
    (
        "sciq",
        {"valid.json": [{"question": ASK, "distractor1": "nails", "correct_answer": "grass"}]},
    ),
    ("cycic", {"dev.jsonl": CYCIC, "dev-labels.jsonl": '\ufeff{"correct_answer": 1}'}),
    ("piqa", {"dev.jsonl": {"goal": ASK, "sol1": "nails", "sol2": "grass"}, "dev-labels.lst": "1"}),
    (
        "socialiqa",
        {
            "dev.jsonl": {"context": "", "question": ASK, "answerA": "nails", "answerB": "grass"},
            "dev-labels.lst": "2",
        },
    ),
    (
        "winogrande",
        {
            "dev.jsonl": {
                "qID": "a-1",
                "sentence": "Cows eat _.",
                "option1": "nails",
                "option2": "grass",
                "answer": "2",
            }
        },
    ),
    ("comve", {"dev.csv": f"id,sent0,sent1\n7,{WRONG},{RIGHT}", "dev-labels.csv": "7,0"}),
    ("com2sense", {"dev.json": SENTENCES, "dev-pairs.json": {"f": "t", "t": "f", "x": "y"}}),
    (
        "wsc273",
        {
            "winograd_wsc.jsonl": {
                "context_options": [WRONG[:-1], RIGHT[:-1]],
                "continuation": ".",
                "gold": 1,
            }
        },
    ),
    ("codah", {"full_data.tsv": "\tCows eat\tnails.\tgrass.\t1"}),
    ("swag", {"sample.txt": f"1\x01{WRONG}\x01{RIGHT}"}),
    (
        "swag",
        {
            "val.csv": (
                "startphrase,ending0,ending1,ending2,ending3,label\n"
                "Cows eat,nails,grass,nails,nails,1"
            )
        },
    ),
    (
        "hellaswag",
        {"hellaswag_val.jsonl": {"ctx": "Cows eat", "endings": ["nails", "grass"], "label": 1}},
    ),
    ("story_cloze", {"dev.csv": f"id,s1,s2,s3,s4,e1,e2,right\nx,,,,,{WRONG},{RIGHT},2"}),
    (
        "alphanli",
        {
            "dev.jsonl": {"obs1": "", "obs2": "", "hyp1": WRONG, "hyp2": RIGHT},
            "dev-labels.lst": "2",
        },
    ),
]

BOOLEAN_LAYOUTS = [
    (
        "csqa2",
        {
            "dev.jsonl.gz": (
                '{"question": "cows eat nails", "answer": "no"}\n'
                '{"question": "Do cows eat grass?", "answer": "yes"}'
            )
        },
    ),
    (
        "strategyqa",
        {
            "dev.json": [
                {"question": "Do cows eat nails?", "answer": False},
                {"question": "Do cows eat grass?", "answer": True},
            ]
        },
    ),
    (
        "spatial_cs",
        {
            "size.jsonl": {"question": "Do cows eat nails?", "label": 0},
            "height.jsonl": {"question": "Do cows eat grass?", "label": 1},
        },
    ),
    (
        "creak",
        {
            "dev.jsonl": (
                f'{{"sentence": "{WRONG}", "label": "false"}}\n'
                f'{{"sentence": "{RIGHT}", "label": "true"}}'
            )
        },
    ),
    (
        "commonclaim",
        {
            "c.csv": (
                f",examples,label,agreement\n0,{WRONG},False,1.0\n"
                f"1,{RIGHT},True,1.0\n2,A.,True,0.5\n3,B.,Neither,1.0"
            )
        },
    ),
    (
        "rainier_anno",
        {
            "dev.json": [
                {"golds": [], "distractors": [WRONG]},
                {"golds": [RIGHT], "distractors": []},
            ]
        },
    ),
]


@pytest.fixture
def rows(tmp_path):
    def rows(name, files):
        (tmp_path / name).mkdir()
        for file, content in files.items():
            data = (content if isinstance(content, str) else json.dumps(content)).encode()
            (tmp_path / name / file).write_bytes(gzip.compress(data) if ".gz" in file else data)
        split = "dev" if SOURCES[name].files(tmp_path, "dev") else "train"
        return list(SOURCES[name].rows(tmp_path, split))

    return rows


def labelled(items):
    return {text: n == item.answer for item in items for n, text in enumerate(convert(item))}


@pytest.mark.parametrize(("name", "files"), CHOICE_LAYOUTS + BOOLEAN_LAYOUTS)
def test_every_layout_gives_the_same_labelled_statements(rows, name, files):
    items = rows(name, files)
    assert labelled(items) == {WRONG: False, RIGHT: True}
    assert len(items) == (2 if SOURCES[name].boolean else 1)


def test_copa_joins_cause_and_effect(rows):
    item = (
        '<item asks-for="{}" most-plausible-alternative="2"><p>I fell.</p>'
        "<a1>It sang.</a1><a2>It hurt.</a2></item>"
    )
    xml = f"<corpus>{item.format('cause')}{item.format('effect')}</corpus>"
    found = labelled(rows("copa", {"copa-dev.xml": xml}))
    assert [text for text in found if found[text]] == [
        "I fell because it hurt.",
        "I fell, so it hurt.",
    ]


def test_numersense_does_not_set_no_against_zero(rows):
    found = labelled(rows("numersense", {"validation.masked.tsv": "worms have <mask> legs.\tno"}))
    assert (found["Worms have no legs."], found["Worms have ten legs."]) == (True, False)
    assert "Worms have zero legs." not in found


def test_negation_sets_have_both_labels_in_both_polarities(rows):
    assert labelled(rows("neg1500", {"NEG-A.txt": "An elm is a tree,\nAn elm is not a fish,"})) == {
        "An elm is a tree.": True,
        "An elm is not a tree.": False,
        "An elm is a fish.": False,
        "An elm is not a fish.": True,
    }
    fact = {"masked_sentences": ["Ice is [MASK]."], "masked_negations": ["Ice is not [MASK]."]}
    assert labelled(rows("negated_lama", {"c.jsonl": fact | {"obj_label": "cold"}})) == {
        "Ice is cold.": True,
        "Ice is not cold.": False,
        "It is not true that ice is cold.": False,
        "It is not true that ice is not cold.": True,
    }


def test_prost_templates_expand_by_their_rules(rows):
    def config(rule, context, choices):
        options = dict(zip("ABCD", choices, strict=False))
        return {
            "context": context,
            "question": "It is [MASK].",
            "choices": options,
            "expect_fn": rule,
        }

    compass = ["north", "east", "south", "west"]
    lexicons = {
        "coord": compass,
        "turn": ["to the left"],
        "w": ["ant", "cat", "elk"],
        "odd": ["ox"],
    }
    configs = [
        config("turning", "Face {coord}, turn {turn}.", compass),
        config("pick_ranked_filtered_max", "{a:w1} meets {a:w2}.", ["{w1}", "{w2}", "{w3}"]),
        config("pick_odd_one_out", "Pick.", ["{w1}", "{odd}", "{w2}"]),
    ]
    items = rows("prost", {"lexicons.yml": lexicons, "a.yml": {"configs": configs}})
    answers = {item.context: item.options[item.answer] for item in items}
    assert len(items) == 4 + 6 + 6
    assert answers["Face north, turn to the left."] == "west"
    assert (answers["a cat meets an ant."], answers["Pick."]) == ("cat", "ox")


def test_skd_keeps_rated_triples_of_its_split(rows):
    triple = {"head": "PersonX runs a mile", "relation": "xReact", "tail": "tired", "split": "val"}
    changes = [{"valid": 1}, {"valid": -1}, {"p_valid_model": 1}, {"valid": 1, "split": "train"}]
    items = rows(
        "skd_anno", {"ATOMIC10X.jsonl": "\n".join(json.dumps(triple | c) for c in changes)}
    )
    assert [item.answer for item in items] == [0, None]
    assert items[0].options[0].endswith("feels tired")


BEST = "SOURCE\tTERM\tQUANTIFIER\tGENERIC SENTENCE\tSCORE\nWeb\tcow\t\tCows eat grass.\t0.9"
SAMPLE = "cow\tCows have (part) horns.\t1.0\r\ncow\tcow isa mammal\t1.0\r\ncow\tCows do not fly.\t1"
IDS = {"entity-ids.tsv": "0\tcow\n1\tbarn", "relation-ids.tsv": "0\tAtLocation"}


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("genericskb", {"GenericsKB-Best.tsv": BEST}, [RIGHT]),
        ("genericskb", {"sample.tsv": SAMPLE}, ["Cows have horns.", None, None]),
        ("worldtree", {"facts.json": {"0": "DUMMY", "1": "cows eat grass"}}, [None, RIGHT]),
        ("conceptnet_ckbc", IDS | {"train-ids.tsv": "0\t0\t1"}, ["You can find a cow in a barn."]),
        ("conceptnet_ckbc", {"train100k.txt.gz": "IsA\tcow\tanimal\t2.0"}, ["A cow is an animal."]),
        (
            "atomic2020",
            {
                "train.tsv": (
                    "axe\tObjectUse\tcut logs\nPersonX runs\txWant\tNONE\n"
                    "PersonX eats ___\txReact\tfull"
                )
            },
            ["An axe can be used to cut logs.", None, None],
        ),
        (
            "atomic2020",
            {
                "ObjectUse.tsv": (
                    'input_text\tprefix\ttarget_text\npen\tObjectUse\t"write ""Hi"" twice"'
                )
            },
            ['A pen can be used to write "Hi" twice.'],
        ),
    ],
)
def test_knowledge_bases(rows, name, files, expected):
    assert [entry and normalise(entry.statement()) for entry in rows(name, files)] == expected


def test_atomic_people_get_two_distinct_names(rows):
    (entry,) = rows("atomic2020", {"train.tsv": "PersonX helps PersonY\toWant\tto thank person x"})
    _, helper, _, helped, subject, *_, thanked = entry.statement().replace(",", "").split()
    assert (subject, thanked) == (helped, helper)
    assert helper != helped
    assert "Person" not in entry.statement()


def test_a_file_in_another_layout_is_named(rows):
    with pytest.raises(InputError, match=r"dev\.jsonl does not have the layout of qasc after 1 "):
        rows("qasc", {"dev.jsonl": json.dumps(AI2) + '\n{"text": 1}'})
