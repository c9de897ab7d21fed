"""The rows that a reader should see first, and the reasons for their scores, with no model."""

from collections.abc import Iterable, Sequence

import numpy as np

from textgauge.analysis.row_labels import take
from textgauge.core.explanation import Findings
from textgauge.core.metric import Floats
from textgauge.core.result import Result
from textgauge.metrics.text.word_overlap import word_overlap
from textgauge.stats.interval import Integers
from textgauge.storage.chunks import StoredRows

OVERLAP = "word overlap"


def worst_first(merits: Sequence[Floats]) -> Integers:
    """The positions of all rows, worst first, from scores for which higher is better.

    Each score gives its lowest row in turn, and so do the unscored rows, so that none is crowded out.
    """
    unscored = np.isnan(merits).any(axis=0)
    turns = [np.argsort(np.argsort(merit, kind="stable")) for merit in merits]
    turns.append(np.where(unscored, unscored.cumsum() - 1, len(merits[0])))
    return np.argsort(np.min(turns, axis=0), kind="stable")


class SelectedRows:
    """A few rows of a result, by their positions, with what the run stored about them."""

    def __init__(self, result: Result, places: Iterable[int], score: str) -> None:
        """The reasons of the metric behind `score` come before any other's."""
        self.result = result
        self.rows = take(result.rows, places)
        self._metric = result.definitions()[score][0]
        self.details = result.rows.details(self.rows) if isinstance(result.rows, StoredRows) else {}

    def findings(self, place: int) -> tuple[str | None, Findings]:
        """What marked the row's text, and the marks. That is a metric, `OVERLAP`, or None with no text to compare."""
        stored, row = self.details.get(place, {}), self.rows[place]
        for label in sorted(stored, key=self._metric.label.__ne__):
            if "unsupported" in stored[label]:
                return label, Findings.of_details(stored[label])
        if row.source is not None and ("source" in self._metric.needs or not row.references):
            return OVERLAP, word_overlap(row, "source")
        return (OVERLAP, word_overlap(row)) if row.references else (None, Findings())
