"""Every watched value of a row: the metrics' scores, the policy's decision, and whether it could be read and scored."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Floats, Metric, Outcome
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.scored import definitions
from textgauge.core.spec import format_spec, parse_spec
from textgauge.inputs.entries import Entry
from textgauge.metrics.column import Column
from textgauge.store.cache import ResultCache
from textgauge.store.chunks import Chunk
from textgauge.workflows.cascade.cascade import decide
from textgauge.workflows.cascade.policy import Policy
from textgauge.workflows.load import load_run
from textgauge.workflows.monitor.baseline import Baseline
from textgauge.workflows.monitor.drift import DriftScorer
from textgauge.workflows.panel import Panel
from textgauge.workflows.tally import Tally

ACCEPTED, UNSCORED, UNREADABLE = "accepted", "unscored", "unreadable"
FAULTS = (UNSCORED, UNREADABLE)
_ROWS_AT_ONCE = 128
# Squares of larger numbers overflow.
_LARGEST = 1e100


class Scoring:
    def __init__(
        self,
        metrics: Sequence[Metric],
        policy: Policy | None,
        baseline: Baseline,
        runtime: Runtime,
        cache: ResultCache | None,
        stack: ExitStack,
    ) -> None:
        own = [*[Column(name=ACCEPTED)] * bool(policy), *(Column(name=name, lower_is_better=True) for name in FAULTS)]
        if taken := {metric.label for metric in metrics} & {metric.label for metric in own}:
            raise SettingsError(f"The monitor has its own score {min(taken)}. Give -m that metric with another name=.")
        self._policy, self._baseline = policy, baseline
        self._panel = stack.enter_context(Panel(metrics, runtime, baseline, cache))
        self._gate = policy and stack.enter_context(_Gate(policy.every_metric, runtime, cache=cache))
        self.chunk_characters = self._panel.chunk_characters
        self.warnings = [*self._panel.warnings, *(self._gate.warnings if self._gate else ())]
        self.signatures: dict[Metric, str] = self._panel.signatures | {metric: metric.label for metric in own}
        if policy and self._gate:
            lines = {"accept": tuple(map(str, policy.accept)), "reject": tuple(map(str, policy.reject))}
            judges = tuple(map(comparable, self._gate.signatures.values()))
            self.signatures[own[0]] = format_spec(ACCEPTED, lines | {"metrics": judges})
        self.drift = next((s for s in self._panel.scorers.values() if isinstance(s, DriftScorer)), None)

    def score(self, entries: Sequence[Entry], rows: Sequence[Row]) -> tuple[Chunk, dict[str, Floats]]:
        """`rows` are those to store, and have a stand-in for each entry that is no row."""
        readable = [entry.row for entry in entries if entry.row]
        found = self._panel.score(readable)
        outcomes = {**found.outcomes, **self._accepted(found, [entry for entry in entries if entry.row])}
        scores = Tally(self._panel.signatures, len(readable), ()).add(found) if readable else {}
        outcomes[UNSCORED] = [Outcome((share,)) for share in _unscored(scores).tolist()] if readable else []
        every = {}
        for label, some in outcomes.items():
            each = iter(some)
            every[label] = [next(each) if entry.row else Outcome(None) for entry in entries]
        every[UNREADABLE] = [Outcome((0.0,)) if e.row else Outcome((1.0,), (e.problem,)) for e in entries]
        chunk = Chunk(rows, every)
        return chunk, _finite(Tally(self.signatures, len(rows), ()).add(chunk))

    def of_baseline(self) -> dict[str, Floats]:
        """A value for each of its rows, or NaN. What it has not stored is scored now, on its sample."""
        baseline = self._baseline
        stored, ours = baseline.signatures, self._panel.signatures
        fresh = {m: text for m, text in ours.items() if comparable(stored.get(m.label, "")) != comparable(text)}
        kept = [metric for metric in ours if metric not in fresh]
        run = load_run(baseline.path) if kept else None
        values = {name: run[name] for metric in kept for name in metric.score_names if run}
        values |= {name: np.full(baseline.size, np.nan) for name in definitions(self.signatures) if name not in values}
        places = sorted(baseline.sample) if fresh or self._policy else []
        for start in range(0, len(places), _ROWS_AT_ONCE):
            some = places[start : start + _ROWS_AT_ONCE]
            chunk = self._panel.score([baseline.sample[place] for place in some], [m.label for m in fresh])
            accepted = self._accepted(chunk, [Entry(0, {}, row) for row in chunk.rows])
            done = fresh | {metric: "" for metric in self.signatures if metric.label in accepted}
            for name, column in (
                Tally(done, len(some), ()).add(Chunk(chunk.rows, {**chunk.outcomes, **accepted})).items()
            ):
                values[name][some] = column
        scored = places if fresh else slice(None)
        values[UNSCORED][scored] = _unscored({n: values[n][scored] for n in definitions(self._panel.signatures)})
        values[UNREADABLE][:] = 0
        values = _finite(values)
        for name, column in values.items():
            if np.isnan(column).all():
                raise InputError(
                    f"No row of the baseline {baseline.path} has a score of {name}. Give a baseline with the fields "
                    "that it needs, or name other metrics with -m."
                )
        return values

    def described(self) -> dict[str, dict[str, Any]]:
        """As a run's manifest has its metrics."""
        return {m.label: {"signature": text, "scores": m.score_names} for m, text in self.signatures.items()}

    def require_same(self, stored: Mapping[str, Mapping[str, Any]]) -> None:
        then, now = ({label: comparable(m["signature"]) for label, m in s.items()} for s in (stored, self.described()))
        if then != now:
            sides = (("then", then), ("now ", now))
            lines = [f"\n  {when} {k}: {side[k]}" for when, side in sides for k in side if then.get(k) != now.get(k)]
            raise SettingsError(
                f"The store watches other scores than these. Give -m and --policy as when it began, or start a new "
                f"--store.{''.join(lines)}"
            )

    def _accepted(self, chunk: Chunk, entries: Sequence[Entry]) -> dict[str, list[Outcome]]:
        if not (self._policy and self._gate):
            return {}
        self._gate.known = {
            self._panel.scorers[label].signature: dict(zip(map(id, chunk.rows), outcomes, strict=True))
            for label, outcomes in chunk.outcomes.items()
        }
        decisions = decide(self._policy, self._gate, entries)
        return {
            ACCEPTED: [Outcome((float(d.accepted),), () if d else (f"{d.decision}: {d.reason}",)) for d in decisions]
        }


class _Gate(Panel):
    """A policy's metrics, which do not score again what the monitor's own just have."""

    known: Mapping[str, Mapping[int, Outcome]] = {}
    """By signature, and by the row's `id()`."""

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        labels = list(self.scorers if only is None else only)
        known = {label: self.known.get(self.scorers[label].signature) for label in labels}
        fresh = super().score(rows, [label for label in labels if not known[label]]).outcomes
        return Chunk(rows, {**fresh, **{k: [some[id(row)] for row in rows] for k, some in known.items() if some}})


def comparable(signature: str) -> str:
    """Without the precision, which may differ as it does between runs."""
    kind, settings = parse_spec(signature)
    return format_spec(kind, {key: value for key, value in settings.items() if key != "precision"})


def _unscored(scores: Mapping[str, Floats]) -> Floats:
    return np.asarray(~np.isfinite(list(scores.values())).all(axis=0), np.float64)


def _finite(values: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: np.where(np.isfinite(v), v.clip(-_LARGEST, _LARGEST), np.nan) for name, v in values.items()}
