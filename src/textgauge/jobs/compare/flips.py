"""The gate for a fixed suite: how many rows went from pass to fail. It counts, so it is never inconclusive."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textgauge.analysis.comparison import FlippedRow, Flips, Pairing
from textgauge.analysis.gates import GateEntry, Limits, as_limit
from textgauge.analysis.primary_score import named_score
from textgauge.analysis.summary import counted
from textgauge.analysis.worst_rows import SelectedRows
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Result, definitions
from textgauge.core.spelling import option
from textgauge.jobs.compare.differences import row_verdicts
from textgauge.stats.interval import Integers, finite

_MOST_ROWS_LISTED = 100
_MOST_SPANS_QUOTED = 2


class FlipGate(NamedTuple):
    score: str
    limit: int
    pass_mark: float | None
    """The user's own, given as SCORE@MARK."""


def flip_gates(limits: Limits, metrics: Sequence[Metric]) -> list[FlipGate]:
    """A gate for each of `limits`, whose keys are SCORE or SCORE@MARK. A metric's name means its primary score."""
    gates: dict[str, FlipGate] = {}
    for key, given in limits.items():
        name, has_mark, mark = (part.strip() for part in key.partition("@"))
        score, limit, written = named_score(name, metrics, option("max_flips")), as_limit(given), _written(key, given)
        if not (limit >= 0 and limit.is_integer()):
            raise SettingsError(f"{written} is not a count of rows. Give a whole number from 0 up.")
        if score in gates:
            raise SettingsError(f"{option('max_flips')} names {score} twice. Keep one.")
        gates[score] = FlipGate(score, int(limit), _pass_mark(mark, score, metrics, written) if has_mark else None)
        about = definitions(metrics)[score][2]
        if not has_mark and about.pass_mark is None and about.high not in (None, 1):
            raise _no_verdict(gates[score])
    return list(gates.values())


def decide_flips(gate: FlipGate, pairing: Pairing, results: Mapping[str, Result]) -> tuple[GateEntry, Flips]:
    """A row that passed in the base has flipped if it now fails, is unscored or is missing."""
    base, new = pairing.base, pairing.new
    verdicts = row_verdicts(pairing, results, gate.score, gate.pass_mark)
    if verdicts is None:
        raise _no_verdict(gate)
    # For each row of the base: its partner in the new side or -1, and that partner's verdict.
    partners, before, after = np.full(len(base.ids), -1), verdicts[0], np.full(len(base.ids), np.nan)
    partners[pairing.rows[0]], after[pairing.rows[0]] = pairing.rows[1], verdicts[1][pairing.rows[1]]
    flipped = np.flatnonzero((before == 1) & (after != 1))
    lost, unknown = flipped[np.isnan(after[flipped])], np.flatnonzero(np.isnan(before))
    to_pass, passed = int(np.count_nonzero((before == 0) & (after == 1))), int(np.count_nonzero(before == 1))

    def ids(rows: Integers) -> str:
        return counted([base.ids[i] for i in rows.tolist()])

    failed = len(flipped) > gate.limit
    which = f" ({ids(flipped).partition(': ')[2]})" if len(flipped) else ""
    sentences = [
        f"{gate.score} of {new.name}: {len(flipped):,} of the {passed:,} rows that passed in {base.name} went from "
        f"pass to fail{which}, which is {'more than' if failed else 'within'} the {gate.limit:,} allowed."
    ]
    if to_pass:
        sentences.append(f"{to_pass:,} went from fail to pass.")
    if len(lost):
        sentences.append(f"Counted as failing because they are now unscored or missing: {ids(lost)}.")
    if len(unknown):
        sentences.append(f"Not checked because they are unscored in {base.name}: {ids(unknown)}.")
    if len(unknown) == len(before):
        failed = True
        sentences.append("No row could be checked, so the gate fails.")
    entry: GateEntry = {
        "system": new.name,
        "score": gate.score,
        "kind": "max_flips",
        "limit": gate.limit,
        "verdict": "fail" if failed else "pass",
        "complete": not len(lost) and not len(unknown),
        "rows_needed": None,
        "reason": " ".join(sentences),
    }
    listed = flipped[:_MOST_ROWS_LISTED]
    rows = _flipped_rows(gate.score, pairing, results, listed, partners[listed])
    return entry, {"to_fail": len(flipped), "to_pass": to_pass, "rows": rows}


def _flipped_rows(
    score: str, pairing: Pairing, results: Mapping[str, Result], rows: Integers, partners: Integers
) -> list[FlippedRow]:
    """From positions in the base's side, and in the new side or -1."""
    base, new = pairing.base, pairing.new
    old_places, new_places = base.places[rows].tolist(), np.where(partners < 0, -1, new.places[partners]).tolist()
    old = SelectedRows(results[base.input], old_places, score)
    now = SelectedRows(results[new.input], [place for place in new_places if place >= 0], score)
    found: list[FlippedRow] = []
    for old_place, place in zip(old_places, new_places, strict=True):
        row = now.rows.get(place, old.rows[old_place])
        before, after = old.result[score][old_place], now.result[score][place] if place >= 0 else math.nan
        found.append(
            {
                "base": finite(before),
                "new": finite(after),
                "delta": finite(after - before),
                "id": row.id,
                "question": row.question,
                "references": list(row.references),
                "source": row.source,
                "base_candidate": old.rows[old_place].candidate,
                "new_candidate": row.candidate if place >= 0 else None,
                "reason": _reason(now, place, score) if place >= 0 else f"The row is missing from {new.name}.",
            }
        )
    return found


def _reason(excerpt: SelectedRows, place: int, score: str) -> str | None:
    """The metric's reason in words, or else the row's notes and the text that the metric found unsupported."""
    result = excerpt.result
    metric = result.definitions()[score][0]
    if metric.label in result.reasons and (reason := result.reasons[metric.label][place]):
        return f"{result.causes[metric.label][place]}: {reason}" if metric.label in result.causes else reason
    parts = [
        f"{name} is 0"
        for name, about in zip(metric.score_names, metric.scores, strict=True)
        if about.prerequisite and name != score and result[name][place] == 0
    ]
    found_by, findings = excerpt.findings(place)
    if found_by == metric.label:
        candidate = excerpt.rows[place].candidate
        marks = findings.unsupported[:_MOST_SPANS_QUOTED]
        parts += [f"unsupported: “{candidate[mark.start : mark.end]}”" for mark in marks]
    return "; ".join([*parts, *result.notes[place]]) or None


def _pass_mark(given: str, name: str, metrics: Sequence[Metric], written: str) -> float:
    score, mark = definitions(metrics)[name][2], as_limit(given)
    if not math.isfinite(mark):
        raise SettingsError(f"{written} has no number after the @. Give the value from which a row passes.")
    low, high = -math.inf if score.low is None else score.low, math.inf if score.high is None else score.high
    if not (low < mark <= high if score.higher_is_better else low <= mark < high):
        raise SettingsError(
            f"{written} could never fail, as {name} runs from {low:g} to {high:g}. "
            "Give the value from which a row passes in the score's own units."
        )
    return mark


def _no_verdict(gate: FlipGate) -> SettingsError:
    return SettingsError(
        f"{gate.score} does not pass or fail a row by itself, so no row can flip. Give the value from which a row "
        f"passes, as in {_written(f'{gate.score}@VALUE', gate.limit)}, or gate its average with {option('max_drop')}."
    )


def _written(key: str, limit: object) -> str:
    return option("max_flips", {key: limit})
