"""What a run gives back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textgauge.core.errors import choices
from textgauge.core.extras import require
from textgauge.core.metric import Floats

if TYPE_CHECKING:
    import pandas


class Result:
    """Each row's scores, in input order, and their summary."""

    def __init__(
        self,
        *,
        ids: Sequence[str],
        values: Mapping[str, Floats],
        notes: Sequence[tuple[str, ...]],
        slices: Mapping[str, Sequence[str]],
        summary: dict[str, Any],
        reasons: Mapping[str, Sequence[str | None]] | None = None,
    ) -> None:
        self.ids = ids
        self.notes = notes
        """For each row, what the reader should know of its scores: that it was empty, cut or left unscored."""
        self.summary = summary
        """Corpus values, 95% intervals, signatures and warnings: what `--format json` prints."""
        self.reasons = reasons or {}
        """For each metric that puts its reason into words, as `llm` does: each row's, or None."""
        self._values = values
        self._reasons = {f"{label}.reason": texts for label, texts in self.reasons.items()}
        taken = {"id", "notes", *values, *self._reasons}
        self._slices = {f"by.{column}" if column in taken else column: labels for column, labels in slices.items()}

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the scores, such as `bertscore.f1`."""
        return tuple(self._values)

    def __getitem__(self, name: str) -> Floats:
        """One score for every row, NaN where the row is unscored."""
        if name not in self._values:
            raise KeyError(f"There is no score {name!r}. {choices(str(name), self._values)}")
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        values = {name: score["value"] for name, score in self.summary["scores"].items()}
        shown = [f"{name}={'unscored' if value is None else format(value, '.4f')}" for name, value in values.items()]
        return f"Result(rows={len(self)}, {', '.join(shown)})"

    def records(self) -> Iterator[dict[str, Any]]:
        """One dict a row, with None where it is unscored: what `--format jsonl` prints."""
        for i, row_id in enumerate(self.ids):
            slices = {column: labels[i] for column, labels in self._slices.items()}
            scores = {name: None if math.isnan(v[i]) else float(v[i]) for name, v in self._values.items()}
            reasons = {name: texts[i] for name, texts in self._reasons.items()}
            yield {"id": row_id, **slices, **scores, **reasons, "notes": list(self.notes[i])}

    def to_pandas(self) -> "pandas.DataFrame":
        """The records as a table."""
        frame = require("pandas", extra="pandas").DataFrame
        notes = list(map(list, self.notes))
        return frame({"id": self.ids, **self._slices, **self._values, **self._reasons, "notes": notes})
