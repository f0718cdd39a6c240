"""Forks happen in a fresh interpreter, whose children an alarm ends if they hang."""

import os
import subprocess
import sys

import pytest
import torch

from veraguard import ModelError
from veraguard.model.batching import Batcher
from veraguard.model.devices import choose_device
from veraguard.model.fast import products

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forking torch is for Linux")

IN_CHILD = """
import os, signal, sys, threading, traceback
from concurrent.futures import ThreadPoolExecutor
import torch
from veraguard import ModelError, Verifier

def in_child(check):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    signal.alarm(60)
    try:
        check()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
"""

AFTER_USE = """
torch.set_num_threads(2)
statements = [f"Box {number} is red." for number in range(60)]
verifiers = [Verifier.load(sys.argv[1], device="cpu", precision=each) for each in sys.argv[2:]]
def scores():
    return [each.score(statements) for each in verifiers]
expected = scores()
def check():
    assert torch.get_num_threads() == 2
    assert torch.ones(1 << 20).sum() == 1 << 20  # large enough for every thread
    assert scores() == expected
    with ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(scores).result()) == len(expected)
check()
in_child(lambda: [check(), in_child(check)])
check()
"""

DURING_USE = """
from veraguard.model.batching import Batcher
from veraguard.verifiers import local, reading
verifier = Verifier.load(sys.argv[1], device="cpu", precision="fp32")
seen, busy = [], threading.Event()
def run(batch):
    seen.extend(batch)
    if not busy.is_set():
        with verifier._loading, local._loading, reading._loading:
            busy.set()
            threading.Event().wait()
    return [ids[0] for ids in batch]
batcher = Batcher(run, 100)
threading.Thread(target=batcher, args=[[[1]]], daemon=True).start()
busy.wait()
def check_while_busy():
    with reading._loading:
        assert batcher([[2]]) == [2] and seen == [[1], [2]]
    assert verifier.score(["Ice is cold."])
in_child(check_while_busy)
"""

ON_CUDA = """
verifier = Verifier.load(sys.argv[1], device="cuda")
verifier.score(["Ice is cold."])
def check():
    try:
        verifier.score(["Ice is cold."])
    except ModelError as error:
        assert "'spawn'" in str(error)
    else:
        raise AssertionError("no error")
in_child(check)
"""


@pytest.fixture
def run(tiny_checkpoint, tmp_path):
    def run(code, *arguments):
        command = [sys.executable, "-c", IN_CHILD + code, tiny_checkpoint, *arguments]
        environment = os.environ | {"VERAGUARD_CACHE": str(tmp_path), "OMP_WAIT_POLICY": "PASSIVE"}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    return run


def test_a_child_scores_as_its_parent_does_even_if_other_threads_were_busy(run):
    run(AFTER_USE + DURING_USE, "fp32", *["int8"] * products.is_supported())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_cuda_a_child_is_told_the_remedy(run):
    run(ON_CUDA)


def test_torchs_signs_of_a_fork_after_cuda_become_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "_is_in_bad_fork", lambda: True)
    monkeypatch.setattr(torch.cuda, "_initialized", False)
    with pytest.raises(ModelError, match="'spawn'"):
        Batcher(lambda _: torch.cuda.init(), 10)([[1]])
    with pytest.raises(ModelError, match="'spawn'"):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"
