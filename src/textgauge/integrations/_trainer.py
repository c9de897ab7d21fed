"""Metrics as `compute_metrics` for the transformers Trainer."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from textgauge._api.score import score
from textgauge.core.errors import InputError
from textgauge.core.runtime import Precision, Runtime
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.workflows.panel import require_named_apart


class TrainerMetrics:
    """Scores what a model generated: `Seq2SeqTrainer(..., compute_metrics=TrainerMetrics(tokenizer, ["rouge"]))`.

    The labels are the references. With `include_for_metrics=["inputs"]`, an input is its row's source and question.

    Args:
        tokenizer: What decodes the ids.
        metrics, lang, device, precision, threads: As for `tg.score`.
    """

    def __init__(
        self,
        tokenizer: Any,
        metrics: MetricLike | Iterable[MetricLike] = DEFAULT_METRIC,
        *,
        lang: str | None = None,
        device: Any = "auto",
        precision: Precision = "fp32",
        threads: int | None = None,
    ) -> None:
        self._tokenizer, self._metrics = tokenizer, as_metrics(metrics)
        self._options: dict[str, Any] = {"lang": lang, "device": device, "precision": precision, "threads": threads}
        # A mistake should show now, and not after an epoch.
        require_named_apart(self._metrics)
        Runtime(**self._options)

    def __call__(self, prediction: Any) -> dict[str, float]:
        """The corpus value of each score, or NaN if no row has one."""
        inputs = self._decode(getattr(prediction, "inputs", None), "inputs")
        candidates = self._decode(prediction.predictions, "predictions")
        references = self._decode(prediction.label_ids, "labels")
        result = score(candidates, references, self._metrics, questions=inputs, sources=inputs, **self._options)
        values = {name: found["value"] for name, found in result.summary["scores"].items()}
        return {name: math.nan if value is None else value for name, value in values.items()}

    def _decode(self, given: Any, name: str) -> list[str] | None:
        if given is None:
            return None
        ids = np.asarray(given[0] if isinstance(given, tuple) else given)
        if ids.ndim != 2 or ids.dtype.kind not in "iu":
            raise InputError(
                f"The {name} are {ids.dtype} of shape {ids.shape}, not token ids. To score generated text, use "
                "Seq2SeqTrainer with predict_with_generate=True."
            )
        # The Trainer pads with -100, which no tokenizer decodes.
        texts = self._tokenizer.batch_decode([row[row >= 0].tolist() for row in ids], skip_special_tokens=True)
        return [text.strip() for text in texts]
