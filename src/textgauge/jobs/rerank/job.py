"""`tg.rerank`: read each row's candidates, score them, and choose the best."""

import io
import os
from collections.abc import Sequence
from functools import partial
from typing import IO, Any, Unpack

from textgauge.analysis.primary_score import named_score
from textgauge.analysis.reranking import Reranking
from textgauge.core.errors import SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.outputs import write_output
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, Options, optional_path, reading_of, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs
from textgauge.jobs.rerank.choice import CandidatePairs, choose
from textgauge.jobs.rerank.reply import ReplyMetric, are_replies
from textgauge.jobs.score.evaluation import score_rows
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics, listed_metrics, metric_from
from textgauge.render import results
from textgauge.rows import is_table
from textgauge.rows.candidate_pools import Pools, aligned_pools, read_pools, sequence_pools
from textgauge.rows.sequences import paths_in

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv"}


@takes_options
def rerank(
    candidates: Any,
    references: Any = None,
    metric: MetricLike | Sequence[MetricLike] | None = None,
    *,
    score: str | None = None,
    consensus: bool = False,
    questions: Any = None,
    sources: Any = None,
    ids: Any = None,
    columns: Any = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Reranking:
    """Choose the best of each row's candidates: against its references, its source, or else by consensus.

    Args:
        candidates: For each row, a sequence of texts, where one flat sequence is a single row. Or all the data: a
            `Path` or a table whose rows hold `candidates`. Or a `Path` for each system, with one text a line.
        references: For each row, one text, a list of them, or None. Beside the systems' files, a `Path` or several.
        metric: One spec, signature, metric object or function. By default, that of `score`; or `reply`, for English
            rows that have a source and no reference; or else `bertscore`.
        score: Which of the metric's scores decides, such as `"bertscore.recall"`.
        consensus: Compare the candidates with each other, even in rows that have a reference or a source.
        questions, sources, ids, columns: One for each row, as in `tg.score`.
        out: A .jsonl or .csv file for the rows.
        overwrite: Also replace a file that textgauge did not write, or that was changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    runtime_of(options)  # A wrong option is refused before a large input is read.
    named = metric if metric is not None or score is None else score.partition(".")[0]
    chosen = _one_metric(DEFAULT_METRIC if named is None else named)
    deciding = named_score(score or chosen.label, [chosen], option("score"))
    if (out := optional_path(out)) and (out.suffix.lower() not in _FORMATS or out.is_dir()):
        raise SettingsError(
            f"Cannot write the rows to {out}. Give {option('out')} a file whose name ends with .jsonl or .csv."
        )
    inputs = [*map(paths_in, (candidates, references, sources)), metric, options.get("cache")]
    check_outputs({"out": out}, inputs, overwrite)

    beside = {"questions": questions, "ids": ids, "columns": columns}
    pools = _read(candidates, references, sources, beside, options)
    if named is None and not consensus and are_replies(pools, options.get("lang")):
        chosen, deciding = ReplyMetric(), ReplyMetric.kind
    pairs = CandidatePairs(pools, chosen, consensus=consensus)
    reranking = choose(pairs, deciding, lambda: score_rows(pairs, [pairs.metric], options))
    if out:
        write_output(out, partial(_write_rows, reranking, _FORMATS[out.suffix.lower()]), overwrite)
    warn(reranking.summary["warnings"])
    return reranking


def unclear_input() -> SettingsError:
    """Return the error for arguments that mix the ways to give candidates."""
    return SettingsError(
        f"Give either a data file, with any {option('fields')} or {option('sheet')}, or a text file for each of two "
        f"or more systems as {option('candidates')}, with any {option('references')} or {option('sources')}."
    )


def _one_metric(given: MetricLike | Sequence[MetricLike]) -> Metric:
    """Build any metric of `score`, or `reply`, which only rerank has."""
    metrics: list[Metric] = []
    for item in listed_metrics(given):
        kind, settings = parse_spec(item) if isinstance(item, str) else ("", {})
        metrics += [metric_from(ReplyMetric, settings)] if kind == ReplyMetric.kind else as_metrics(item)
    if len(metrics) != 1:
        raise SettingsError(f"rerank chooses by one metric, and has {len(metrics)}. Name one, such as chrf.")
    return metrics[0]


def _read(candidates: Any, references: Any, sources: Any, beside: dict[str, Any], options: Options) -> Pools:
    reading = reading_of(options)
    in_lists = any(value is not None for value in beside.values())
    if isinstance(candidates, os.PathLike) or is_table(candidates):
        if in_lists or references is not None or sources is not None:
            raise unclear_input()
        return read_pools(user_path(candidates) if isinstance(candidates, os.PathLike) else candidates, **reading)
    if reading["columns"] or reading["sheet"]:
        raise unclear_input()
    if files := paths_in(candidates):
        are_files = all(given is None or paths_in(given) for given in (references, sources))
        if len(files) < 2 or in_lists or not are_files or len(paths_in(sources)) > 1:
            raise unclear_input()
        source = next(iter(paths_in(sources)), None)
        return aligned_pools(
            files, paths_in(references), source, encoding=reading["encoding"], keep_reasoning=reading["keep_reasoning"]
        )
    return sequence_pools(candidates, references, sources=sources, keep_reasoning=reading["keep_reasoning"], **beside)


def _write_rows(reranking: Reranking, format: str, file: IO[bytes]) -> None:
    # Excel reads a CSV file as UTF-8 only if it begins with a byte-order mark.
    text = io.TextIOWrapper(file, encoding="utf-8-sig" if format == "csv" else "utf-8", newline="")
    results.write(reranking, text, format)
    text.detach()
