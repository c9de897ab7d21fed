"""Perplexity's settings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from textgauge.core.metric import Floats, Metric, Needed, Score
from textgauge.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class Perplexity(Metric):
    """How surprising the text is to a language model. It needs no reference.

    The corpus value is pooled over tokens, so long rows count for more. Perplexity depends on the tokeniser:
    compare different models by bits per byte. An empty text has no value. It measures fluency and not truth,
    and a text that repeats itself scores well.
    """

    kind: ClassVar[str] = "perplexity"
    scorer_path: ClassVar[str] = "textgauge.metrics.perplexity.scorer:PerplexityScorer"
    cost: ClassVar[int] = 1
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "head", "config", "precision")

    model: str = setting("gpt2", "A causal language model: a hub name or a folder.")
    window: int | None = setting(None, "The most tokens read at once. By default, the model's limit, up to 8192.")
    stride: int | None = setting(None, "How far each window is from the last. By default, half a window.")
    bos: bool | None = setting(
        None, "Begin with the model's start token, so that the first token is scored too. By default, if it has one."
    )
    trust_remote_code: bool | None = setting(None, "Let the model run code from its own repository.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ()

    @property
    def scores(self) -> tuple[Score, ...]:
        return (
            Score(low=1.0, high=None, higher_is_better=False),
            Score(part="bits_per_byte", high=None, higher_is_better=False),
        )

    @property
    def width(self) -> int:
        """The negative log-likelihood in nats, and the tokens and the bytes that it is of."""
        return 3

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        nats, tokens, size = np.moveaxis(sums, -1, 0)
        return np.stack([np.exp(nats / tokens), nats / size / np.log(2)], axis=-1)
