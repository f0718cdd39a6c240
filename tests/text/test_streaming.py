import subprocess
import sys

import pytest

from benchmarks.text_fidelity import is_lossless, split_stream
from benchmarks.text_speed import HOSTILE
from tests.text.helpers import cleaned, reasons, scored
from veraguard.text import Assembler, Splitter
from veraguard.text.source import Source


def test_no_cut_changes_the_result():
    text = "Ice is cold. The moon is 99.5% cheese. Fire is hot."
    for chunks in [list(text), *([text[:cut], text[cut:]] for cut in range(len(text) + 1))]:
        assert cleaned(*chunks) == "Ice is cold. Fire is hot."
        assert len(scored(*chunks)) == 3


def test_pieces_of_words_join_without_spaces():
    assert scored("Pen", "", "guins sw", "im", ".", " ", "Bats fly.") == [
        "Penguins swim.",
        "Bats fly.",
    ]


def test_nothing_of_a_sentence_is_released_before_it_is_complete():
    splitter, assembler = Splitter(), Assembler()
    released = [
        "".join(assembler.add(segment, "cheese" not in segment.text) for segment in segments)
        for segments in map(splitter.feed, ["Ice is cold. The moon", " is of", " cheese. Fire"])
    ]
    assert released == ["Ice is cold.", "", ""]


@pytest.mark.parametrize(
    "start",
    [
        "Ice is cold. T",
        "ice is cold. t",
        "Ice is cold!\nT",
        "Ice is cold\n\n",
        "- Ice is cold\n- T",
        "> Ice is cold. T",
        "**Ice is cold. T",
        'He said "ice is cold. T',
        "Ice (frozen water is cold. T",
        "\tIce is cold. T",
        "Ice costs $5. T",
        "Ice is sold in the U.S. The ",
        "冰是冷的。石",
    ],
)
def test_the_start_of_the_next_word_releases_a_sentence(start):
    splitter = Splitter()
    assert len([segment for char in start for segment in splitter.feed(char)]) == 1


@pytest.mark.parametrize("opening", ["```\n", "<think>\n", "| a | b |\n"])
def test_a_long_unchecked_block_keeps_flowing(opening):
    text = opening + "| one | more line |\n" * 200
    assert len(text) - Splitter().feed(text)[-1].end < 600


def test_the_end_of_the_stream_closes_the_last_sentence():
    assert scored("Ice is cold. Fire", " is hot") == ["Ice is cold.", "Fire is hot"]
    assert cleaned("Ice is cold. Rocks are", " cheese") == "Ice is cold."
    assert cleaned("Ice is cold. <thi") == "Ice is cold. <thi"


@pytest.mark.parametrize("text", ["", " \n", "\r\n\t\u00a0\n"])
def test_whitespace_has_no_segments_and_survives(text):
    assert split_stream([text]) == ([], text)
    assert cleaned(text) == text


def test_unusual_whitespace_and_emoji_keep_their_spans():
    text = "  Ice is cold 🧊.\u00a0 Fire is hot.\r\n\r\n\tRain is wet.\n"
    assert is_lossless(text, text)
    assert scored(text) == ["Ice is cold 🧊.", "Fire is hot.", "Rain is wet."]


def test_the_last_of_many_sentences_is_still_seen():
    assert cleaned("Ice is cold. " * 2_000 + "Rocks are cheese.") == ("Ice is cold. " * 2_000)[:-1]


@pytest.mark.parametrize("repeats", [600, 2_001, 6_000])
def test_no_part_of_an_overlong_sentence_is_scored(repeats):
    *pieces, last = reasons("Ice is " + "very " * repeats + "much like cheese. Fire is hot.")
    assert set(pieces) == {"too_long"}
    assert last is None


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_input_is_lossless_and_never_rescanned(name, monkeypatch):
    """Counts the characters that are copied for scanning, so that no clock is needed."""
    copied = []
    slide = Source._slide

    def counting(source):
        slide(source)
        copied.append(len(source._window))

    monkeypatch.setattr(Source, "_slide", counting)
    text = HOSTILE[name](30_000)
    assert is_lossless(text, text)
    assert sum(size > 15_000 for size in copied) < 10


def test_a_closed_splitter_refuses_more_text():
    splitter = Splitter()
    splitter.close()
    with pytest.raises(ValueError, match="closed"):
        splitter.feed("Ice is cold.")


def test_splitting_imports_no_torch():
    program = "import sys, veraguard.text as t; t.split('A b. C d.'); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
