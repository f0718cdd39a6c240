"""Shares each batch between the processes of a run, so that any number of them act as one."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from veraguard.errors import InputError
from veraguard.trainer.packing import pack


def start_accelerator(cpu: bool) -> Accelerator:
    accelerator = Accelerator(cpu=cpu or not torch.accelerator.is_available())
    if accelerator.mixed_precision not in ("no", "bf16"):
        raise InputError(f"T5 overflows in {accelerator.mixed_precision}: use bf16 or fp32")
    if accelerator.distributed_type == "FSDP" and not accelerator.is_fsdp2:
        raise InputError("set fsdp_version to 2 in the Accelerate configuration")
    return accelerator


def forward(
    accelerator: Accelerator, model: nn.Module, batch: Sequence[Sequence[int]]
) -> tuple[Tensor, Tensor]:
    """Logits and hidden vectors of the whole batch, with gradients for this process's share.

    Every process can then work out the same loss, the contrastive one included. Their gradients
    add up to the whole batch's, however its groups were split.
    """
    rank, world = accelerator.process_index, accelerator.num_processes
    order = sorted(range(len(batch)), key=lambda index: -len(batch[index]))
    order += order[-1:] * (-len(order) % world)  # Gathering needs shares of equal size.
    packed = pack([batch[index] for index in order[rank::world]])
    logits, hidden = model(*(each.to(accelerator.device) for each in packed))
    own = torch.cat([logits[:, None], hidden], dim=1).float()
    shares = list(accelerator.gather(own.detach()).chunk(world))
    shares[rank] = own
    rows = torch.stack(shares, dim=1).flatten(0, 1)[torch.tensor(order[: len(batch)]).argsort()]
    return rows[:, 0], rows[:, 1:]


class Stop:
    """Turns SIGINT and SIGTERM into a request that all processes honour after the same step."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator = accelerator
        self._asked = False

    def requested(self) -> bool:
        mine = torch.tensor(float(self._asked), device=self._accelerator.device)
        return bool(self._accelerator.reduce(mine, "sum"))

    @contextmanager
    def listening(self) -> Iterator[None]:
        can_listen = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if can_listen else ()
        earlier = {number: signal.signal(number, self._ask) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _ask(self, *_: object) -> None:
        self._asked = True
