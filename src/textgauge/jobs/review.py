"""Choose the rows of a run that are most worth a person's time, and a random sample beside them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

from textgauge.analysis.primary_score import leading_score, named_score
from textgauge.analysis.row_labels import take
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats
from textgauge.core.rows import Row
from textgauge.core.scored import Scored
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec
from textgauge.jobs.calibrate.thresholds import weighs_by_corpus
from textgauge.metrics.column import Column
from textgauge.metrics.function import Function
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.stored import StoredMetric
from textgauge.rows.column_names import ALIASES, ANSWER, make_room
from textgauge.rows.values import list_in_cell
from textgauge.stats.agreement import ranks

T = TypeVar("T")
Queue = Iterator[tuple[int, str]]
"""Rows by their places, the most deserving first, each with its reason."""

_WITHOUT = {
    "threshold": "--pick threshold needs a threshold. Give one, as in --threshold {score}=0.5.",
    "disagree": "--pick disagree needs two scores, and has only {score}. Score the run with a second metric, "
    "or name two of its scores with --score.",
}


@dataclass(frozen=True)
class Review:
    records: Sequence[Mapping[str, Any]]
    """The sheet's rows: the picks, and then the rest of the sample."""
    picked: int
    sampled: int
    warnings: Sequence[str]


def review(
    run: Scored,
    *,
    top: int,
    sample: int,
    seed: int,
    kinds: Sequence[str],
    scores: Sequence[str],
    thresholds: Sequence[tuple[str, str]],
) -> Review:
    """Each of `kinds` picks in turn. With none named, each that applies does. A threshold may name no score."""
    names = [named_score(name, run.signatures, "--score") for name in scores]
    names = list(dict.fromkeys(names or map(leading_score, run.signatures)))
    limits = [_threshold(run, names, *given) for given in thresholds]
    queues = {"unscored": _unscored(run, names), "lowest": _in_turn(_lowest(run, name) for name in names)}
    if limits:
        queues["threshold"] = _in_turn(_nearest(run, *limit) for limit in limits)
    if len(names) > 1:
        queues["disagree"] = _disagreeing(run, names)
    if lacking := [kind for kind in kinds if kind not in queues]:
        raise SettingsError(_WITHOUT[lacking[0]].format(score=names[0]))
    if limits and kinds and "threshold" not in kinds:
        raise SettingsError("--threshold has no effect with these picks. Add --pick threshold, or leave it out.")

    reasons: dict[int, list[str]] = defaultdict(list)
    for place, reason in _in_turn(queues[kind] for kind in dict.fromkeys(kinds or queues)):
        if len(reasons) == top:
            break
        reasons[place].append(reason)
    picked = len(reasons)
    # From all rows, picked or not: a sample of the others would lack the worst.
    drawn = np.random.default_rng(seed).permutation(len(run))[:sample].tolist()
    for place in drawn:
        reasons[place].append("random sample")
    if not reasons:
        raise SettingsError(f"No row of {run.rows.name} is to be reviewed. Raise --top or --random, or change --pick.")

    rows, sampled = take(run.rows, reasons), set(drawn)
    texts, records = _texts(rows), {}
    for place, why in reasons.items():
        records[place] = {
            **texts[place],
            "rating": None,
            "reason": "; ".join(why),
            "sample": "random" if place in sampled else "picked",
            **{name: None if math.isnan(value := float(run[name][place])) else value for name in run.names},
            "notes": "; ".join(run.notes[place]),
        }
    added = [*ALIASES, *next(iter(records.values())), *[ANSWER] * (not any(row.references for row in rows.values()))]
    renamed = make_room(list({name: None for row in rows.values() for name in row.columns}), added)
    for place, record in records.items():
        record |= {renamed.get(name, name): value for name, value in rows[place].columns.items()}
    warnings = [f"The run's column {old!r} is called {new!r} in the sheet." for old, new in renamed.items()]
    return Review(list(records.values()), picked, len(drawn), warnings)


