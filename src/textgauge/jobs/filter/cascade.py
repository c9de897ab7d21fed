"""Decide rows stage by stage, so that a costly metric sees only the rows that cheaper ones left open."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.filtering import INPUT_STAGE, TRUNCATED_STAGE, Decision, DecisionKind
from textgauge.analysis.policy import Policy, Rule
from textgauge.core.metric import Metric, Outcome
from textgauge.core.rows import Row
from textgauge.rows.logs.record import status_of
from textgauge.rows.stream_records import Entry
from textgauge.scoring.scorer_set import ScorerSet, is_outdated
from textgauge.storage.chunks import Chunk

ROWS_TO_SETTLE_BY = 10_000
"""How many rows are read ahead, where that is possible, to see what the metrics should compare with."""
_STOP_COLUMNS = ("finish_reason", "stop_reason", "done_reason")


def decide(policy: Policy, scorer_set: ScorerSet, entries: Sequence[Entry]) -> list[Decision]:
    """Decide each entry, in order. `scorer_set` holds the policy's `every_metric`, and may hold others."""
    labels = [metric.label for metric in policy.every_metric]
    scorer_set.settle(usable_rows(entries), labels)
    metrics = [scorer_set.scorers[label].metric for label in labels]
    names = [name for metric in metrics for name in metric.score_names]
    pending = [_Pending(entry, dict.fromkeys(names)) for entry in entries]
    open_rows = [one for one in pending if not one.entry.problem]

    for metric in sorted(metrics[: len(policy.metrics)], key=lambda metric: metric.cost):
        accept = [rule for rule in policy.accept if rule.score in metric.score_names]
        reject = [rule for rule in policy.reject if rule.score in metric.score_names]
        prerequisites = policy.prerequisites(metric)
        # A row that cannot be accepted any more needs only the metrics that could still reject it.
        every_row = reject or (prerequisites and policy.llm)
        due = [one for one in open_rows if every_row or (policy.accept and not one.missed and not one.unscored)]
        _score(scorer_set, metric, due)
        for one in due:
            one.apply(accept, reject, prerequisites)
        open_rows = [one for one in open_rows if not one.verdict]

    for one in open_rows:
        one.conclude(policy.accept)
    if policy.llm:
        doubtful = [one for one in open_rows if one.verdict == "undecided" and one.may_escalate]
        _escalate(scorer_set, metrics[-1], doubtful)
    return [one.decision() for one in pending]


def usable_rows(entries: Iterable[Entry]) -> Iterator[Row]:
    """Give the rows that could pass: not the records that cannot be read, nor the requests that failed."""
    return (entry.row for entry in entries if entry.row and not entry.problem)


def signatures_of(scorer_set: ScorerSet) -> dict[str, str]:
    """Return each metric's signature by its label."""
    return {metric.label: signature for metric, signature in scorer_set.signatures.items()}


def are_revisions(then: Sequence[str], now: Sequence[str]) -> bool:
    """Whether two lists of a policy's signatures differ only because textgauge has changed some of its metrics."""
    return len(then) == len(now) and all(a == b or is_outdated(a, b) for a, b in zip(then, now, strict=True))


