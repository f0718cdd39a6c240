"""How much of the library's bulk throughput does the server give to many small clients?

Each round takes new sentences from real chat answers. `Guard.check_many` checks them in one call,
then the clients send the same ones to `veraguard serve` on loopback. The scope check is off, so
that every sentence reaches the verifier. The model is in memory twice.

Exits with 1 below 80%, on any error or crossed answer, or if the server's memory grows.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from http.client import HTTPConnection, HTTPException
from typing import get_args

from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import parser_for, refusing
from benchmarks.text_fidelity import read_answers
from veraguard import Guard, InputError, ModelError, Report, Verifier
from veraguard.model.request import Precision
from veraguard.text import split

MIN_RATIO = 0.8
MAX_MEMORY_GROWTH = 0.1
SCORE_TOLERANCE = 0.005


@dataclass
class Round:
    library_per_second: float
    server_per_second: float
    errors: int
    crossed: int
    megabytes: float | None


def distinct_sentences(answers: list[str], count: int) -> list[str]:
    found: dict[str, None] = {}
    for answer in random.Random(0).sample(answers, len(answers)):
        found |= {each.plain: None for each in split(answer) if each.reason is None}
        if len(found) >= count:
            return random.Random(0).sample(list(found), count)
    raise InputError(f"the run needs {count:,} sentences, and the data has {len(found):,}")


@contextmanager
def server(model: str, precision: str, seconds: float) -> Iterator[int]:
    """Yield the port of a loaded server, which is killed after `seconds` at the latest."""
    command = [sys.executable, "-m", "veraguard", "serve", "--port", "0", "--no-scope"]
    command += ["--model", model, "--precision", precision]
    keyless = {name: value for name, value in os.environ.items() if name != "VERAGUARD_API_KEY"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=keyless) as process:
        assert process.stderr
        deadline = threading.Timer(seconds, process.kill)
        deadline.start()
        try:
            log = ""
            while not log.endswith(" is ready\n"):
                if not (line := process.stderr.readline()):
                    raise ModelError(f"the server did not start:\n{log}")
                log += line
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield int(re.findall(r"Serving on \S+:(\d+)", log)[0])
        finally:
            deadline.cancel()
            process.kill()


def ask_all(port: int, texts: list[str], clients: int) -> list[bytes | None]:
    """Each client has its own connection, and sends its next text when it has an answer."""
    answers: list[bytes | None] = [None] * len(texts)
    unsent = enumerate(texts)

    def client(_: int) -> None:
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for index, text in unsent:
                body = json.dumps({"text": text}).encode()
                try:
                    connection.request(
                        "POST", "/v1/check", body, {"Content-Type": "application/json"}
                    )
                    response = connection.getresponse()
                    answer = response.read()
                    answers[index] = answer if response.status == 200 else None
                except (OSError, HTTPException):
                    connection.close()

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return answers


def is_crossed(expected: Report, got: Report) -> bool:
    """Whether an answer has another text in it, or a score that its own text does not get."""
    return got.source != expected.source or any(
        abs((ours.score or 0) - (theirs.score or 0)) > SCORE_TOLERANCE
        for ours, theirs in zip(expected.statements, got.statements, strict=True)
    )


def resident_megabytes(port: int) -> float | None:
    """None where the system does not tell, which is everywhere but Linux."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/metrics")
            metrics = connection.getresponse().read().decode()
        except (OSError, HTTPException):
            raise ModelError("the server died, or the run took longer than --seconds") from None
    found = re.search(r"(?m)^process_resident_memory_bytes (\S+)", metrics)
    return float(found[1]) / 1e6 if found else None


def run_round(guard: Guard, port: int, sentences: list[str], clients: int, size: int) -> Round:
    texts = ["\n\n".join(sentences[i : i + size]) for i in range(0, len(sentences), size)]
    start = time.perf_counter()
    expected = guard.check_many(texts)
    middle = time.perf_counter()
    answers = ask_all(port, texts, clients)
    end = time.perf_counter()
    crossed = sum(
        is_crossed(report, Report.model_validate_json(answer))
        for report, answer in zip(expected, answers, strict=True)
        if answer
    )
    rates = len(sentences) / (middle - start), len(sentences) / (end - middle)
    return Round(*rates, answers.count(None), crossed, resident_megabytes(port))


def main() -> int:
    parser = parser_for(__doc__, limit="sentences a round (default 256)")
    add_data_option(parser)
    parser.add_argument("--precision", default="auto", choices=get_args(Precision))
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--per-request", type=int, default=1, help="sentences in each request")
    parser.add_argument("--rounds", type=int, default=4, help="after one that warms up")
    parser.add_argument("--seconds", type=float, default=1200, help="give up after this long")
    options = parser.parse_args()
    if min(options.clients, options.per_request, options.rounds) < 1:
        parser.error("--clients, --per-request and --rounds must be at least 1")
    count, size = options.rounds + 1, options.limit or 256
    with refusing(parser):
        answers = read_answers(find_set("chat_answers", options.data))
        sentences = distinct_sentences(answers, count * size)
        guard = Guard(Verifier.load(options.model, precision=options.precision), scope=False)
        with server(options.model, options.precision, options.seconds) as port:
            rounds = [
                run_round(guard, port, sentences[i::count], options.clients, options.per_request)
                for i in range(count)
            ]

    ratios = [each.server_per_second / each.library_per_second for each in rounds[1:]]
    ratio = statistics.median(ratios)
    faults = sum(each.errors + each.crossed for each in rounds)
    first, last = rounds[0].megabytes, rounds[-1].megabytes
    growth = last / first - 1 if first and last else None
    if options.json:
        print(json.dumps({"ratio": ratio, "growth": growth, "rounds": list(map(asdict, rounds))}))
    else:
        print("| round | library/s | server/s | errors | crossed | server's MB |")
        print("|---|---|---|---|---|---|")
        for number, each in enumerate(rounds):
            cells = [f"{v:.1f}" if isinstance(v, float) else str(v) for v in asdict(each).values()]
            print(f"| {number or 'warm-up'} | {' | '.join(cells)} |")
        memory = "not measured" if growth is None else f"{growth:+.1%}"
        print(
            f"\n{options.clients} clients get a median {ratio:.0%} of the library's throughput "
            f"({min(ratios):.0%} to {max(ratios):.0%} in {len(ratios)} rounds of {size:,} "
            f"sentences, {options.per_request} a request). Memory since the warm-up: {memory}."
        )
    return int(ratio < MIN_RATIO or faults > 0 or (growth or 0) > MAX_MEMORY_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
