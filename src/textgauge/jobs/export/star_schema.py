"""An export's star schema, which docs/export.md describes. Large tables are made a batch at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from textgauge.analysis.gates import ScoreGate
from textgauge.analysis.monitoring import MonitorHistory
from textgauge.analysis.row_labels import fields
from textgauge.core.result import Result
from textgauge.core.rows import Row
from textgauge.jobs.export.monitor_tables import ALERTS, WINDOWS, alert_rows, row_days, window_rows
from textgauge.jobs.export.user_columns import UserColumn, distinct, user_columns, utc
from textgauge.jobs.stored_runs import manifest_of
from textgauge.render.export_files import ExportTable
from textgauge.stats.interval import Integers

_SCORES_IN_A_BATCH = 100_000
_ITEMS_IN_A_BATCH, _CHARACTERS_IN_A_BATCH = 10_000, 10_000_000
_KEY, _TEXT, _NUMBER, _YES_NO, _TIME = pa.int64(), pa.string(), pa.float64(), pa.bool_(), pa.timestamp("us")
_KEYS = [("run_key", _KEY), ("metric_key", _KEY), ("date_key", _KEY)]
_FIGURES = [("value", _NUMBER), ("low", _NUMBER), ("high", _NUMBER), ("row_count", _KEY), ("unscored", _KEY)]
_GATES = [("system", _TEXT), ("kind", _TEXT), ("limit", _NUMBER), ("verdict", _TEXT), ("reason", _TEXT)]

Fields = Sequence[tuple[str, pa.DataType]]


class _Run(NamedTuple):
    key: int
    name: str
    result: Result
    first_item: int
    history: MonitorHistory | None
    """None unless it is a monitor's store."""

    @property
    def day(self) -> date:
        return utc(manifest_of(self.result)["finished"]).date()


