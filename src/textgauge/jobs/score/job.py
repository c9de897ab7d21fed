"""`tg.score`: read the rows, score them, decide the gates and write the reports."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from textgauge.analysis.gates import gated_metrics, gates_for
from textgauge.core.errors import SettingsError, choices
from textgauge.core.extras import require
from textgauge.core.result import Result
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, Options, listed, optional_path, runtime_of, takes_options, warn
from textgauge.jobs.outputs import check_outputs, keeping_result
from textgauge.jobs.score.evaluation import score_rows
from textgauge.jobs.score.inputs import paths_in, read_input
from textgauge.metrics.registry import DEFAULT_METRIC, MetricLike, as_metrics
from textgauge.render.ci import CIReports
from textgauge.scoring.engine import Engine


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
            By default, those that `min` and `max` name, or else `bertscore`.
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
    runtime_of(options)  # A wrong option is refused before a large input is read.
    least, most = _limits("min", min), _limits("max", max)
    chosen = as_metrics((gated_metrics(least, most) or DEFAULT_METRIC) if metrics is None else metrics)
    gates = [*gates_for("min", least, chosen), *gates_for("max", most, chosen)]
    junit, markdown, step_summary = map(optional_path, (junit, markdown, step_summary))
    reports = CIReports("score", junit, markdown, gated=bool(gates), step_summary=step_summary, overwrite=overwrite)
    inputs = [*map(paths_in, (candidates, references, sources)), join, metrics, out, options.get("cache")]
    check_outputs({"junit": junit, "markdown": markdown}, inputs, overwrite, step_summary)
    where = _engine(engine, address, workers)
    beside = {"references": references, "sources": sources, "questions": questions, "ids": ids, "columns": columns}
    data, as_frame = read_input(candidates, beside, join, lines, options)
    result = score_rows(
        data,
        chosen,
        options,
        by=listed(by),
        cluster=cluster,
        gates=gates,
        out=optional_path(out),
        tags={str(key): str(value) for key, value in (tags or {}).items()},
        engine=where,
        on_warning=lambda message: warn([message]),
    )
    result.input_frame = as_frame
    with keeping_result(result):
        reports.write(result)
    return result


def _limits(name: str, given: object) -> Mapping[str, object]:
    if given is not None and not isinstance(given, Mapping):
        raise SettingsError(f"{option(name, given)} names no score. Write it as in {option(name, {'chrf': 50})}.")
    return given or {}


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
