"""Chooses how a checkpoint runs: the fast path where it applies, else plain transformers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch

from veraguard.errors import ModelError
from veraguard.model.batching import Tokens, pad
from veraguard.model.checkpoint import SPEC_FILE, WEIGHTS_FILE, Spec, read_json
from veraguard.model.devices import choose_dtype
from veraguard.model.encoding import Encoder, Vocabulary
from veraguard.model.fast import cache, products
from veraguard.model.fast.cuda import BucketedT5
from veraguard.model.fast.t5 import FastT5, is_covered
from veraguard.model.request import Precision
from veraguard.model.source import CheckpointFiles

# Narrower models are quick in fp32, and lose the most to rounding.
_MIN_INT8_WIDTH = 512

Logits = Callable[[list[Tokens]], torch.Tensor]


class Encodes(Protocol):
    def encode(self, statement: str, context: str | None = None) -> list[int] | None: ...


class Model(NamedTuple):
    spec: Spec
    encoder: Encodes
    logits: Logits


def load_model(source: CheckpointFiles, device: torch.device, precision: Precision) -> Model:
    config = read_json(source.backbone / "config.json")
    has_int8 = is_covered(config) and device.type == "cpu" and products.is_supported()
    if precision == "int8" and not has_int8:
        raise ModelError("int8 needs a T5 v1.1 or flan-t5 model on an x86 CPU with AVX2")
    # The yes/no readout is the one whose agreement with fp32 has been measured.
    suits_int8 = has_int8 and source.spec is not None and source.spec.readout == "yes_no"
    if precision == "int8" or (
        precision == "auto" and suits_int8 and config["d_model"] >= _MIN_INT8_WIDTH
    ):
        return _int8(source)
    dtype = choose_dtype(precision, device)
    if source.spec is not None and source.is_untrained and config.get("model_type") != "t5":
        from veraguard.model.instruct import InstructModel

        model = InstructModel(source.backbone, device, dtype)
        return Model(source.spec, model, model.logits)
    if is_covered(config) and device.type != "mps":
        return _fused(source, device, dtype)
    return reference(source, device, dtype)


def reference(source: CheckpointFiles, device: torch.device, dtype: torch.dtype) -> Model:
    spec, network = source.load(dtype)
    network.to(device)
    return Model(
        spec,
        Encoder(source.backbone, spec),
        lambda batch: network(*(each.to(device) for each in pad(batch)))[0],
    )


def _fused(source: CheckpointFiles, device: torch.device, dtype: torch.dtype) -> Model:
    from veraguard.model.fast.prepare import Fused

    spec, network = source.load(dtype)
    engine = Fused(network, spec.max_tokens, dtype, device).engine()
    logits = BucketedT5(engine) if device.type == "cuda" else engine
    return Model(spec, Encoder(source.backbone, spec), logits)


def _int8(source: CheckpointFiles) -> Model:
    def prepare() -> cache.Prepared:
        from veraguard.model.fast.prepare import Fused

        spec, network = source.load()
        vocabulary = Vocabulary.read(source.backbone)
        fused = Fused(network, spec.max_tokens, torch.float32, torch.device("cpu"))
        settings = {"spec": spec.model_dump_json(), "vocabulary": vocabulary.model_dump_json()}
        return cache.Prepared(settings, fused.quantised(Encoder(vocabulary, spec)))

    files = [source.folder / name for name in (SPEC_FILE, WEIGHTS_FILE)]
    contents = [file.read_bytes() for file in files if file.is_file()]
    name = cache.fingerprint(contents, source.backbone)
    settings, tensors, linear = cache.load_or_prepare(name, prepare)
    spec = Spec.model_validate_json(settings["spec"])
    encoder = Encoder(Vocabulary.model_validate_json(settings["vocabulary"]), spec)
    return Model(spec, encoder, FastT5(tensors, linear, rounded=True))
