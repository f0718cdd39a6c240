"""How fast is text handling alone, and do its time and memory grow in step with the text?

Exits with 1 below 0.3 MB/s on whole chat answers, or if ten times the text costs over twenty
times as much.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.data import add_data_option, find_set
from benchmarks.text_fidelity import read_answers
from veraguard.text import Assembler, Splitter

MIN_MEGABYTES_PER_SECOND = 0.3
MAX_GROWTH = 20


def _repeat(unit: str, size: int, before: str = "", after: str = "") -> str:
    return before + unit * (size // len(unit)) + after


# Each makes about so many characters of something that invites backtracking or rescanning.
HOSTILE: dict[str, Callable[[int], str]] = {
    "numbers in brackets": partial(_repeat, "407 ", before="Totals...[", after="]"),
    "one long number": partial(_repeat, "8", before="p."),
    "full stops": partial(_repeat, "."),
    "unclosed tag": partial(_repeat, 'b="c" ', before="<a "),
    "unclosed marks": partial(_repeat, '*a [b ("c `d '),
    "abbreviations": partial(_repeat, "U.S. Dr. a. "),
    "nested quotes and lists": partial(_repeat, "> - "),
    "spaces": partial(_repeat, " ", before="Ice.", after="Fire."),
    "blank lines": partial(_repeat, "\n"),
    "one line of code": partial(_repeat, "x; ", before="```\n"),
    "unclosed reasoning": partial(_repeat, "</thin\n", before="<think>"),
    "one line of reasoning": partial(_repeat, "</thin ", before="<think>"),
    "tags that never finish": partial(_repeat, "<|tool_calls_section_begi 【a [[ ![ <sup> "),
    "citations": partial(_repeat, "[1]", before="Ice is cold."),
    "links in parentheses": partial(_repeat, "(" + "[a](b)" * 100 + "x) "),
    "emoji": partial(_repeat, "🧊 Ice "),
    "short lines": partial(_repeat, "Ice and the\n"),
    "nested JSON": partial(_repeat, '{"a":['),
    "escapes in a JSON string": partial(_repeat, "\\u00e9\\n", before='["Ice is '),
    "spaces in a JSON string": partial(_repeat, " ", before='["Ice is cold.', after='"]'),
    "escapes in a tool call": partial(_repeat, "\\\\", before='{"name":"f","arguments":"'),
    "one row of a table": partial(_repeat, "It is cold. |", before="|a|\n|-|\n|"),
}


def _chunks(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(0, len(text), size))


def _handle(text: str, chunk_size: int) -> None:
    splitter, assembler = Splitter(), Assembler()
    for chunk in _chunks(text, chunk_size):
        for segment in splitter.feed(chunk):
            assembler.add(segment, True)
    for segment in splitter.close():
        assembler.add(segment, True)
    assembler.close(splitter.tail)


def _seconds(texts: list[str], chunk_size: int) -> float:
    """The best of three runs, in processor time."""
    times = []
    for _ in range(3):
        start = time.process_time()
        for text in texts:
            _handle(text, chunk_size)
        times.append(time.process_time() - start)
    return min(times)


def _peak_bytes(text: str, chunk_size: int) -> int:
    tracemalloc.start()
    _handle(text, chunk_size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--size", type=int, default=20_000, help="characters in the smaller text")
    options = parser.parse_args()
    answers = read_answers(find_set("chat_answers", options.data))
    megabytes = sum(len(answer.encode()) for answer in answers) / 1e6
    speed = megabytes / _seconds(answers, sys.maxsize)
    print(f"{len(answers):,} chat answers, {megabytes:.1f} MB: {speed:.2f} MB/s whole, ", end="")
    print(f"{megabytes / _seconds(answers, 4):.2f} MB/s in chunks of 4 characters\n")

    chat = "\n\n".join(answers)
    worst = 0.0
    print("| input | fed | MB/s | time at 10x | peak memory at 10x |\n|---|---|---|---|---|")
    for name, make in {"chat answers": lambda size: chat[:size], **HOSTILE}.items():
        small, large = make(options.size), make(10 * options.size)
        for mode, chunk_size in (("whole", sys.maxsize), ("by character", 1)):
            seconds = _seconds([large], chunk_size)
            slower = 10 * seconds / _seconds([small] * 10, chunk_size)
            bigger = _peak_bytes(large, chunk_size) / _peak_bytes(small, chunk_size)
            worst = max(worst, slower, bigger)
            rate = len(large.encode()) / 1e6 / seconds
            print(f"| {name} | {mode} | {rate:.2f} | {slower:.1f}x | {bigger:.1f}x |", flush=True)
    return int(speed < MIN_MEGABYTES_PER_SECOND or worst > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
