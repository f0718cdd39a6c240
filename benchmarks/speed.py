"""Ways to run one verifier, side by side on the same weights and ComVE dev sentences.

Each engine runs in a fresh process. A slow one gets as many statements as fit in --seconds. A
verifier with a reviewer has no peers, and is timed alone.
"""

import csv
import json
import random
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import engines
from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import THRESHOLD, parser_for, refusing
from benchmarks.stats import Share
from veraguard import Verifier
from veraguard.trainer import metrics
from veraguard.trainer.display import markdown_table

_IMPORTS = "import torch; from transformers import T5ForConditionalGeneration"


def read_statements(data: Path | None, limit: int) -> list[tuple[str, bool]]:
    folder = find_set("comve", data)
    with (folder / "dev.csv").open(newline="", encoding="utf-8") as file:
        pairs = list(csv.reader(file))[1:]
    with (folder / "dev-labels.csv").open(newline="", encoding="utf-8") as file:
        nonsense = dict(csv.reader(file))
    labelled = {
        text: str(side) != nonsense[key] for key, *pair in pairs for side, text in enumerate(pair)
    }
    return random.Random(0).sample(sorted(labelled.items()), min(limit, len(labelled)))


def run_worker(job: dict) -> dict:
    print(f"running {job['engine']}", file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.speed_worker"]
    request = json.dumps(job | {"started": time.time()})
    done = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def import_seconds() -> float:
    started = time.time()
    subprocess.run([sys.executable, "-c", _IMPORTS], check=True)
    return time.time() - started


def compare(scores: list[float], reference: list[float], labels: list[bool]) -> dict:
    count = min(len(scores), len(reference))
    ours, theirs = np.array(scores[:count]), np.array(reference[:count])

    def ece(values: np.ndarray) -> float:
        logits = np.log(values / (1 - values))
        return metrics.ece(metrics.Scored(logits, np.array(labels[:count]), np.ones(count, int)))

    return {
        "same_verdict": str(Share.of(((ours < THRESHOLD) == (theirs < THRESHOLD)).tolist())),
        "mean_shift": float(np.abs(ours - theirs).mean()),
        "ece_change": ece(ours) - ece(theirs),
    }


_COLUMNS = {
    "statements/s": "{statements_a_second:.1f} (n={count})",
    "one statement, median / 95th": "{median_ms:.0f} / {p95_ms:.0f} ms (n={singles})",
    "stream delay": "{stream_delay_ms:.0f} ms",
    "start": "{start_seconds:.1f} s",
    "peak memory": "{peak_gb:.2f} GB",
    "most that a batch moves a score": "{batch_dependence:.4f}",
}
_AGAINST_REFERENCE = {
    "share of fp32 peak": "{share_of_peak:.0%}",
    "same verdict": "{same_verdict}",
    "mean shift": "{mean_shift:.4f}",
    "ECE change": "{ece_change:+.3f}",
}


def main() -> None:
    parser = parser_for(__doc__, limit="statements in the bulk run (default: 400)")
    add_data_option(parser)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=90, help="for each engine's bulk run")
    options = parser.parse_args()
    names = [n for n in engines.ENGINES if "CTranslate2" not in n or find_spec("ctranslate2")]
    with refusing(parser), TemporaryDirectory() as converted:
        statements, labels = zip(*read_statements(options.data, options.limit or 400), strict=True)
        # Starts are timed with every engine's weights already prepared.
        Verifier.load(options.model, device=options.device).score(statements[:1])
        if not engines.has_peers(options.model):
            names = [engines.OURS]
        if len(names) == len(engines.ENGINES):
            engines.convert_for_ctranslate2(options.model, Path(converted))
        job = {"model": options.model, "device": options.device, "converted": converted}
        job |= {"statements": statements, "seconds": options.seconds}
        results = {name: run_worker(job | {"engine": name}) for name in names}
    scores = {name: result.pop("scores") for name, result in results.items()}
    peak, columns = engines.peak_flops(options.device), _COLUMNS
    if engines.REFERENCE in results:
        columns = _COLUMNS | _AGAINST_REFERENCE
        for name, result in results.items():
            result |= compare(scores[name], scores[engines.REFERENCE], list(labels))
            work = engines.mean_flops(options.model, statements[: result["count"]])
            result["share_of_peak"] = result["statements_a_second"] * work / peak
    machine = {"import_seconds": import_seconds(), "fp32_peak_gflops": peak / 1e9}
    if options.json:
        print(json.dumps(machine | {"engines": results}, indent=2))
        return
    rows = [[name, *(form.format(**results[name]) for form in columns.values())] for name in names]
    print(markdown_table(["engine", *columns], rows))
    print(f"\nImporting torch and the model class takes {machine['import_seconds']:.1f} s.")
    print(f"A large fp32 matrix product reaches {machine['fp32_peak_gflops']:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