def specs_for_sheet(run: Scored) -> Iterator[str]:
    """Metrics that give a sheet's rows the run's scores. Where scoring again cannot, they read the sheet's columns."""
    for metric, signature in run.signatures.items():
        # These take money, the user's trust, code that is gone, or all of the run's rows.
        costly = isinstance(metric, LLM | Column | Function | StoredMetric) or getattr(
            metric, "trust_remote_code", None
        )
        if costly or weighs_by_corpus(signature):
            for name, score in zip(metric.score_names, metric.scores, strict=True):
                yield format_spec(Column.kind, {"name": name, "lower_is_better": not score.higher_is_better or None})
        else:
            given = {key: getattr(metric, key) for key in settings_of(type(metric))}
            usual = {key: known.default for key, known in settings_of(type(metric)).items()} | {"name": metric.kind}
            yield format_spec(metric.kind, {key: value for key, value in given.items() if value != usual[key]})


def _threshold(run: Scored, names: Sequence[str], name: str, given: str) -> tuple[str, float]:
    if not name and len(names) > 1:
        raise SettingsError(f"--threshold {given} could be for {' or '.join(names)}. Write it as {names[0]}={given}.")
    try:
        value = float(given)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise SettingsError(f"--threshold cannot take {given!r}. Give a number, as in {name or names[0]}=0.5.")
    return named_score(name or names[0], run.signatures, "--threshold"), value


def _in_turn(queues: Iterable[Iterator[T]]) -> Iterator[T]:
    return (item for turn in zip_longest(*queues) for item in turn if item is not None)


def _ascending(values: Floats) -> Iterator[int]:
    """The places of the values that are not NaN. Ties keep the input's order."""
    return map(int, np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))])


def _merit(run: Scored, name: str) -> Floats:
    return run[name] if run.definitions()[name][2].higher_is_better else -run[name]


def _unscored(run: Scored, names: Sequence[str]) -> Queue:
    missing = np.isnan([run[name] for name in names])
    for place in np.flatnonzero(missing.any(axis=0)):
        yield int(place), f"unscored by {', '.join(np.array(names)[missing[:, place]])}"


def _lowest(run: Scored, name: str) -> Queue:
    end = "lowest" if run.definitions()[name][2].higher_is_better else "highest"
    return ((place, f"{end} {name}") for place in _ascending(_merit(run, name)))


def _nearest(run: Scored, name: str, threshold: float) -> Queue:
    return ((place, f"near the threshold {name}={threshold:g}") for place in _ascending(abs(run[name] - threshold)))


def _disagreeing(run: Scored, names: Sequence[str]) -> Queue:
    """Scales differ, so a row's scores are compared by the share of rows that each puts below it."""
    shares = np.full((len(names), len(run)), np.nan)
    for share, name in zip(shares, names, strict=True):
        merit = _merit(run, name)
        if (scored := ~np.isnan(merit)).any():
            share[scored] = (ranks(merit[scored]) + 1) / 2
    gaps = np.fmax.reduce(shares) - np.fmin.reduce(shares)
    for place in _ascending(np.where(gaps > 0, -gaps, np.nan)):
        own = shares[:, place]
        ends = int(np.nanargmax(own)), int(np.nanargmin(own))
        high, low = (f"{names[i]} puts it above {own[i]:.0%}" for i in ends)
        yield place, f"metrics disagree: {high} of rows, {low}"


def _texts(rows: Mapping[int, Row]) -> dict[int, dict[str, str | None]]:
    """Each row's fields in reading order, with a column for each reference and none that every row leaves empty."""
    most = max(len(row.references) for row in rows.values())
    headings = ["reference"] if most == 1 else [f"reference_{number + 1}" for number in range(most)]
    context = [name for name in ("question", "source") if any(getattr(row, name) is not None for row in rows.values())]
    return {
        place: {
            "id": row.id,
            **{name: _unlisted(row.source) if name == "source" else row.question for name in context},
            **dict(zip_longest(headings, map(_unlisted, row.references))),
            "candidate": row.candidate,
        }
        for place, row in rows.items()
    }


def _unlisted(text: str | None) -> str | None:
    """A text that would be read back as missing, or as a list, is written as a list of one."""
    return json.dumps([text], ensure_ascii=False) if text == "" or list_in_cell(text) is not None else text
