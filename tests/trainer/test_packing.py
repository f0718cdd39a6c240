import random

import pytest
import torch

from veraguard.errors import ModelError
from veraguard.model.batching import pad
from veraguard.model.network import Network
from veraguard.trainer.packing import PackedNetwork, check_packing, pack


def statements(count, seed):
    draw = random.Random(seed)
    return [draw.choices(range(3, 150), k=draw.choice([1, 8, 15, 22, 60])) for _ in range(count)]


@pytest.mark.parametrize("attention", ["eager", None])
@pytest.mark.parametrize(
    ("backbone", "readout"),
    [("tiny_t5", "yes_no"), ("tiny_t5", "last_token"), ("tiny_llama", "last_token")],
)
def test_packing_changes_neither_outputs_nor_gradients(request, backbone, readout, attention):
    folder = request.getfixturevalue(backbone)
    network = Network.from_backbone(folder, readout, attn_implementation=attention).eval()
    for count in (1, 2, 25):
        batch, found = statements(count, count), []
        for logits, hidden in (network(*pad(batch)), PackedNetwork(network)(*pack(batch))):
            network.zero_grad()
            (logits * torch.linspace(-1, 2, count)).sum().backward()
            gradients = [each.grad for each in network.parameters() if each.grad is not None]
            found.append([logits, hidden, *gradients])
        torch.testing.assert_close(*found, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_has_almost_no_padding(seed):
    draw = random.Random(seed)
    packed = pack([[5] * round(draw.lognormvariate(2.8, 0.5)) for _ in range(40)])
    assert (packed.slots < 0).float().mean() < 0.08


def test_a_backbone_that_ignores_the_mask_is_refused(tiny_llama):
    network = Network.from_backbone(tiny_llama, "last_token")
    check_packing(network)
    network.backbone.register_forward_pre_hook(
        lambda _, args, kwargs: (args, {"input_ids": kwargs["input_ids"]}), with_kwargs=True
    )
    with pytest.raises(ModelError, match="cannot train a llama backbone"):
        check_packing(network)
