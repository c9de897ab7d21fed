"""`tg.score`: read the rows, score them, decide the gates and write the reports."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Unpack

from textgauge.analysis.gates import checked_limits, gated_metrics, gates_for
from textgauge.core.errors import SettingsError, choices, require
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, Options, listed, optional_path, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs, keeping_result
from textgauge.jobs.score.evaluation import score_rows
from textgauge.jobs.score.inputs import read_input
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics, listed_metrics, parse_metric
from textgauge.render.ci import CIReports
from textgauge.render.progress import ProgressDisplay
from textgauge.rows import Dataset
from textgauge.rows.sequences import paths_in
from textgauge.scoring.engine import Engine

_AUTO = "auto"


@takes_options
def score(
    candidates: Any,
    references: Any = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    *,
    questions: Any = None,
    sources: Any = None,
    ids: Any = None,
    columns: Any = None,
    join: Any = None,
    lines: bool | None = None,
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    min: Mapping[str, float | str] | None = None,
    max: Mapping[str, float | str] | None = None,
    pass_at: int | Sequence[int] = (),
    out: AnyPath | None = None,
    tags: Mapping[str, object] | None = None,
    junit: AnyPath | None = None,
    markdown: AnyPath | None = None,
    step_summary: AnyPath | None = None,
    overwrite: bool = False,
    engine: Literal["local", "ray"] = "local",
    address: str | None = None,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Score generated texts. Models stay loaded for the next call.

    Args:
        candidates: The generated texts, as any sequence, where one string is one text. Or all the data: a `Path` to a
            file, a folder or a pattern, a list of them, a DataFrame, a dataset or a list of dicts.
        references: For each candidate, one text or a list of them. Beside a `Path` of candidates, a `Path` or several.
        metrics: Specs such as `"bertscore:model=roberta-base,idf=true"`, signatures, metric objects or functions.
            `"auto"` chooses them from the data, and `summary["auto"]` says why. By default, those that `min` and `max`
            name; or else `judge` with `pass_at`, and `bertscore` without.
        questions: For each candidate, what was asked.
        sources: For each candidate, the text that it must be faithful to.
        ids: A key for each row. By default, its number from 1.
        columns: Other values for each row, as a dict of sequences or a table, for `by` and for metrics to read.
        join: Files or tables whose columns, such as references, are added to the data's rows of the same id.
        lines: Whether files hold one text a line, and not a table. By default they do where they end in `.txt`, or
            where references or sources are given.
        by: The names of the columns to slice the summary by.
        cluster: A column, or `question` or `source`, whose rows with one value are not independent. By default, rows
            with the same id, or the same question, source and references, are one cluster.
        min: Gates, as in `{"chrf": 50}`: each score must be shown to be at least that. See `summary["verdict"]`.
        max: The same for scores that must be at most that.
        pass_at: With several samples a question, the values of k for pass@k. Samples are rows with one id or question,
            or a list in each row's `candidates`. `summary["samples"]` then has pass@k and majority accuracy.
        out: A folder to store the run in. The same call resumes it.
        tags: Labels to store with the run, as text.
        junit: A file for the gates as JUnit XML test cases.
        markdown: A file for the summary as Markdown.
        step_summary: A file to add the gates' verdicts to, such as GitHub's `$GITHUB_STEP_SUMMARY`.
        overwrite: Also replace files that textgauge did not write, or that were changed since.
        engine: `ray` shares the rows among Ray's workers, each with `threads` cores.
        address: The Ray cluster to join, as `HOST:PORT` or `auto`. By default, one is started here.
        workers: The number of Ray's workers. By default, all that fit.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    lang = runtime_of(options).lang
    least, most, ks = checked_limits("min", min), checked_limits("max", max), _sample_counts(pass_at)
    default = gated_metrics(least, most) or ["judge" if ks else DEFAULT_METRIC]
    asked = listed_metrics(default if metrics is None else metrics)
    # What can be refused without the rows is, before a large input is read.
    chosen = as_metrics([item for item in asked if item != _AUTO])
    junit, markdown, step_summary = map(optional_path, (junit, markdown, step_summary))
    gated = bool(least or most)
    reports = CIReports("score", junit, markdown, gated=gated, step_summary=step_summary, overwrite=overwrite)
    inputs = [*map(paths_in, (candidates, references, sources)), join, asked, out, options.get("cache")]
    check_outputs({"junit": junit, "markdown": markdown}, inputs, overwrite, step_summary)
    where = _engine(engine, address, workers)
    beside = {"references": references, "sources": sources, "questions": questions, "ids": ids, "columns": columns}
    data, as_frame = read_input(candidates, beside, join, lines, options, samples=bool(ks))

    reasons = _auto_metrics(data, lang, chosen) if _AUTO in asked else {}
    chosen = [*map(parse_metric, reasons), *chosen]
    if options.get("progress"):
        for spec, reason in reasons.items():
            ProgressDisplay().stage(f"Chose {spec}: {reason}")
        if metrics is None and not (gated or ks):
            _suggest_auto(data, lang)
    gates = [*gates_for("min", least, chosen), *gates_for("max", most, chosen)]
    result = score_rows(
        data,
        chosen,
        options,
        by=listed(by),
        cluster=cluster,
        gates=gates,
        pass_at=ks,
        out=optional_path(out),
        tags={str(key): str(value) for key, value in (tags or {}).items()},
        engine=where,
        on_warning=lambda message: warn([message]),
    )
    result.input_frame = as_frame
    if reasons:
        result.summary["auto"] = reasons
    with keeping_result(result):
        reports.write(result)
    return result


def _auto_metrics(data: Dataset, lang: str | None, named: Sequence[Metric]) -> dict[str, str]:
    """The reason for each spec that suits the data. A metric that the user also named keeps their settings."""
    from textgauge.analysis.metric_choice import choose_metrics

    labels = {metric.label for metric in named}
    return {spec: reason for spec, reason in choose_metrics(data, lang) if parse_metric(spec).label not in labels}


def _suggest_auto(data: Dataset, lang: str | None) -> None:
    """Tell a user who named no metric where others would suit the data."""
    if (specs := list(_auto_metrics(data, lang, ()))) != [DEFAULT_METRIC]:
        ProgressDisplay().stage(
            f"Scoring with the default, {DEFAULT_METRIC}. For this data, {option('metrics', _AUTO)} would choose "
            f"{' and '.join(specs)}."
        )


def _sample_counts(given: int | Sequence[int]) -> list[int]:
    counts = list(given) if isinstance(given, Iterable) else [given]
    for k in counts:
        if not isinstance(k, Integral) or k < 1:
            raise SettingsError(f"{option('pass_at', k)} is not a number of samples. Give a whole number from 1 up.")
    return sorted(set(map(int, counts)))


def _engine(name: str, address: str | None, workers: int | None) -> Engine:
    if name == "ray":
        require("ray.data", extra="ray")
        from textgauge.scoring.ray.engine import RayEngine

        return RayEngine(address, workers)
    if name != "local":
        raise SettingsError(f"There is no engine {name!r}. {choices(str(name), ['local', 'ray'])}")
    if address is not None or workers:
        raise SettingsError(
            f"{option('address')} and {option('workers')} are for Ray. "
            f"Add {option('engine', 'ray')}, or leave them out."
        )
    return Engine()
