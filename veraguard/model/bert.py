"""A BERT encoder in plain torch, which spares start-up the seconds that transformers takes."""

from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from veraguard.errors import ModelError, summarise
from veraguard.model.checkpoint import read_json


class Bert(nn.Module):
    """Takes the parameters of transformers' `BertModel`, and gives each layer's states."""

    def __init__(self, stored: dict[str, Tensor], layers: int, heads: int, epsilon: float) -> None:
        super().__init__()
        self.words = nn.Buffer(stored["embeddings.word_embeddings.weight"])
        # All text is of the first segment type, so that vector joins every position's.
        self.positions = nn.Buffer(
            stored["embeddings.position_embeddings.weight"]
            + stored["embeddings.token_type_embeddings.weight"][0]
        )
        self.width = self.words.shape[1]
        self.norm = _norm(stored, "embeddings", epsilon)
        self.layers = nn.ModuleList(
            _Layer(stored, f"encoder.layer.{index}", heads, epsilon) for index in range(layers)
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = read_json(folder / "config.json")
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ModelError(f"{folder} is not a BERT encoder with GELU activations")
        try:
            stored = load_file(folder / "model.safetensors")
            return cls(
                {name.removeprefix("bert."): value.float() for name, value in stored.items()},
                config["num_hidden_layers"],
                config["num_attention_heads"],
                config["layer_norm_eps"],
            )
        except KeyError as error:
            raise ModelError(f"the encoder in {folder} lacks {error}") from error
        except (OSError, SafetensorError) as error:
            raise ModelError(f"cannot load the encoder in {folder}: {summarise(error)}") from error

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> list[Tensor]:
        states = [self.norm(self.words[input_ids] + self.positions[: input_ids.shape[1]])]
        visible = attention_mask[:, None, None].bool()
        for layer in self.layers:
            states.append(layer(states[-1], visible))
        return states[1:]


class _Layer(nn.Module):
    def __init__(self, stored: dict[str, Tensor], name: str, heads: int, epsilon: float) -> None:
        super().__init__()
        self.heads = heads
        self.query = _linear(stored, f"{name}.attention.self.query")
        self.key = _linear(stored, f"{name}.attention.self.key")
        self.value = _linear(stored, f"{name}.attention.self.value")
        self.merge = _linear(stored, f"{name}.attention.output.dense")
        self.attention_norm = _norm(stored, f"{name}.attention.output", epsilon)
        self.up = _linear(stored, f"{name}.intermediate.dense")
        self.down = _linear(stored, f"{name}.output.dense")
        self.output_norm = _norm(stored, f"{name}.output", epsilon)

    def forward(self, states: Tensor, visible: Tensor) -> Tensor:
        query, key, value = (
            project(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, visible)
        states = self.attention_norm(states + self.merge(attended.transpose(1, 2).flatten(2)))
        output: Tensor = self.output_norm(states + self.down(functional.gelu(self.up(states))))
        return output


def _linear(stored: dict[str, Tensor], name: str) -> nn.Module:
    outputs, inputs = stored[f"{name}.weight"].shape
    return _filled(nn.Linear(inputs, outputs, device=torch.device("meta")), stored, name)


def _norm(stored: dict[str, Tensor], parent: str, epsilon: float) -> nn.Module:
    name = f"{parent}.LayerNorm"
    return _filled(nn.LayerNorm(len(stored[f"{name}.weight"]), epsilon), stored, name)


def _filled(module: nn.Module, stored: dict[str, Tensor], name: str) -> nn.Module:
    module.weight = nn.Parameter(stored[f"{name}.weight"])
    module.bias = nn.Parameter(stored[f"{name}.bias"])
    return module
