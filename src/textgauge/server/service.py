"""What each route does, with no HTTP. Every call blocks, in a thread of its request's own."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from textgauge.analysis.explanation import Explanation
from textgauge.analysis.filtering import DecisionCounts
from textgauge.analysis.policy import Policy
from textgauge.core.errors import InputError, choices
from textgauge.core.metric import Metric
from textgauge.core.rows import Row
from textgauge.jobs.explain import explain_prepared
from textgauge.jobs.filter.cascade import decide
from textgauge.jobs.rerank.choice import rerank_request
from textgauge.jobs.score.evaluation import score_prepared
from textgauge.rows import read_data
from textgauge.rows.candidate_pools import Pools, split_candidates, table_pools
from textgauge.rows.column_roles import requested_columns, values_decide_roles
from textgauge.rows.logs import LOG_KEYS
from textgauge.rows.origin import Origin
from textgauge.rows.records import RecordTable
from textgauge.rows.stream_records import Entry, EntryReader
from textgauge.scoring.scorer_set import require_named_apart
from textgauge.server import schemas
from textgauge.server.admission import CANDIDATES, COLUMN_NAMES, ServerLimits, Ticket, work_of
from textgauge.server.shared_scorers import SharedScorerSet

_REQUEST = "The request"
_Records = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class ServedMetrics:
    """The metrics and the policy that the server was started with."""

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
        """The metrics to load: those that a request may name, and the policy's."""
        gating = self.policy.every_metric if self.policy else ()
        return [*self.metrics, *(metric for metric in gating if metric not in self.metrics)]


class Service:
    """The jobs of one request, on the server's scorers."""

    def __init__(
        self, served: ServedMetrics, scorer_set: SharedScorerSet, ticket: Ticket, limits: ServerLimits
    ) -> None:
        self._served, self._scorer_set = served, scorer_set.until(ticket.left)
        self._ticket, self._limits = ticket, limits
        self._origin = Origin(_REQUEST, keep_reasoning=served.keep_reasoning)
        self._warnings_at_start = len(scorer_set.warnings)

    def score(self, body: bytes) -> dict[str, Any]:
        asked = schemas.ScoreRequest.parse(body, self._origin)
        labels, rows = self._labels(asked.metrics), self._rows(asked.rows, asked.fields)
        self._accept(rows)
        self._scorer_set.settle(rows, labels)
        result = score_prepared(_Rows(rows), self._scorer_set, labels, self._warnings)
        return {"rows": list(result.records()), "summary": result.summary}

    def explain(self, body: bytes) -> Explanation:
        asked = schemas.ExplainRequest.parse(body, self._origin)
        labels, (row,) = self._labels(asked.metrics), self._rows([asked.row], asked.fields)
        self._accept([row], explaining=True)
        self._scorer_set.settle([row], labels)
        return replace(explain_prepared(row, self._scorer_set, labels, self._scorer_set.alone), warnings=self._warnings)

    def rerank(self, body: bytes) -> dict[str, Any]:
        asked = schemas.RerankRequest.parse(body, self._origin)
        reranking = rerank_request(
            self._pools(asked.rows, asked.fields),
            self._served.metrics,
            self._scorer_set,
            score=asked.score,
            consensus=asked.consensus,
            most_pairs=CANDIDATES.most,
            admit=self._accept,
        )
        return {"rows": list(reranking.records()), "summary": reranking.summary}

    def gate(self, body: bytes) -> dict[str, Any]:
        policy, asked = self._served.policy, schemas.GateRequest.parse(body, self._origin)
        assert policy
        entries = self._entries(asked.rows, asked.fields)
        self._accept(entry.row for entry in entries if entry.row)
        decisions, counts = decide(policy, self._scorer_set, entries), DecisionCounts()
        counts.add(decisions)
        signatures = {metric.label: self._scorer_set.scorers[metric.label].signature for metric in policy.every_metric}
        return {"rows": [one.record() for one in decisions], "summary": counts.summary(signatures, self._warnings)}

    @property
    def _warnings(self) -> list[str]:
        return [*self._origin.warnings.values(), *self._scorer_set.warnings[self._warnings_at_start :]]

    def _labels(self, asked: Sequence[str] | None) -> list[str]:
        offered = self._served.labels
        for label in asked or ():
            if label not in offered:
                raise InputError(f"This server has no metric {label!r}. {choices(label, offered)}")
        return list(dict.fromkeys(asked or offered))

    def _entries(self, records: _Records, fields: Mapping[str, str], *, as_file: bool = False) -> list[Entry]:
        """Read each record alone, so that a bad one costs only itself.

        A lone `answer` is the candidate only with `as_file`. At a gate it may be the gold one of a row with no output.
        """
        names, reader = _column_names(records), EntryReader(self._origin, fields)
        if as_file:
            reader.settle(names)
        return [reader.of_record(record, f"row {number}") for number, record in enumerate(records, 1)]

    def _rows(self, records: _Records, fields: Mapping[str, str]) -> list[Row]:
        """The rows of a request that fails as a whole if any record is bad."""
        names = _column_names(records)
        if not fields and _read_alike(records, names):
            # A table is read a column at a time, and so several times as fast.
            table = {name: [record[name] for record in records] for name in names}
            with suppress(InputError):  # The message for a single record, below, suits a request better.
                data = read_data(table, keep_reasoning=self._served.keep_reasoning, name=_REQUEST)
                self._origin.warnings |= {warning: warning for warning in data.warnings}
                return list(data)
        entries = self._entries(records, fields, as_file=True)
        if unreadable := next((entry for entry in entries if not entry.row), None):
            raise InputError(unreadable.problem)
        return [entry.row for entry in entries if entry.row]

    def _pools(self, records: _Records, fields: Mapping[str, str]) -> Pools:
        table = RecordTable(_column_names(records), [(f"row {n}", record) for n, record in enumerate(records, 1)])
        named, others = split_candidates(fields)
        found = table_pools(table, named, requested_columns(others, self._origin), self._origin)
        pools = Pools(found, self._origin, columns=table.columns, unnamed=others)
        CANDIDATES.check(sum(len(pool.candidates) for pool in pools), "The request has")
        return pools

    def _accept(self, rows: Iterable[Row], *, explaining: bool = False) -> None:
        """Refuse rows that are too much work, and otherwise count them in the queue."""
        work = sum(map(work_of, rows))
        self._limits.scored_characters(explaining=explaining).check(work, "Scoring this request means reading")
        self._ticket.hold(work)


def _column_names(records: _Records) -> list[str]:
    names = list({name: None for record in records for name in record})
    COLUMN_NAMES.check(sum(map(len, names)), "The names of the rows' columns have")
    return names


def _read_alike(records: _Records, names: Sequence[str]) -> bool:
    """Whether the records, whose keys are `names`, give the same rows as one table that they would one by one."""
    same_keys = bool(names) and all(len(record) == len(names) for record in records)
    return same_keys and LOG_KEYS.isdisjoint(names) and not values_decide_roles(names, {})


class _Rows(list[Row]):
    """A request's rows, as a result holds them."""

    name = _REQUEST
    columns = ()
