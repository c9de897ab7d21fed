"""A comparison's gates: `max_drop` on how much a score worsens, and `max_flips` on rows that go from pass to fail."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from textgauge.analysis.comparison import FlippedRow, Flips, Pairing, ScoreDifference
from textgauge.analysis.gates import (
    GatedEstimate,
    GateEntry,
    Limits,
    ScoreGate,
    as_limit,
    decide,
    declared_range,
    prerequisite_scores,
    prerequisites,
)
from textgauge.analysis.primary_score import named_score
from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import counted_ids
from textgauge.analysis.worst_rows import SelectedRows
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Score
from textgauge.core.result import definitions
from textgauge.core.spelling import option
from textgauge.jobs.compare.differences import compared_row, row_verdicts, unscored_ids
from textgauge.stats.interval import Integers

_MOST_ROWS_LISTED = 100
_MOST_SPANS_QUOTED = 2


class FlipGate(NamedTuple):
    """A limit on the rows that may go from pass to fail. It counts them, so it is never inconclusive."""

    score: str
    limit: int
    pass_mark: float | None
    """The pass mark that the user gave, as SCORE@MARK."""


def decide_drops(
    gates: Sequence[ScoreGate], pairing: Pairing, metrics: Sequence[Metric], differences: Sequence[ScoreDifference]
) -> Iterator[GateEntry]:
    """Each `max_drop` gate's verdict on one system. A clear fall in a score's prerequisite fails it too."""
    by_score = {entry["score"]: entry for entry in differences}
    for gate in gates:
        entry = by_score[gate.score]
        sign = -1 if entry["higher_is_better"] else 1
        tied = entry["shift"] is not None and entry["delta"] == 0 and entry["shift"]["same"] == entry["rows"]["new"]
        interval = None
        if gate.limit == 0 and tied:
            # No interval can show that nothing at all changed, so a drop of 0 asks only that none of these pairs did.
            interval = 0.0, 0.0
        elif entry["low"] is not None and entry["high"] is not None:
            # Adding 0 turns -0 into 0.
            least, most = sorted([sign * entry["low"] + 0.0, sign * entry["high"] + 0.0])
            interval = least, most
        required = [by_score[name] for name in prerequisites(gate, gates, metrics)]
        drop = GatedEstimate(
            value=None if entry["delta"] is None else sign * entry["delta"],
            interval=interval,
            rows=entry["rows"]["new"],
            clusters=entry["clusters"],
            constant=tied or all(side and side["min"] == side["max"] for side in entry["quantiles"].values()),
            unchecked=_unchecked(pairing, gate.score),
            faults=[
                f"{other['score']} clearly fell, from {other['base']:.4g} to {other['new']:.4g}."
                for other in required
                if other["change"] == "worse"
            ],
        )
        yield decide(gate, pairing.new.name, drop)


def flip_gates(limits: Limits, metrics: Sequence[Metric]) -> list[FlipGate]:
    """A gate for each of `limits`, whose keys are SCORE or SCORE@MARK. A metric's name means its primary score."""
    gates: dict[str, FlipGate] = {}
    for key, given in limits.items():
        alias, has_mark, mark = (part.strip() for part in key.partition("@"))
        name, limit = named_score(alias, metrics, option("max_flips")), as_limit(given)
        written = option("max_flips", {key: given})
        if not (limit >= 0 and limit.is_integer()):
            raise SettingsError(f"{written} is not a count of rows. Give a whole number from 0 up.")
        if name in gates:
            raise SettingsError(f"{option('max_flips')} names {name} twice. Keep one.")
        _, _, score = definitions(metrics)[name]
        gates[name] = FlipGate(name, int(limit), _pass_mark(mark, name, score, written) if has_mark else None)
        if not has_mark and score.pass_mark is None and score.high not in (None, 1):
            raise _no_verdict(gates[name])
    return list(gates.values())


