"""`tg.rerank`."""

import os
from contextlib import nullcontext
from typing import Any

from textgauge.analysis.primary_score import named_score
from textgauge.core.errors import SettingsError
from textgauge.core.runtime import Precision, Runtime
from textgauge.jobs.options import open_cache, warn
from textgauge.jobs.rerank import choice
from textgauge.jobs.rerank.choice import Reranking
from textgauge.jobs.rerank.trials import Trials
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.render.progress import ProgressDisplay
from textgauge.rows.candidate_pools import sequence_pools

__all__ = ["Reranking", "rerank"]


def rerank(
    candidates: Any,
    references: Any = None,
    metric: MetricLike = DEFAULT_METRIC,
    *,
    score: str | None = None,
    consensus: bool = False,
    questions: Any = None,
    sources: Any = None,
    ids: Any = None,
    columns: Any = None,
    keep_reasoning: bool = False,
    lang: str | None = None,
    device: Any = "auto",
    precision: Precision = "fp32",
    threads: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_limit: float | None = None,
    progress: bool = False,
) -> Reranking:
    """Choose the best of each row's candidates: against its references, or else by consensus.

    The arguments that are not listed here are those of `score`.

    Args:
        candidates: For each row, a sequence of texts. One flat sequence of texts is a single row.
        references: For each row, one text, a list of them, or None.
        metric: One spec, signature, metric object or function.
        score: Which of the metric's scores decides, such as `"bertscore.recall"`.
        consensus: Compare the candidates with each other, even in rows that have a reference or a source.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    runtime = Runtime(device=str(device or "auto"), precision=precision, threads=threads, lang=lang)
    if len(chosen := as_metrics(metric)) != 1:
        raise SettingsError(f"rerank chooses by one metric, and has {len(chosen)}. Pass one, such as 'chrf'.")
    deciding = named_score(score or chosen[0].label, chosen, "score")
    pools = sequence_pools(
        candidates,
        references,
        questions=questions,
        sources=sources,
        ids=ids,
        columns=columns,
        keep_reasoning=keep_reasoning,
    )
    trials = Trials(pools, chosen[0], consensus=consensus)
    kept = open_cache(cache, cache_limit)
    with ProgressDisplay(len(trials), trials.characters, warnings=False) if progress else nullcontext() as observer:
        reranking = choice.rerank(trials, deciding, runtime, cache=kept, observer=observer)
    warn(reranking.summary["warnings"])
    return reranking
