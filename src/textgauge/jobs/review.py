"""`tg.review`: choose the rows of a run that are most worth rating, and a random sample beside them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import zip_longest
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from textgauge.analysis.gates import as_limit
from textgauge.analysis.primary_score import leading_score, named_score
from textgauge.analysis.row_labels import take
from textgauge.core.errors import SettingsError, choices, require
from textgauge.core.metric import Floats
from textgauge.core.result import Result, require_rows
from textgauge.core.rows import Row, source_as_given
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.policy import weighs_by_corpus
from textgauge.jobs.load_run import load_run
from textgauge.jobs.options import AnyPath, listed, optional_path, warn
from textgauge.jobs.outputs import check_outputs
from textgauge.metrics.column import Column
from textgauge.metrics.function import Function
from textgauge.metrics.stored import StoredMetric
from textgauge.render.review_sheet import require_new_sheet, save_sheet
from textgauge.rows.column_names import ALIASES, ANSWER, make_room
from textgauge.rows.values import list_in_cell
from textgauge.scoring.stored_metric_consent import needs_consent
from textgauge.stats.agreement import ranks

if TYPE_CHECKING:
    import pandas

_PICKS = ("lowest", "threshold", "disagree", "unscored")

T = TypeVar("T")
RankedRows = Iterator[tuple[int, str]]
"""Rows by their positions, the first to pick first, each with its reason."""


@dataclass(frozen=True, repr=False)
class Review:
    """The rows that were chosen for people to rate."""

    records: Sequence[Mapping[str, Any]]
    """The sheet's rows: those that were picked, and then the rest of the random sample."""
    total: int
    """The rows of the run."""
    picked: int
    sampled: int
    """The size of the random sample, which may include picked rows."""
    metrics: Sequence[str]
    """The specs that give the sheet's rows the run's scores, for calibrating on the sheet once it is rated."""
    warnings: Sequence[str]

    def to_pandas(self) -> "pandas.DataFrame":
        """The records as a table."""
        return require("pandas", extra="pandas").DataFrame(self.records)

    def __repr__(self) -> str:
        return f"Review({len(self.records):,} of {self.total:,} rows: {self.picked:,} picked, {self.sampled:,} random)"


