"""Tells the user how a run is going: lines on standard error, and curves for TensorBoard."""

import sys
import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from torch.utils.tensorboard import SummaryWriter

from veraguard.trainer.state import Progress, Validation

SECONDS_BETWEEN_LINES = 30


class Monitor:
    """Only the main process of a run has an `active` one."""

    def __init__(self, out: Path, progress: Progress, active: bool) -> None:
        self._progress = progress
        # What a killed run logged after its last save is about to happen again.
        purge = progress.step + 1
        self._curves = SummaryWriter(out / "tensorboard", purge_step=purge) if active else None
        self._losses: list[float] = []
        self.start_clock()

    def start_clock(self) -> None:
        self._start = (time.monotonic(), self._progress.step, self._progress.statements)
        self._next_line = 0.0

    def say(self, line: str) -> None:
        if self._curves is not None:
            print(line, file=sys.stderr, flush=True)

    def teaching(self, step: int) -> None:
        if self._line_is_due(step):
            self.say(f"teacher: step {step}/{self._progress.steps}, {self._time_left(step)} left")

    def stepped(self, stage: str, values: Mapping[str, float]) -> None:
        step = self._progress.step
        self._plot(values, "", step)
        self._losses.append(values["loss/total"])
        if self._line_is_due(step):
            began, _, statements = self._start
            speed = (self._progress.statements - statements) / (time.monotonic() - began)
            self.say(
                f"step {step}/{self._progress.steps} ({stage}): loss {fmean(self._losses):.3f}, "
                f"{speed:.1f} statements/s, {self._time_left(step)} left"
            )
            self._losses.clear()

    def validated(self, result: Validation, best: bool) -> None:
        self._plot(result.mean, "holdout/", result.step)
        for name, values in result.sources.items():
            self._plot(values, f"holdout {name}/", result.step)
        figures = ", ".join(f"{name} {value:.3f}" for name, value in result.mean.items())
        self.say(f"holdout at step {result.step}: {figures}{' (best)' if best else ''}")

    def flush(self) -> None:
        if self._curves is not None:
            self._curves.flush()

    def close(self) -> None:
        if self._curves is not None:
            self._curves.close()

    def _plot(self, values: Mapping[str, float], prefix: str, step: int) -> None:
        if self._curves is not None:
            for name, value in values.items():
                self._curves.add_scalar(prefix + name, value, step)

    def _line_is_due(self, step: int) -> bool:
        due = time.monotonic() >= self._next_line or step == self._progress.steps
        if due:
            self._next_line = time.monotonic() + SECONDS_BETWEEN_LINES
        return due

    def _time_left(self, step: int) -> timedelta:
        began, first, _ = self._start
        each = (time.monotonic() - began) / (step - first)
        return timedelta(seconds=round(each * (self._progress.steps - step)))
