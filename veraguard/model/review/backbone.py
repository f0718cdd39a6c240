"""Builds the reviewer's decoder from a backbone's files, in int8 or as they are stored."""

from functools import partial
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from veraguard.errors import ModelError, summarise
from veraguard.model.checkpoint import read_json
from veraguard.model.devices import choose_dtype
from veraguard.model.fast import cache, int8, products
from veraguard.model.fast.sample import SAMPLE
from veraguard.model.fast.t5 import Linear
from veraguard.model.request import Precision
from veraguard.model.review.decoder import Decoder, Shape
from veraguard.model.review.prompt import Prompt
from veraguard.model.review.spec import Reading

_NORMS = {"attention_norm": "input_layernorm", "feed_norm": "post_attention_layernorm"}
_MATRICES = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.o_proj",),
    "up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}


class Backbone:
    def __init__(self, folder: Path, reading: Reading) -> None:
        self._folder, self._reading = folder, reading
        config = read_json(folder / "config.json")
        try:
            self.shape = Shape.model_validate(config | config.get("rope_parameters", {}))
        except ValidationError as error:
            raise ModelError(f"{folder} cannot be a reviewer: {summarise(error)}") from error
        depth = max(reading.layers)
        if depth > self.shape.num_hidden_layers:
            raise ModelError(f"the reviewer reads layer {depth}, which {folder} does not have")
        self.prompt = Prompt(folder, reading)
        self._layers = range(depth)
        self._names = [f"{layer}.{name}" for layer in self._layers for name in _MATRICES]
        index = folder / "model.safetensors.index.json"
        self._index = read_json(index) if index.exists() else None
        embeddings = self._read("embed_tokens")
        self._decoder = partial(Decoder, self.shape, reading.layers, embeddings)

    @torch.inference_mode()
    def decoder(self, device: torch.device, precision: Precision) -> Decoder:
        if precision in ("auto", "int8") and device.type == "cpu" and products.is_supported():
            name = cache.fingerprint([self._reading.model_dump_json().encode()], self._folder)
            _, tensors, linear = cache.load_or_prepare(name, self._quantised)
            return self._decoder(tensors, linear)
        dtype = choose_dtype(precision, device)
        decoder = self._decoder(
            self._norms(device),
            {name: _float_linear(self._matrix(name).to(device), dtype) for name in self._names},
        )
        decoder.read_preamble(self.prompt.preamble)
        return decoder

    def _quantised(self) -> cache.Prepared:
        tensors, preamble = self._norms(torch.device("cpu")), self.prompt.preamble

        def quantise_in_passing(name: str, rows: Tensor) -> Tensor:
            weight = self._matrix(name).float()
            # The preamble's first token has huge states, and no later input is like it.
            for part, tensor in int8.quantise(weight[None], rows[len(preamble) :]).items():
                tensors[f"{name}/{part}"] = tensor
            return functional.linear(rows, weight)

        linear = {name: partial(quantise_in_passing, name) for name in self._names}
        sample = [ids for claim in SAMPLE if (ids := self.prompt.encode(*claim))]
        self._decoder(tensors, linear).read_preamble(preamble, sample)
        return cache.Prepared({}, tensors)

    def _norms(self, device: torch.device) -> dict[str, Tensor]:
        return {
            f"{layer}.{name}": self._read(f"layers.{layer}.{module}").to(
                device, torch.float32, copy=True
            )
            for layer in self._layers
            for name, module in _NORMS.items()
        }

    def _matrix(self, name: str) -> Tensor:
        layer, _, kind = name.partition(".")
        return torch.cat([self._read(f"layers.{layer}.{module}") for module in _MATRICES[kind]])

    def _read(self, module: str) -> Tensor:
        name = f"model.{module}.weight"
        try:
            shard = "model.safetensors" if self._index is None else self._index["weight_map"][name]
            with safe_open(self._folder / shard, "pt") as file:
                tensor: Tensor = file.get_tensor(name)
        except (KeyError, OSError, SafetensorError) as error:
            raise ModelError(f"cannot read {name} in {self._folder}: {summarise(error)}") from error
        return tensor


def _float_linear(weight: Tensor, dtype: torch.dtype) -> Linear:
    """Weights that are stored in bf16 stay so between products, which halves the memory."""
    return lambda rows: functional.linear(rows.to(dtype), weight.to(dtype))
