"""Peak memory after a tenth of a run of ComVE training sentences, and after all of it. Linux only.

Run the verifier once beforehand, so that its weights are already prepared.
"""

import json
import random
from collections.abc import Sequence

from benchmarks.data import add_data_option, find_set
from benchmarks.inputs import parser_for, read_rows, refusing
from benchmarks.speed_worker import peak_gigabytes
from veraguard import Verifier


def main(argv: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__, limit="statements in all (default: 10,000)")
    add_data_option(parser)
    options = parser.parse_args(argv)
    peaks = {}
    with refusing(parser):
        rows = read_rows(find_set("comve", options.data) / "train.csv", ["sent0", "sent1"])
        texts = sorted({row[side] for row in rows for side in ("sent0", "sent1")})
        texts = random.Random(0).sample(texts, min(options.limit or 10_000, len(texts)))
        verifier, tenth = Verifier.load(options.model), len(texts) // 10
        for start, end in [(0, tenth), (tenth, len(texts))]:
            verifier.score(texts[start:end])
            peaks[end] = peak_gigabytes()
    lines = (f"after {count:,} statements: {peak:.2f} GB" for count, peak in peaks.items())
    print(json.dumps(peaks) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
