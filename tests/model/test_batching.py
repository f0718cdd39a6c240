import gc
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from veraguard import ModelError
from veraguard.model.batching import Batcher, by_length
from veraguard.model.devices import choose_device, choose_dtype


def sequences(count):
    rng = random.Random(0)
    return [[number] * rng.randrange(1, 30) for number in range(count)]


def test_a_model_that_needs_no_padding_gets_fuller_batches():
    mixed = [[1] * 5, [2] * 60, [3] * 30, [4] * 70]
    assert list(by_length(mixed, 100, padded=False)) == [[0, 2, 1], [3]]
    assert list(by_length(mixed, 100)) == [[0, 2], [1], [3]]


def test_batches_are_sorted_and_within_budget_and_the_order_is_restored():
    batches = []

    def run(batch):
        batches.append([len(ids) for ids in batch])
        return [ids[0] for ids in batch]

    assert Batcher(run, 100)(sequences(200)) == list(range(200))
    lengths = [length for batch in batches for length in batch]
    assert lengths == sorted(lengths)
    assert all(len(batch) * max(batch) <= 100 for batch in batches)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory"), MemoryError()]
)
def test_batches_are_halved_until_they_fit(error):
    failures = []

    def run(batch):
        if len(batch) * len(batch[-1]) > 60:
            failures.append(batch)
            raise error
        return [ids[0] for ids in batch]

    assert Batcher(run, 1000)(sequences(200)) == list(range(200))
    assert 1 <= len(failures) <= 5


@pytest.mark.parametrize(
    ("error", "raised", "cause"),
    [(MemoryError(), ModelError, "single statement"), (RuntimeError("bug"), RuntimeError, "bug")],
)
def test_what_halving_cannot_mend_is_raised(error, raised, cause):
    def run(batch):
        raise error

    with pytest.raises(raised, match=cause):
        Batcher(run, 1000)(sequences(9))


def test_callers_who_wait_share_a_batch():
    sizes, started = [], threading.Event()

    def run(batch):
        started.set()
        while not sizes and len(batcher._waiting) < 8:
            time.sleep(0.001)
        sizes.append(len(batch))
        return [ids[0] for ids in batch]

    batcher = Batcher(run, 1000)
    with ThreadPoolExecutor(8) as pool:
        first = pool.submit(batcher, [[0]])
        started.wait()
        others = list(pool.map(batcher, [[[number]] for number in range(1, 8)]))
    assert [first.result(), *others] == [[number] for number in range(8)]
    assert sizes == [1, 7]


def test_many_threads_use_the_model_from_one_which_ends_with_the_model():
    def run(batch):
        return [1 / ids[0] and threading.current_thread() for ids in batch]

    batcher = Batcher(run, 1)
    with ThreadPoolExecutor(8) as pool:
        (thread,) = {each for (each,) in pool.map(batcher, [[[1]]] * 50)}
        assert isinstance(pool.submit(batcher, [[0]]).exception(), ZeroDivisionError)
    del batcher
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_auto_prefers_cuda_then_mps(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device("auto").type == chosen


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bf16_is_chosen_only_where_the_hardware_has_it(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8 if native else 7, 0))
    assert choose_dtype("auto", torch.device("cpu")) == dtype
    assert choose_dtype("auto", torch.device("cuda")) == dtype
