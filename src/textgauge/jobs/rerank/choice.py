"""Choose each row's best candidate, by scoring each against the reference, the source or the other candidates."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from textgauge.analysis.primary_score import named_score
from textgauge.analysis.reranking import BestCandidate, RankedAgainst, Reranking, RerankingSummary, renamed_columns
from textgauge.analysis.summary import counted_ids
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result, definitions
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.core.version import __version__
from textgauge.jobs.score.evaluation import score_prepared
from textgauge.metrics.column import Column
from textgauge.metrics.function import Function, arguments_of
from textgauge.rows import Dataset, column_value
from textgauge.rows.candidate_pools import Pool, Pools
from textgauge.rows.values import list_in_cell
from textgauge.scoring.scorer_set import ScorerSet

MOST_PAIRS = 10_000_000
"""The limit on pairs under consensus, since a run keeps the statistics of each in memory."""


class CandidatePair(NamedTuple):
    """A candidate, and what it is compared with."""

    place: int
    """The candidate's place in its row. Under consensus, the first with its text stands for its copies."""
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
        """Say what this row's candidates are compared with: the first usable way that it has a text for."""
        texts = {"reference": pool.row.references, "source": [pool.row.source or ""]}
        return next(way for way in self._ways if way not in texts or any(map(str.strip, texts[way])))

    def of(self, pool: Pool) -> list[CandidatePair]:
        """List the pairs to score for one row."""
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
        """Return references and a source, with the text to compare with where the metric looks for it."""
        if self._against == "source":
            return (), voter or row.source
        return (voter,) if voter else row.references, row.source

    def _columns(self, pool: Pool) -> list[Mapping[str, Any]]:
        """Return each candidate's columns. One that is the metric, such as a reward model's, has a value for each."""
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


def rerank_request(
    pools: Pools,
    offered: Sequence[Metric],
    scorer_set: ScorerSet,
    *,
    score: str | None,
    consensus: bool,
    most_pairs: int,
    admit: Callable[[Iterable[Row]], None],
) -> Reranking:
    """Choose for a server's client, by one `score` of the `offered` metrics, which `scorer_set` holds prepared.

    By default the first metric decides. `admit` is given the pairs before any is scored, and may refuse them.
    """
    metrics = [one if len(one.choices()) > 1 else scorer_set.scorers[one.label].metric for one in offered]
    deciding = named_score(metrics[0].label if score is None else score, metrics, "The key score")
    metric = next(one for one in metrics if deciding in one.score_names)
    pairs = CandidatePairs(pools, metric, consensus=consensus, most_pairs=most_pairs)
    admit(pairs)
    scorer_set.settle(pairs, [metric.label])
    return choose(pairs, deciding, lambda: score_prepared(pairs, scorer_set, [pairs.metric.label]))


def choose(pairs: CandidatePairs, score: str, score_pairs: Callable[[], Result]) -> Reranking:
    """Choose by one of the metric's scores. `score_pairs` is not called if there is nothing to compare."""
    pools, warnings = pairs.pools, list(pairs.pools.warnings)
    higher_is_better = definitions([pairs.metric])[score][2].higher_is_better
    signature = None
    results: Iterator[tuple[float, tuple[str, ...]]] = iter(())
    if len(pairs):
        scored = score_pairs()
        signature = scored.summary["scores"][score]["signature"]
        results = zip(map(float, scored[score]), scored.notes, strict=True)
        # The result counts its notes by pair. They are counted by row below.
        by_pair = tuple({f"{note} (" for notes in scored.notes for note in notes})
        warnings += [warning for warning in scored.summary["warnings"] if not warning.startswith(by_pair)]

    choices, noted = [], defaultdict(list)
    for pool in pools:
        found = [(pair, *next(results)) for pair in pairs.of(pool)]
        choices.append(choice := _best_of(pool, pairs.way(pool), found, higher_is_better))
        for note in choice.notes:
            noted[note].append(pool.row.id)
    warnings += [f"{note} ({counted_ids(ids)})" for note, ids in noted.items()]
    for old, new in renamed_columns(pools).items():
        warnings.append(f"The input's column {old!r} is called {new!r} in the output.")
    wins = Counter(choice.place for choice in choices if choice.place is not None)
    names = pools.systems or [str(place) for place in range(max(len(choice.scores) for choice in choices))]
    summary: RerankingSummary = {
        "rows": len(choices),
        "candidates": sum(len(choice.scores) for choice in choices),
        "pairs": len(pairs),
        "score": score,
        "higher_is_better": higher_is_better,
        "signature": signature,
        "against": dict(Counter(choice.against for choice in choices)),
        "chosen": {name: wins[place] for place, name in enumerate(names)},
        "warnings": warnings,
        "version": __version__,
    }
    return Reranking(pools, choices, summary)


def _best_of(
    pool: Pool,
    way: RankedAgainst,
    found: Sequence[tuple[CandidatePair, float, tuple[str, ...]]],
    higher_is_better: bool,
) -> BestCandidate:
    texts = pool.candidates
    if not texts:
        return BestCandidate(None, [], way, ("no candidates",))
    votes: list[list[float]] = [[] for _ in texts]
    for pair, value, _ in found:
        if math.isfinite(value):
            votes[pair.place] += [value] * pair.votes
    if way == "consensus":
        votes = [votes[texts.index(text)] for text in texts]
    # An exact sum, so that the order of the candidates cannot break a tie.
    scores = [math.fsum(values) / len(values) if values else None for values in votes]
    sign = 1 if higher_is_better else -1
    ranks = [
        (bool(text.strip()), -math.inf if value is None else sign * value)
        for text, value in zip(texts, scores, strict=True)
    ]
    best = ranks.index(max(ranks))
    notes = [note for *_, some in found for note in some]
    if scores[best] is None:
        notes.append("no scores to choose by: the first candidate that is not empty was taken")
    elif any(rank == ranks[best] and text != texts[best] for rank, text in zip(ranks, texts, strict=True)):
        notes.append("a tie between different texts: the first was taken")
    return BestCandidate(best, scores, way, tuple(dict.fromkeys(notes)))
