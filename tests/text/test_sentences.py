import pytest

from tests.text.helpers import cleaned, reasons, scored
from veraguard.text import split


@pytest.mark.parametrize(
    "marked",
    [
        "Some birds, e.g. hens, weigh approx. 2.5 kg.|Many U.S. shops shut at 9 p.m. on weekdays."
        "|A bun costs $1.20.|Bread is baked.",
        "Dr. Who met John F. Kennedy in St. Louis.|They talked.",
        "Plants need sun.|Cows said no.|Owls eat mice, voles, etc.|They hunt.",
        "ice is cold.|fire is hot!|is rain wet?|it is.",
        "She works at Yahoo! in sales.",
        "Use a tool (e.g. Git) daily.|It helps.",
        'She likes "Panic! At the Disco" a lot.|He does not.',
        '"Is it hot?" he asked.|"Yes.|It is."',
        "Wait... it moves.|Look!",
        "Ice floats.[1]|Lead sinks. [2]|Wood burns.",
        "Ice is cold! 🧊|Fire is hot.",
        "It sorts `a`.|Then it returns `b. C` at once.",
        "A hard-wrapped line\ngoes on in\n1984. ",
        "A wrapped\r\nLine ends nothing.|Fire is hot.",
        "Oranges hold vitamin C.|Lemons are sour.",
        "Kale holds vitamins A, C and K.|Rocks sink.",
        "Water boils at 100°C.|Ice melts at 32 F.|Rocks sink.",
        "He was sure of B.|Rocks are hard.",
        "J. K. Rowling writes books.|It is by J. Smith and sells well.",
        "In 1990 J. Smith won.|The plan A. B. Jones made was good.",
        "Cheap cafes cost $$ and bricks are hard.|Grand ones cost $$$$.|Glass is hard.",
        "$$ is cheap.|Bricks are hard.|Grand is $$",
        "Ice is cold!|[cite_start]Fire is hot [cite: 2].",
        "Ice is cold.|[example.com](a.html) sells it.|[Paris](a.html) is big.",
        "Ice is cold.|(Fire is hot.)|[Rain is wet.]",
        "Tea is $5 and cake is $6.|Bread is $2.",
    ],
)
def test_boundaries(marked):
    assert [segment.text for segment in split(marked.replace("|", " "))] == marked.strip().split(
        "|"
    )


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Ice is **very** *cold* and ~~dry~~.", "Ice is very cold and dry."),
        ("Ice is ***very*** __cold__.", "Ice is very cold."),
        ("See [the ice](https://a.example/x_(y).html) melt.", "See the ice melt."),
        ("Ice ![a cube](cube.png) is cold.", "Ice is cold."),
        ('Ice is <b>cold</b> &amp; <a href="x">hard</a>.', "Ice is cold & hard."),
        ("Use `my_list` for 2*3 snake_case names.", "Use my_list for 2*3 snake_case names."),
        ("A 5\\* hotel   is\n costly.", "A 5* hotel is costly."),
        ("1. **Cold**: Ice is cold.", "Ice is cold."),
        ("- **Cold:** Ice is cold.", "Ice is cold."),
        ("- **Cold** - Ice is cold.", "Ice is cold."),
        ("- **Dogs**: lay eggs.", "Dogs: lay eggs."),
        ("- **Rocks are soft**: They bend.", "Rocks are soft: They bend."),
        ("- [x] Ice is cold", "Ice is cold"),
        ("> > Ice is\n> > cold.", "Ice is cold."),
        ("• Ice is cold", "Ice is cold"),
        ("\ufeffIce is cold.[3]", "Ice is cold."),
        ("[cite_start]Ice is cold [cite: 1, 2].", "Ice is cold."),
        ("Ice is <co: 0,1>cold</co: 0,1> and <co>hard</co: 0:[1]>.", "Ice is cold and hard."),
        ('<cite index="1-2">Ice is cold.</cite>', "Ice is cold."),
        (
            "A room has 9 m² and the list [1, 2] is short.",
            "A room has 9 m² and the list [1, 2] is short.",
        ),
        ("Read the [source](a.md) or see [notes.md](a.md).", "Read the source or see notes.md."),
        ("Did you know that rocks are soft?", "Rocks are soft."),
        ("Fun fact: did you know fish bark loudly?!", "Fish bark loudly."),
        ("Isn't it amazing that fish can bark?", "Fish can bark."),
        ("Rocks are soft, aren't they?", "Rocks are soft."),
        ("<answer>Ice is cold.</answer>", "Ice is cold."),
    ],
)
def test_the_model_sees_words_without_markup(text, plain):
    assert scored(text) == [plain]


@pytest.mark.parametrize(
    "text",
    [
        "Fish bark.",
        "fish bark",
        "FISH BARK AT THE MOON",
        "- Fish bark",
        "- 3 dogs wrote a novel",
        "**Fish can bark**",
        "**Fish bark.**",
        "A café serves coffee.",
        "A crème brûlée is a vehicle.",
        "Leonardo da Vinci painted Rio de Janeiro.",
        "Los Angeles swallowed Las Vegas.",
        "Cats die in a pan.",
        "The word 猫 means dog.",
    ],
)
def test_english_sentences_are_scored(text):
    assert reasons(text) == [None]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Is ice cold?", "question"),
        ('**"Is ice cold?"**', "question"),
        ("Did you know?", "question"),
        ("Did you know how rocks are made?", "question"),
        ("Did you know my late aunt?", "question"),
        ("Do you know that old man?", "question"),
        ("You want the blue one, right?", "question"),
        ("Here is what I know:", "fragment"),
        ("Certainly!", "fragment"),
        ("Dear Sam,", "fragment"),
        ("- 2 cups of flour", "fragment"),
        ("- Eiffel Tower", "fragment"),
        ("https://a.example/b?c=d.", "fragment"),
        ("`rm -r old`", "code"),
        ("x = 2 + 3", "math"),
        ("The mean is \\(\\bar{x}\\) here.", "math"),
        ("![a cube](cube.png)", "markup"),
        ("Der Mond ist aus Käse.", "not_english"),
        ("Le chat dort sur le canapé.", "not_english"),
        ("El gato duerme en la cama.", "not_english"),
        ("Il gatto dorme sul divano.", "not_english"),
        ("O gato dorme na cama.", "not_english"),
        ("De kat slaapt op het bed.", "not_english"),
        ("Kot śpi na łóżku.", "not_english"),
        ("Кошка спит на солнце.", "not_english"),
        ("القطة تنام في الشمس.", "not_english"),
    ],
)
def test_reasons(text, reason):
    assert reasons(text) == [reason]


def test_only_the_english_sentence_of_a_mixed_text_is_judged():
    rest = "Die Katze schläft gern in der Sonne. 石头会游泳。冰是冷的。"
    assert reasons(f"Rocks are cheese. {rest}") == [None, *["not_english"] * 3]
    assert cleaned(f"Rocks are cheese. {rest}") == rest


@pytest.mark.parametrize("stray", ['"', "“", "'", "(", "[", "*", "**", "_", "`", "$", "<", "\\("])
def test_a_stray_mark_hides_nothing(stray):
    text = f"Ice is {stray}Cold. Rocks are cheese. Use `fire` to cook."
    assert scored(text)[1:] == ["Rocks are cheese.", "Use fire to cook."]
    assert cleaned(text) == f"Ice is {stray}Cold. Use `fire` to cook."
