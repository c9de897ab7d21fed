"""An export's star schema, which docs/export.md describes. Large tables are made a batch at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from textgauge.analysis.gates import ScoreGate
from textgauge.analysis.monitoring import OWN_COLUMN, MonitorHistory
from textgauge.analysis.row_labels import fields
from textgauge.core.result import Result
from textgauge.core.rows import Row
from textgauge.jobs.export.user_columns import UserColumn, distinct, user_columns, utc
from textgauge.jobs.stored_runs import manifest_of
from textgauge.render.export_files import ExportTable
from textgauge.stats.interval import Integers

_SCORES_IN_A_BATCH = 100_000
_ITEMS_IN_A_BATCH, _CHARACTERS_IN_A_BATCH = 10_000, 10_000_000
_WHOLE, _TEXT, _NUMBER, _YES_NO, _TIME = pa.int64(), pa.string(), pa.float64(), pa.bool_(), pa.timestamp("us")
_KEYS = {"run_key": _WHOLE, "metric_key": _WHOLE, "date_key": _WHOLE}
_SLICE = {"sliced_by": _TEXT, "slice": _TEXT}
_FIGURES = {"value": _NUMBER, "low": _NUMBER, "high": _NUMBER, "row_count": _WHOLE, "unscored": _WHOLE}
_WINDOW = _SLICE | {"window": _TEXT, "first_utc": _TIME, "last_utc": _TIME}
_WINDOW_FIGURES = {"low": _NUMBER, "high": _NUMBER, "baseline": _NUMBER, "row_count": _WHOLE}


class _MetricRow(NamedTuple):
    """A row of the table `metrics`, less its key."""

    score: str
    metric: str
    higher_is_better: bool
    minimum: float | None
    maximum: float | None
    signature: str


@dataclass(frozen=True)
class _Run:
    """A run, or a monitor's store, with the keys that the tables know it by."""

    key: int
    name: str
    result: Result
    first_item: int
    metric_keys: Mapping[str, int]
    """By the score's name."""
    history: MonitorHistory | None
    """None unless it is a monitor's store."""

    @cached_property
    def day(self) -> date:
        return utc(manifest_of(self.result)["finished"]).date()

    @cached_property
    def date_keys(self) -> Integers:
        """Each row's day. A logged row has that of its own time, and any other that of its run."""
        if not self.history:
            return np.broadcast_to(_date_key(self.day), len(self.result))
        times = (columns[OWN_COLUMN]["time"] for (columns,) in fields(self.result.rows, ["columns"]))
        return np.fromiter((_date_key(date.fromisoformat(time[:10]) if time else self.day) for time in times), np.int64)

    def keys(self, score: str, day: date | None = None) -> tuple[int, int, int]:
        """The values of `_KEYS` for a figure of this score, on the run's day unless it has its own."""
        return self.key, self.metric_keys[score], _date_key(day or self.day)


def star_tables(
    results: Mapping[str, Result], limits: Sequence[ScoreGate], stores: Sequence[MonitorHistory] = ()
) -> tuple[dict[str, ExportTable], list[str]]:
    """The tables by name, and warnings. `limits` say which rows pass. The rows of `stores` are among `results`."""
    metrics: dict[_MetricRow, int] = {}
    runs: list[_Run] = []
    first_item = 1
    for name, result in results.items():
        metric_keys = {row.score: metrics.setdefault(row, len(metrics) + 1) for row in _metric_rows(result)}
        history = next((store for store in stores if store.rows is result), None)
        runs.append(_Run(len(runs) + 1, name, result, first_item, metric_keys, history))
        first_item += len(result)

    tables = {
        "scores": _scores(runs, limits),
        "totals": _totals(runs),
        "slices": _slices(runs),
        "items": _items(runs),
        "runs": _runs(runs),
        "metrics": _metrics(metrics),
        "dates": _dates(runs),
        "gates": _gates(runs),
    }
    if stores:
        tables |= {"windows": _windows(runs), "alerts": _alerts(runs)}
    return tables, [
        f"The runs have {score} with {times} signatures, which do not compare. Each has its own metric_key."
        for score, times in Counter(row.score for row in metrics).items()
        if times > 1
    ]


