"""Decide rows stage by stage, so that a costly metric sees only the rows that cheaper ones left open."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.filtering import INPUT_STAGE, Decision
from textgauge.core.metric import Metric, Outcome
from textgauge.core.rows import Row
from textgauge.core.version import __version__
from textgauge.jobs.filter.policy import Policy, Rule
from textgauge.rows.stream_records import Entry
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.chunks import Chunk

Verdict = Literal["accept", "reject", "undecided"]


def decide(policy: Policy, scorer_set: ScorerSet, entries: Sequence[Entry]) -> list[Decision]:
    """A decision for each entry, in order. `panel` holds the policy's `every_metric`, and may hold others."""
    labels = [metric.label for metric in policy.every_metric]
    scorer_set.settle((entry.row for entry in entries if entry.row and not entry.problem), labels)
    metrics = [scorer_set.scorers[label].metric for label in labels]
    names = [name for metric in metrics for name in metric.score_names]
    cases = [_Case(entry, dict.fromkeys(names)) for entry in entries]
    live = [case for case in cases if not case.entry.problem]

    for metric in sorted(metrics[: len(policy.metrics)], key=lambda metric: metric.cost):
        accept, reject = (
            [r for r in rules if r.score in metric.score_names] for rules in (policy.accept, policy.reject)
        )
        prerequisites = policy.prerequisites(metric)
        # A row that cannot be accepted any more needs only the metrics that could still reject it.
        every_row = reject or (prerequisites and policy.llm)
        due = [case for case in live if every_row or (policy.accept and not case.missed and not case.unscored)]
        _run(scorer_set, metric, due)
        for case in due:
            case.weigh(accept, reject, prerequisites)
        live = [case for case in live if not case.verdict]

    for case in live:
        case.conclude(policy.accept)
    if policy.llm:
        doubtful = [case for case in live if case.verdict == "undecided" and not (case.unscored or case.unmet)]
        _escalate(scorer_set, metrics[-1], doubtful)
    return [case.decision() for case in cases]


def provenance(scorer_set: ScorerSet) -> dict[str, Any]:
    """The `signatures` and `version` of a cascade's summary, and its `usage` where an LLM was called."""
    signatures = {metric.label: signature for metric, signature in scorer_set.signatures.items()}
    return {"signatures": signatures, "version": __version__} | (
        {"usage": scorer_set.usage} if scorer_set.usage else {}
    )


class Counts:
    """The running totals behind a cascade's summary."""

    def __init__(self, totals: Mapping[str, int] | None = None) -> None:
        self.totals = Counter(totals or {})
        """Flat, so that it can be stored and added to."""

    def add(self, decisions: Sequence[Decision]) -> None:
        for one in decisions:
            self.totals.update(["rows", one.decision, f"{one.decision}:{one.stage}"])
            self.totals["escalated"] += one.escalated
            self.totals["local"] += not one.escalated and one.decision != "undecided"
            self.totals["unscored"] += one.unscored

    def summary(self) -> dict[str, Any]:
        """`calls_saved` is the rows that metrics settled, each of which an LLM alone would have had to judge."""
        totals, verdicts = self.totals, ("accept", "reject", "undecided")
        stages: dict[str, dict[str, int]] = {}
        for key, rows in totals.items():
            verdict, _, stage = key.partition(":")
            if stage:
                stages.setdefault(stage, dict.fromkeys(verdicts, 0))[verdict] = rows
        return {
            "rows": totals["rows"],
            **{verdict: totals[verdict] for verdict in verdicts},
            "stages": stages,
            "escalated": totals["escalated"],
            "share_escalated": totals["escalated"] / totals["rows"] if totals["rows"] else 0.0,
            "calls_saved": totals["local"],
        }


@dataclass
class _Case:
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
    """Why, for each metric that could not score it."""
    verdict: Verdict | None = None
    reason: str = ""
    escalated: bool = False

    def weigh(self, accept: Sequence[Rule], reject: Sequence[Rule], prerequisites: Sequence[Rule]) -> None:
        self.unmet += [rule for rule in prerequisites if not rule.holds(self.scores[rule.score])]
        self.missed += [rule for rule in accept if not rule.holds(self.scores[rule.score])]
        if met := [rule for rule in reject if rule.holds(self.scores[rule.score])]:
            self.verdict, self.reason = "reject", self._against("rejects", met)

    def conclude(self, accept: Sequence[Rule]) -> None:
        """After the last metric, for a row that none rejected."""
        if self.unscored:
            self.verdict, self.reason = "undecided", "; ".join(self.unscored)
        elif self.unmet or self.missed or not accept:
            self.verdict = "undecided"
            self.reason = self._against("accepts only", self.unmet + self.missed) or "the policy has no accept line"
        else:
            self.verdict, self.reason = "accept", self._against("accepts", accept)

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

    def _against(self, words: str, rules: Sequence[Rule]) -> str:
        return "; ".join(f"{r.score} is {_shown(self.scores[r.score], r)}, and the policy {words} {r}" for r in rules)


def _shown(score: float | None, rule: Rule) -> str:
    """In four digits, unless rounding would carry it across the rule's limit."""
    short = f"{score:.4g}"
    return short if rule.holds(float(short)) == rule.holds(score) else repr(score)


def _run(scorer_set: ScorerSet, metric: Metric, cases: Sequence[_Case]) -> Sequence[Outcome]:
    if not cases:
        return []
    rows: list[Row] = [case.entry.row for case in cases if case.entry.row]
    chunk = scorer_set.score(rows, [metric.label])
    outcomes = chunk.outcomes[metric.label]
    for case, outcome, scores in zip(cases, outcomes, _scores(metric, chunk), strict=True):
        case.stage = metric.label
        case.scores |= scores
        case.notes |= dict.fromkeys(outcome.notes)
        if None in scores.values():
            causes = [note for note in outcome.notes if "unscored" in note]
            case.unscored += causes or [f"{metric.label}: unscored"]
    return outcomes


def _scores(metric: Metric, chunk: Chunk) -> Iterator[dict[str, float | None]]:
    values = Accumulator({metric: ""}, len(chunk.rows), ()).add(chunk)
    for scores in zip(*(column.tolist() for column in values.values()), strict=True):
        yield {name: score if math.isfinite(score) else None for name, score in zip(values, scores, strict=True)}


def _escalate(scorer_set: ScorerSet, llm: Metric, cases: Sequence[_Case]) -> None:
    for case, outcome in zip(cases, _run(scorer_set, llm, cases), strict=True):
        case.escalated = True
        if (score := case.scores[llm.score_names[0]]) is None:
            case.reason = "; ".join([*case.unscored, case.reason])
        else:
            case.verdict = "accept" if score >= 0.5 else "reject"
            said = outcome.details().get("reason") if outcome.details else None
            case.reason = str(said or "; ".join(outcome.notes) or "the LLM gave no reason")
