"""The interface of Google's `bleurt.score`: `from textgauge.compat import BleurtScorer`."""

import os
from typing import Any

from textgauge.core.rows import STREAMING
from textgauge.core.runtime import Runtime
from textgauge.jobs.options import warn
from textgauge.jobs.score.evaluation import evaluate
from textgauge.metrics.bleurt.metric import BLEURT
from textgauge.rows import from_sequences

__all__ = ["BleurtScorer", "LengthBatchingBleurtScorer"]


class BleurtScorer:
    """Scores with one checkpoint, BLEURT-20 by default. Pairs are cut at its limit, with a warning."""

    def __init__(self, checkpoint: str | os.PathLike[str] | None = None) -> None:
        given = os.fspath(checkpoint or BLEURT.model)
        # The caller may change directory before scoring.
        self._metric = BLEURT(model=os.path.abspath(given) if os.path.exists(given) else given)  # noqa: PTH100, PTH110
        self._metric.prepare(STREAMING, Runtime()).close()

    def score(self, *, references: Any, candidates: Any, batch_size: int | None = None) -> list[float]:
        """One score for each pair, in order. Batches are limited by tokens, and to `batch_size` pairs if given."""
        import torch

        references, candidates = (
            [texts] if isinstance(texts, str) else list(texts) for texts in (references, candidates)
        )
        if not references and not candidates:
            return []
        runtime = Runtime(threads=torch.get_num_threads(), batch_size=batch_size or None)
        result = evaluate(from_sequences(candidates, references, keep_reasoning=True), [self._metric], runtime)
        warn(result.summary["warnings"])
        return [float(value) for value in result["bleurt"]]


class LengthBatchingBleurtScorer(BleurtScorer):
    """The same as `BleurtScorer`, which already batches by length."""
