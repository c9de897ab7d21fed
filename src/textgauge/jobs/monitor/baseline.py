"""The rows that logs are held against, and which metrics to watch by."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from textgauge.analysis.row_labels import fields, take
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.result import Rows
from textgauge.core.rows import Row
from textgauge.core.runtime import Precision
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_value, parse_spec
from textgauge.core.spelling import option
from textgauge.jobs.monitor.drift import Drift
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.registry import DEFAULT_METRIC, parse_metric
from textgauge.metrics.stored import replacement
from textgauge.rows import read_file
from textgauge.rows.origin import Origin
from textgauge.scoring.trust import needs_consent
from textgauge.storage.run import stored_manifest
from textgauge.storage.stored_rows import StoredRows

ROWS_TO_PLAN_BY = 200
_MOST_ROWS_TO_SCORE = 2000


class Baseline:
    """A stored run, or a file of rows. It is the metrics' corpus, so weights such as IDF are the run's own."""

    def __init__(self, path: Path, *, keep_reasoning: bool = False, **reading: Any) -> None:
        """`reading` has the other keywords of `read_file`, for a file."""
        self.path, self.keep_reasoning = path, keep_reasoning
        self._origin = Origin(str(path), keep_reasoning=keep_reasoning)
        self.rows: Rows
        self.metrics: dict[str, Metric] = {}
        """Those that it was scored with, as they are today."""
        self.signatures: dict[str, str] = {}
        self.replaced: set[str] = set()
        """The metrics that would give its rows other values today."""
        if not path.exists():
            raise InputError(f"The baseline {path} does not exist. Give the folder of a stored run, or a data file.")
        if path.is_dir():
            manifest = stored_manifest(path)
            self.rows, about = StoredRows(path, manifest), manifest["input"]
            self.size, self.fingerprint, self.systems = about["rows"], about["fingerprint"], tuple(about["systems"])
            for label, stored in manifest["metrics"].items():
                text = self.signatures[label] = stored["signature"]
                if today := replacement(label, text, self.rows):
                    self.replaced.add(label)
                self.metrics[label] = today or replace(parse_metric(text), name=label)
        else:
            self.rows = data = read_file(path, keep_reasoning=keep_reasoning, **reading)
            self.size, self.fingerprint, self.systems = len(data), data.fingerprint, tuple(data.systems)

    def __iter__(self) -> Iterator[Row]:
        return map(self.read_alike, self.rows)

    def read_alike(self, row: Row) -> Row:
        """A stored row, with a model's reasoning kept or set aside as it is in the logs."""
        return self._origin.to_score(row.as_given())

    def described(self) -> dict[str, Any]:
        """As a store's manifest has it."""
        return {"name": str(self.path), "fingerprint": self.fingerprint, "rows": self.size}

    @cached_property
    def outdated(self) -> list[str]:
        """The metrics whose stored scores are of an earlier revision, or not of the texts that `read_alike` gives."""
        if not self.signatures:
            return []
        pairs = ((row, self.read_alike(row)) for row in self.rows)
        alike = all((then.candidate, then.references) == (now.candidate, now.references) for then, now in pairs)
        return [label for label in self.signatures if not alike or label in self.replaced]

    @property
    def precision(self) -> Precision:
        """A signature names the number types that were used, and `fast` may have mixed them."""
        used = {parse_spec(text)[1].get("precision", "fp32") for text in self.signatures.values()} - {"fp32"}
        return next((name for name in get_args(Precision) if used == {name}), "fast") if used else "fp32"

    @cached_property
    def sample(self) -> dict[int, Row]:
        """By their places, the rows to score where a score is not stored."""
        places = random.Random(0).sample(range(self.size), min(self.size, _MOST_ROWS_TO_SCORE))
        return {place: self.read_alike(row) for place, row in take(self.rows, places).items()}

    def share_with(self, needs: Sequence[str]) -> float:
        rows = fields(self.rows, needs) if needs else [()] * self.size
        return sum(all(value not in (None, ()) for value in row) for row in rows) / int(self.size)


