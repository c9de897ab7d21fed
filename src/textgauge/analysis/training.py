"""The result of training."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """A trained model, and how it did on rows that took no part in training."""

    summary: Mapping[str, Any]
    """The model's manifest, whose `held_out` has the figures."""
    folder: Path
    """What to give a metric as its `model`."""

    def __repr__(self) -> str:
        from textgauge.render.results import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from textgauge.render.results import as_html

        return as_html(self)