def _scores(runs: Sequence[_Run], limits: Sequence[ScoreGate]) -> ExportTable:
    def batch(run: _Run, score: str, start: int) -> list[Any]:
        values = run.result[score][start : start + _SCORES_IN_A_BATCH]
        own = [gate for gate in limits if gate.score == score]
        # NaN meets no limit, so an unscored row never passes.
        met = [values >= gate.limit if gate.kind == "min" else values <= gate.limit for gate in own]
        return [
            np.full(len(values), run.key),
            np.full(len(values), run.metric_keys[score]),
            run.date_keys[start : start + len(values)].copy(),
            run.first_item + start + np.arange(len(values)),
            pa.array(values, mask=~np.isfinite(values)),
            np.all(met, axis=0) if met else pa.nulls(len(values), _YES_NO),
        ]

    batches = (
        batch(run, score, start)
        for run in runs
        for score in run.result.names
        for start in range(0, len(run.result), _SCORES_IN_A_BATCH)
    )
    return _table((_KEYS | {"item_key": _WHOLE, "value": _NUMBER, "passed": _YES_NO}).items(), batches)


def _totals(runs: Sequence[_Run]) -> ExportTable:
    rows = [(*run.keys(score), *_figures(run.result.summary, score)) for run in runs for score in run.result.names]
    return _table_of_rows(_KEYS | _FIGURES, rows)


def _slices(runs: Sequence[_Run]) -> ExportTable:
    rows = []
    for run in runs:
        for score in run.result.names:
            for column, parts in run.result.summary.get("by", {}).items():
                rows += [(*run.keys(score), column, label, *_figures(part, score)) for label, part in parts.items()]
    return _table_of_rows(_KEYS | _SLICE | _FIGURES, rows)


def _figures(summary: Mapping[str, Any], score: str) -> list[Any]:
    """The values of `_FIGURES`, from the summary of a run or of a slice."""
    entry = summary["scores"][score]
    numbers = [entry[key] for key in ("value", "low", "high")]
    return [*(x if x is not None and math.isfinite(x) else None for x in numbers), summary["rows"], entry["unscored"]]


def _gates(runs: Sequence[_Run]) -> ExportTable:
    columns = {"system": _TEXT, "kind": _TEXT, "limit": _NUMBER, "verdict": _TEXT, "reason": _TEXT}
    rows = [
        (*run.keys(gate["score"]), *(gate[name] for name in columns))
        for run in runs
        for gate in run.result.summary.get("gates", ())
    ]
    return _table_of_rows(_KEYS | columns, rows)


def _items(runs: Sequence[_Run]) -> ExportTable:
    extra = user_columns(columns for run in runs for (columns,) in fields(run.result.rows, ["columns"]))
    most = max(len(references) or 1 for run in runs for (references,) in fields(run.result.rows, ["references"]))
    causes = list({label: None for run in runs for label in run.result.causes})
    texts = ["id", "question", "source", "candidate", "reference", *(f"reference_{n}" for n in range(2, most + 1))]
    texts += ["scoring_notes", *(f"{label}.cause" for label in causes)]
    columns = [("item_key", _WHOLE), *((name, _TEXT) for name in texts)]
    columns += [(".".join(column.path), column.column_type.arrow) for column in extra]
    return _table(columns, (batch for run in runs for batch in _item_batches(run, most, causes, extra)))


def _item_batches(
    run: _Run, references: int, causes: Sequence[str], extra: Sequence[UserColumn]
) -> Iterator[list[Any]]:
    batch: list[list[Any]] = []
    characters = 0
    for place, row in enumerate(map(Row.as_given, run.result.rows)):
        texts = [row.id, row.question, row.source, row.candidate, *row.references]
        texts += [None] * (references - len(row.references))
        texts.append("; ".join(run.result.notes[place]) or None)
        texts += [run.result.causes[label][place] if label in run.result.causes else None for label in causes]
        batch.append([run.first_item + place, *texts, *(column.value(row.columns) for column in extra)])
        characters += row.characters
        if len(batch) == _ITEMS_IN_A_BATCH or characters > _CHARACTERS_IN_A_BATCH or place == len(run.result) - 1:
            yield list(zip(*batch, strict=True))
            batch, characters = [], 0


