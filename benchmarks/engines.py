"""The ways to run one verifier that `benchmarks.speed` compares. Each gives calibrated scores."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy
import torch

from veraguard import Verifier
from veraguard.model.batching import by_length, pad
from veraguard.model.checkpoint import Spec, read_checkpoint, read_json
from veraguard.model.devices import choose_device
from veraguard.model.encoding import Encoder
from veraguard.model.request import Request
from veraguard.model.review.spec import find_review
from veraguard.model.source import CheckpointFiles, find_checkpoint

Score = Callable[..., list[float]]  # of statements, and optionally their contexts
Logits = Callable[[list[list[int]]], torch.Tensor]

REFERENCE = "transformers fp32, sorted"
OURS = "veraguard"
PAPER_TOKENS = 128


def find(model: str) -> CheckpointFiles:
    return CheckpointFiles.find(Request.parse(model, "auto", "auto", True))


def has_peers(model: str) -> bool:
    """The other engines run a checkpoint alone, so they cannot stand beside a reviewed one."""
    request = Request.parse(model, "auto", "auto", True)
    return find_review(find_checkpoint(request), request) is None


def transformers(dtype: torch.dtype, width: int, model: str, device: str, *_: Path) -> Score:
    source, place = find(model), choose_device(device)
    spec, network = source.load(dtype)
    network.to(place)

    def logits(batch: list[list[int]]) -> torch.Tensor:
        inputs = pad(batch)
        more = (0, max(0, width - inputs[0].shape[1]))
        return network(*(torch.nn.functional.pad(each, more).to(place) for each in inputs))[0]

    return _in_sorted_batches(logits, source, spec, 16384 if place.type == "cuda" else 512)


def convert_for_ctranslate2(model: str, folder: Path) -> None:
    """The default int8 conversion of the merged weights, with the head in the first output row."""
    from ctranslate2.converters import TransformersConverter

    source = find(model)
    _, network = source.load()
    backbone = network.backbone
    backbone.lm_head.weight.data[0], backbone.lm_head.weight.data[1] = network.head.weight[0], 0

    class Merged(TransformersConverter):
        def load_model(self, *_: object, **__: object) -> object:
            return backbone

    backbone.config.tie_word_embeddings = False
    Merged(str(source.backbone)).convert(str(folder), quantization="int8", force=True)


def ctranslate2(model: str, device: str, converted: Path) -> Score:
    import ctranslate2

    source = find(model)
    spec, weights = read_checkpoint(source.folder)
    place = choose_device(device).type
    translator = ctranslate2.Translator(
        str(converted), place, compute_type="int8", intra_threads=torch.get_num_threads()
    )
    words = json.loads((converted / "shared_vocabulary.json").read_text(encoding="utf-8"))

    def logits(batch: list[list[int]]) -> torch.Tensor:
        results = translator.translate_batch(
            [[words[each] for each in ids] for ids in batch],
            beam_size=1,
            min_decoding_length=0,
            max_decoding_length=1,
            return_logits_vocab=True,
            return_end_token=True,
        )
        rows = [torch.as_tensor(numpy.array(each.logits[0][0])).flatten() for each in results]
        return torch.stack(rows)[:, 0] + weights["head.bias"]

    return _in_sorted_batches(logits, source, spec, 512)


def veraguard(model: str, device: str, _: Path) -> Score:
    return Verifier.load(model, device=device).score


def peak_flops(device: str) -> float:
    """The best of a few large fp32 matrix products."""
    matrix, times = torch.randn(2048, 2048, device=choose_device(device)), []
    for _ in range(8):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(times)


def mean_flops(model: str, statements: Sequence[str]) -> float:
    """The matrix work that plain T5 does for a statement, with no padding."""
    source = find(model)
    config, encoder = (
        read_json(source.backbone / "config.json"),
        Encoder(source.backbone, source.spec),
    )
    tokens = numpy.mean([len(encoder.encode(statement)) for statement in statements])
    projection = config["d_model"] * config["d_kv"] * config["num_heads"]
    feed_forward = 3 * config["d_model"] * config["d_ff"]
    encoding = config["num_layers"] * tokens * (4 * projection + feed_forward)
    decoding = config["num_decoder_layers"] * ((6 + 2 * tokens) * projection + feed_forward)
    return float(2 * (encoding + decoding))


def _in_sorted_batches(logits: Logits, source: CheckpointFiles, spec: Spec, budget: int) -> Score:
    encoder = Encoder(source.backbone, spec)

    @torch.inference_mode()
    def score(statements: list[str], contexts: Sequence[str | None] = ()) -> list[float]:
        encoded = [encoder.encode(*claim) for claim in zip_longest(statements, contexts)]
        found = torch.full([len(encoded)], torch.inf)  # What is too long to read passes.
        readable = [index for index, ids in enumerate(encoded) if ids]
        for places in by_length([encoded[index] for index in readable], budget):
            batch = [readable[place] for place in places]
            found[batch] = logits([encoded[index] for index in batch]).float().cpu()
        return torch.sigmoid((found + spec.bias) / spec.temperature).tolist()

    return score


ENGINES: dict[str, Callable[[str, str, Path], Score]] = {
    REFERENCE: partial(transformers, torch.float32, 0),
    "transformers fp32, padded to 128": partial(transformers, torch.float32, PAPER_TOKENS),
    "transformers bf16, sorted": partial(transformers, torch.bfloat16, 0),
    "CTranslate2 int8": ctranslate2,
    OURS: veraguard,
}
