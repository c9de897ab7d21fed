"""`tg.compare` and `tg.assert_no_regression`."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from textgauge.analysis.comparison import Comparison as Comparison
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.runtime import Precision, Runtime
from textgauge.core.scored import Scored
from textgauge.jobs.compare import job
from textgauge.jobs.compare.inputs import Reading, open_inputs
from textgauge.jobs.compare.preference import Preferrer
from textgauge.jobs.options import listed, open_cache, warn
from textgauge.jobs.score.evaluation import evaluate
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.render.blocks import write_blocks
from textgauge.render.comparison import comparison_blocks
from textgauge.render.gates import gate_blocks
from textgauge.render.progress import ProgressDisplay
from textgauge.rows import Dataset

System = Result | str | os.PathLike[str]

_COLUMNS = ("system", "score", "base", "new", "delta", "low", "high", "p", "change")


def compare(
    base: System,
    *new: System | Sequence[System] | Mapping[str, System],
    max_drop: Mapping[str, float] | float | None = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    prefer: MetricLike | None = None,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    unpaired: bool = False,
    baseline: str | None = None,
    rank: bool = False,
    top: int = 5,
    fields: Mapping[str, str] | None = None,
    keep_reasoning: bool = False,
    lang: str | None = None,
    device: Any = "auto",
    precision: Precision = "fp32",
    threads: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_limit: float | None = None,
    progress: bool = False,
) -> Comparison:
    """Tell whether systems score worse than a base, and where.

    Args:
        base: A result of `tg.score` or `tg.load_run`, a run's folder, or a data file.
        new: One or more of the same, or a dict of them by name.
        max_drop: The gates: by how much each named score may worsen. One number holds for every score.
        metrics: What to compare. By default, what the results have. A data file is scored as they were.
        prefer: A `tg.LLM` or its spec, to be asked which of each pair of candidates is better.
        by: Columns to slice by. By default, those that every result was sliced by.
        cluster: A column, or `question` or `source`. Rows with the same value are not taken to be independent. By
            default, the column that a result was scored with, or else each item's rows, as in `tg.score`.
        unpaired: The sides have different rows, as in a live A/B test.
        baseline: Where `base` holds several systems, the one to compare the others with.
        rank: Also put all the systems in order, as `summary["ranking"]`.
        top: How many of the rows that worsened most to give, with their texts.
        fields: Where a field is in a data file, as in `{"candidate": "reply.text"}`, if its name is not a known one.
        keep_reasoning: Score a model's reasoning, such as `<think>` blocks, with its answer.
        lang, device, precision, threads, cache, cache_limit, progress: For scoring data files, as in `tg.score`.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    named: list[tuple[str | None, object]] = [(None, base)]
    for item in new:
        if isinstance(item, Mapping):
            named += [(str(name), system) for name, system in item.items()]
        else:
            named += [(None, system) for system in (item if isinstance(item, list | tuple) else [item])]
    runtime = Runtime(device=str(device or "auto"), precision=precision, threads=threads, lang=lang)
    kept, reading = open_cache(cache, cache_limit), Reading(columns=fields or {}, keep_reasoning=keep_reasoning)
    display = partial(ProgressDisplay, warnings=False) if progress else None

    def score(data: Dataset, chosen: Sequence[Metric]) -> Scored:
        with display(len(data), data.characters) if display else nullcontext() as observer:
            return evaluate(data, chosen, runtime, cache=kept, observer=observer)

    compared = job.compare(
        open_inputs([_system(system) for _, system in named], reading, [name for name, _ in named]),
        score,
        metrics=as_metrics(() if metrics is None else metrics),
        max_drop=max_drop,
        by=listed(by),
        cluster=cluster,
        unpaired=unpaired,
        baseline=baseline,
        top=top,
        rank=rank,
        prefer=Preferrer(prefer, runtime, kept, display) if prefer else None,
        keep_reasoning=keep_reasoning,
    )
    warn(compared.summary["warnings"])
    return Comparison(*compared)


def assert_no_regression(
    base: System, *new: System, max_drop: Mapping[str, float] | float = 0.0, **options: Any
) -> Comparison:
    """For a test: `tg.compare`, and an `AssertionError` with its report unless every gate passes.

    An inconclusive gate is no pass. By default no score may worsen at all, which only a copy or a clear gain shows.
    """
    __tracebackhide__ = True
    comparison = compare(base, *new, max_drop=max_drop, **options)
    if not comparison.summary["gates"]:
        raise SettingsError("max_drop sets no gate, so nothing could fail. Give one, as in max_drop={'chrf': 1}.")
    if comparison.verdict != "pass":
        report = io.StringIO()
        write_blocks([*gate_blocks(comparison.summary), *comparison_blocks(comparison.summary)], report)
        raise AssertionError(report.getvalue())
    return comparison


def _system(given: object) -> Scored | Path:
    if isinstance(given, Scored):
        return given
    if isinstance(given, str | os.PathLike):
        return user_path(given)
    if isinstance(given, Result):
        raise InputError(
            "A result that was pickled or copied has lost its rows. Store it with tg.score(..., out=FOLDER), and "
            "compare that folder."
        )
    raise InputError(
        f"Cannot compare a {type(given).__name__}. Pass results of tg.score, the folders of runs, or data files."
    )
