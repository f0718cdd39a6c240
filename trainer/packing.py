"""Runs a whole batch through a `Network` in one pass, with almost no padding.

Statements are laid end to end in rows of equal width, and a mask keeps each from seeing its
neighbours. T5's positions are relative and a decoder is told each token's position, so the
result is that of `Network.forward`. Sorting into sub-batches would instead read all the weights
once for each, which on a CPU costs as much as the padding that it saves.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from veraguard.errors import ModelError
from veraguard.model.batching import pad
from veraguard.model.network import Network

# Wide enough to fill evenly, and narrow enough for attention to stay cheap.
ROW_TOKENS = 80


class Packed(NamedTuple):
    # One entry for each token. Padding has slot -1.
    input_ids: Tensor
    slots: Tensor
    positions: Tensor
    # One entry for each statement: its row, its rank in that row, and its last token's column.
    rows: Tensor
    ranks: Tensor
    ends: Tensor


def pack(batch: Sequence[Sequence[int]]) -> Packed:
    """Deal the statements, longest first, each to the row that is shortest so far."""
    lengths = [len(ids) for ids in batch]
    count = max(1, sum(lengths) // max(ROW_TOKENS, *lengths))
    cells: list[list[tuple[int, int, int]]] = [[] for _ in range(count)]
    shortest = [(0, row, 0) for row in range(count)]
    places = [(0, 0, 0)] * len(batch)
    for index in sorted(range(len(batch)), key=lambda each: -lengths[each]):
        _, row, rank = shortest[0]
        cells[row] += [(token, rank, position) for position, token in enumerate(batch[index])]
        places[index] = (row, rank, len(cells[row]) - 1)
        heapq.heapreplace(shortest, (len(cells[row]), row, rank + 1))
    width = max(map(len, cells))
    grid = torch.tensor([row + [(0, -1, 0)] * (width - len(row)) for row in cells])
    return Packed(*(each.contiguous() for each in (*grid.unbind(2), *torch.tensor(places).T)))


def unpack(packed: Packed) -> list[Sequence[int]]:
    places = zip(packed.rows, packed.ranks, strict=True)
    return [packed.input_ids[row][packed.slots[row] == rank].tolist() for row, rank in places]


class PackedNetwork(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and hidden vectors, in the order of the batch that `pack` was given."""
        input_ids, slots, positions, rows, ranks, ends = tensors
        backbone, head = self.network.backbone, self.network.head
        together = slots[:, :, None] == slots[:, None, :]
        if backbone.config.model_type != "t5":
            hidden = backbone(
                input_ids=input_ids,
                attention_mask=self._mask(together.tril()),
                position_ids=positions,
                use_cache=False,
            ).last_hidden_state[rows, ends]
        else:
            encoder = backbone.encoder(input_ids=input_ids, attention_mask=self._mask(together))
            if self.network.readout == "yes_no":
                hidden = self._first_decoder_step(encoder.last_hidden_state, slots)[rows, ranks]
            else:
                hidden = encoder.last_hidden_state[rows, ends]
        hidden = hidden.to(head.weight.dtype)
        return head(hidden).squeeze(-1), hidden

    def _first_decoder_step(self, states: Tensor, slots: Tensor) -> Tensor:
        """One start token for each slot, which sees only itself and its own statement."""
        backbone = self.network.backbone
        queries = torch.arange(int(slots.max()) + 1, device=slots.device).expand(len(slots), -1)
        own = queries[:, :, None] == slots[:, None, :]
        hidden: Tensor = backbone.decoder(
            input_ids=torch.full_like(queries, backbone.config.decoder_start_token_id),
            attention_mask=self._mask(queries[:, :, None] == queries[:, None, :]),
            encoder_hidden_states=states,
            # An empty slot must see something, or its softmax would be NaN.
            encoder_attention_mask=self._mask(own | ~own.any(dim=2, keepdim=True)),
            use_cache=False,
        ).last_hidden_state
        return hidden

    def _mask(self, visible: Tensor) -> Tensor:
        dtype = self.network.head.weight.dtype
        return (~visible[:, None]).to(dtype) * (torch.finfo(dtype).min / 2)


@torch.no_grad()
def check_packing(network: Network) -> None:
    """Refuse a backbone that ignores the mask, rather than train it on mixed-up statements."""
    batch = [[5, 6, 7, 8], [9, 10, 11]]
    packed, plain = PackedNetwork(network.eval())(*pack(batch))[1], network(*pad(batch))[1]
    if (packed - plain).norm() > 1e-3 * plain.norm():
        raise ModelError(
            f"cannot train a {network.backbone.config.model_type} backbone: use a T5 or a "
            "LLaMA-style decoder"
        )
