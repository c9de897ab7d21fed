"""Gather scored chunks into a result, keeping each row's numbers and none of its text."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from textgauge.core.metric import Floats, Metric
from textgauge.core.scored import Rows, Scored
from textgauge.core.version import __version__
from textgauge.inputs import column_value
from textgauge.stats.bootstrap import SEED, interval
from textgauge.store.chunks import Chunk

_IDS_SHOWN = 3
_NO_VALUE = "(none)"


class Tally:
    """The scores of a run so far."""

    def __init__(self, signatures: Mapping[Metric, str], rows: int, by: Sequence[str]) -> None:
        self._signatures = signatures
        self._statistics = {metric: np.full((rows, metric.width), np.nan) for metric in signatures}
        self._values = {name: np.full(rows, np.nan) for metric in signatures for name in metric.score_names}
        self._ids: list[str] = []
        self._notes: list[tuple[str, ...]] = []
        self._slices: dict[str, list[str]] = {column: [] for column in by}

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, chunk: Chunk) -> dict[str, Floats]:
        """Take the next chunk, and give back its rows' value of each score."""
        span = slice(len(self), len(self) + len(chunk.rows))
        for metric, statistics in self._statistics.items():
            unscored = (np.nan,) * metric.width
            statistics[span] = [outcome.statistics or unscored for outcome in chunk.outcomes[metric.label]]
            values = metric.row_values(statistics[span])
            for name, column in zip(metric.score_names, values.T, strict=True):
                self._values[name][span] = column
        for row, *outcomes in zip(chunk.rows, *chunk.outcomes.values(), strict=True):
            self._ids.append(row.id)
            self._notes.append(tuple(dict.fromkeys(sys.intern(note) for o in outcomes for note in o.notes)))
            for column, labels in self._slices.items():
                labels.append(sys.intern(_label(column_value(row.columns, column))))
        return {name: values[span] for name, values in self._values.items()}

    def counted_notes(self) -> list[str]:
        """Each note once, with how many rows have it and the first of their ids."""
        ids = defaultdict(list)
        for row_id, notes in zip(self._ids, self._notes, strict=True):
            for note in notes:
                ids[note].append(row_id)
        return [
            f"{note} ({len(rows):,} {'row: id' if len(rows) == 1 else 'rows: ids'} {', '.join(rows[:_IDS_SHOWN])}"
            f"{', ...' if len(rows) > _IDS_SHOWN else ''})"
            for note, rows in ids.items()
        ]

    def result(self, rows: Rows, warnings: Sequence[str]) -> Scored:
        summary = self._summarise(range(len(self)))
        for metric, signature in self._signatures.items():
            for name in metric.score_names:
                summary["scores"][name]["signature"] = signature
        for column, labels in self._slices.items():
            members = defaultdict(list)
            for i, label in enumerate(labels):
                members[label].append(i)
            summary.setdefault("by", {})[column] = {label: self._summarise(some) for label, some in members.items()}
        summary |= {"warnings": list(warnings), "seed": SEED, "version": __version__}
        return Scored(
            rows=rows,
            signatures=self._signatures,
            statistics=self._statistics,
            ids=self._ids,
            values=self._values,
            notes=self._notes,
            slices=self._slices,
            summary=summary,
        )

    def _summarise(self, rows: Sequence[int]) -> dict[str, Any]:
        scores = {}
        for metric, every_row in self._statistics.items():
            statistics = every_row[np.asarray(rows)]
            statistics = statistics[~np.isnan(statistics[:, 0])]
            scored = len(statistics)
            value = low = high = [None] * len(metric.score_names)
            if scored:
                value = metric.aggregate(statistics.sum(axis=0), np.array([float(scored)])).tolist()
            if scored > 1:
                low, high = (end.tolist() for end in interval(statistics, metric.aggregate))
            for i, name in enumerate(metric.score_names):
                scores[name] = {"value": value[i], "low": low[i], "high": high[i], "unscored": len(rows) - scored}
        return {"rows": len(rows), "scores": scores}


def _label(value: object) -> str:
    if value is None or value == "":
        return _NO_VALUE
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
