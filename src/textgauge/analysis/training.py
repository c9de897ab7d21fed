"""The result of training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textgauge.core.result import Displayed


@dataclass(frozen=True, repr=False)
class TrainingResult(Displayed):
    """A trained model, and how it did on rows that took no part in training."""

    summary: Mapping[str, Any]
    """The model's manifest, whose `held_out` has the figures."""
    folder: Path
    """What to give a metric as its `model`."""
