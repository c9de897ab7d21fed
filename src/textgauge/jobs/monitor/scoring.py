"""Every watched value of a row: the metrics' scores, the policy's decision, and whether it could be read and scored."""

import random
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from textgauge.analysis.accumulator import Accumulator
from textgauge.analysis.monitoring import ACCEPTED, FAULTS, UNREADABLE, UNSCORED
from textgauge.analysis.policy import Policy
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Floats, Metric, Outcome
from textgauge.core.result import definitions
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import format_spec, parse_spec, split_items
from textgauge.core.spelling import option
from textgauge.jobs.monitor.acceptance import PolicyScorers
from textgauge.jobs.monitor.baseline import Baseline
from textgauge.jobs.monitor.drift import Drift, DriftScorer
from textgauge.jobs.score.loading import load_run
from textgauge.metrics.column import Column
from textgauge.rows.stream_records import Entry
from textgauge.scoring.scorer_set import ScorerSet, is_outdated
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk

_ROWS_AT_ONCE = 128
# Squares of larger numbers overflow.
_LARGEST = 1e100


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
        own = [Column(name=ACCEPTED)] if policy else []
        own += [Column(name=name, lower_is_better=True) for name in FAULTS]
        if taken := {metric.label for metric in metrics} & {metric.label for metric in own}:
            raise SettingsError(f"The monitor has its own score {min(taken)}. Give that metric another name=.")
        self._baseline = baseline
        self._scorer_set = stack.enter_context(ScorerSet(metrics, runtime, baseline, cache))
        self._policy_scorers = stack.enter_context(PolicyScorers(policy, runtime, cache)) if policy else None
        self.chunk_characters = self._scorer_set.chunk_characters
        self.warnings = [*self._scorer_set.warnings, *(self._policy_scorers.warnings if self._policy_scorers else ())]
        self._watched = dict(self._scorer_set.signatures)
        """All but the faults."""
        if policy and self._policy_scorers:
            lines = {"accept": tuple(map(str, policy.accept)), "reject": tuple(map(str, policy.reject))}
            judges = tuple(map(comparable, self._policy_scorers.signatures.values()))
            self._watched[own[0]] = format_spec(ACCEPTED, lines | {"metrics": judges})
        self.signatures = self._watched | {metric: metric.label for metric in own if metric.label in FAULTS}
        self.drift = next((s for s in self._scorer_set.scorers.values() if isinstance(s, DriftScorer)), None)

    def score(self, entries: Sequence[Entry], rows: Sequence[Row]) -> tuple[Chunk, dict[str, Floats]]:
        """`rows` are those to store, and have a stand-in for each entry that is no row."""
        readable = [entry.row for entry in entries if entry.row]
        found = self._scorer_set.score(readable)
        outcomes = dict(found.outcomes)
        if self._policy_scorers:
            outcomes[ACCEPTED] = self._policy_scorers.outcomes(
                [entry for entry in entries if entry.row], self._known(found)
            )
        unscored = self._unscored(_values(self._watched, Chunk(readable, outcomes))).tolist() if readable else []
        outcomes[UNSCORED] = [Outcome((share,)) for share in unscored]
        every = {}
        for label, some in outcomes.items():
            each = iter(some)
            every[label] = [next(each) if entry.row else Outcome(None) for entry in entries]
        every[UNREADABLE] = [Outcome((0.0,)) if e.row else Outcome((1.0,), (e.problem,)) for e in entries]
        chunk = Chunk(rows, every)
        return chunk, _values(self.signatures, chunk)

    def of_baseline(self, labels: Collection[str]) -> dict[str, Floats]:
        """For those metrics, each row's value or NaN. What the baseline has not stored is scored now, on its sample."""
        baseline = self._baseline
        ours = {metric: text for metric, text in self._scorer_set.signatures.items() if metric.label in labels}
        stored = {label: text for label, text in baseline.signatures.items() if label not in baseline.outdated}
        fresh = {m: text for m, text in ours.items() if comparable(stored.get(m.label, "")) != comparable(text)}
        kept = [metric for metric in ours if metric not in fresh]
        run = load_run(baseline.path) if kept else None
        names = definitions(metric for metric in self.signatures if metric.label in labels)
        values = {name: np.full(baseline.size, np.nan) for name in names}
        values |= _finite({name: run[name] for metric in kept for name in metric.score_names if run})
        tried = self._score_sample(fresh, values) if fresh or ACCEPTED in values else slice(None)
        if UNSCORED in values:
            values[UNSCORED][tried] = self._unscored({name: column[tried] for name, column in values.items()})
            values[UNREADABLE][:] = 0
        # An optional score that the baseline lacks is stored, but has nothing to be held against.
        values = {name: v for name, v in values.items() if not (names[name][2].optional and np.isnan(v).all())}
        for name, column in values.items():
            if np.isnan(column).all():
                remedy = f"another {option('policy')}" if name == ACCEPTED else f"name others with {option('metrics')}"
                raise InputError(
                    f"No row of the baseline {baseline.path} has a score of {name}. Give a baseline with the fields "
                    f"that it needs, or {remedy}."
                )
        return values

    def described(self) -> dict[str, dict[str, Any]]:
        """As a run's manifest has its metrics."""
        return {m.label: {"signature": text, "scores": m.score_names} for m, text in self.signatures.items()}

    def revised_since(self, stored: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """The metrics that textgauge has changed since a store's manifest had them. Other differences are refused."""
        described = self.described()
        then, now = ({label: comparable(m["signature"]) for label, m in s.items()} for s in (stored, described))
        differing = [label for label in then | now if then.get(label) != now.get(label)]
        if then.keys() != now.keys() or not all(
            (_is_revised(then[label], now[label]) or self._follows_baseline(label, then[label]))
            and set(stored[label]["scores"]) <= set(described[label]["scores"])
            for label in differing
        ):
            sides = (("then", then), ("now ", now))
            lines = [f"\n  {when} {k}: {side[k]}" for when, side in sides for k in side if then.get(k) != now.get(k)]
            raise SettingsError(
                f"The store watches other scores than these. Give {option('metrics')} and {option('policy')} as when "
                f"it began, or start a new {option('store')}.{''.join(lines)}"
            )
        return differing

    def _follows_baseline(self, label: str, then: str) -> bool:
        """Whether a store began with the baseline's own metric, which has since been replaced."""
        return label in self._baseline.replaced and comparable(self._baseline.signatures[label]) == then

    def _score_sample(self, fresh: Mapping[Metric, str], values: Mapping[str, Floats]) -> list[int]:
        """Fill in `values`, and give the places of the rows that every metric has tried."""
        sample, tried = self._baseline.sample, []
        # In no order, so that the rows within an LLM's budget are a fair draw.
        places = random.Random(0).sample(sorted(sample), len(sample))
        policy = self._policy_scorers if ACCEPTED in values else None
        for start in range(0, len(places), _ROWS_AT_ONCE):
            some = places[start : start + _ROWS_AT_ONCE]
            chunk = self._scorer_set.score([sample[place] for place in some], [metric.label for metric in fresh])
            if fresh:
                for name, column in _values(fresh, chunk).items():
                    values[name][some] = column
            if policy:
                some = some[: policy.room_for_baseline]
                outcomes = policy.outcomes([Entry(0, {}, sample[place]) for place in some], self._known(chunk))
                values[ACCEPTED][some] = [one.statistics[0] if one.statistics else np.nan for one in outcomes]
            tried += some
        if policy:
            policy.require_answers()
        return tried

    def _unscored(self, values: Mapping[str, Floats]) -> Floats:
        required = [values[name] for name, (_, _, score) in definitions(self._watched).items() if not score.optional]
        return np.asarray(~np.isfinite(required).all(axis=0), np.float64)

    def _known(self, chunk: Chunk) -> dict[str, Sequence[Outcome]]:
        return {self._scorer_set.scorers[label].signature: outcomes for label, outcomes in chunk.outcomes.items()}


def comparable(signature: str) -> str:
    """The signature without the precision, which may differ as it does between runs."""
    kind, settings = parse_spec(signature)
    return format_spec(kind, {key: value for key, value in settings.items() if key != "precision"})


def policy_signatures(accepted: str) -> list[str]:
    """The signatures of a policy's metrics, from the signature of the share that it accepts."""
    return split_items(parse_spec(accepted)[1].get("metrics", ""))


def _is_revised(then: str, now: str) -> bool:
    """Whether two signatures that differ do so because textgauge has changed a metric."""
    if parse_spec(then)[0] != ACCEPTED:
        return parse_spec(then)[0] != Drift.kind and is_outdated(then, now)
    lines = [{key: text for key, text in parse_spec(side)[1].items() if key != "metrics"} for side in (then, now)]
    old, new = policy_signatures(then), policy_signatures(now)
    same_policy = lines[0] == lines[1] and len(old) == len(new)
    return same_policy and all(a == b or is_outdated(a, b) for a, b in zip(old, new, strict=True))


def _values(signatures: Mapping[Metric, str], chunk: Chunk) -> dict[str, Floats]:
    return _finite(Accumulator(signatures, len(chunk.rows), ()).add(chunk))


def _finite(values: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: np.where(np.isfinite(v), v.clip(-_LARGEST, _LARGEST), np.nan) for name, v in values.items()}
