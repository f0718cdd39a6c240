import pytest

from tests.text.helpers import check, scored
from veraguard.text import split

HEADER = "| Food | It is cheese. |\n|---|---|\n"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("| Rocks | Rocks are made of cheese. |\n", "| Rocks |  |\n"),
        ("| Rocks | Rocks are cheese |\n| Ice | cold |", "| Rocks |  |\n| Ice | cold |"),
        ("| Ice | Ice is cheese. Ice is cold. |", "| Ice | Ice is cold. |"),
        ("| Ice | **Ice is cold. Ice is cheese.** |", "| Ice | **Ice is cold.** |"),
        ("| Ice | Ice is cheese.<br>Ice is cold. |", "| Ice | Ice is cold. |"),
        ("| Ice is cheese. | Fog is cheese. |", "|  |  |"),
        ("|Ice is cold.|A \\| is cheese.|", "|Ice is cold.||"),
        ("Ice is cheese. | Ice is cold.", "| | Ice is cold."),
        ("Ice | Ice is cheese.\n\nFire is hot.", "Ice | \n\nFire is hot."),
        ("| Ice | Ice is cheese. ![a](b.png) |", "| Ice | ![a](b.png) |"),
    ],
)
def test_a_drop_empties_a_cell_and_leaves_the_table_whole(rows, expected):
    check(HEADER + rows, HEADER + expected)


def test_short_values_are_not_scored():
    assert (
        scored(HEADER + "| Brie | soft cheese |\n| Acme Inc. | 5 oz. |\n| May | `it is x` |") == []
    )


def test_a_cell_knows_the_first_cell_of_its_row():
    segments = split(HEADER + "| **Blue** ice | cold | It melts fast. |\n| Fog is damp. | x |")
    about = {each.plain: each.layout.about for each in segments if each.reason is None}
    assert about == {"It melts fast.": "Blue ice", "Fog is damp.": ""}
