"""Gates: whether an interval shows that a score keeps within a limit, shows that it does not, or shows neither."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from textgauge.core.errors import SettingsError, choices
from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.result import Result, definitions
from textgauge.core.spelling import option
from textgauge.stats.interval import Integers

GateKind = Literal["max_drop", "min", "max"]
GateVerdict = Literal["pass", "fail", "inconclusive"]
Limits = Mapping[str, object]
"""Limits as the user gives them: by the name of a score, or of a metric for all of its scores."""

WORST_FIRST: tuple[GateVerdict, ...] = ("fail", "inconclusive", "pass")
_MOST_ROWS_TO_SUGGEST = 100_000_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ScoreGate:
    """A limit on one score."""

    kind: GateKind
    score: str
    limit: float


class GateEntry(TypedDict):
    """What a summary says of one gate and one system."""

    system: str | None
    score: str
    kind: str
    limit: float
    verdict: GateVerdict
    complete: bool
    """Whether every row was scored."""
    rows_needed: int | None
    """For an inconclusive gate: about how many rows would decide it."""
    reason: str


@dataclass(frozen=True, kw_only=True)
class GatedEstimate:
    """What is known of the gated quantity: a score's level, or by how much it worsened."""

    value: float | None
    interval: tuple[float, float] | None
    rows: int
    clusters: int | None = None
    constant: bool = False
    """Whether every row gave the same value, so that the interval only allows for rare rows that the sample missed."""
    unchecked: Sequence[str] = ()
    """A sentence for each kind of row that is missing from the value."""
    faults: Sequence[str] = ()
    """A sentence for each finding that fails the gate whatever the value."""


def checked_limits(name: str, given: object) -> Limits:
    """What the user gave for the option `name`, which must be limits by the names of scores, or None."""
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        example = {"judge": 0} if name == "max_flips" else {"chrf": 50}
        raise SettingsError(f"{option(name, given)} names no score. Write it as in {option(name, example)}.")
    return given or {}


def gates_for(kind: GateKind, limits: Limits, metrics: Collection[Metric]) -> list[ScoreGate]:
    """A gate for each score that `limits` names. A score's own limit comes before its metric's."""
    limits = checked_limits(kind, limits)
    parts = {metric.label: metric.score_names for metric in metrics}
    scores = {name: score for name, (_, _, score) in definitions(metrics).items()}
    found: dict[str, float] = {}
    for name in sorted(limits, key=scores.__contains__):
        if name not in scores and name not in parts:
            raise SettingsError(
                f"{option(kind)} names {name!r}, and there is no such score here. {choices(name, scores)}"
            )
        found |= dict.fromkeys([name] if name in scores else parts[name], _limit(kind, name, limits[name]))
    gates = [ScoreGate(kind, score, found[score]) for score in scores if score in found]
    for gate in gates:
        require_failable(gate, scores[gate.score], option(kind))
    return gates


def gated_metrics(*limits: Iterable[str]) -> list[str]:
    """The metrics that the limits name. They are scored where the user set gates and named no metric."""
    return list(dict.fromkeys(name.partition(".")[0] for some in limits for name in some))


def prerequisites(gate: ScoreGate, gates: Iterable[ScoreGate], metrics: Iterable[Metric]) -> list[str]:
    """The scores without which the gate's means nothing, as `facts.answered`, unless they have gates of their own."""
    metric, _, _ = definitions(metrics)[gate.score]
    gated = {one.score for one in gates}
    return [name for name in prerequisite_scores(metric) if name not in gated]


def prerequisite_scores(metric: Metric) -> list[str]:
    """The names of the metric's scores that are 0 for a row on which its others mean nothing."""
    return [name for name, score in zip(metric.score_names, metric.scores, strict=True) if score.prerequisite]


def row_passes(result: Result, name: str, mark: float, places: Integers) -> Floats:
    """For the rows at those places: 1 where the score reaches the mark, 0 where it does not, and NaN if unscored.

    A row also fails where a prerequisite is 0. A refusal has no false claim, and so would have a perfect `facts`.
    """
    metric, _, score = result.definitions()[name]
    values = result[name][places]
    passes = values >= mark if score.higher_is_better else values <= mark
    for other in prerequisite_scores(metric):
        passes &= result[other][places] != 0
    return np.where(np.isnan(values), np.nan, passes)


def declared_range(score: Score) -> tuple[float, float]:
    """A score's least and greatest value, with an infinity where it has none."""
    return -math.inf if score.low is None else score.low, math.inf if score.high is None else score.high


