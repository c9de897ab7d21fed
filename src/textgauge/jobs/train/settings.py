"""What the user asks of training, whatever the task."""

from dataclasses import dataclass
from pathlib import Path

from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.render.progress import Observer
from textgauge.rows import Dataset

_MOST_SYNTHETIC = 100


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The arguments of `train`, read and checked."""

    out: Path
    runtime: Runtime
    base: str | None = None
    """A model to start from, in place of the task's default."""
    human: tuple[str, ...] = ()
    """The columns of labels or ratings, one for each person."""
    cluster: str | None = None
    """A column whose rows must stay on one side of the split."""
    validation: Dataset | None = None
    """Rows to stop and calibrate by, in place of a part of the data."""
    rubric: Path | None = None
    synthetic: float | None = None
    """How many examples to make for each question, rated row or faithful answer."""
    epochs: int | None = None
    seed: int = 0
    observer: Observer = Observer()  # noqa: RUF009 (it has no state)

    def __post_init__(self) -> None:
        if self.epochs is not None and self.epochs < 1:
            raise SettingsError(f"{option('epochs')} is {self.epochs}. Give a whole number from 1 up, or leave it out.")
        if self.synthetic is not None and not 0 <= self.synthetic <= _MOST_SYNTHETIC:
            raise SettingsError(
                f"{option('synthetic')} is {self.synthetic}. Give a number from 0 to {_MOST_SYNTHETIC}."
            )
        if self.seed < 0:
            raise SettingsError(f"{option('seed')} is {self.seed}. Give a whole number from 0 up.")
