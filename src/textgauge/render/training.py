"""Training's progress on standard error, and its result."""

import json
import sys
import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, TextIO

from textgauge.core.spec import format_spec
from textgauge.jobs.train.job import TrainingObserver
from textgauge.render.text import printable

_SECONDS_BETWEEN_LINES = 10
_METRICS = {"judge": "judge", "rating": "quality"}


class TrainingDisplay(TrainingObserver):
    """A line now and then, which suits a terminal and the log of a job in the background alike."""

    def __init__(self) -> None:
        self._first: tuple[int, float] | None = None
        self._last_line = 0.0
        self._losses: list[float] = []

    def warn(self, message: str) -> None:
        self.stage(f"warning: {message}")

    def stage(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    def reading(self, done: int, total: int) -> None:
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self.stage(f"Read {done:,} of {total:,} rows.")
            self._last_line = time.monotonic()

    def step(self, done: int, total: int, loss: float) -> None:
        now = time.monotonic()
        self._losses.append(loss)
        first, began = self._first = self._first or (done, now)
        if done > first and now - self._last_line >= _SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - began) * (total - done) / (done - first)))
            self.stage(f"Step {done:,} of {total:,}, loss {fmean(self._losses):.3f}, about {left} left.")
            self._last_line, self._losses = now, []


def write_training(manifest: Mapping[str, Any], folder: Path, file: TextIO, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(manifest, indent=2, ensure_ascii=False), file=file)
        return
    held = manifest["held_out"]
    kind = "synthetic answers" if held.get("synthetic") else "rows"
    lines = [f"Held-out {held['measure']}, on {held['rows']:,} {kind} that took no part in training:", ""]
    lines += [
        f"  {name:<15}{'-' if value is None else format(value, '.3f')}" for name, value in held["figures"].items()
    ]
    lines.append("")
    if held.get("synthetic"):
        lines.append("Synthetic answers are easier than real ones. Label some real answers to learn how good it is.")
    if not held["helped"]:
        lines.append("Training did not help: the trained model is no better here than the one that you had.")
    against = "source" if manifest.get("against") == "source" else None
    lines.append(f"Use it with: -m {format_spec(_METRICS[manifest['task']], {'model': folder, 'against': against})}")
    print(printable("\n".join(lines)), file=file)
