"""What each route does, with no HTTP. Every call blocks, in a thread of its request's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.primary_score import named_score
from textgauge.core.errors import InputError, choices
from textgauge.core.metric import Metric
from textgauge.core.rows import Row
from textgauge.core.version import __version__
from textgauge.jobs.explain.job import Explained, explain_prepared
from textgauge.jobs.filter.cascade import Counts, decide
from textgauge.jobs.filter.policy import Policy
from textgauge.jobs.rerank.choice import rerank_prepared
from textgauge.jobs.rerank.trials import Trials
from textgauge.rows.candidate_pools import Pools, table_pools
from textgauge.rows.origin import Origin, Table
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.scoring.scorer_set import require_named_apart
from textgauge.server import schemas as shapes
from textgauge.server.bodies import column_names, for_clients, parse
from textgauge.server.limits import MOST_COMPARISONS, MOST_EXPLAINED_CHARACTERS, Ticket, work_of
from textgauge.server.shared_scorers import SharedScorerSet

_REQUEST = "The request"


@dataclass(frozen=True)
class Offer:
    """What the server was started with."""

    metrics: Sequence[Metric]
    """Those that a request may name."""
    policy: Policy | None = None
    keep_reasoning: bool = False

    def __post_init__(self) -> None:
        require_named_apart(self.every_metric)

    @property
    def labels(self) -> list[str]:
        return [metric.label for metric in self.metrics]

    @property
    def every_metric(self) -> list[Metric]:
        gating = self.policy.every_metric if self.policy else ()
        return [*self.metrics, *(metric for metric in gating if metric not in self.metrics)]


class Service:
    """One request's use of the panel."""

    def __init__(self, offer: Offer, scorer_set: SharedScorerSet, ticket: Ticket, most_characters: int) -> None:
        self._offer, self._panel = offer, scorer_set.until(ticket.left)
        self._ticket, self._most_characters = ticket, most_characters
        self._origin = Origin(_REQUEST, keep_reasoning=offer.keep_reasoning)
        self._told_at_start = len(scorer_set.warnings)

    def score(self, body: bytes) -> dict[str, Any]:
        asked = parse(body, shapes.ScoreRequest, self._origin)
        labels, rows = self._labels(asked.metrics), self._rows(asked.rows)
        self._take_on(rows, self._most_characters)
        self._panel.settle(rows, labels)
        tally = Accumulator(self._signatures(labels), len(rows), ())
        tally.add(self._panel.score(rows, labels))
        result = tally.result(_Rows(rows), [*self._warnings, *tally.counted_notes()])
        return {"rows": list(result.records()), "summary": result.summary}

    def explain(self, body: bytes) -> Explained:
        asked = parse(body, shapes.ExplainRequest, self._origin)
        labels, (row,) = self._labels(asked.metrics), self._rows([asked.row])
        self._take_on([row], min(MOST_EXPLAINED_CHARACTERS, self._most_characters))
        self._panel.settle([row], labels)
        return replace(explain_prepared(row, self._panel, labels, self._panel.alone), warnings=self._warnings)

    def rerank(self, body: bytes) -> dict[str, Any]:
        asked = parse(body, shapes.RerankRequest, self._origin)
        metrics = [m if len(m.choices()) > 1 else self._panel.scorers[m.label].metric for m in self._offer.metrics]
        score = named_score(metrics[0].label if asked.score is None else asked.score, metrics, "The key score")
        metric = next(metric for metric in metrics if score in metric.score_names)
        table = Table(column_names(asked.rows), [(f"row {n}", record) for n, record in enumerate(asked.rows, 1)])
        pools = Pools(table_pools(table, None, {}, self._origin), self._origin, columns=table.columns, unnamed=())
        if (count := sum(len(pool.candidates) for pool in pools)) > MOST_COMPARISONS:
            raise self._origin.error(
                f"there are {count:,} candidates, and the limit is {MOST_COMPARISONS:,}. Send fewer rows at a time."
            )
        trials = Trials(pools, metric, consensus=asked.consensus, most_pairs=MOST_COMPARISONS)
        self._take_on(trials, self._most_characters)
        self._panel.settle(trials, [metric.label])
        reranking = rerank_prepared(trials, score, self._panel)
        return {"rows": list(reranking.records()), "summary": reranking.summary}

    def gate(self, body: bytes) -> dict[str, Any]:
        assert self._offer.policy
        entries = self._entries(parse(body, shapes.GateRequest, self._origin).rows)
        self._take_on((entry.row for entry in entries if entry.row), self._most_characters)
        decisions, counts = decide(self._offer.policy, self._panel, entries), Counts()
        counts.add(decisions)
        labels = [metric.label for metric in self._offer.policy.every_metric]
        signatures = dict(zip(labels, self._signatures(labels).values(), strict=True))
        summary = counts.summary() | {"signatures": signatures, "warnings": self._warnings, "version": __version__}
        return {"rows": [decision.record() for decision in decisions], "summary": summary}

    @property
    def _warnings(self) -> list[str]:
        return [*map(for_clients, self._origin.warnings.values()), *self._panel.warnings[self._told_at_start :]]

    def _signatures(self, labels: Sequence[str]) -> dict[Metric, str]:
        known = {metric.label: (metric, signature) for metric, signature in self._panel.signatures.items()}
        return dict(known[label] for label in labels)

    def _labels(self, asked: Sequence[str] | None) -> list[str]:
        offered = self._offer.labels
        for label in asked or ():
            if label not in offered:
                raise InputError(f"This server has no metric {label!r}. {choices(label, offered)}")
        return list(dict.fromkeys(asked or offered))

    def _entries(self, records: Sequence[Mapping[str, Any]], *, as_file: bool = False) -> list[Entry]:
        """Only `as_file` is a lone `answer` the candidate. At a gate it may be the gold one of a row with no output."""
        names, reader = column_names(records), EntryReader(self._origin)
        if as_file:
            reader.settle(names)
        entries = [reader.of_record(record, f"row {number}") for number, record in enumerate(records, 1)]
        return [entry if entry.row else replace(entry, problem=for_clients(entry.problem)) for entry in entries]

    def _rows(self, records: Sequence[Mapping[str, Any]]) -> list[Row]:
        entries = self._entries(records, as_file=True)
        for entry in entries:
            if not entry.row:
                raise InputError(entry.problem)
        return [entry.row for entry in entries if entry.row]

    def _take_on(self, rows: Iterable[Row], most: int) -> None:
        if (work := sum(map(work_of, rows))) > most:
            raise self._origin.error(
                f"its comparisons hold {work:,} characters, and the limit is {most:,}. Send fewer or shorter texts."
            )
        self._ticket.hold(work)


class _Rows(list[Row]):
    name = _REQUEST
    columns = ()
