"""Progress and warnings on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from textgauge.core.printable import printable_line
from textgauge.jobs.score.evaluation import Observer

_SECONDS_BETWEEN_LINES = 10


class ProgressDisplay(Observer):
    """The time left is estimated by characters, since rows can differ in length a thousandfold."""

    def __init__(self, rows: int, characters: int, *, warnings: bool = True) -> None:
        self._total_rows, self._characters_left, self._warnings = rows, characters, warnings
        self._rows = self._characters = 0
        self._began = self._last_line = time.monotonic()
        console = Console(stderr=True)
        self._live = sys.stderr.isatty() or console.is_jupyter
        columns = SpinnerColumn(), BarColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False)
        self._task = self._bar.add_task(f"0 of {rows:,} rows", total=rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def warn(self, message: str) -> None:
        if self._warnings:
            print(f"warning: {printable_line(message)}", file=sys.stderr)

    def begin(self, kept_rows: int, kept_characters: int) -> None:
        if kept_rows:
            print(f"Resuming: {kept_rows:,} of {self._total_rows:,} rows are already scored.", file=sys.stderr)
        self._rows, self._began = kept_rows, time.monotonic()
        self._characters_left -= kept_characters
        if self._live:
            self._bar.update(self._task, completed=kept_rows, description=f"{kept_rows:,} of {self._total_rows:,} rows")
            self._bar.start()

    def advance(self, rows: int, characters: int) -> None:
        self._rows += rows
        self._characters += characters
        now = time.monotonic()
        seconds = (now - self._began) * (self._characters_left - self._characters) / max(self._characters, 1)
        status = f"{self._rows:,} of {self._total_rows:,} rows, about {timedelta(seconds=round(seconds))} left"
        if self._live:
            self._bar.update(self._task, completed=self._rows, description=status)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES and self._rows < self._total_rows:
            self._last_line = now
            print(f"Scored {status}.", file=sys.stderr)
