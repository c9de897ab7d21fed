"""A policy: which metrics to run, and the lines by which their scores accept or reject a row."""

import math
import operator
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textgauge.core.errors import SettingsError, choices
from textgauge.core.files import user_path
from textgauge.core.metric import Metric
from textgauge.core.result import definitions
from textgauge.core.settings import settings_of
from textgauge.core.toml import read_toml
from textgauge.metrics.registry import as_metrics, metric_class
from textgauge.scoring.scorer_set import require_named_apart

FORMAT_VERSION = 1
_KEYS = ("version", "metrics", "accept", "reject", "llm")
_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_RULE = re.compile(rf"([^<>=!]++)({'|'.join(_COMPARISONS)})\s*+([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)\s*")
_TYPESET = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "−": "-"})


@dataclass(frozen=True)
class Rule:
    """One line of `accept` or `reject`."""

    score: str
    comparison: str
    limit: float

    def holds(self, value: float | None) -> bool:
        """No line holds for an unscored row."""
        return value is not None and _COMPARISONS[self.comparison](value, self.limit)

    def __str__(self) -> str:
        return f"{self.score} {self.comparison} {repr(float(self.limit)).removesuffix('.0')}"


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A row that meets any `reject` line fails, one that meets every `accept` line passes, and `llm` has the rest."""

    metrics: tuple[Metric, ...]
    accept: tuple[Rule, ...] = ()
    """With none, the metrics pass no row."""
    reject: tuple[Rule, ...] = ()
    llm: Metric | None = None

    @property
    def every_metric(self) -> list[Metric]:
        return [*self.metrics, *filter(None, [self.llm])]

    @property
    def max_calls(self) -> int | None:
        return getattr(self.llm, "max_calls", None)

    @property
    def lines(self) -> list[str]:
        return [*(f"accept {rule}" for rule in self.accept), *(f"reject {rule}" for rule in self.reject)]

    def prerequisites(self, metric: Metric) -> list[Rule]:
        """Accept lines that the metric adds, such as `facts.answered >= 1`, unless the policy names that score."""
        named = {rule.score for rule in (*self.accept, *self.reject)}
        scores = dict(zip(metric.score_names, metric.scores, strict=True))
        if not named & scores.keys():
            return []
        return [Rule(name, ">=", 1) for name, score in scores.items() if score.prerequisite and name not in named]

    @property
    def warnings(self) -> list[str]:
        if self.accept or self.llm:
            return []
        return ["The policy has no accept line and no [llm], so no row can pass."]


def as_policy(given: str | os.PathLike[str] | Mapping[str, Any]) -> Policy:
    """From the path of a policy file, or from a dict of the same keys."""
    return policy_of(given) if isinstance(given, Mapping) else read_policy(user_path(given))


def read_policy(path: Path) -> Policy:
    return policy_of(read_toml(path), str(path))


def policy_of(table: Mapping[str, Any], name: str = "The policy") -> Policy:
    """From what the file holds. In Python, `metrics` may also hold metric objects and functions."""
    if (version := table.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        remedy = "Upgrade textgauge." if type(version) is int and version > FORMAT_VERSION else "Write version = 1."
        raise SettingsError(f"{name} has version {version!r}, and this is version {FORMAT_VERSION}. {remedy}")
    for key in table:
        if key not in _KEYS:
            raise SettingsError(f"{name} has an unknown setting {key!r}. {choices(str(key), _KEYS)}")
    try:
        accept, reject = (tuple(_rule(key, line) for line in _listed(table, key)) for key in ("accept", "reject"))
        named = dict.fromkeys(rule.score.partition(".")[0] for rule in (*accept, *reject))
        policy = Policy(
            metrics=tuple(as_metrics(_listed(table, "metrics") or named)),
            accept=accept,
            reject=reject,
            llm=None if table.get("llm") is None else _llm(table["llm"]),
        )
        if not (accept or reject or policy.llm):
            raise SettingsError('it decides nothing. Add a line such as accept = ["judge >= 0.9"], or an [llm] table.')
        require_named_apart(policy.every_metric)
        _require_usable_scores(policy)
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
    return policy


def _listed(table: Mapping[str, Any], key: str) -> list[Any]:
    value = table.get(key, [])
    return list(value) if isinstance(value, list | tuple) else [value]


def _rule(key: str, line: object) -> Rule:
    found = _RULE.fullmatch(line.translate(_TYPESET)) if isinstance(line, str) else None
    if not found or not math.isfinite(float(found[3])):
        raise SettingsError(
            f"cannot read the {key} line {line!r}. Write a score, one of {' '.join(_COMPARISONS)}, and a number, "
            'as in "facts >= 0.8". Give each condition a line of its own.'
        )
    return Rule(found[1].strip(), found[2], float(found[3]))


def _llm(given: object) -> Metric:
    judge = metric_class("llm")
    if isinstance(given, judge):
        return given
    if not isinstance(given, Mapping):
        raise SettingsError("llm must be a table. Write [llm] on a line, with base_url and model under it.")
    settings = {str(key).replace("-", "_"): value for key, value in given.items()}
    if misplaced := sorted(settings.keys() & _KEYS):
        raise SettingsError(f"{misplaced[0]} stands under [llm], which takes every line after it. Move it above [llm].")
    for key in settings:
        if key not in settings_of(judge):
            raise SettingsError(f"[llm] has no setting {key!r}. {choices(key, settings_of(judge))}")
    return judge(**settings)


def _require_usable_scores(policy: Policy) -> None:
    known = definitions(policy.metrics)
    if taken := sorted(known.keys() & {"decision", "stage", "reason"}):
        raise SettingsError(
            f"a score cannot be called {taken[0]}, as a column of each decided row is. Give it another name=."
        )
    for rule in (*policy.accept, *policy.reject):
        if rule.score not in known:
            raise SettingsError(f"the line '{rule}' names no score of its metrics. {choices(rule.score, known)}")
