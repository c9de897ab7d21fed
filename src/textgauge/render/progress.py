"""A job's progress and warnings, shown on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from textgauge.core.printable import printable_line

_SECONDS_BETWEEN_LINES = 10


class Observer:
    """Progress callbacks, which do nothing by default."""

    def warn(self, message: str) -> None:
        """Called with each of the summary's warnings, as soon as it is known."""

    def stage(self, message: str) -> None:
        """A stage of the work begins or ends."""

    def status(self, message: str) -> None:
        """How far the work is, where its total is unknown. It may be called often: most calls are not shown."""

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        """Scoring starts, after the rows that an earlier attempt scored."""

    def advance(self, rows: int, characters: int) -> None:
        """That many more rows are scored."""

    def reading(self, done: int, total: int) -> None:
        """That many rows are prepared for training."""

    def step(self, done: int, total: int, loss: float) -> None:
        """That many training steps are done."""


class ProgressDisplay(Observer):
    """Shows the progress of any job. Only scoring a known number of `rows` has a bar, and needs a `with` block."""

    def __init__(self, rows: int = 0, characters: int = 0, *, warnings: bool = True) -> None:
        self._total_rows, self._characters_left, self._warnings = rows, characters, warnings
        self._rows = self._characters = 0
        self._began = self._last_line = time.monotonic()
        self._first_step: int | None = None
        self._losses: list[float] = []
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def warn(self, message: str) -> None:
        if self._warnings:
            self.stage(f"warning: {message}")

    def stage(self, message: str) -> None:
        print(printable_line(message), file=sys.stderr, flush=True)

    def status(self, message: str) -> None:
        if self._line_is_due():
            self._last_line = time.monotonic()
            self.stage(message)

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        if kept_rows:
            self.stage(f"Resuming: {kept_rows:,} of {self._total_rows:,} rows are already scored.")
        self._rows, self._began = kept_rows, time.monotonic()
        self._characters_left -= kept_characters
        console = Console(stderr=True)
        if sys.stderr.isatty() or console.is_jupyter:
            columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
            self._bar.add_task(self._rows_done(), total=self._total_rows, completed=kept_rows)
            self._bar.start()

    def advance(self, rows: int, characters: int) -> None:
        self._rows += rows
        self._characters += characters
        # By characters, since rows can differ in length a thousandfold.
        status = f"{self._rows_done()}, {self._time_left(self._characters, self._characters_left)}"
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._rows, description=status)
        elif self._rows < self._total_rows:
            self.status(f"Scored {status}.")

    def reading(self, done: int, total: int) -> None:
        self.status(f"Read {done:,} of {total:,} rows.")

    def step(self, done: int, total: int, loss: float) -> None:
        self._losses.append(loss)
        if self._first_step is None:
            self._first_step, self._began = done, time.monotonic()
        elif self._line_is_due():
            left = self._time_left(done - self._first_step, total - self._first_step)
            self.status(f"Step {done:,} of {total:,}, loss {fmean(self._losses):.3f}, {left}.")
            self._losses.clear()

    def _line_is_due(self) -> bool:
        return time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES

    def _rows_done(self) -> str:
        return f"{self._rows:,} of {self._total_rows:,} rows"

    def _time_left(self, done: int, total: int) -> str:
        seconds = (time.monotonic() - self._began) * (total - done) / max(done, 1)
        return f"about {timedelta(seconds=round(seconds))} left"