def plan_for(baseline: Baseline, rows: Sequence[Row], warn: Callable[[str], None]) -> list[list[str]]:
    """What to watch in logs that begin with `rows`: each a name, then "source" if it must compare with that."""

    def usable(needs: Sequence[str]) -> bool:
        share = sum(all(getattr(row, field) not in (None, ()) for field in needs) for row in rows) / len(rows)
        return 0 < baseline.share_with(needs) <= 2 * share

    plan, compares = [], False
    for label, metric in (baseline.metrics or {DEFAULT_METRIC: parse_metric(DEFAULT_METRIC)}).items():
        needs = settled_for_logs(metric, baseline, rows).needs
        if reason := _untrusted_reason(metric):
            warn(f"{label} is not watched, since {reason}")
        elif usable(needs):
            plan.append([label])
            compares |= bool({"references", "source"} & set(needs))
        elif "against" in settings_of(type(metric)) and usable(["source"]):
            plan.append([label, "source"])
            compares = True
            warn(f"The logs have no references, so {label} compares with the source, in the baseline too.")
        elif baseline.metrics:
            warn(f"{label} is not watched, since the first rows of the logs lack {' or '.join(needs)}.")
    if not plan and usable(["references"]):
        raise SettingsError(
            f"No metric of the baseline {baseline.path} is used by default. Name one with {option('metrics')}."
        )
    if not compares and not usable(["references"]):
        plan.append(["facts", "source"] if usable(["source"]) else [Drift.kind])
        warn(f"No metric compares the logs' outputs with a reference, so {plan[-1][0]} is watched.")
    return plan


def planned_metrics(baseline: Baseline, plan: Sequence[Sequence[str]]) -> list[Metric]:
    """The metrics of what `plan_for` gave."""
    metrics = []
    for label, *to_source in plan:
        # The plan may come from a store, which is trusted no more than a run: it gives a name, and never a spec.
        metric = metric_named(baseline, label if label in baseline.metrics else parse_spec(label)[0])
        pinned = tuple(fact for fact in metric.pinned if fact[0] in ("weights", "rev"))
        metrics.append(replace(metric, **{"against": "source", "pinned": pinned}) if to_source else metric)  # type: ignore[arg-type]
    return metrics


def settled_for_logs(
    metric: Metric, baseline: Baseline, rows: Iterable[Row], earlier: str = "", *, in_policy: bool = False
) -> Metric:
    """The metric with what it compares with settled for good, so that the logs and the baseline are scored alike.

    That is as in the store's `earlier` signature of it, or else the strictest choice that applies to both sides.
    """
    if not (unset := metric.open_setting(streaming=True)):
        return metric
    for choice in metric.choices():
        if format_value(getattr(choice, unset.key)) == parse_spec(earlier)[1].get(unset.key):
            return choice
    choices, rows = metric.choices(streaming=True), list(islice(rows, ROWS_TO_PLAN_BY))
    for choice in choices:
        if any(map(choice.applies_to, rows)) and any(map(choice.applies_to, baseline)):
            return choice
    return choices[0] if in_policy else metric.settled(baseline)


def metric_named(baseline: Baseline, spec: str | Metric) -> Metric:
    """One of the baseline's metrics by its name, or any other by its spec."""
    if isinstance(spec, Metric):
        return spec
    if metric := baseline.metrics.get(spec):
        if _untrusted_reason(metric):
            raise SettingsError(f"The baseline's metric {spec} cannot be rebuilt, since {_untrusted_reason(metric)}")
        return metric
    kind, settings = parse_spec(spec)
    if kind != Drift.kind:
        given = parse_metric(spec)
        stored = baseline.metrics.get(given.label)
        # An endpoint alone stands for the baseline's judge there.
        return stored.allowed_by(given) if isinstance(stored, LLM) and "model" not in settings else given
    if settings.keys() - {"model"}:
        raise SettingsError(f"Cannot use {spec}: drift has one setting. Write drift, or drift:model=NAME.")
    return Drift(model=settings.get("model", Drift.model))


def _untrusted_reason(metric: Metric) -> str | None:
    """Why a stored metric is used only if the user names it in full, or None if it may be rebuilt from the run."""
    if isinstance(metric, LLM):
        name = "" if metric.label == metric.kind else f"name={metric.label},"
        consent = option("metrics", f"llm:{name}base_url={metric.base_url}")
        return f"it sends texts to an endpoint. To send the logs there, give {consent}"
    if needs_consent(metric):
        return (
            f"it sets trust_remote_code. If you trust that model's code, give {option('metrics')} its whole signature."
        )
    if metric.kind == "function":
        return "a run does not keep Python functions. Log its values, and use column:name=COLUMN."
    return None
