"""The GPU path against bf16 transformers, on random weights of the real shapes: `make gpu`.

Nothing is downloaded. Both get the same token ids, in batches sorted by length, so the timings
leave out tokenising. Vera's shape needs about 12 GB of GPU memory.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import transformers

from veraguard import ModelError
from veraguard.model.batching import Batcher, Tokens, pad
from veraguard.model.checkpoint import Readout
from veraguard.model.devices import choose_device, choose_dtype
from veraguard.model.fast.cuda import BucketedT5
from veraguard.model.fast.prepare import Fused
from veraguard.model.network import Network
from veraguard.verifiers.local import TOKEN_BUDGETS

MAX_TOKENS = 128
STATEMENT_TOKENS = (8, 40)
SINGLE_STATEMENTS = 50
COLUMNS = (
    "model",
    "engine",
    "statements a second",
    "against transformers",
    "one statement, median ms",
    "against transformers",
    "largest gap in a logit",
)

LARGE = {"d_model": 1024, "d_ff": 2816, "num_heads": 16, "d_kv": 64, "num_layers": 24}
XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "d_kv": 64, "num_layers": 24}
TINY = {"d_model": 32, "d_ff": 64, "num_heads": 4, "d_kv": 8, "num_layers": 2}
MODELS: dict[str, tuple[Readout, dict[str, int]]] = {
    "flan-t5-large, yes/no": ("yes_no", LARGE),
    "Vera, T5-XXL encoder": ("last_token", XXL),
}


class Timing(NamedTuple):
    per_second: float
    median_seconds: float
    logits: list[float]


def random_network(readout: Readout, shape: dict[str, int], device: torch.device) -> Network:
    config = transformers.T5Config(
        vocab_size=32128, feed_forward_proj="gated-gelu", decoder_start_token_id=0, **shape
    )
    kind = transformers.AutoModel if readout == "yes_no" else transformers.AutoModelForTextEncoding
    torch.manual_seed(0)
    with device:
        return Network(kind.from_config(config, dtype=torch.bfloat16), readout).eval()


def measure(logits: Callable[[list[Tokens]], torch.Tensor], statements: list[Tokens]) -> Timing:
    """Each timing follows an untimed run of the same work, which captures any CUDA graphs."""
    # Copying the logits into a list waits for the GPU.
    score = Batcher(lambda batch: logits(batch).tolist(), TOKEN_BUDGETS["cuda"])

    def seconds(batch: list[Tokens]) -> float:
        started = time.perf_counter()
        score(batch)
        return time.perf_counter() - started

    singles = [[ids] for ids in statements[:SINGLE_STATEMENTS]]
    with torch.inference_mode():
        found = score(statements)
        bulk = seconds(statements)
        for single in singles:
            score(single)
        return Timing(len(statements) / bulk, statistics.median(map(seconds, singles)), found)


def compare(network: Network, statements: list[Tokens], device: torch.device) -> list[list[str]]:
    """A table row for transformers and one for veraguard, which takes the network's weights."""
    plain = measure(lambda batch: network(*(each.to(device) for each in pad(batch)))[0], statements)
    dtype = choose_dtype("auto", device)
    engine = BucketedT5(Fused(network, MAX_TOKENS, dtype, device).engine())
    ours = measure(engine, statements)
    name = f"veraguard {str(dtype).removeprefix('torch.')}"
    name += ", CUDA graphs" if engine.captures else ", no graphs"
    return [_row("transformers bfloat16", plain, plain), _row(name, ours, plain)]


def _row(engine: str, timing: Timing, plain: Timing) -> list[str]:
    gap = (torch.tensor(timing.logits) - torch.tensor(plain.logits)).abs().max()
    return [
        engine,
        f"{timing.per_second:,.0f}",
        f"{timing.per_second / plain.per_second:.1f}x",
        f"{timing.median_seconds * 1000:.1f}",
        f"{plain.median_seconds / timing.median_seconds:.1f}x",
        f"{gap:.3f}",
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--statements", type=int, default=4096)
    parser.add_argument("--tiny", action="store_true", help="toy shapes, which a CPU can run")
    options = parser.parse_args(arguments)
    if options.statements < 1:
        parser.error("--statements must be at least 1")
    try:
        device = choose_device(options.device)
    except ModelError as error:
        parser.error(f"{error}. To try the benchmark without one: --tiny --device cpu")
    rng = random.Random(0)
    statements: list[Tokens] = [
        rng.choices(range(3, 32000), k=rng.randint(*STATEMENT_TOKENS))
        for _ in range(options.statements)
    ]
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    low, high = STATEMENT_TOKENS
    print(f"{hardware}, torch {torch.__version__}, transformers {transformers.__version__}")
    print(f"{len(statements):,} statements of {low} to {high} tokens, random weights\n")
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name, (readout, shape) in MODELS.items():
        network = random_network(readout, TINY if options.tiny else shape, device)
        for row in compare(network, statements, device):
            label = f"{name} (tiny)" if options.tiny else name
            print(f"| {' | '.join([label, *row])} |", flush=True)


if __name__ == "__main__":
    main()
