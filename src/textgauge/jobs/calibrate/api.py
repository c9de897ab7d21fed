"""`tg.calibrate`."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from typing import Any

from textgauge.core.errors import InputError
from textgauge.core.files import user_path
from textgauge.core.result import Result
from textgauge.core.runtime import Runtime
from textgauge.core.scored import Scored
from textgauge.jobs.calibrate import calibration
from textgauge.jobs.calibrate.calibration import Calibration
from textgauge.jobs.calibrate.ratings import Column, read_ratings
from textgauge.jobs.options import listed, warn
from textgauge.jobs.score.evaluation import evaluate
from textgauge.jobs.score.loading import load_run
from textgauge.jobs.score.rescoring import rescored

__all__ = ["Calibration", "calibrate"]


def calibrate(
    result: Result | str | os.PathLike[str],
    human: Any,
    *,
    cluster: Any = None,
    system: Any = None,
    by: str | Sequence[str] | Mapping[str, Any] = (),
    human_lower_is_better: bool = False,
    max_error: float | None = None,
) -> Calibration:
    """Measure how well each score of a result agrees with people.

    `human`, `cluster` and `system` are each the name of a column of the input, or a sequence with an item a row.

    Args:
        result: From `score` or `load_run`, or the folder of a stored run. Scores of an earlier revision of their
            metric are worked out again from its texts.
        human: Ratings, or yes/no labels. None, NaN or an empty text is unrated. A list is several people's ratings.
        cluster: What rows share, such as a question or a document. Rows that share it are not independent.
            By default, the rows of one item are a cluster.
        system: Which system wrote each row. By default, the column `system` if there is one.
        by: The names of columns to slice by, or a dict of sequences.
        human_lower_is_better: The ratings count faults, or yes marks a bad row.
        max_error: With yes/no labels, also choose thresholds such that, with 95% confidence, at most this share of
            the rows that they settle is wrong. They are the calibration's `policy`.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    scored = load_run(user_path(result)) if isinstance(result, str | os.PathLike) else result
    if not isinstance(scored, Scored):
        raise InputError(
            f"Cannot calibrate this {type(result).__name__}: it has no rows. Pass what tg.score or tg.load_run gave "
            "in this process, or a run's folder."
        )
    earlier = scored.summary["warnings"]
    scored = rescored(scored, partial(evaluate, runtime=Runtime()))
    slices = by if isinstance(by, Mapping) else {str(name): str(name) for name in listed(by)}
    ratings = read_ratings(
        scored.rows,
        [_column("human", human, len(scored))],
        higher_is_better=not human_lower_is_better,
        cluster=None if cluster is None else _column("cluster", cluster, len(scored)),
        system=None if system is None else _column("system", system, len(scored)),
        by=[_column(name, values, len(scored)) for name, values in slices.items()],
    )
    found = calibration.calibrate(scored, ratings, max_error=max_error)
    warn(message for message in found.summary["warnings"] if message not in earlier)
    if max_error is not None and found.policy is None:
        warn([found.summary["policy"]["advice"]])
    return found


def _column(name: str, given: Any, rows: int) -> Column:
    if isinstance(given, str):
        return Column(given)
    values = given.to_numpy() if hasattr(given, "columns") and hasattr(given, "to_numpy") else given
    for plain in ("to_pylist", "tolist"):
        values = getattr(values, plain)() if hasattr(values, plain) else values
    if isinstance(values, Set | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} is a {type(given).__name__}. Pass a column's name, or a list with an item a row.")
    items = [item.item() if getattr(item, "ndim", None) == 0 else item for item in values]
    if len(items) != rows:
        raise InputError(
            f"The result has {rows:,} rows but {name} has {len(items):,} items. Give one for each row, "
            "and None where there is none."
        )
    # These are how tables mark what is missing.
    return Column(name, [None if repr(item) in ("nan", "<NA>", "NaT") else item for item in items])
