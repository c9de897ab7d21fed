"""`tg.calibrate`: read the ratings, score the rows, measure how well the two agree, and write the policy."""

import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

from textgauge.analysis.calibration import Calibration, CalibrationSummary, Ratings
from textgauge.analysis.clusters import count_clusters
from textgauge.analysis.policy import kept_part
from textgauge.core.errors import InputError, SettingsError, choices
from textgauge.core.files import user_path
from textgauge.core.result import Result, Rows, require_rows
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.calibrate.advice import advise, cautions, recommend
from textgauge.jobs.calibrate.measures import (
    Figures,
    RatedScores,
    compare_scores,
    human_mean,
    measure_score,
    measure_slices,
)
from textgauge.jobs.calibrate.policy import choose_policy, require_error_limit
from textgauge.jobs.calibrate.ratings import human_columns, read_ratings, row_values
from textgauge.jobs.load_run import load_run, rescored
from textgauge.jobs.options import AnyPath, Options, listed, optional_path, reading_of, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs, keeping_result, require_apart
from textgauge.jobs.score.evaluation import score_rows
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.render.progress import ProgressDisplay
from textgauge.render.results import require_page_path, write_page
from textgauge.rows import is_table, read_data
from textgauge.stats.agreement import SEED

FOR_UNSCORED_ROWS = ("fields", "encoding", "sheet", "keep_reasoning", "lang")
"""The shared options that mean nothing for a run, which has been read and scored."""


