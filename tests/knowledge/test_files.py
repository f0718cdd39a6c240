import json

import pytest

from veraguard import InputError
from veraguard.knowledge import Question, RecordedGenerator, read_questions

COLD = Question("What is cold?", ["hot tea", "Ice"], "Ice")
GKP = {"query": COLD.text, "cands": ["hot tea", "Ice"], "answer": "Ice", "knowledges": ["A.", "B."]}
RAINIER = GKP | {"task": "qasc", "query": r"What is cold? \n (A) hot tea (B) Ice"}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="questions.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "question,options,answer\nWhat is cold?,hot tea|Ice,Ice\n",
        "\ufeffQuiz\r\n\r\nQuestion ;Choices;ANSWER\r\nWhat is cold?; hot tea | Ice ;ice\r\n;;\r\n",
        'question,options,answer\nWhat is cold?,"hot tea\nIce",(b)\n',
        'question,options,answer\nWhat is cold?,"[""hot tea"", ""Ice""]",B\n',
        "id\tquestion\tB\tA\tC\tanswer\n7\tWhat is cold?\tIce\thot tea\t\tb\n",
        "question,Option 1,Option 2,answer\nWhat is cold?,hot tea,Ice,Ice\n",
        json.dumps(GKP) + "\n",
        json.dumps([GKP], indent=4),
        json.dumps([RAINIER]),
    ],
)
def test_every_layout_gives_the_same_question(saved, text):
    assert read_questions(saved(text)) == [COLD]


def test_what_gkp_and_rainier_leave_implicit(saved):
    items = [
        {"query": "Is ice cold?", "topic_prompt": "ice"},
        {"query": "a bird has <mask> legs.", "answer": "two"},
        RAINIER | {"query": RAINIER["query"] + r" \n It is May."},
        {"question": "How many?", "options": [1, 0], "answer": 0},
    ]
    boolean, number, story, digits = read_questions(saved(json.dumps(items), "q.json"))
    assert boolean.options == ("yes", "no")
    assert (number.text, len(number.options), number.answer) == ("a bird has _ legs.", 12, "two")
    assert (story.text, story.context) == (COLD.text, "It is May.")
    assert (digits.options, digits.answer) == (("1", "0"), "0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,options\n", "has no questions"),
        ("prompt,options\nWhy?,a|b\n", "no header with the columns 'question'"),
        ("question\nWhy?\n", "line 2: there are no options"),
        ('question,options\nWhy?,"a, b"\n', r"line 2: put \| between"),
        ("question,options\nWhy?,\"['a', 'b']\"\n", "not a JSON list"),
        ("question,options\nWhy, then?,a|b\n", "line 2: 3 cells"),
        ("question,options\n,a|b\n", "line 2: the question is empty"),
        ("question,A,B,C,answer\nWhy?,x,,z,C\n", "option B is empty"),
        ("question,A,C,D,answer\nWhy?,x,y,z,C\n", "option B is empty"),
        ("question,options,answer\nWhy?,x|y,1\n", "not the text or the letter"),
        ("question,options,answer\nWhy?,x|y,C\n", "not the text or the letter"),
        (json.dumps([GKP, 3]), "item 2: not a JSON object"),
        (json.dumps([GKP | {"query": {"stem": "Why?"}}]), "item 1: the question must be a string"),
        (json.dumps([GKP])[:-1], "not valid JSON"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_questions(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([GKP]),
        json.dumps([RAINIER]),
        "question,options,knowledge\nwhat is cold?,ice|hot tea,A.|B.\n",
    ],
)
def test_recorded_knowledge_is_found_by_question_and_options(saved, text):
    generator = RecordedGenerator(saved(text))
    assert generator.generate([COLD]) == [["A.", "B."]]
    with pytest.raises(InputError, match="no knowledge for 'What is cold"):
        generator.generate([Question(COLD.text, ["snow", "fire"])])
