"""Scores that an earlier revision of a metric stored: reading them, and finding today's metric to replace them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Metric, Needed, Score, Scorer
from textgauge.core.rows import Corpus
from textgauge.core.runtime import Runtime
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec, parse_spec
from textgauge.metrics.registry import metric_class, parse_metric
from textgauge.storage.chunks import StoredRows


def is_outdated(signature: str) -> bool:
    """Whether an earlier textgauge gave other values under this signature, even one with keys that are now gone."""
    kind, settings = parse_spec(signature)
    earlier = settings.get("rev", "").isdecimal() and int(settings["rev"]) < metric_class(kind).revision
    return earlier or parse_metric(signature).outdated


def with_current_defaults(metric: Metric) -> Metric:
    """A metric that was rebuilt from a signature, with today's defaults where it holds those of revision 1.

    A signature does not say which settings the user chose, so settings that all equal the metric's
    `former_defaults` count as left out. The facts that followed from them, such as a model's hash, no longer hold.
    """
    former = metric.former_defaults
    if ("rev", "1") not in metric.pinned or not former or any(getattr(metric, k) != v for k, v in former.items()):
        return metric
    settings = settings_of(type(metric))
    return replace(metric, **{key: settings[key].default for key in former}, pinned=(("rev", "1"),))  # type: ignore[arg-type]


def successor(label: str, signature: str) -> Metric:
    """Today's metric, with the settings that the user chose for an earlier revision of it."""
    kind, settings = parse_spec(signature)
    known = {key: settings[key] for key in (*settings_of(metric_class(kind)), "rev") if key in settings}
    return replace(with_current_defaults(parse_metric(format_spec(kind, known))), name=label, pinned=())


def replacement(label: str, signature: str, rows: StoredRows) -> Metric | None:
    """Today's metric for a run's stored scores, if it would give the run's rows other values."""
    if is_outdated(signature):
        return successor(label, signature)
    if parse_spec(signature)[0] in ("column", "function") or not rows.of_first_release:
        return None
    same = successor(label, signature)
    today = same.with_defaults_for(rows)
    may_differ = type(same).read_differently is not Metric.read_differently
    differs = today != same or rows.scored_with_reasoning or (may_differ and any(map(same.read_differently, rows)))
    return today if differs else None


@dataclass(frozen=True, kw_only=True)
class StoredMetric(Metric):
    """Stands in for an earlier revision. A row's statistics are the stored ones, followed by its stored scores."""

    today: Metric = field(compare=False)
    names: Sequence[str] = field(compare=False)
    stored_width: int = field(compare=False)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.today.kind

    @property
    def gives_reasons(self) -> bool:  # type: ignore[override]
        return self.today.gives_reasons

    @property
    def needs(self) -> tuple[Needed, ...]:
        return self.today.needs

    @property
    def scores(self) -> tuple[Score, ...]:
        known = dict(zip(self.today.score_names, self.today.scores, strict=True))
        parts = {name: name.removeprefix(self.label).removeprefix(".") or None for name in self.names}
        return tuple(known.get(name, Score(part=part, low=None, high=None)) for name, part in parts.items())

    @property
    def width(self) -> int:
        return self.stored_width + len(self.names)

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        """Pool as today's metric does if the statistics have its layout. Otherwise take each one's mean."""
        if (self.today.score_names, self.today.width) == (tuple(self.names), self.stored_width):
            return self.today.aggregate(sums[..., : self.stored_width], rows)
        return sums[..., : len(self.names)] / rows

    def row_values(self, statistics: Floats) -> Floats:
        return statistics[:, self.stored_width :]

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        raise SettingsError(f"These scores are of an earlier revision of {self.kind}. Score the rows again.")
