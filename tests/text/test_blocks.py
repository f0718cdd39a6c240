import pytest

from tests.text.helpers import cleaned, reasons, scored


@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_an_unclosed_fence_runs_to_the_end(fence):
    code = f"{fence}python\nfood = 'cheese'. strip()\n\n# More\n"
    chunks = [f"Rocks are cheese.\n\n{code[:2]}", code[2:]]
    assert scored(*chunks) == ["Rocks are cheese."]
    assert cleaned(*chunks) == code


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        ("## All about cheese", "heading"),
        ("All about cheese\n===", "heading"),
        ("**All about cheese**", "heading"),
        ("**1. All about cheese:**", "heading"),
        ("| Food | Kind |\n|---|---|\n| Brie | soft cheese |", "table"),
        ("Food | Kind\n--- | ---\nBrie | soft cheese", "table"),
        ("````\n```\nIt is cheese.\n```\n````", "code"),
        ("1. ```\n   It is cheese.\n\n   ```", "code"),
        ("> ```\n> It is cheese.", "code"),
        ("    food = cheese.strip()", "code"),
        ("    def f():\n\n        It is cheese.", "code"),
        ("<pre>\nIt is cheese.\n\n</pre>", "code"),
        ("$$\n\\text{It is cheese.}\n$$", "math"),
        ("\\[ \\text{It is cheese.} \\]", "math"),
        ("\\begin{align}\nIt is cheese.\n\\end{align}", "math"),
        ("<!-- It is cheese. -->", "markup"),
        ("[cheese]: https://a.example/cheese", "markup"),
        ("* * *", "markup"),
        ("<think>It is cheese.\n\n- So is this.</think>", "reasoning"),
        ("<thinking>\nIt is cheese.\n</thinking>", "reasoning"),
        ("<think></think>", "reasoning"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_block_is_unchecked_and_the_line_after_it_is_scored(block, reason, newline):
    text = f"{block}\nIce is cold.".replace("\n", newline)
    assert reasons(text) == [reason, None]
    assert scored(text) == ["Ice is cold."]


def test_a_heading_and_a_table_come_back_intact():
    text = "## All about cheese\nIce is cold.\n\n| Food | Kind |\n|---|---|\n| Brie | cheese |\n"
    assert reasons(text) == ["heading", None, "table"]
    assert cleaned(text) == text


def test_reasoning_cut_between_chunks_is_kept():
    chunks = ["<thi", "nk>Maybe rocks are cheese.</th", "ink>\nRocks are hard. Rain is cheese."]
    assert cleaned(*chunks) == "<think>Maybe rocks are cheese.</think>\nRocks are hard."


def test_unclosed_reasoning_runs_to_the_end():
    assert reasons("Ice is cold. <think>Rocks are cheese.\n\nSo is rain.") == [None, "reasoning"]


@pytest.mark.parametrize("between", ["</think>", " </think> ", "\n</think>\n"])
def test_in_a_stream_a_lone_closing_tag_hides_nothing(between):
    assert scored(f"Ice is cold.{between}Fire is hot.") == ["Ice is cold.", "Fire is hot."]


@pytest.mark.parametrize(
    "opening",
    ["Use `<think>` here.", "The <think> tag exists.", "$$ is a lot.", "#1 is best.", "| A pipe."],
)
def test_what_only_looks_like_a_block_hides_nothing(opening):
    assert scored(f"{opening} Rocks are cheese.")[-1] == "Rocks are cheese."
