import random

import pytest
import torch
from safetensors.torch import load_file

from veraguard import InputError
from veraguard.model.fast import products
from veraguard.trainer import load_recipe, train
from veraguard.trainer.frozen import Int8Network
from veraguard.trainer.packing import PackedNetwork, pack
from veraguard.trainer.student import Start, Student

pytestmark = pytest.mark.skipif(not products.is_supported(), reason="needs an x86 CPU with AVX2")

CPU = torch.device("cpu")
IN_INT8 = ["lora.frozen_in_int8=true", "model.dropout=false"]


@pytest.mark.parametrize(
    "options", [[], ["lora.encoder_layers=1", "lora.modules=['v']"], ["model.readout=last_token"]]
)
def test_outputs_and_gradients_are_close_to_fp32(recipe_file, options):
    torch.manual_seed(0)
    recipe = load_recipe(recipe_file, IN_INT8 + options)
    student = Student(Start.of(recipe.model), recipe.lora)
    rounded = student.batched(CPU)
    assert isinstance(rounded, Int8Network)
    for name, weight in student.trainable().items():
        if "lora_B" in name:
            weight.data.normal_(0, 0.02)
    draw = random.Random(0)
    batch = [draw.choices(range(3, 150), k=draw.choice([5, 8, 15])) for _ in range(20)]
    found = []
    for network in (rounded, PackedNetwork(student.network)):
        network.eval().zero_grad()
        logits, hidden = network(*pack(batch))
        (logits * torch.linspace(-1, 2, len(batch))).sum().backward()
        found.append([hidden, *(each.grad for each in student.trainable().values())])
    for ours, exact in zip(*found, strict=True):
        assert (ours - exact).norm() < 0.2 * exact.norm()


def test_a_resumed_run_reaches_the_same_weights(recipe_file, tmp_path):
    recipe = load_recipe(recipe_file, IN_INT8)
    train(recipe, tmp_path / "whole", cpu=True)
    train(recipe, tmp_path / "broken", cpu=True, stop_at=6)
    train(recipe, tmp_path / "broken", cpu=True)
    weights = [load_file(tmp_path / run / "state.safetensors") for run in ("whole", "broken")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_dropout_and_other_backbones_are_refused(recipe_file, tiny_llama):
    with pytest.raises(InputError, match="dropout = false"):
        load_recipe(recipe_file, IN_INT8[:1])
    other = [f"model.backbone={tiny_llama}", "model.readout=last_token"]
    recipe = load_recipe(recipe_file, IN_INT8 + other)
    with pytest.raises(InputError, match="needs a T5"):
        Student(Start.of(recipe.model), recipe.lora).batched(CPU)