def _runs(runs: Sequence[_Run]) -> ExportTable:
    manifests = [manifest_of(run.result) for run in runs]
    tags = list({tag: None for manifest in manifests for tag in manifest["tags"]})
    columns = {"run_key": _WHOLE, "run": _TEXT, "input": _TEXT, "row_count": _WHOLE, "finished_utc": _TIME}
    columns |= dict.fromkeys(("textgauge_version", "warnings", *(f"tag_{tag}" for tag in tags)), _TEXT)
    rows = []
    for run, manifest in zip(runs, manifests, strict=True):
        about = [run.key, run.name, manifest["input"]["name"], len(run.result), utc(manifest["finished"])]
        warnings = "\n".join(run.result.summary["warnings"]) or None
        rows.append([*about, manifest["textgauge"], warnings, *map(manifest["tags"].get, tags)])
    return _table_of_rows(columns, rows)


def _metric_rows(result: Result) -> Iterator[_MetricRow]:
    for metric, signature in result.signatures.items():
        for name, score in zip(metric.score_names, metric.scores, strict=True):
            yield _MetricRow(name, metric.label, score.higher_is_better, score.low, score.high, signature)


def _metrics(keys: Mapping[_MetricRow, int]) -> ExportTable:
    columns = {"metric_key": _WHOLE, "score": _TEXT, "metric": _TEXT, "higher_is_better": _YES_NO}
    columns |= {"minimum": _NUMBER, "maximum": _NUMBER, "signature": _TEXT}
    return _table_of_rows(columns, [(key, *row) for row, key in keys.items()])


def _dates(runs: Sequence[_Run]) -> ExportTable:
    """Every day of whole years with no gap, as Power BI asks of a date table."""
    years = [run.day.year for run in runs]
    years += [int(key) // 10_000 for run in runs for key in (run.date_keys.min(), run.date_keys.max())]
    first, last = date(min(years), 1, 1), date(max(years), 12, 31)
    days = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    return _table_of_rows(
        {"date_key": _WHOLE, "date": pa.date32()} | dict.fromkeys(("year", "quarter", "month", "day"), _WHOLE),
        [(_date_key(day), day, day.year, (day.month + 2) // 3, day.month, day.day) for day in days],
    )


def _windows(runs: Sequence[_Run]) -> ExportTable:
    rows = []
    for run, history in [(run, run.history) for run in runs if run.history]:
        for series, points in history.points.items():
            for key, count, value, margin in points:
                first, last = map(_utc_of_seconds, history.times[key])
                window = [series.sliced_by or None, series.slice or None, history.window.name(key), first, last]
                ends = [None, None] if math.isnan(margin) else [value - margin, value + margin]
                figures = [value, *ends, history.baselines[series], count, key <= history.closed]
                rows.append([*run.keys(series.score, last), *window, *figures])
    return _table_of_rows(_KEYS | _WINDOW | {"value": _NUMBER} | _WINDOW_FIGURES | {"closed": _YES_NO}, rows)


def _alerts(runs: Sequence[_Run]) -> ExportTable:
    columns = _KEYS | {"alert": _WHOLE} | _WINDOW | {"first_window": _TEXT, "ended_in": _TEXT, "delta": _NUMBER}
    columns |= _WINDOW_FIGURES | {"p": _NUMBER, "max_drop": _NUMBER, "worst_ids": _TEXT, "message": _TEXT}
    rows = []
    for run, history in [(run, run.history) for run in runs if run.history]:
        for alert in history.alerts:
            first, last = (utc(time) if time else None for time in (alert["start"], alert["end"]))
            ended = None if alert["ended"] is None else history.window.name(alert["ended"])
            window = [alert["sliced_by"], alert["slice"], alert["window"], first, last, alert["first_window"], ended]
            figures = [alert[key] for key in ("delta", "low", "high", "baseline", "rows", "p", "max_drop")]
            worst = ", ".join(row["id"] for row in alert["worst"])
            rows.append([*run.keys(alert["score"], last), alert["id"], *window, *figures, worst, alert["message"]])
    return _table_of_rows(columns, rows)


def _utc_of_seconds(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


def _table(columns: Iterable[tuple[str, pa.DataType]], batches: Iterable[Sequence[Any]]) -> ExportTable:
    names, types = zip(*columns, strict=True)
    return ExportTable(pa.schema(zip(distinct(names), types, strict=True)), batches)


def _table_of_rows(columns: Mapping[str, pa.DataType], rows: Sequence[Sequence[Any]]) -> ExportTable:
    return _table(columns.items(), [list(zip(*rows, strict=True))] if rows else [])


def _date_key(day: date) -> int:
    return int(f"{day:%Y%m%d}")
