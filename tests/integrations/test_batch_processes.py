"""The real command with a tiny real model: killed, resumed, and spread over a local Ray cluster."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

from tests.integrations.batch_helpers import numbered, read_lines, run, write_lines
from veraguard.errors import InputError
from veraguard.integrations.batch.ray_cluster import plan_workers

ROWS = 2000
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "RAY_OVERRIDE_RESOURCES": '{"CPU": 2}',
    # Ray lowers its workers' priority, which starves them on a busy machine.
    "RAY_worker_niceness": "0",
}


@pytest.fixture(scope="module")
def job(tmp_path_factory, tiny_checkpoint):
    """The arguments but for the output, and the output of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("job")
    records = numbered(ROWS)
    records[1500]["text"] = 5
    source = write_lines(folder / "in.jsonl", records)
    arguments = ["--model", tiny_checkpoint, "--no-scope", "--device", "cpu", source]
    assert run(*arguments, folder / "whole.jsonl").stderr.startswith("Wrote")
    whole = read_lines(folder / "whole.jsonl")
    assert len({row["veraguard_min_score"] for row in whole}) > ROWS / 2
    return arguments, whole


def start(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    return subprocess.Popen(
        [sys.executable, "-m", "veraguard", "batch", *map(str, arguments)],
        env=environment | ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
    )


def assert_same(output, whole):
    """Scores may differ in their last digits with the number of threads."""
    rows = read_lines(output)
    for name in ("id", "text", "veraguard_ok", "veraguard_checked", "veraguard_error"):
        assert [row[name] for row in rows] == [row[name] for row in whole]
    scores = [[row["veraguard_min_score"] for row in each] for each in (rows, whole)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


@pytest.fixture(scope="module")
def killed(job, tmp_path_factory):
    """What the progress file holds after a SIGKILL in mid-run."""
    output = tmp_path_factory.mktemp("killed") / "out.jsonl"
    progress = output.with_name("out.jsonl.progress")
    with start(*job[0], output) as process:
        while not (progress.exists() and progress.read_bytes().count(b"\n") >= 3):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not output.exists()
    return progress.read_bytes()


def test_a_killed_job_resumes_with_no_row_lost_or_doubled(job, killed, tmp_path):
    arguments, whole = job
    (tmp_path / "out.jsonl.progress").write_bytes(killed)
    messages = run(*arguments, tmp_path / "out.jsonl").stderr
    assert 256 <= int(re.match(r"Resuming after row ([\d,]+)", messages)[1].replace(",", "")) < ROWS
    assert_same(tmp_path / "out.jsonl", whole)


def test_two_ray_workers_finish_that_job_with_the_same_output(job, killed, tmp_path):
    pytest.importorskip("ray")
    arguments, whole = job
    (tmp_path / "out.jsonl.progress").write_bytes(killed)
    with start(*arguments, tmp_path / "out.jsonl", "--ray", "--workers", 2) as process:
        try:
            messages = process.communicate(timeout=600)[1]
        finally:
            process.terminate()
    assert "Resuming after row" in messages
    assert "Bad: 1 (first: line 1501" in messages
    assert_same(tmp_path / "out.jsonl", whole)


@pytest.mark.parametrize(
    ("nodes", "device", "workers", "plan"),
    [
        ([{"CPU": 2}], "auto", None, (1, 2, 0)),
        ([{"CPU": 16}], "auto", None, (4, 4, 0)),
        ([{}, {"CPU": 3}, {"CPU": 3}], "auto", 3, (3, 1, 0)),
        ([{"CPU": 8, "GPU": 2}, {"CPU": 8, "GPU": 1}], "auto", None, (3, 0, 1)),
        ([{"CPU": 8, "GPU": 2}], "cuda", 1, (1, 0, 1)),
        ([{"CPU": 8, "GPU": 2}], "cpu", None, (2, 4, 0)),
    ],
)
def test_each_model_gets_a_gpu_or_a_share_of_the_cores(nodes, device, workers, plan):
    assert plan_workers(nodes, device, workers) == plan


@pytest.mark.parametrize(
    ("node", "device", "workers"),
    [({"CPU": 2}, "auto", 3), ({"CPU": 2}, "cuda", None), ({"CPU": 2, "GPU": 1}, "auto", 2)],
)
def test_workers_that_cannot_fit_are_refused(node, device, workers):
    with pytest.raises(InputError, match="each worker needs"):
        plan_workers([node], device, workers)
