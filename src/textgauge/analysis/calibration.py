"""The result of `calibrate`: how well each score agrees with people, and the ratings behind that."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from textgauge.analysis.policy import write_policy
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.metric import Floats
from textgauge.core.result import Plotted, Result
from textgauge.core.spec import parse_spec
from textgauge.core.spelling import option
from textgauge.metrics.function import Function
from textgauge.stats.interval import Integers

Trust = Literal["trust", "partly", "distrust", "unknown"]


class Figure(TypedDict):
    """A value and its 95% interval. None stands for what the rows cannot tell."""

    value: float | None
    low: float | None
    high: float | None


class Measures(TypedDict, total=False):
    """Yes/no labels give the AUC, and ratings the three correlations."""

    auc: Figure
    pearson: Figure
    spearman: Figure
    kendall: Figure


class Agreement(Measures):
    """How well one score follows people over some rows."""

    rows: int
    unscored: int
    human_mean: NotRequired[Figure]
    """Where only some rows are rated: what people's mean would be if they rated all."""


class Bias(Figure):
    """How much better some rows score than others that people rated alike."""

    p: float | None
    biased: bool


class Biases(TypedDict):
    """A score's bias towards long candidates, and towards each system."""

    length: Bias
    systems: dict[str, Bias]


class SystemAgreement(Measures):
    """How alike the scores and the people order whole systems."""

    pairs: int
    pairs_alike: int
    systems: dict[str, dict[str, float | None]]


class ThresholdQuality(TypedDict, total=False):
    """For yes/no labels: the best threshold, and how such thresholds do on held-out rows."""

    accuracy: Figure
    precision: Figure
    recall: Figure
    threshold: float | None
    passed: float | None
    baseline_accuracy: float | None


class ScoreAgreement(Agreement, ThresholdQuality):
    """All that was measured of one score, and whether to trust it."""

    higher_is_better: bool
    signature: str
    reliability: list[dict[str, Any]]
    """Bins of rows from the lowest scores up, each with `rows`, `from`, `to`, `score` and `human`."""
    bias: Biases
    system_level: NotRequired[SystemAgreement]
    verdict: Trust
    advice: str


class ScoreLead(Measures):
    """The first score's agreement minus the second's."""

    first: str
    second: str
    rows: int
    p: float | None
    better: str | None


class SliceAgreement(TypedDict):
    """People's mean in one slice, and each score's agreement there."""

    rows: int
    human: Figure
    scores: dict[str, Agreement]


class MeanAgreement(Measures):
    """A score's mean agreement over a column's slices. Those in which it is undefined are skipped."""

    slices: int
    skipped: int


class HumanColumn(TypedDict):
    """Where the ratings came from, and their mean."""

    column: str
    higher_is_better: bool
    mean: Figure


class PolicyEntry(TypedDict):
    """Accept and reject thresholds. Where none keeps to `max_error`, `score` is None."""

    max_error: float
    confidence: float
    rows: int
    cluster: str | None
    clusters: int
    largest_cluster: int
    score: str | None
    clusters_needed: NotRequired[int | None]
    metrics: NotRequired[list[str]]
    accept: NotRequired[list[str]]
    reject: NotRequired[list[str]]
    held_out: NotRequired[dict[str, Any]]
    advice: str


class CalibrationSummary(TypedDict):
    """What `calibrate` prints as JSON."""

    rows: int
    picked: int
    rated: int
    kind: Literal["labels", "ratings"]
    human: HumanColumn
    cluster: str | None
    clusters: int
    scores: dict[str, ScoreAgreement]
    comparisons: list[ScoreLead]
    by: NotRequired[dict[str, dict[str, SliceAgreement]]]
    mean_by: NotRequired[dict[str, dict[str, MeanAgreement]]]
    best: str
    recommendation: str
    warnings: list[str]
    policy: NotRequired[PolicyEntry]
    seed: int
    version: str


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """What people said of each row, and how the rows are grouped."""

    name: str
    """The columns that the ratings came from."""
    values: Floats
    """Each row's rating, NaN where it is unrated or left out."""
    labels: bool
    """Whether the values are yes (1) and no (0)."""
    higher_is_better: bool
    lengths: Floats
    """The characters in each candidate."""
    cluster_name: str | None
    clusters: Integers
    """Each row's cluster by the column `cluster_name`. Without one, the rows of each item are a cluster."""
    included: Integers
    """Every row but those that `review` picked as unusual, which would distort each figure."""
    systems: dict[str, Integers]
    """The rows of each system. Empty unless there are several."""
    slices: dict[str, dict[str, Integers]]
    """The rows of each slice, by column and label."""
    warnings: list[str]

    @property
    def deciding_measure(self) -> str:
        """The measure that verdicts rest on. It uses ranks, so that it does not depend on any scale."""
        return "auc" if self.labels else "spearman"

    @cached_property
    def rated(self) -> Integers:
        """The positions of the rows that have a rating."""
        return np.flatnonzero(~np.isnan(self.values))

    @cached_property
    def quality(self) -> Floats:
        """The values, reversed if need be so that higher is better."""
        return self.values if self.higher_is_better else 1 - self.values

    @cached_property
    def step(self) -> float:
        """The least difference between two ratings."""
        steps = np.diff(np.unique(self.values[self.rated]))
        return float(steps.min()) if len(steps) else 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Plotted):
    """How well each score agrees with people."""

    summary: CalibrationSummary
    _scored: Result | None = None
    """The scores. Like `_ratings`, it is None in a copy, which has only the summary."""
    _ratings: Ratings | None = None

    @property
    def recommendation(self) -> str:
        """Which score to use here, if any, and for what."""
        return self.summary["recommendation"]

    @property
    def policy(self) -> dict[str, list[Any]] | None:
        """What `tg.Gate` takes. None without `max_error`, or where no thresholds could be shown to keep to it."""
        entry = self.summary.get("policy")
        if not entry or not entry["score"]:
            return None
        metric = self._scored.definitions()[entry["score"]][0] if self._scored is not None else None
        # No signature can rebuild a function.
        metrics = [metric] if isinstance(metric, Function) else list(entry["metrics"])
        return {"metrics": metrics, "accept": list(entry["accept"]), "reject": list(entry["reject"])}

    def save_policy(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the policy as TOML. One that textgauge wrote there is replaced, but for its [llm] table.

        A policy that a person wrote or changed is replaced only with `overwrite`.

        Raises:
            TextgaugeError: If there is no policy, or the file is something else. Nothing is written then.
        """
        entry = self.summary.get("policy")
        if not entry:
            raise SettingsError(
                f"This calibration has no policy. Give calibrate a limit, as in {option('max_error', 0.05)}."
            )
        if not entry["score"]:
            raise InputError(entry["advice"])
        if parse_spec(entry["metrics"][0])[0] == Function.kind:
            raise SettingsError(
                f"{entry['score']} is a Python function, which no file can hold. Use tg.Gate(calibration.policy)."
            )
        comment = (
            f"Calibrated against {self.summary['human']['column']!r} by textgauge {self.summary['version']}. "
            f"{entry['advice']} The bound is for these lines and this metric, and not for an LLM's verdicts."
        )
        lines = {"metrics": entry["metrics"], "accept": entry["accept"], "reject": entry["reject"]}
        write_policy(user_path(path), lines, comment, overwrite)

    def __reduce__(self) -> tuple[Any, ...]:
        # The rows may lie in a temporary file, which another process cannot read.
        return Calibration, (self.summary,)
