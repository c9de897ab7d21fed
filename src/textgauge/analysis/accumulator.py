"""Gather scored chunks into a result, keeping each row's numbers and none of its text."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, compress

import numpy as np

from textgauge.analysis.clusters import find_clusters, item_clusters, row_keys
from textgauge.analysis.row_labels import label
from textgauge.analysis.summary import SummaryPlan, conclude, counted_ids
from textgauge.core.metric import Floats, Metric, Outcome
from textgauge.core.result import Result, Rows
from textgauge.core.version import __version__
from textgauge.rows import column_value
from textgauge.stats.interval import Integers
from textgauge.storage.chunks import Chunk, Numbers, StoredRows


class Accumulator:
    """Collects a run's scores, chunk by chunk, and makes the result."""

    def __init__(self, signatures: Mapping[Metric, str], rows: int, by: Sequence[str]) -> None:
        self._signatures = signatures
        self._statistics = {metric: np.full((rows, metric.width), np.nan) for metric in signatures}
        self._values = {name: np.full(rows, np.nan) for metric in signatures for name in metric.score_names}
        self._ids: list[str] = []
        self._notes: list[tuple[str, ...]] = []
        self._reasons: dict[str, list[str | None]] = {
            metric.label: [None] * rows for metric in signatures if metric.gives_reasons
        }
        self.slices: dict[str, list[str]] = {column: [] for column in by}

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, chunk: Chunk) -> dict[str, Floats]:
        """Take the next chunk, and give back its rows' value of each score."""
        for column, labels in self.slices.items():
            labels += [label(column_value(row.columns, column)) for row in chunk.rows]
        for name, reasons in self._reasons.items():
            found = [outcome.details().get("reason") if outcome.details else None for outcome in chunk.outcomes[name]]
            reasons[len(self) : len(self) + len(found)] = found
        statistics = {m.label: _statistics(chunk.outcomes[m.label], m.width) for m in self._signatures}
        notes = {name: [outcome.notes for outcome in outcomes] for name, outcomes in chunk.outcomes.items()}
        return self.add_numbers(Numbers([row.id for row in chunk.rows], statistics, notes))

    def add_numbers(self, numbers: Numbers) -> dict[str, Floats]:
        """Like `add`, for rows without their texts and columns. The caller puts their labels in `slices`."""
        span = slice(len(self), len(self) + len(numbers.ids))
        for metric, statistics in self._statistics.items():
            statistics[span] = numbers.statistics[metric.label]
            for name, column in zip(metric.score_names, metric.row_values(statistics[span]).T, strict=True):
                self._values[name][span] = column
        self._ids += numbers.ids
        if any(map(any, numbers.notes.values())):
            self._notes += map(_merged_notes, zip(*numbers.notes.values(), strict=True))
        else:
            self._notes += [()] * len(numbers.ids)
        return {name: values[span] for name, values in self._values.items()}

    def counted_notes(self) -> list[str]:
        """Each note once, with how many rows have it and the first of their ids."""
        ids = defaultdict(list)
        for row_id, notes in compress(zip(self._ids, self._notes, strict=True), self._notes):
            for note in notes:
                ids[note].append(row_id)
        return [f"{note} ({counted_ids(rows)})" for note, rows in ids.items()]

    def result(
        self,
        rows: Rows,
        warnings: Sequence[str],
        plan: SummaryPlan = SummaryPlan(),  # noqa: B008
        keys: Integers | None = None,
        clusters: Integers | None = None,
    ) -> Result:
        """The finished result. The rows' `keys` and `clusters` are read from them, unless the caller has them."""
        keys = row_keys(rows) if keys is None else keys
        if clusters is None:
            clusters = find_clusters(rows, plan.cluster) if plan.cluster else item_clusters(keys)
        reasons = self._reasons
        if isinstance(rows, StoredRows):
            # They were added as numbers alone.
            stored = {name: rows.fields([f"details:{name}"]) for name in reasons}
            reasons = {name: [text and json.loads(text).get("reason") for (text,) in stored[name]] for name in stored}
        result = Result(
            rows=rows,
            signatures=self._signatures,
            statistics=self._statistics,
            ids=self._ids,
            _values=self._values,
            notes=self._notes,
            reasons=reasons,
            slices=self.slices,
            keys=keys,
            cluster=plan.cluster,
            clusters=clusters,
            summary={"rows": len(self), "scores": {}, "warnings": list(warnings), "version": __version__},
        )
        conclude(result, plan)
        return result


def _statistics(outcomes: Sequence[Outcome], width: int) -> Floats:
    """[row, statistic], NaN where the row is unscored."""
    unscored = (np.nan,) * width
    flat = chain.from_iterable([outcome.statistics or unscored for outcome in outcomes])
    return np.fromiter(flat, np.float64).reshape(len(outcomes), width)


def _merged_notes(by_metric: tuple[Sequence[str], ...]) -> tuple[str, ...]:
    """One row's notes, each once. Many rows have the same ones, which then share their memory."""
    return tuple(dict.fromkeys(map(sys.intern, chain.from_iterable(by_metric)))) if any(by_metric) else ()
