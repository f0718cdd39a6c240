import asyncio

import pytest

from veraguard import Guard, ImplausibleError
from veraguard.pipeline.session import Session
from veraguard.testing import FakeVerifier

CHUNKS = ["Snow is white. The sun", " is built from", " cheese. Soup", " is wet."]


class Source:
    """Chunks that can be read either way, and that tell how far they were read."""

    def __init__(self, chunks):
        self.left = list(chunks)
        self.closed = False

    def __iter__(self):
        while self.left:
            yield self.left.pop(0)

    async def __aiter__(self):
        for chunk in self:
            yield chunk

    def close(self):
        self.closed = True


def read_sync(guard, source, on_piece):
    stream = guard.stream(source)
    for piece in stream:
        on_piece(piece)
    return stream.report


def read_async(guard, source, on_piece):
    async def main():
        stream = guard.astream(source)
        async for piece in stream:
            on_piece(piece)
        return stream.report

    return asyncio.run(main())


both_ways = pytest.mark.parametrize("read", [read_sync, read_async])


@both_ways
def test_each_sentence_comes_out_as_soon_as_it_is_checked(cheese, read):
    guard, source, seen = Guard(cheese, action="drop"), Source(CHUNKS), []
    report = read(guard, source, lambda piece: seen.append((piece, len(source.left))))
    assert seen == [("Snow is white.", 3), (" Soup is wet.", 0)]
    assert report == guard.check("".join(CHUNKS))


@both_ways
def test_words_in_pieces_reach_the_verifier_whole(cheese, received, read):
    read(Guard(cheese), Source(["Ot", "", "ters di", "ve", ".", " ", "Owls hoot."]), len)
    assert received == ["Otters dive.", "Owls hoot."]


@both_ways
def test_nothing_of_a_sentence_is_out_while_it_is_being_scored(read):
    pieces, out_while_scoring = [], {}

    def score(statement):
        out_while_scoring[statement] = "".join(pieces)
        return 0.9

    read(Guard(FakeVerifier(score)), Source(CHUNKS), pieces.append)
    assert out_while_scoring["The sun is built from cheese."] == "Snow is white."


@both_ways
def test_held_text_stays_held_when_the_verifier_fails(read):
    verifier = FakeVerifier(lambda statement: 1 / ("cheese" not in statement))
    source, pieces = Source(CHUNKS), []
    with pytest.raises(ZeroDivisionError):
        read(Guard(verifier), source, pieces.append)
    assert pieces == ["Snow is white."]
    assert source.closed


@both_ways
@pytest.mark.parametrize("chunks", [CHUNKS, ["".join(CHUNKS)]])
def test_raise_stops_just_before_the_flagged_sentence(cheese, read, chunks):
    pieces = []
    with pytest.raises(ImplausibleError) as caught:
        read(Guard(cheese, action="raise"), Source(chunks), pieces.append)
    assert pieces == ["Snow is white."]
    assert caught.value.report.source == "Snow is white. The sun is built from cheese."


@both_ways
def test_one_huge_chunk_is_released_in_order(cheese, read):
    text = " ".join(f"Crate {n} is {'cheese' if n % 7 == 0 else 'heavy'}." for n in range(1, 99))
    guard, pieces = Guard(cheese, action="drop"), []
    read(guard, Source([text]), pieces.append)
    assert "".join(pieces) == guard.check(text).text


@pytest.mark.parametrize("pieces_read", [0, 1])
def test_closing_early_closes_the_source_and_shows_no_held_text(cheese, pieces_read):
    source, other = Source(CHUNKS), Source(CHUNKS)
    stream = Guard(cheese).stream(source)
    for _ in range(pieces_read):
        next(stream)
    stream.close()

    async def main():
        stream = Guard(cheese).astream(other)
        for _ in range(pieces_read):
            await anext(stream)
        await stream.aclose()

    asyncio.run(main())
    assert source.closed and other.closed
    assert "sun" not in stream.report.model_dump_json()


def test_the_wrong_kind_of_source_is_named(cheese):
    with pytest.raises(TypeError, match="async iterable"):
        Guard(cheese).astream(CHUNKS)
    with pytest.raises(TypeError, match="iterable of strings"):
        Guard(cheese).stream(None)


@both_ways
def test_a_flagged_sentence_waits_for_the_next_one_and_no_longer(cheese, read):
    source, seen = Source(["Hats are cheese. Soup", " is wet. Ice", " is cold."]), []
    read(Guard(cheese), source, lambda piece: seen.append((piece, len(source.left))))
    assert seen == [("Hats are cheese.", 1), (" Soup is wet.", 1), (" Ice is cold.", 0)]


def test_a_whole_text_can_be_fed_and_read_as_check_reads_it(cheese):
    guard, text = Guard(cheese, "drop"), "Hats are cheese. Hm.\n</think>\n\nSoup is wet."
    session = Session(guard)
    assert "".join(session.feed(text, whole=True)) == text
    assert session.report == guard.check(text)