def star_tables(
    results: Mapping[str, Result], limits: Sequence[ScoreGate], stores: Sequence[MonitorHistory] = ()
) -> tuple[dict[str, ExportTable], list[str]]:
    """The tables by name, and warnings. `limits` say which rows pass. The rows of `stores` are among `results`."""
    starts = accumulate(map(len, results.values()), initial=1)
    behind = {id(history.rows): history for history in stores}
    runs = [
        _Run(key, name, result, next(starts), behind.get(id(result)))
        for key, (name, result) in enumerate(results.items(), 1)
    ]
    days = {run.key: _row_days(run) for run in runs}
    metrics: dict[tuple[Any, ...], int] = {}
    keys = {}
    for run in runs:
        for score, (metric, _, about) in run.result.definitions().items():
            signature = run.result.signatures[metric]
            described = score, metric.label, about.higher_is_better, about.low, about.high, signature
            keys[run.key, score] = run.key, metrics.setdefault(described, len(metrics) + 1), _date_key(run.day)
    scores = [(run, score, keys[run.key, score]) for run in runs for score in run.result.names]
    tables = {
        "scores": _table(
            [*_KEYS, ("item_key", _KEY), ("value", _NUMBER), ("passed", _YES_NO)],
            (batch for score in scores for batch in _scores(*score, days[score[0].key], limits)),
        ),
        "totals": _table_of_rows(
            [*_KEYS, *_FIGURES], [(*key, *_figures(run.result.summary, score)) for run, score, key in scores]
        ),
        "slices": _table_of_rows(
            [*_KEYS, ("sliced_by", _TEXT), ("slice", _TEXT), *_FIGURES],
            [
                (*key, column, label, *_figures(part, score))
                for run, score, key in scores
                for column, parts in run.result.summary.get("by", {}).items()
                for label, part in parts.items()
            ],
        ),
        "items": _items(runs),
        "runs": _runs(runs),
        "metrics": _table_of_rows(
            [
                *[("metric_key", _KEY), ("score", _TEXT), ("metric", _TEXT), ("higher_is_better", _YES_NO)],
                *[("minimum", _NUMBER), ("maximum", _NUMBER), ("signature", _TEXT)],
            ],
            [(key, *described) for described, key in metrics.items()],
        ),
        "dates": _dates(
            [
                *(run.day for run in runs),
                *(date(int(key) // 10_000, 1, 1) for some in days.values() for key in (some.min(), some.max())),
            ]
        ),
    }
    gates = [
        (*keys[run.key, gate["score"]], *(gate[key] for key, _ in _GATES))
        for run in runs
        for gate in run.result.summary.get("gates", ())
    ]
    tables["gates"] = _table_of_rows([*_KEYS, *_GATES], gates)
    if stores:
        for name, columns, rows in (("windows", WINDOWS, window_rows), ("alerts", ALERTS, alert_rows)):
            dated = ((run, *row) for run in runs if run.history for row in rows(run.history))
            tables[name] = _table_of_rows(
                [*_KEYS, *columns],
                [(*keys[run.key, score][:2], _date_key(day or run.day), *row) for run, score, day, row in dated],
            )
    return tables, [
        f"The runs have {score} with {times} signatures, which do not compare. Each has its own metric_key."
        for score, times in Counter(described[0] for described in metrics).items()
        if times > 1
    ]


def _table(columns: Fields, batches: Iterable[Sequence[Any]]) -> ExportTable:
    names, types = zip(*columns, strict=True)
    return ExportTable(pa.schema(zip(distinct(names), types, strict=True)), batches)


def _table_of_rows(columns: Fields, rows: Sequence[Sequence[Any]]) -> ExportTable:
    return _table(columns, [list(zip(*rows, strict=True))] if rows else [])


def _date_key(day: date) -> int:
    return int(f"{day:%Y%m%d}")


def _row_days(run: _Run) -> Integers:
    """A logged row has the day of its own time, and any other that of its run."""
    day = run.day
    if run.history:
        return np.fromiter((_date_key(extra or day) for extra in row_days(run.history)), np.int64)
    return np.broadcast_to(_date_key(day), len(run.result))


def _figures(part: Mapping[str, Any], score: str) -> list[Any]:
    entry = part["scores"][score]
    numbers = [entry[key] for key in ("value", "low", "high")]
    return [*(x if x is not None and math.isfinite(x) else None for x in numbers), part["rows"], entry["unscored"]]


def _scores(
    run: _Run, score: str, keys: Sequence[int], days: Integers, limits: Sequence[ScoreGate]
) -> Iterator[list[Any]]:
    for start in range(0, len(run.result), _SCORES_IN_A_BATCH):
        values = run.result[score][start : start + _SCORES_IN_A_BATCH]
        # NaN meets no limit, so an unscored row never passes.
        met = [values >= g.limit if g.kind == "min" else values <= g.limit for g in limits if g.score == score]
        yield [
            *(np.full(len(values), key) for key in keys[:2]),
            days[start : start + len(values)].copy(),
            run.first_item + start + np.arange(len(values)),
            pa.array(values, mask=~np.isfinite(values)),
            np.all(met, axis=0) if met else pa.nulls(len(values), _YES_NO),
        ]


def _items(runs: Sequence[_Run]) -> ExportTable:
    extra = user_columns(columns for run in runs for (columns,) in fields(run.result.rows, ["columns"]))
    most = max(len(references) or 1 for run in runs for (references,) in fields(run.result.rows, ["references"]))
    texts = ["id", "question", "source", "candidate", "reference", *(f"reference_{n}" for n in range(2, most + 1))]
    columns = [("item_key", _KEY), *((name, _TEXT) for name in (*texts, "scoring_notes"))]
    causes = list({label: None for run in runs for label in run.result.causes})
    columns += [(f"{label}.cause", _TEXT) for label in causes]
    columns += [(".".join(column.path), column.column_type.arrow) for column in extra]
    return _table(columns, (batch for run in runs for batch in _item_batches(run, most, causes, extra)))


def _item_batches(
    run: _Run, references: int, causes: Sequence[str], extra: Sequence[UserColumn]
) -> Iterator[list[Any]]:
    batch: list[list[Any]] = []
    characters = 0
    for place, row in enumerate(map(Row.as_given, run.result.rows)):
        texts = [row.id, row.question, row.source, row.candidate, *row.references]
        texts += [*[None] * (references - len(row.references)), "; ".join(run.result.notes[place]) or None]
        texts += [run.result.causes[label][place] if label in run.result.causes else None for label in causes]
        batch.append([run.first_item + place, *texts, *(column.value(row.columns) for column in extra)])
        characters += row.characters
        if len(batch) == _ITEMS_IN_A_BATCH or characters > _CHARACTERS_IN_A_BATCH or place == len(run.result) - 1:
            yield list(zip(*batch, strict=True))
            batch, characters = [], 0


def _runs(runs: Sequence[_Run]) -> ExportTable:
    manifests = [manifest_of(run.result) for run in runs]
    tags = list({tag: None for manifest in manifests for tag in manifest["tags"]})
    columns = [("run_key", _KEY), ("run", _TEXT), ("input", _TEXT), ("row_count", _KEY), ("finished_utc", _TIME)]
    columns += [(name, _TEXT) for name in ("textgauge_version", "warnings", *(f"tag_{tag}" for tag in tags))]
    rows = [
        [
            *(run.key, run.name, manifest["input"]["name"], len(run.result), utc(manifest["finished"])),
            *(manifest["textgauge"], "\n".join(run.result.summary["warnings"]) or None),
            *map(manifest["tags"].get, tags),
        ]
        for run, manifest in zip(runs, manifests, strict=True)
    ]
    return _table_of_rows(columns, rows)


def _dates(days: Sequence[date]) -> ExportTable:
    """Whole years with no gap, as Power BI asks of a date table."""
    first, last = date(min(days).year, 1, 1), date(max(days).year, 12, 31)
    every = [first + timedelta(offset) for offset in range((last - first).days + 1)]
    return _table_of_rows(
        [("date_key", _KEY), ("date", pa.date32()), *((name, _KEY) for name in ("year", "quarter", "month", "day"))],
        [(_date_key(day), day, day.year, (day.month + 2) // 3, day.month, day.day) for day in every],
    )
