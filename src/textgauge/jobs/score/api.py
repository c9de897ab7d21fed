"""`tg.score` and `tg.load_run`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from textgauge.core.files import user_path
from textgauge.core.result import Result
from textgauge.core.runtime import Precision, Runtime
from textgauge.jobs.options import listed, open_cache, warn
from textgauge.jobs.score import loading as load
from textgauge.jobs.score.evaluation import evaluate
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.render.progress import ProgressDisplay
from textgauge.rows import from_sequences


def score(
    candidates: Any,
    references: Any = None,
    metrics: MetricLike | Iterable[MetricLike] = DEFAULT_METRIC,
    *,
    questions: Any = None,
    sources: Any = None,
    ids: Any = None,
    columns: Any = None,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    keep_reasoning: bool = False,
    lang: str | None = None,
    device: Any = "auto",
    precision: Precision = "fp32",
    threads: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_limit: float | None = None,
    out: str | os.PathLike[str] | None = None,
    tags: Mapping[str, object] | None = None,
    progress: bool = False,
) -> Result:
    """Score generated texts. Models stay loaded for the next call.

    Args:
        candidates: The generated texts, as any sequence. One string is one text, and a `Path` a file of them.
        references: For each candidate, one text or a list of them.
        metrics: Specs such as `"bertscore:model=roberta-base,idf=true"`, signatures, metric objects or functions.
        questions: For each candidate, what was asked.
        sources: For each candidate, the text that it must be faithful to.
        ids: A key for each row. By default, its number from 1.
        columns: Other values for each row, as a dict of sequences or a table, for `by` and for metrics to read.
        by: The names of the columns to slice the summary by.
        cluster: A column, or `question` or `source`, whose rows with one value are not independent. By default, rows
            with the same id, or the same question, source and references, are one cluster.
        keep_reasoning: Score a model's reasoning, such as `<think>` blocks, with its answer.
        lang: The texts' language, which chooses default models and baselines.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        precision: `fp32` is exact; `fast` is the quickest arithmetic within the error bound.
        threads: The most cores to use. By default, all that the process may use.
        cache: A folder that keeps results across runs, by text and signature.
        cache_limit: That cache's size in megabytes. By default, 256.
        out: A folder to store the run in. The same call resumes it.
        tags: Labels to store with the run, as text.
        progress: Show progress and the time left on standard error.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    runtime = Runtime(device=str(device or "auto"), precision=precision, threads=threads, lang=lang)
    chosen = as_metrics(metrics)
    data = from_sequences(
        candidates,
        references,
        questions=questions,
        sources=sources,
        ids=ids,
        columns=columns,
        keep_reasoning=keep_reasoning,
    )
    with ProgressDisplay(len(data), data.characters, warnings=False) if progress else nullcontext() as observer:
        result = evaluate(
            data,
            chosen,
            runtime,
            by=listed(by),
            cluster=cluster,
            out=user_path(out) if out else None,
            tags={str(key): str(value) for key, value in (tags or {}).items()},
            cache=open_cache(cache, cache_limit),
            observer=observer,
        )
    warn(result.summary["warnings"])
    return result


def load_run(run: str | os.PathLike[str], *, by: str | Sequence[str] = ()) -> Result:
    """Open a run that `--out` stored, optionally sliced by columns of its input. No model is needed."""
    return load.load_run(user_path(run), listed(by))
