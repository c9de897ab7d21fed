"""`tg.explain`."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from textgauge.analysis.explanation import Explanation
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.runtime import Precision, Runtime
from textgauge.jobs.explain.job import explain_pair, explain_stored
from textgauge.jobs.options import warn
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.rows import from_sequences


def explain(
    candidate: str | None = None,
    reference: str | Sequence[str] | None = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    *,
    question: str | None = None,
    source: str | None = None,
    run: str | os.PathLike[str] | None = None,
    id: str | int | None = None,
    system: str | None = None,
    keep_reasoning: bool = False,
    lang: str | None = None,
    device: Any = "auto",
    precision: Precision = "fp32",
    threads: int | None = None,
) -> Explanation:
    """Find what a candidate added to its reference, and what it left out.

    Args:
        candidate: The generated text.
        reference: One text, or a list of which the closest is shown.
        metrics: As in `score`. The first that can give reasons does; if none can, word overlap is shown.
            By default `bertscore`, or the run's own.
        question: What was asked.
        source: The text that the candidate must be faithful to.
        run: In place of texts, the folder of a stored run.
        id: That run's row.
        system: That row's system, where the run has several.
        keep_reasoning: Compare a model's reasoning, such as a `<think>` block, along with its answer.
        lang: The texts' language, which chooses default models.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        precision: `fp32` is exact; `fast` is the quickest arithmetic within the error bound.
        threads: The most cores to use.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    runtime = Runtime(device=str(device or "auto"), precision=precision, threads=threads, lang=lang)
    if run is None and id is None and system is None:
        data = from_sequences(
            candidate if candidate is not None else "",
            reference,
            questions=question,
            sources=source,
            keep_reasoning=keep_reasoning,
        )
        explained = explain_pair(data, as_metrics(DEFAULT_METRIC if metrics is None else metrics), runtime)
    elif run is None or id is None or any(text is not None for text in (candidate, reference, question, source)):
        raise SettingsError("Give either texts, as in explain(candidate, reference), or explain(run=FOLDER, id=ID).")
    else:
        # A name may be one of the run's own, so it is not yet read as a spec.
        given = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics
        wanted = [item if isinstance(item, str) else as_metrics(item)[0] for item in given if item is not None]
        explained = explain_stored(user_path(run), str(id), system, wanted, runtime)
    warn(explained.warnings)
    return explained
