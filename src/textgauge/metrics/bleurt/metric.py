"""BLEURT's settings."""

from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.metric import PairMetric, Score
from textgauge.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class BLEURT(PairMetric):
    """The rating that people would give the candidate against the reference, as Google's BLEURT predicts it.

    BLEURT-20 scores mostly from 0 to 1, the older checkpoints often below 0, and no two checkpoints compare. With
    several references, a row gets its best. The corpus value is the mean of the rows. A pair past the model's limit
    is cut, and its row says so.
    """

    kind: ClassVar[str] = "bleurt"
    scorer_path: ClassVar[str] = "textgauge.metrics.bleurt.scorer:BLEURTScorer"
    cost: ClassVar[int] = 1
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "head", "config", "precision")
    scores = (Score(low=None, high=None),)

    model: str = setting("BLEURT-20", "A released checkpoint's name, Google's folder or zip, or a PyTorch port.")
