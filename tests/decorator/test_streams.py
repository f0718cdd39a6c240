import asyncio
import random

import pytest

from veraguard import Guard, ImplausibleError, InputError
from veraguard.decorator import guarded
from veraguard.testing import FakeVerifier

CHUNKS = ["Ice is cold. The moon", " is made of", " cheese. Fire", " is hot."]


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Streams chunks through a decorated generator, and logs what goes in and comes out."""

    def sync(decorator, chunks, log, limit=None):
        @decorator
        def source():
            try:
                for chunk in chunks:
                    if isinstance(chunk, Exception):
                        raise chunk
                    yield chunk
                log.append("<end>")
            except GeneratorExit:
                log.append("<closed>")
                raise

        stream = source()
        for piece in stream:
            log.append(piece)
            if len(log) == limit:
                stream.close()
                log.append("<after>")

    async def asynchronous(decorator, chunks, log, limit=None):
        @decorator
        async def source():
            try:
                for chunk in chunks:
                    if isinstance(chunk, Exception):
                        raise chunk
                    yield chunk
                log.append("<end>")
            except GeneratorExit:
                log.append("<closed>")
                raise

        stream = source()
        async for piece in stream:
            log.append(piece)
            if len(log) == limit:
                await stream.aclose()
                log.append("<after>")

    return sync if request.param == "sync" else lambda *a: asyncio.run(asynchronous(*a))


def test_sentences_are_released_as_they_pass(run, cheese):
    log, reports = [], []
    run(guarded(Guard(cheese, "drop"), on_report=reports.append), [None, *CHUNKS, None], log)
    assert log == ["Ice is cold.", "<end>", " Fire is hot."]
    assert reports == [Guard(cheese, "drop").check("".join(CHUNKS))]


def test_a_failing_verifier_releases_nothing_more(run):
    log, verifier = [], FakeVerifier(lambda statement: 1 / ("moon" not in statement))
    with pytest.raises(ZeroDivisionError):
        run(guarded(verifier=verifier), CHUNKS, log)
    assert log == ["Ice is cold.", "<closed>"]


def test_raise_stops_before_the_sentence(run, cheese):
    log = []
    with pytest.raises(ImplausibleError):
        run(guarded(Guard(cheese, "raise")), [*CHUNKS, " Rain is wet.", " So is snow."], log)
    assert log == ["Ice is cold.", "<closed>"]


def test_a_failing_source_keeps_held_text_held(run, cheese):
    log = []
    with pytest.raises(KeyError):
        run(guarded(Guard(cheese)), [CHUNKS[0], KeyError()], log)
    assert log == ["Ice is cold."]


def test_closing_early_closes_the_source_and_logs_flags(run, cheese, caplog):
    log = []
    run(guarded(Guard(cheese)), ["Rocks are cheese. Ice is cold. Fire", " is hot."], log, 1)
    assert log == ["Rocks are cheese.", "<closed>", "<after>"]
    assert "0-17" in caplog.text


def test_any_chunking_gives_one_result(cheese):
    text, rng = "Ice is cold. The moon is 99.5% cheese. Fire is hot.", random.Random(0)
    relay = guarded(Guard(cheese, "drop"))(lambda chunks: iter(chunks))
    for _ in range(30):
        cuts = sorted(rng.choices(range(len(text)), k=6))
        chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert "".join(relay(chunks)) == "Ice is cold. Fire is hot."


def test_a_generator_keeps_its_return_value(cheese):
    @guarded(Guard(cheese))
    def source():
        yield "Ice is cold."
        return 7

    def outer():
        yield (yield from source())

    assert list(outer()) == ["Ice is cold.", 7]


def test_streams_refuse_retries_and_other_items(cheese):
    def source():
        yield b"Ice is cold."

    with pytest.raises(InputError, match="cannot be taken back"):
        guarded(Guard(cheese), retries=1)(source)
    with pytest.raises(InputError, match="cannot be taken back"):
        guarded(Guard(cheese), retries=1)(lambda: source())()
    with pytest.raises(TypeError, match="stream of bytes"):
        list(guarded(Guard(cheese))(source)())
