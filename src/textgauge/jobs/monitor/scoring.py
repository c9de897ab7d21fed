"""Every watched value of a row: the metrics' scores, the policy's decision, and whether it could be read and scored."""

import random
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.monitoring import ACCEPTED, FAULTS, UNREADABLE, UNSCORED
from textgauge.analysis.policy import Policy
from textgauge.core.errors import InputError, ModelError, SettingsError
from textgauge.core.metric import Floats, Metric, Outcome
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import format_spec, parse_spec, split_items
from textgauge.core.spelling import option
from textgauge.jobs.filter.cascade import are_revisions, decide
from textgauge.jobs.load_run import load_run
from textgauge.jobs.monitor.baseline import Baseline
from textgauge.jobs.monitor.drift import Drift, DriftScorer
from textgauge.jobs.monitor.windows import LoggedRow
from textgauge.metrics.column import Column
from textgauge.rows.stream_records import Entry
from textgauge.scoring.scorer_set import ScorerSet, is_outdated
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk

ROWS_AT_ONCE = 128
# Squares of larger numbers overflow.
_LARGEST = 1e100
_MOST_SHARE_UNANSWERED = 0.1
_BUDGET_SPENT = "the policy's max_calls is spent. Raise it, or start the monitor again."


class WatchedMetrics:
    """The prepared metrics and policy of a monitor. They close with `stack`."""

    def __init__(
        self,
        metrics: Sequence[Metric],
        policy: Policy | None,
        baseline: Baseline,
        runtime: Runtime,
        cache: ResultCache | None,
        stack: ExitStack,
    ) -> None:
        own_scores = {*FAULTS, ACCEPTED} if policy else set(FAULTS)
        if taken := own_scores.intersection(metric.label for metric in metrics):
            raise SettingsError(f"The monitor has its own score {min(taken)}. Give that metric another name=.")
        self._baseline = baseline
        self._scorer_set = stack.enter_context(ScorerSet(metrics, runtime, baseline, cache))
        self.chunk_characters, self.warnings = self._scorer_set.chunk_characters, list(self._scorer_set.warnings)
        self.drift = next((s for s in self._scorer_set.scorers.values() if isinstance(s, DriftScorer)), None)
        self._watched = dict(self._scorer_set.signatures)
        """The signatures of all that is watched, except the faults."""
        self._policy = None
        if policy:
            self._policy = stack.enter_context(_PolicyScorers(policy, runtime, cache))
            self.warnings += self._policy.warnings
            lines = {"accept": tuple(map(str, policy.accept)), "reject": tuple(map(str, policy.reject))}
            judges = tuple(map(_comparable, self._policy.signatures.values()))
            self._watched[Column(name=ACCEPTED)] = format_spec(ACCEPTED, lines | {"metrics": judges})
        self.signatures = self._watched | {Column(name=name, lower_is_better=True): name for name in FAULTS}

    def score(self, rows: Sequence[LoggedRow]) -> tuple[Chunk, dict[str, Floats]]:
        """Return the chunk to store, and each score's values. A record that cannot be read has only `unreadable`."""
        entries = [logged.entry for logged in rows]
        readable = [entry.row for entry in entries if entry.row]
        found = self._scorer_set.score(readable)
        outcomes = dict(found.outcomes)
        if self._policy:
            outcomes[ACCEPTED] = self._policy.acceptance([entry for entry in entries if entry.row], self._known(found))
        unscored = self._unscored(_values(self._watched, Chunk(readable, outcomes))).tolist() if readable else []
        outcomes[UNSCORED] = [Outcome((share,)) for share in unscored]
        for label, some in outcomes.items():
            remaining = iter(some)
            outcomes[label] = [next(remaining) if entry.row else Outcome(None) for entry in entries]
        outcomes[UNREADABLE] = [Outcome((0.0,)) if e.row else Outcome((1.0,), (e.problem,)) for e in entries]
        chunk = Chunk([logged.row for logged in rows], outcomes)
        return chunk, _values(self.signatures, chunk)

    def of_baseline(self, labels: Collection[str]) -> dict[str, Floats]:
        """Return each baseline row's value of those metrics, or NaN. What is not stored is scored, on the sample."""
        baseline = self._baseline
        names = definitions(metric for metric in self.signatures if metric.label in labels)
        values = {name: np.full(baseline.size, np.nan) for name in names}
        stored = {label: text for label, text in baseline.signatures.items() if label not in baseline.outdated}
        ours = {metric: text for metric, text in self._scorer_set.signatures.items() if metric.label in labels}
        fresh = {m: text for m, text in ours.items() if _comparable(stored.get(m.label, "")) != _comparable(text)}
        if kept := [name for metric in ours if metric not in fresh for name in metric.score_names]:
            run = load_run(baseline.path)
            values |= _finite({name: run[name] for name in kept})
        tried = self._score_sample(fresh, values) if fresh or ACCEPTED in values else slice(None)
        if UNSCORED in values:
            values[UNSCORED][tried] = self._unscored({name: column[tried] for name, column in values.items()})
            values[UNREADABLE][:] = 0
        for name, (_, _, score) in names.items():
            if not np.isnan(values[name]).all():
                continue
            if not score.optional:
                remedy = f"another {option('policy')}" if name == ACCEPTED else f"name others with {option('metrics')}"
                raise InputError(
                    f"No row of the baseline {baseline.path} has a score of {name}. Give a baseline with the fields "
                    f"that it needs, or {remedy}."
                )
            # The logs' values are stored all the same, but have nothing to be held against.
            del values[name]
        return values

    def described(self) -> dict[str, dict[str, Any]]:
        """Return the metrics' entries for the store's manifest, in the form that a run's has."""
        return {m.label: {"signature": text, "scores": m.score_names} for m, text in self.signatures.items()}

    def revised_since(self, stored: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """Name the metrics that textgauge has changed since a manifest had them, and refuse any other difference."""
        described = self.described()
        then = {label: _comparable(about["signature"]) for label, about in stored.items()}
        now = {label: _comparable(about["signature"]) for label, about in described.items()}
        differing = [label for label in then | now if then.get(label) != now.get(label)]

        def is_revision(label: str) -> bool:
            if label not in then or label not in now or set(stored[label]["scores"]) - set(described[label]["scores"]):
                return False
            # The store may have begun with the baseline's own metric, which has since been replaced.
            if label in self._baseline.replaced and _comparable(self._baseline.signatures[label]) == then[label]:
                return True
            return _is_revised(then[label], now[label])

        if not all(map(is_revision, differing)):
            lines = [f"\n  then {label}: {then[label]}" for label in differing if label in then]
            lines += [f"\n  now  {label}: {now[label]}" for label in differing if label in now]
            raise SettingsError(
                f"The store watches other scores than these. Give {option('metrics')} and {option('policy')} as when "
                f"it began, or start a new {option('store')}.{''.join(lines)}"
            )
        return differing

    def _score_sample(self, fresh: Mapping[Metric, str], values: Mapping[str, Floats]) -> list[int]:
        """Fill in `values`, and give the places of the rows that every metric has tried."""
        sample, tried = self._baseline.sample, []
        # In no order, so that the rows within an LLM's budget are a fair draw.
        places = random.Random(0).sample(sorted(sample), len(sample))
        policy = self._policy if ACCEPTED in values else None
        for start in range(0, len(places), ROWS_AT_ONCE):
            some = places[start : start + ROWS_AT_ONCE]
            chunk = self._scorer_set.score([sample[place] for place in some], [metric.label for metric in fresh])
            if fresh:
                for name, column in _values(fresh, chunk).items():
                    values[name][some] = column
            if policy:
                some = some[: policy.room_for_baseline()]
                outcomes = policy.acceptance([Entry(0, {}, sample[place]) for place in some], self._known(chunk))
                values[ACCEPTED][some] = [one.statistics[0] if one.statistics else np.nan for one in outcomes]
            tried += some
        if policy:
            policy.require_answers()
        return tried

    def _unscored(self, values: Mapping[str, Floats]) -> Floats:
        """Return 1 for each row that lacks a score which is not optional, and 0 for the others."""
        required = [values[name] for name, (_, _, score) in definitions(self._watched).items() if not score.optional]
        return np.asarray(~np.isfinite(required).all(axis=0), np.float64)

    def _known(self, chunk: Chunk) -> dict[str, Sequence[Outcome]]:
        return {self._scorer_set.scorers[label].signature: outcomes for label, outcomes in chunk.outcomes.items()}


class _PolicyScorers(ScorerSet):
    """A policy's metrics, which reuse the outcomes of any that the monitor also watches."""

    def __init__(self, policy: Policy, runtime: Runtime, cache: ResultCache | None) -> None:
        super().__init__(policy.every_metric, runtime, cache=cache)
        self.warnings += policy.warnings
        self._policy = policy
        self._known: Mapping[str, Mapping[int, Outcome]] = {}
        """The outcomes to reuse, by signature and by the row's `id()`."""
        self._escalated, self._unanswered, self._last_failure = 0, 0, ""

    def acceptance(self, entries: Sequence[Entry], known: Mapping[str, Sequence[Outcome]]) -> list[Outcome]:
        """Score 1 for a row that the policy accepts and 0 for any other, unless a metric could not score it.

        `known` has, by signature, the outcomes that these entries' rows have already.
        """
        rows = [id(entry.row) for entry in entries]
        self._known = {signature: dict(zip(rows, some, strict=False)) for signature, some in known.items()}
        outcomes = []
        if not self._is_spent():
            for one in decide(self._policy, self, entries):
                self._escalated += one.escalated
                if one.escalated and one.unscored:
                    self._unanswered, self._last_failure = self._unanswered + 1, one.reason
                notes = () if one.accepted else (f"{one.decision}: {one.reason}",)
                outcomes.append(Outcome(None if one.unscored else (float(one.accepted),), notes))
        # The share among the easy rows alone would look like a change in the outputs.
        return [Outcome(None, (_BUDGET_SPENT,))] * len(rows) if self._is_spent() else outcomes

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        outcomes: dict[str, Sequence[Outcome]] = {}
        for label in self.scorers if only is None else only:
            known = self._known.get(self.scorers[label].signature)
            outcomes |= {label: [known[id(row)] for row in rows]} if known else super().score(rows, [label]).outcomes
        return Chunk(rows, outcomes)

    def room_for_baseline(self) -> int:
        """How many more rows fit in half of `max_calls`, even if all go to the LLM. The other half is for the logs."""
        budget = self._policy.max_calls
        return sys.maxsize if budget is None else max(0, (budget + 1) // 2 - self._calls())

    def require_answers(self) -> None:
        """Refuse a baseline that lacks its doubtful rows. It would have the wrong share accepted, for good."""
        if self._unanswered > _MOST_SHARE_UNANSWERED * self._escalated:
            raise ModelError(
                f"The policy's LLM gave no verdict on {self._unanswered:,} of the {self._escalated:,} rows of the "
                f"baseline that it was sent. The last: {self._last_failure}. Check the endpoint, then try again."
            )

    def _calls(self) -> int:
        return self.usage[self._policy.llm.label]["calls"] if self._policy.llm else 0

    def _is_spent(self) -> bool:
        budget = self._policy.max_calls
        return self._unanswered > 0 and budget is not None and self._calls() >= budget


def _comparable(signature: str) -> str:
    """Take the precision out of a signature, since it may differ as it does between runs."""
    kind, settings = parse_spec(signature)
    return format_spec(kind, {key: value for key, value in settings.items() if key != "precision"})


def policy_signatures(accepted: str) -> list[str]:
    """Read the signatures of a policy's metrics from the signature of the share that it accepts."""
    return split_items(parse_spec(accepted)[1].get("metrics", ""))


def _is_revised(then: str, now: str) -> bool:
    """Whether two signatures that differ do so because textgauge has changed a metric."""
    if parse_spec(then)[0] != ACCEPTED:
        return parse_spec(then)[0] != Drift.kind and is_outdated(then, now)
    same_lines = all(parse_spec(then)[1].get(key) == parse_spec(now)[1].get(key) for key in ("accept", "reject"))
    return same_lines and are_revisions(policy_signatures(then), policy_signatures(now))


def _values(signatures: Mapping[Metric, str], chunk: Chunk) -> dict[str, Floats]:
    return _finite(Accumulator(signatures, len(chunk.rows), ()).add(chunk))


def _finite(values: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: np.where(np.isfinite(v), v.clip(-_LARGEST, _LARGEST), np.nan) for name, v in values.items()}