@dataclass
class _Pending:
    """A row on its way through the stages."""

    entry: Entry
    scores: dict[str, float | None]
    notes: dict[str, None] = field(default_factory=dict)
    stage: str = INPUT_STAGE
    missed: list[Rule] = field(default_factory=list)
    """The accept lines that it has failed."""
    unmet: list[Rule] = field(default_factory=list)
    """The prerequisites that it has failed, which an LLM cannot overrule."""
    unscored: list[str] = field(default_factory=list)
    """The cause from each metric that could not score it."""
    verdict: DecisionKind | None = None
    reason: str = ""
    escalated: bool = False

    @property
    def may_escalate(self) -> bool:
        return not (self.unscored or self.unmet or self.stage == TRUNCATED_STAGE)

    def apply(self, accept: Sequence[Rule], reject: Sequence[Rule], prerequisites: Sequence[Rule]) -> None:
        """Hold the scores of the metric that has just run against that metric's lines."""
        self.unmet += [rule for rule in prerequisites if not rule.holds(self.scores[rule.score])]
        self.missed += [rule for rule in accept if not rule.holds(self.scores[rule.score])]
        if met := [rule for rule in reject if rule.holds(self.scores[rule.score])]:
            self.verdict, self.reason = "reject", self._reason_for("rejects", met)

    def conclude(self, accept: Sequence[Rule]) -> None:
        """Give the verdict on a row that no metric rejected, after the last of them."""
        if self.entry.row and (cause := _why_unfinished(self.entry.row)):
            self.verdict, self.stage = "undecided", TRUNCATED_STAGE
            self.reason = f"{cause}, and only a finished answer is accepted"
        elif self.unscored:
            self.verdict, self.reason = "undecided", "; ".join(self.unscored)
        elif self.unmet or self.missed or not accept:
            self.verdict = "undecided"
            self.reason = self._reason_for("accepts only", self.unmet + self.missed) or "the policy has no accept line"
        else:
            self.verdict, self.reason = "accept", self._reason_for("accepts", accept)

    def decision(self) -> Decision:
        entry = self.entry
        return Decision(
            id=entry.row.id if entry.row else str(entry.number),
            decision=self.verdict or "undecided",
            stage=self.stage,
            reason=self.reason or entry.problem,
            scores=self.scores,
            notes=tuple(self.notes),
            escalated=self.escalated,
            unscored=self.verdict == "undecided" and bool(self.unscored),
            row=entry.record,
        )

    def _reason_for(self, words: str, rules: Sequence[Rule]) -> str:
        return "; ".join(f"{r.score} is {_shown(self.scores[r.score], r)}, and the policy {words} {r}" for r in rules)


def _why_unfinished(row: Row) -> str | None:
    """Say why an answer is unfinished, if its log's `status`, a provider's reason for stopping or its text shows it."""
    reasons = (row.columns[name] for name in _STOP_COLUMNS if name in row.columns)
    if row.columns.get("status") == "truncated" or "truncated" in map(status_of, reasons):
        return "a limit cut the answer off, as its log says"
    if row.original and row.original[0] and not row.candidate:
        return "the output is reasoning with no answer after it"
    return None


def _shown(score: float | None, rule: Rule) -> str:
    """Write a score in four digits, unless rounding would carry it across the rule's limit."""
    if score is None:
        return "absent"
    short = f"{score:.4g}"
    return short if rule.holds(float(short)) == rule.holds(score) else repr(score)


def _score(scorer_set: ScorerSet, metric: Metric, pending: Sequence[_Pending]) -> Sequence[Outcome]:
    """Score these rows by one metric, and note the scores in each."""
    if not pending:
        return []
    rows: list[Row] = [one.entry.row for one in pending if one.entry.row]
    chunk = scorer_set.score(rows, [metric.label])
    outcomes = chunk.outcomes[metric.label]
    required = [name for name, score in zip(metric.score_names, metric.scores, strict=True) if not score.optional]
    for one, outcome, scores in zip(pending, outcomes, _row_scores(metric, chunk), strict=True):
        one.stage = metric.label
        one.scores |= scores
        one.notes |= dict.fromkeys(outcome.notes)
        if any(scores[name] is None for name in required):
            causes = [note for note in outcome.notes if "unscored" in note]
            one.unscored += causes or [f"{metric.label}: unscored"]
    return outcomes


def _row_scores(metric: Metric, chunk: Chunk) -> Iterator[dict[str, float | None]]:
    values = Accumulator({metric: ""}, len(chunk.rows), ()).add(chunk)
    for scores in zip(*(column.tolist() for column in values.values()), strict=True):
        yield {name: score if math.isfinite(score) else None for name, score in zip(values, scores, strict=True)}


def _escalate(scorer_set: ScorerSet, llm: Metric, pending: Sequence[_Pending]) -> None:
    for one, outcome in zip(pending, _score(scorer_set, llm, pending), strict=True):
        one.escalated = True
        if (score := one.scores[llm.score_names[0]]) is None:
            one.reason = "; ".join([*one.unscored, one.reason])
        else:
            one.verdict = "accept" if score >= 0.5 else "reject"
            said = outcome.details().get("reason") if outcome.details else None
            one.reason = str(said or "; ".join(outcome.notes) or "the LLM gave no reason")