@takes_options
def calibrate(
    result: Any,
    human: Any,
    *,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    cluster: Any = None,
    system: Any = None,
    by: str | Sequence[str] | Mapping[str, Any] = (),
    human_lower_is_better: bool = False,
    max_error: float | None = None,
    policy_out: AnyPath | None = None,
    report: AnyPath | None = None,
    out: AnyPath | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Calibration:
    """Measure how well each score agrees with people.

    `human`, `cluster` and `system` are each the name of a column of the input, or a sequence with an item a row.

    Args:
        result: A result of `tg.score` or `tg.load_run`, a run's folder, or a data file or table to score. Stored
            scores of an earlier revision of their metric are worked out again from the texts.
        human: Ratings, or yes/no labels. None, NaN or an empty text is unrated. Several people's ratings are a list
            of columns' names, or a list in each row.
        metrics: What to score a data file or a table with. For a result or a run, the names of the metrics or
            scores to use; by default, all.
        cluster: What rows share, such as a question or a document. Rows that share it are not independent.
            By default, the rows of one item are a cluster.
        system: Which system wrote each row. By default, the column `system` if there is one.
        by: The names of columns to slice by, or a dict of sequences.
        human_lower_is_better: The ratings count faults, or yes marks a bad row.
        max_error: With yes/no labels, also choose thresholds such that, with 95% confidence, at most this share of
            the rows that they accept or reject is wrong. They are the calibration's `policy`.
        policy_out: A TOML file to write that policy to, if there is one. The file's [llm] table is kept.
        report: An HTML page to write.
        out: A folder in which to store the scores of a data file or a table. The same call resumes it.
        overwrite: Also replace files that textgauge did not write, or that were changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    runtime_of(options)  # A wrong option is refused before a large input is read.
    policy_file, page = optional_path(policy_out), optional_path(report)
    if policy_file and max_error is None:
        raise SettingsError(
            f"{option('policy_out')} needs a limit on the error. Add one, as in {option('max_error', 0.05)}."
        )
    inputs = [result, metrics, out, options.get("cache")]
    require_apart({"policy_out": policy_out, "report": report}, inputs)
    keeps_llm = policy_file is not None and "llm" in tomllib.loads(kept_part(policy_file, overwrite))
    if page:
        require_page_path(page)
        check_outputs({"report": page}, inputs, overwrite)

    def ratings_of(rows: Rows, count: int) -> Ratings:
        slices = by if isinstance(by, Mapping) else {str(name): str(name) for name in listed(by)}
        ratings = read_ratings(
            rows,
            human_columns(human, rows, count),
            higher_is_better=not human_lower_is_better,
            cluster=None if cluster is None else row_values("cluster", cluster, count),
            system=None if system is None else row_values("system", system, count),
            by=[row_values(name, values, count) for name, values in slices.items()],
        )
        if max_error is not None:
            require_error_limit(ratings, max_error)
        return ratings

    path = user_path(result) if isinstance(result, str | os.PathLike) else None
    if isinstance(result, Result) or (path and path.is_dir()):
        _refuse_for_run(path or "This", {"out": out, **options})
        scored = load_run(path) if path else require_rows(result)
        labels = {name.partition(".")[0] for name in _chosen_scores(scored, metrics)}
        ratings = ratings_of(scored.rows, len(scored))
        scored = rescored(scored, partial(score_rows, options=options), only=labels or None)
        names = _chosen_scores(scored, metrics)
    elif path or is_table(result):
        chosen = as_metrics(DEFAULT_METRIC if metrics is None else metrics)
        data = read_data(path or result, **reading_of(options))
        ratings = ratings_of(data, len(data))
        scored, names = score_rows(data, chosen, options, out=optional_path(out)), []
    else:
        raise InputError(
            f"Cannot calibrate this {type(result).__name__}: it has no rows. Pass a result of tg.score, a run's "
            "folder, a data file or a table."
        )

    calibration = calibrate_scores(scored, ratings, names, max_error)
    already_issued = result.summary["warnings"] if isinstance(result, Result) else ()
    warn(message for message in calibration.summary["warnings"] if message not in already_issued)
    if max_error is not None and not calibration.policy:
        warn([calibration.summary["policy"]["advice"]])
    with keeping_result(calibration):
        if policy_file:
            _save_policy(calibration, policy_file, overwrite, keeps_llm, options.get("progress", False))
        if page:
            write_page(calibration, page, name=path.resolve().name if path else scored.rows.name, overwrite=overwrite)
    return calibration


def calibrate_scores(
    scored: Result, ratings: Ratings, names: Sequence[str] = (), max_error: float | None = None
) -> Calibration:
    """Calibrate the scores with these names, or else all. With `max_error`, also choose a policy."""
    if ratings.cluster_name is None and scored.cluster:
        ratings = replace(ratings, cluster_name=scored.cluster, clusters=scored.clusters)
    by_score, scores = {}, {}
    for name in names or scored.names:
        _, _, definition = scored.definitions()[name]
        rated = by_score[name] = RatedScores(ratings, scored[name], definition.higher_is_better, ratings.included)
        figures = scores[name] = measure_score(rated, scored, name)
        figures["verdict"], figures["advice"] = advise(name, figures, rated)
    summary: Figures = {
        "rows": len(ratings.included),
        "picked": len(scored) - len(ratings.included),
        "rated": len(ratings.rated),
        "kind": "labels" if ratings.labels else "ratings",
        "human": {
            "column": ratings.name,
            "higher_is_better": ratings.higher_is_better,
            "mean": human_mean(ratings, ratings.included).as_dict(),
        },
        "cluster": ratings.cluster_name,
        "clusters": count_clusters(ratings.clusters[ratings.rated]),
        "scores": scores,
        "comparisons": list(compare_scores(by_score, ratings)),
    }
    for column in ratings.slices:
        each, means = measure_slices(by_score, ratings, column)
        summary.setdefault("by", {})[column] = each
        summary.setdefault("mean_by", {})[column] = means
    summary["best"], summary["recommendation"] = recommend(summary, by_score)
    summary["warnings"] = [*scored.summary["warnings"], *ratings.warnings, *cautions(summary, ratings)]
    if max_error is not None:
        summary["policy"], more = choose_policy(scored, ratings, list(scores), max_error)
        summary["warnings"] += more
    return Calibration(cast(CalibrationSummary, summary | {"seed": SEED, "version": __version__}), scored, ratings)


def _refuse_for_run(run: object, given: Mapping[str, object]) -> None:
    if unusable := [name for name in ("out", *FOR_UNSCORED_ROWS) if given.get(name)]:
        raise SettingsError(f"{run} is a run, which is scored already. Leave out {option(unusable[0])}.")


def _chosen_scores(run: Result, wanted: Any) -> list[str]:
    """The names of the run's scores that `metrics` picks, by their own names or their metrics'."""
    known = {name: (name,) for name in run.names} | {metric.label: metric.score_names for metric in run.signatures}
    if wanted is None:
        return []
    given = wanted if isinstance(wanted, list | tuple) else [wanted]
    names = [item if isinstance(item, str) else as_metrics(item)[0].label for item in given]
    for name in names:
        if name not in known:
            raise SettingsError(
                f"The run {run.rows.name} has no score {name!r}. {choices(name, known)} "
                "For another metric, give the data file."
            )
    return list(dict.fromkeys(score for name in names for score in known[name]))


def _save_policy(calibration: Calibration, path: Path, overwrite: bool, keeps_llm: bool, progress: bool) -> None:
    outcome = "was not written"
    if calibration.policy:
        calibration.save_policy(path, overwrite=overwrite)
        outcome = "was written, and keeps its [llm] table" if keeps_llm else "was written"
    if progress:
        ProgressDisplay().stage(f"{path} {outcome}.")