def decide(gate: ScoreGate, system: str | None, evidence: GatedEstimate) -> GateEntry:
    """Pass the gate, fail it or call it inconclusive, with the reason in words."""
    verdict, needed = _verdict(gate, evidence)
    sentences = [_finding(gate, evidence, verdict)]
    if evidence.faults:
        verdict, needed = "fail", None
        sentences += [*evidence.faults, "Rows that fail there can score well here, so the gate fails."]
    elif needed:
        have = f"{evidence.rows:,}"
        if evidence.clusters and evidence.clusters < evidence.rows:
            have += f" in {evidence.clusters:,} clusters, and only rows of new clusters help"
        sentences.append(f"About {needed:,} rows would decide, if the estimate holds; there are {have}.")
    elif verdict == "inconclusive" and evidence.interval:
        sentences.append("The estimate is so near the limit that no number of rows is likely to decide.")
    if evidence.unchecked and verdict == "pass":
        verdict = "inconclusive"
        sentences.append("But some rows were not checked, so it is inconclusive.")
    subject = gate.score if system is None else f"{gate.score} of {system}"
    return {
        "system": system,
        "score": gate.score,
        "kind": gate.kind,
        "limit": gate.limit,
        "verdict": verdict,
        "complete": not evidence.unchecked,
        "rows_needed": needed,
        "reason": " ".join([subject, *sentences, *evidence.unchecked]),
    }


def overall(gates: Iterable[Mapping[str, Any]]) -> GateVerdict | None:
    """The worst of the gates' verdicts. With no gate nothing was checked, so there is none."""
    verdicts = {gate["verdict"] for gate in gates}
    return next((verdict for verdict in WORST_FIRST if verdict in verdicts), None)


def as_limit(given: Any) -> float:
    """The number that the user gave, as a number or as text. NaN if it is neither."""
    try:
        return math.nan if isinstance(given, bool) else float(given)
    except (TypeError, ValueError):
        return math.nan


def _limit(kind: GateKind, name: str, given: object) -> float:
    limit = as_limit(given)
    written = option(kind, {name: given})
    if not math.isfinite(limit):
        raise SettingsError(f"{written} has no number. Give one in the score's own units, such as 0.5.")
    if kind == "max_drop" and limit < 0:
        raise SettingsError(f"{written} is below 0. Give how much worse it may get, as {name}={-limit:g}.")
    return limit


def require_failable(gate: ScoreGate, score: Score, setting: str) -> None:
    """Refuse a gate that passes everything, as a percentage does on a score from 0 to 1. `setting` is for messages."""
    low, high = declared_range(score)
    if {"max_drop": gate.limit >= high - low, "min": gate.limit <= low, "max": gate.limit >= high}[gate.kind]:
        raise SettingsError(
            f"The limit of {gate.limit:g} that {setting} sets could never fail, as {gate.score} runs from {low:g} to "
            f"{high:g}. Give the limit in the score's own units."
        )


def _verdict(gate: ScoreGate, evidence: GatedEstimate) -> tuple[GateVerdict, int | None]:
    """The verdict, and for an inconclusive one about how many rows would decide it."""
    if evidence.value is None or evidence.interval is None:
        return "inconclusive", None
    sign = -1 if gate.kind == "min" else 1
    excess = sign * (evidence.value - gate.limit)
    least, most = sorted(sign * (end - gate.limit) for end in evidence.interval)
    slack = _ROUNDING * abs(gate.limit)
    if most <= slack:
        return "pass", None
    if least > slack:
        return "fail", None
    reach = most - excess if excess < 0 else excess - least
    margin = max(abs(excess), _ROUNDING)
    if not evidence.constant:
        # An interval narrows with the square root of the rows.
        growth = (reach / margin) ** 2
    else:
        # The share of rows that may have gone unseen is 1 - alpha ** (1 / rows).
        growth = math.log1p(-reach) / math.log1p(-margin) if margin <= reach < 1 else reach / margin
    if (rows := max(evidence.rows * growth, evidence.rows + 1)) >= _MOST_ROWS_TO_SUGGEST:
        return "inconclusive", None
    step = 10 ** max(0, int(math.log10(rows)) - 1)
    return "inconclusive", math.ceil(rows / step) * step


def _finding(gate: ScoreGate, evidence: GatedEstimate, verdict: GateVerdict) -> str:
    """The first sentence of a gate's reason, without its subject."""
    if evidence.value is None:
        return "has no value, since no row of it is scored."
    value, ends = evidence.value, evidence.interval
    if gate.kind == "max_drop":
        found = f"{'improved' if value < 0 else 'worsened'} by {abs(value):.4g}" if value else "did not change"
        if ends and value < 0:
            ends = 0 - ends[1], 0 - ends[0]  # Negation would print an end of 0 as -0.
        rule = f"the allowed drop of {gate.limit:g}"
        words = {"pass": "is within", "fail": "is beyond", "inconclusive": "is neither clearly within nor beyond"}
    else:
        found = f"is {value:.4g}"
        rule = f"the {gate.kind}imum of {gate.limit:g}"
        words = {"pass": "meets", "fail": "misses", "inconclusive": "neither clearly meets nor misses"}
    if ends is None:
        return f"{found}, but there are too few rows or clusters to tell how sure that is. Add more."
    spread = f" (interval {ends[0]:.4g} to {ends[1]:.4g})" if ends[0] != ends[1] else ""
    return f"{found}{spread}, which {words[verdict]} {rule}."
