"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def show_progress(done: int, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of rows that are done."""
    console = Console(stderr=True, highlight=False)
    if done:
        console.print(f"Resuming after row {done:,} of {total:,}.")
    if console.is_terminal:
        columns = BarColumn(), MofNCompleteColumn(), "rows", TimeRemainingColumn()
        # On a CPU, one chunk can take longer than the default period of the estimate.
        with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as bar:
            task = bar.add_task("", total=total, completed=done)
            yield lambda rows: bar.update(task, completed=rows)
        return

    last_line = time.monotonic()

    def log(rows: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            console.print(f"Checked {rows:,} of {total:,} rows.")
            last_line = time.monotonic()

    yield log
