"""The rows that logs are held against, and the choice of metrics that suit both them and the logs."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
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
from textgauge.scoring.stored_metric_consent import needs_consent
from textgauge.storage.chunks import StoredRows
from textgauge.storage.run import stored_manifest

ROWS_TO_PLAN_BY = 200
_MOST_ROWS_TO_SCORE = 2000

Plan = list[list[str]]
"""What a store watches by default: for each metric its name, and then "source" if it must compare with that."""


class Baseline:
    """A stored run, or a file of rows. It is the metrics' corpus, so weights such as IDF are the run's own."""

    def __init__(self, path: Path, *, keep_reasoning: bool, **reading: Any) -> None:
        """`reading` has the other keywords of `read_file`, for a file."""
        self.path, self.keep_reasoning = path, keep_reasoning
        self._origin = Origin(str(path), keep_reasoning=keep_reasoning)
        self.rows: Rows
        self.metrics: dict[str, Metric] = {}
        """The metrics that it was scored with, as they are today."""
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
        """Keep a stored row's reasoning or set it aside, as is done in the logs."""
        return self._origin.to_score(row.as_given())

    def described(self) -> dict[str, Any]:
        """Return its entry for a store's manifest."""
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
        """The precision that it was scored at. A signature names the number types, and only `fast` mixes them."""
        used = {parse_spec(text)[1].get("precision", "fp32") for text in self.signatures.values()} - {"fp32"}
        return next((name for name in get_args(Precision) if used == {name}), "fast") if used else "fp32"

    @cached_property
    def sample(self) -> dict[int, Row]:
        """The rows to score where a score is not stored, by their places."""
        places = random.Random(0).sample(range(self.size), min(self.size, _MOST_ROWS_TO_SCORE))
        return {place: self.read_alike(row) for place, row in take(self.rows, places).items()}

    def plan_for(self, rows: Sequence[Row], warn: Callable[[str], None]) -> Plan:
        """Choose what to watch in logs that begin with these rows, where the user has named no metric."""

        def usable(needs: Sequence[str]) -> bool:
            """Whether the logs have these fields at least half as often as the baseline."""
            if not needs:
                return True
            in_logs = _share_complete([getattr(row, field) for field in needs] for row in rows)
            return 0 < _share_complete(fields(self.rows, needs)) <= 2 * in_logs

        plan, compares = [], False
        for label, metric in (self.metrics or {DEFAULT_METRIC: parse_metric(DEFAULT_METRIC)}).items():
            needs = self.settled(metric, lambda: rows).needs
            if reason := _untrusted_reason(metric):
                warn(f"{label} is not watched, since {reason}")
            elif usable(needs):
                plan.append([label])
                compares |= "references" in needs or "source" in needs
            elif "against" in settings_of(type(metric)) and usable(["source"]):
                plan.append([label, "source"])
                compares = True
                warn(f"The logs have no references, so {label} compares with the source, in the baseline too.")
            elif self.metrics:
                warn(f"{label} is not watched, since the first rows of the logs lack {' or '.join(needs)}.")
        if not plan and usable(["references"]):
            raise SettingsError(
                f"No metric of the baseline {self.path} is used by default. Name one with {option('metrics')}."
            )
        if not compares and not usable(["references"]):
            added = "facts" if usable(["source"]) else Drift.kind
            plan.append([added] if added == Drift.kind else [added, "source"])
            warn(f"No metric compares the logs' outputs with a reference, so {added} is watched.")
        return plan

    def planned_metrics(self, plan: Plan) -> list[Metric]:
        metrics = []
        for label, *to_source in plan:
            # The plan may come from a store, which is trusted no more than a run: it gives a name, and never a spec.
            metric = self.metric_named(label if label in self.metrics else parse_spec(label)[0])
            if to_source:
                pinned = tuple((key, value) for key, value in metric.pinned if key in ("weights", "rev"))
                metric = replace(metric, against="source", pinned=pinned)  # type: ignore[call-arg]
            metrics.append(metric)
        return metrics

    def metric_named(self, spec: str | Metric) -> Metric:
        """Find one of the baseline's metrics by its name, or build any other from its spec."""
        if isinstance(spec, Metric):
            return spec
        if metric := self.metrics.get(spec):
            if reason := _untrusted_reason(metric):
                raise SettingsError(f"The baseline's metric {spec} cannot be rebuilt, since {reason}")
            return metric
        kind, settings = parse_spec(spec)
        if kind == Drift.kind:
            if settings.keys() - {"model"}:
                raise SettingsError(f"Cannot use {spec}: drift has one setting. Write drift, or drift:model=NAME.")
            return Drift(model=settings.get("model", Drift.model))
        given = parse_metric(spec)
        stored = self.metrics.get(given.label)
        # An endpoint alone stands for the baseline's judge there.
        return stored.allowed_by(given) if isinstance(stored, LLM) and "model" not in settings else given

    def settled(
        self, metric: Metric, first_rows: Callable[[], Sequence[Row]], earlier: str = "", *, in_policy: bool = False
    ) -> Metric:
        """Settle for good what the metric compares with, so that the logs and the baseline are scored alike.

        That is as in the store's `earlier` signature of it, or else the strictest choice that applies to both sides.
        """
        if not (unset := metric.open_setting(streaming=True)):
            return metric
        for choice in metric.choices():
            if format_value(getattr(choice, unset.key)) == parse_spec(earlier)[1].get(unset.key):
                return choice
        choices, rows = metric.choices(streaming=True), first_rows()[:ROWS_TO_PLAN_BY]
        for choice in choices:
            if any(map(choice.applies_to, rows)) and any(map(choice.applies_to, self)):
                return choice
        return choices[0] if in_policy else metric.settled(self)


def _share_complete(rows: Iterable[Sequence[object]]) -> float:
    """Return the share of these rows of fields in which none is missing."""
    return fmean(all(value not in (None, ()) for value in row) for row in rows)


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
