"""A column of the input as a score, and the base that it shares with `function`."""

from dataclasses import dataclass, replace
from typing import ClassVar

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.corpus_columns import check_column
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.rows import column_value
from textgauge.rows.values import as_number


@dataclass(frozen=True, kw_only=True)
class UserScore(Metric):
    """A number that the user brings, of which only the direction is known."""

    needs = ()

    lower_is_better: bool = setting(False, "For a cost, a latency or a count of errors.")

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(low=None, high=None, higher_is_better=not self.lower_is_better),)


@dataclass(frozen=True, kw_only=True)
class Column(UserScore):
    """Any numeric or yes/no column as a score, such as a unit test's result or a thumbs-up.

    Yes is 1 and no is 0, and an empty cell is unscored. The corpus value is the mean of the rows.
    """

    kind: ClassVar[str] = "column"

    column: str | None = setting(None, "The column, or a dotted path into one. By default, the one called as name is.")

    @property
    def label(self) -> str:
        return self.name or self.column or self.kind

    def reads(self, row: Row) -> object:
        return column_value(row.columns, self.column or self.label)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        column = self.column or self.name
        if not column:
            raise SettingsError("column needs the name of a column, as in column:name=passed.")
        check_column(corpus, column, as_number, self.kind)
        return RowScorer(replace(self, column=column), self._measure)

    def _measure(self, row: Row) -> Outcome:
        value = as_number(self.reads(row))
        return Outcome(None, ("unscored: the cell is empty",)) if value is None else Outcome((value,))