def decide_flips(gate: FlipGate, pairing: Pairing) -> tuple[GateEntry, Flips]:
    """Decide one gate. A row that passed in the base has flipped if it now fails, is unscored or is missing."""
    base, new = pairing.base, pairing.new
    verdicts = row_verdicts(pairing, gate.score, gate.pass_mark)
    if verdicts is None:
        raise _no_verdict(gate)
    # For each row of the base: its partner in the new side or -1, and that partner's verdict.
    before, of_new = verdicts
    partners = np.full(len(base.ids), -1)
    partners[pairing.before.rows] = pairing.after.rows
    after = np.where(partners < 0, np.nan, of_new[partners])
    flipped = np.flatnonzero((before == 1) & (after != 1))
    lost, unknown = flipped[np.isnan(after[flipped])], np.flatnonzero(np.isnan(before))
    to_pass, passed = int(np.count_nonzero((before == 0) & (after == 1))), int(np.count_nonzero(before == 1))

    def ids(rows: Integers) -> str:
        return counted_ids([base.ids[i] for i in rows.tolist()])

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
    rows = list(_flipped_rows(gate.score, pairing, listed, partners[listed]))
    return entry, {"to_fail": len(flipped), "to_pass": to_pass, "rows": rows}


def _unchecked(pairing: Pairing, score: str) -> list[str]:
    """A sentence for each kind of row that a `max_drop` gate could not check."""
    sentences = [
        f"Unscored in {side.name}: {counted_ids(ids)}."
        for side in (pairing.base, pairing.new)
        if (ids := unscored_ids(side, score))
    ]
    # A system could pass by leaving out the rows that it gets wrong. Rows that it adds can hide nothing.
    if missing := pairing.before.left_out:
        sentences.append(f"Missing from {pairing.new.name}: {counted_ids(missing)}.")
    return [*sentences, *pairing.new.result.summary.get("missing", ())]


def _flipped_rows(score: str, pairing: Pairing, rows: Integers, partners: Integers) -> Iterator[FlippedRow]:
    """The base's `rows` with their texts. `partners` has each one's position in the new side, or -1."""
    base, new = pairing.base, pairing.new
    old_places, new_places = base.places[rows].tolist(), np.where(partners < 0, -1, new.places[partners]).tolist()
    old = take(base.rows, old_places)
    now = SelectedRows(new.result, [place for place in new_places if place >= 0], score)
    for old_place, place in zip(old_places, new_places, strict=True):
        reason: str | None
        if place < 0:
            after, reason = math.nan, f"The row is missing from {new.name}."
        else:
            after, reason = new.result[score][place], _reason(now, place, score)
        row = compared_row(old[old_place], now.rows.get(place), base.result[score][old_place], after)
        yield {**row, "reason": reason}


def _reason(selected: SelectedRows, place: int, score: str) -> str | None:
    """The metric's reason in words, or else the row's notes and the text that the metric found unsupported."""
    result = selected.result
    metric, _, _ = result.definitions()[score]
    if metric.label in result.reasons and (reason := result.reasons[metric.label][place]):
        return f"{result.causes[metric.label][place]}: {reason}" if metric.label in result.causes else reason
    parts = [f"{name} is 0" for name in prerequisite_scores(metric) if name != score and result[name][place] == 0]
    found_by, findings = selected.findings(place)
    if found_by == metric.label:
        candidate = selected.rows[place].candidate
        marks = findings.unsupported[:_MOST_SPANS_QUOTED]
        parts += [f"unsupported: “{candidate[mark.start : mark.end]}”" for mark in marks]
    return "; ".join([*parts, *result.notes[place]]) or None


def _pass_mark(given: str, name: str, score: Score, written: str) -> float:
    mark = as_limit(given)
    if not math.isfinite(mark):
        raise SettingsError(f"{written} has no number after the @. Give the value from which a row passes.")
    low, high = declared_range(score)
    if not (low < mark <= high if score.higher_is_better else low <= mark < high):
        raise SettingsError(
            f"{written} could never fail, as {name} runs from {low:g} to {high:g}. "
            "Give the value from which a row passes in the score's own units."
        )
    return mark


def _no_verdict(gate: FlipGate) -> SettingsError:
    example = option("max_flips", {f"{gate.score}@VALUE": gate.limit})
    return SettingsError(
        f"{gate.score} does not pass or fail a row by itself, so no row can flip. Give the value from which a row "
        f"passes, as in {example}, or gate its average with {option('max_drop')}."
    )
