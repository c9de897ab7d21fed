"""What is scored to rank a row: each candidate against the reference, the source, or each of the other candidates."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from textgauge.analysis.reranking import RankedAgainst
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.metrics.column import Column
from textgauge.metrics.function import Function, arguments_of
from textgauge.rows import Dataset, column_value
from textgauge.rows.candidate_pools import Pool, Pools
from textgauge.rows.values import list_in_cell

MOST_PAIRS = 10_000_000
"""Under consensus. A run keeps the statistics of each in memory."""


class CandidatePair(NamedTuple):
    """A candidate, and what it is compared with."""

    place: int
    """Of the candidate. Under consensus, the first with its text stands for its copies."""
    voter: str | None = None
    """The other candidate that stands in for the reference."""
    votes: int = 1
    """How many of the other candidates have that text."""


class CandidatePairs(Dataset):
    """The rows to score: one for each pair. They are made on demand, as they hold each text many times over."""

    def __init__(self, pools: Pools, metric: Metric, *, consensus: bool = False, most_pairs: int = MOST_PAIRS) -> None:
        *stricter, last = metric.choices()
        metric = next((one for one in stricter if any(one.applies_to(pool.row) for pool in pools)), last)
        self.pools, self.metric = pools, metric
        self._against = getattr(metric, "against", None)
        self._ways = self._usable_ways()
        if consensus and "consensus" not in self._ways:
            raise SettingsError(
                f"{metric.label} reads no reference, so it cannot compare candidates with each other. "
                f"Leave out {option('consensus')}, and it picks the candidate that it scores best."
            )
        if consensus:
            self._ways = ("consensus",)
        self._require_few_pairs(most_pairs)
        self.name, self.systems, self.warnings = pools.name, (), ()
        self._length = self.characters = 0
        fields: set[str] = set()
        columns: dict[str, object] = {}
        for row in self:
            self._length += 1
            self.characters += row.characters
            fields.update(name for name in ("references", "question", "source") if getattr(row, name) not in (None, ()))
            columns.update(row.columns)
        self.fields, self.columns = frozenset(fields), tuple(columns)

    def way(self, pool: Pool) -> RankedAgainst:
        """What this row's candidates are compared with: the first of the metric's options that it has a text for."""
        texts = {"reference": pool.row.references, "source": [pool.row.source or ""]}
        return next(way for way in self._ways if way not in texts or any(map(str.strip, texts[way])))

    def of(self, pool: Pool) -> list[CandidatePair]:
        if self.way(pool) != "consensus":
            return list(map(CandidatePair, range(len(pool.candidates))))
        copies = Counter(pool.candidates)
        places = {text: pool.candidates.index(text) for text in copies}
        # Voter by voter, since metrics keep what they made of the last reference.
        return [
            CandidatePair(place, voter, votes)
            for voter in filter(str.strip, copies)
            for text, place in places.items()
            if (votes := copies[voter] - (text == voter))
        ]

    def __iter__(self) -> Iterator[Row]:
        for pool in self.pools:
            row, columns = pool.row, self._columns(pool)
            for pair in self.of(pool):
                references, source = self._targets(row, pair.voter)
                yield Row(
                    id=row.id,
                    candidate=pool.candidates[pair.place],
                    references=references,
                    question=row.question,
                    source=source,
                    columns=columns[pair.place],
                )

    def _usable_ways(self) -> tuple[RankedAgainst, ...]:
        if self._against == "reference":
            # Not the source: the candidate most like it is the one left untranslated or unchanged.
            return "reference", "consensus"
        if self._against == "source":
            return "source", "consensus"
        return ("reference", "consensus") if self._reads_references() else ("alone",)

    def _reads_references(self) -> bool:
        if isinstance(self.metric, Function) and self.metric.call:
            names = list({name: None for pool in self.pools for name in pool.row.columns})
            arguments = arguments_of(self.metric.call, names, self.metric.label)
            return any(not argument.is_column and argument.source.startswith("reference") for argument in arguments)
        return "references" in self.metric.needs

    def _targets(self, row: Row, voter: str | None) -> tuple[tuple[str, ...], str | None]:
        """References and a source, with the text to compare with where the metric looks for it."""
        if self._against == "source":
            return (), voter or row.source
        return (voter,) if voter else row.references, row.source

    def _columns(self, pool: Pool) -> list[Mapping[str, Any]]:
        """For each candidate. A column that is the metric has a value for each, such as a reward model's."""
        columns, count = pool.row.columns, len(pool.candidates)
        if not isinstance(self.metric, Column):
            return [columns] * count
        name = self.metric.column or self.metric.label
        values = column_value(columns, name)
        if values is None:
            return [columns] * count
        if isinstance(values, str):
            values = list_in_cell(values) or values.strip().removeprefix("[").removesuffix("]").split(",")
        if not isinstance(values, list) or len(values) != count:
            raise InputError(
                f"{self.pools.name}, id {pool.row.id}: {name!r} is not a list of {count} values. "
                "Give one for each candidate."
            )
        return [{name: value} for value in values]

    def _require_few_pairs(self, most: int) -> None:
        sizes = (len(set(pool.candidates)) for pool in self.pools if self.way(pool) == "consensus")
        if (pairs := sum(size * (size - 1) for size in sizes)) > most:
            raise InputError(
                f"Consensus on {self.pools.name} compares {pairs:,} pairs, and the limit is {most:,} at a time. "
                "Split the rows, or keep fewer candidates."
            )