def review(
    run: Result | AnyPath,
    out: AnyPath | None = None,
    *,
    top: int = 50,
    pick: str | Sequence[str] = (),
    score: str | Sequence[str] = (),
    threshold: Mapping[str, float] | Sequence[tuple[str, float | str]] | float | None = None,
    random: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Review:
    """Choose the rows most worth rating, and a random sample to measure agreement on.

    Args:
        run: A result of `tg.score` or `tg.load_run`, or a run's folder.
        out: A .csv or .xlsx sheet to write, with an empty column for the ratings.
        top: How many rows to pick.
        pick: Any of `lowest`, `threshold`, `disagree` and `unscored`, to pick in turn. By default, each that applies.
        score: The scores to go by. By default, one of each metric.
        threshold: Pick the rows nearest to these values of the scores. One number will do if there is one score.
        random: The size of the random sample. By default, the same as `top`.
        seed: Another seed draws another sample.
        overwrite: Also replace a file that textgauge did not write, or that was changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    size = top if random is None else random
    for name, count in (("top", top), ("random", size), ("seed", seed)):
        if not isinstance(count, Integral) or count < 0:
            raise SettingsError(f"{option(name, count)} is not a whole number from 0 up. Give one.")
    if sheet := optional_path(out):
        require_new_sheet(sheet)
        check_outputs({"out": sheet}, [run], overwrite)
    result = require_rows(run) if isinstance(run, Result) else load_run(run)
    names = [named_score(name, result.signatures, option("score")) for name in listed(score)]
    names = list(dict.fromkeys(names or map(leading_score, result.signatures)))

    reasons = _picked(result, names, listed(pick), _thresholds(result, names, threshold), top)
    picked = len(reasons)
    # From all rows, picked or not: a sample of the others would lack the worst.
    drawn = np.random.default_rng(seed).permutation(len(result))[:size].tolist()
    for place in drawn:
        reasons.setdefault(place, []).append("random sample")
    if not reasons:
        raise SettingsError(
            f"No row of {result.rows.name} is to be reviewed. "
            f"Raise {option('top')} or {option('random')}, or change {option('pick')}."
        )

    records, warnings = _records(result, reasons, set(drawn))
    if sheet:
        save_sheet(records, sheet, overwrite)
    warn(warnings)
    return Review(records, len(result), picked, len(drawn), list(_specs_for_sheet(result)), warnings)


def _picked(
    run: Result, names: Sequence[str], kinds: Sequence[str], limits: Sequence[tuple[str, float]], top: int
) -> dict[int, list[str]]:
    """The reasons for each picked row, by its position. Each of `kinds` picks in turn."""
    queues = {"unscored": _unscored(run, names), "lowest": _in_turn(_lowest(run, name) for name in names)}
    if limits:
        queues["threshold"] = _in_turn(_nearest(run, *limit) for limit in limits)
    if len(names) > 1:
        queues["disagree"] = _disagreeing(run, names)
    for kind in kinds:
        if kind not in queues:
            raise _cannot_pick(kind, names[0])
    if limits and kinds and "threshold" not in kinds:
        raise SettingsError(
            f"{option('threshold')} has no effect with these picks. Add {option('pick', 'threshold')}, or leave it out."
        )

    reasons: dict[int, list[str]] = defaultdict(list)
    for place, reason in _in_turn(queues[kind] for kind in dict.fromkeys(kinds or queues)):
        if len(reasons) == top:
            break
        reasons[place].append(reason)
    return reasons


def _cannot_pick(kind: str, score: str) -> SettingsError:
    causes = {
        "threshold": f"needs a threshold. Give one, as in {option('threshold', {score: 0.5})}.",
        "disagree": f"needs two scores, and has only {score}. Score the run with a second metric, "
        f"or name two of its scores with {option('score')}.",
    }
    return SettingsError(f"{option('pick', kind)} {causes.get(kind, f'is unknown. {choices(kind, _PICKS)}')}")


def _records(
    run: Result, reasons: Mapping[int, Sequence[str]], sampled: Set[int]
) -> tuple[list[dict[str, Any]], list[str]]:
    """The sheet's rows, and a warning for each of the user's columns that had to be renamed."""
    rows = take(run.rows, reasons)
    texts, records = _texts(rows), {}
    for place, why in reasons.items():
        records[place] = {
            **texts[place],
            "rating": None,
            "reason": "; ".join(why),
            "sample": "random" if place in sampled else "picked",
            **{name: None if math.isnan(value := float(run[name][place])) else value for name in run.names},
            **{f"{label}.cause": causes[place] for label, causes in run.causes.items()},
            "notes": "; ".join(run.notes[place]),
        }
    added = [*ALIASES, *next(iter(records.values()))]
    if not any(row.references for row in rows.values()):
        added.append(ANSWER)  # Such a column would be read back as the reference.
    renamed = make_room(list({name: None for row in rows.values() for name in row.columns}), added)
    for place, record in records.items():
        record |= {renamed.get(name, name): value for name, value in rows[place].columns.items()}
    warnings = [f"The run's column {old!r} is called {new!r} in the sheet." for old, new in renamed.items()]
    return list(records.values()), warnings


def _specs_for_sheet(run: Result) -> Iterator[str]:
    """Metrics that give a sheet's rows the run's scores. Where scoring again cannot, they read the sheet's columns."""
    for metric, signature in run.signatures.items():
        # Scoring these again would need the user's consent, code that is gone, or all of the run's rows.
        if needs_consent(metric) or isinstance(metric, Column | Function | StoredMetric) or weighs_by_corpus(signature):
            for name, score in zip(metric.score_names, metric.scores, strict=True):
                yield format_spec(
                    Column.kind, {"name": name, "lower_is_better": None if score.higher_is_better else True}
                )
        else:
            given = {key: getattr(metric, key) for key in settings_of(type(metric))}
            usual = {key: known.default for key, known in settings_of(type(metric)).items()} | {"name": metric.kind}
            yield format_spec(metric.kind, {key: value for key, value in given.items() if value != usual[key]})


def _thresholds(run: Result, names: Sequence[str], given: Any) -> list[tuple[str, float]]:
    """Each threshold with the name of its score. One that names no score is for the only one."""
    if isinstance(given, Mapping):
        given = list(given.items())
    elif not isinstance(given, list | tuple):
        given = [] if given is None else [("", given)]
    found = []
    for name, limit in given:
        if not name and len(names) > 1:
            raise SettingsError(
                f"{option('threshold', limit)} could be for {' or '.join(names)}. Write it as {names[0]}={limit}."
            )
        if not math.isfinite(value := as_limit(limit)):
            raise SettingsError(
                f"{option('threshold')} cannot take {limit!r}. Give a number, as in {name or names[0]}=0.5."
            )
        found.append((named_score(name or names[0], run.signatures, option("threshold")), value))
    return found


def _in_turn(queues: Iterable[Iterator[T]]) -> Iterator[T]:
    """One item of each queue in turn, until all are empty."""
    return (item for turn in zip_longest(*queues) for item in turn if item is not None)


def _ascending(values: Floats) -> Iterator[int]:
    """The places of the values that are not NaN. Ties keep the input's order."""
    return map(int, np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))])


def _higher_is_better(run: Result, name: str) -> bool:
    _, _, score = run.definitions()[name]
    return score.higher_is_better


def _merit(run: Result, name: str) -> Floats:
    """The score's values, turned so that higher is better."""
    return run[name] if _higher_is_better(run, name) else -run[name]


def _unscored(run: Result, names: Sequence[str]) -> RankedRows:
    missing = np.isnan([run[name] for name in names])
    for place in np.flatnonzero(missing.any(axis=0)):
        yield int(place), f"unscored by {', '.join(np.array(names)[missing[:, place]])}"


def _lowest(run: Result, name: str) -> RankedRows:
    end = "lowest" if _higher_is_better(run, name) else "highest"
    return ((place, f"{end} {name}") for place in _ascending(_merit(run, name)))


def _nearest(run: Result, name: str, threshold: float) -> RankedRows:
    return ((place, f"near the threshold {name}={threshold:g}") for place in _ascending(abs(run[name] - threshold)))


def _disagreeing(run: Result, names: Sequence[str]) -> RankedRows:
    """The rows whose scores differ most. Scales differ, so a score counts by the share of rows that it puts lower."""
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
            **{name: _source_cell(row.source) if name == "source" else row.question for name in context},
            **dict(zip_longest(headings, map(_unlisted, row.references))),
            "candidate": row.candidate,
        }
        for place, row in rows.items()
    }


def _source_cell(source: str | None) -> str | None:
    """A list of passages stays a list, so that the rated sheet can be scored as the run was."""
    given = source_as_given(source)
    return json.dumps(given, ensure_ascii=False) if isinstance(given, list) else _unlisted(source)


def _unlisted(text: str | None) -> str | None:
    """A text that would be read back as missing, or as a list, is written as a list of one."""
    return json.dumps([text], ensure_ascii=False) if text == "" or list_in_cell(text) is not None else text
