"""COMET's settings."""

from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.metric import Metric, Needed, Score
from textgauge.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class COMET(Metric):
    """The rating that people would give a translation of the source, as Unbabel's COMET predicts it.

    Most checkpoints also read a reference; with several, a row gets its best. The default scores mostly from 0 to
    1, and no two checkpoints compare. The corpus value is the mean of the rows. A text past the model's limit is
    cut, and its row says so.
    """

    kind: ClassVar[str] = "comet"
    scorer_path: ClassVar[str] = "textgauge.metrics.comet.scorer:COMETScorer"
    cost: ClassVar[int] = 2
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "head", "config", "precision")
    scores = (Score(low=None, high=None),)

    model: str = setting("Unbabel/wmt22-comet-da", "A hub name, a folder with hparams.yaml, or a .ckpt file.")
    encoder: str | None = setting(
        None, "Where the encoder's config.json and tokenizer are. By default, where the checkpoint says."
    )
    reference: bool | None = setting(None, "Whether the checkpoint reads a reference. By default, it is asked.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        """For any model but the default, whether it needs references is known only once it is prepared."""
        reads_reference = self.model == COMET.model if self.reference is None else self.reference
        return ("source", "references") if reads_reference else ("source",)
