"""The learned metric's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textgauge.core.metric import PairMetric, Score
from textgauge.core.settings import setting

DEFAULT_QUALITY = Path(__file__).with_name("default")


@dataclass(frozen=True, kw_only=True)
class Quality(PairMetric):
    """How people would rate the candidate against the reference, predicted by a model trained on ratings.

    The built-in model learnt from English translations. Its scale is standard deviations: about -1.5 for unrelated
    text, 0 for a middling translation and 1 for a flawless one. A model from `textgauge train --task rating` has
    the scale of its own ratings. Of several references, the closest is read. The corpus value is the mean.
    """

    kind: ClassVar[str] = "quality"
    scorer_path: ClassVar[str] = "textgauge.metrics.quality.scorer:QualityScorer"
    cost: ClassVar[int] = 1
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "config", "companion", "precision")

    model: str | None = setting(None, "A folder from `textgauge train --task rating`.")

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(low=None, high=None),)
