"""The metric protocol: settings, which prepare a scorer, which turns rows into statistics that add up."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from textgauge.core.errors import InputError
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting, settings_of
from textgauge.core.spec import format_spec
from textgauge.core.spelling import field_option

Floats = NDArray[np.float64]
Details = Mapping[str, Any]
Needed = Literal["references", "source", "question"]


@dataclass(frozen=True, kw_only=True)
class Score:
    """One number that a metric gives for each row."""

    part: str | None = None
    low: float | None = 0.0
    high: float | None = 1.0
    higher_is_better: bool = True
    pass_mark: float | None = None
    """Where a row has a verdict: the value from which it passes. A score that is always 0 or 1 needs none."""
    prerequisite: bool = False
    """Whether it is 0 for a row on which the metric's other scores mean nothing. A policy then does not accept it."""
    optional: bool = False
    """Whether a scored row can lack it, as one that cites nothing has no score for citations. It is then NaN."""


class OpenSetting(NamedTuple):
    """A setting that decides what a metric compares with, and that the user left to the rows."""

    key: str
    values: tuple[object, ...]
    """The strictest first."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a metric found for one row."""

    statistics: tuple[float, ...] | None
    """None where the row is unscored."""
    notes: tuple[str, ...] = ()
    """Worded alike for every row that they apply to, so that a summary can count them."""
    details: Callable[[], Details] | None = field(default=None, compare=False)
    """Works out what a run stores beside the scores, such as the spans to blame. Most runs never ask."""

    @classmethod
    def of(cls, statistics: Iterable[float] | None, notes: Iterable[str]) -> "Outcome":
        """An outcome from the lists that it was stored as."""
        return cls(None if statistics is None else tuple(statistics), tuple(notes))


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A metric is its settings. Subclasses are frozen dataclasses whose fields are made by `setting`."""

    kind: ClassVar[str]
    scorer_path: ClassVar[str]
    """`module:name` of what makes its scorer from (metric, corpus, runtime), unless it overrides `prepare`.

    The scorer's module imports the settings, and never the reverse, so naming a metric does not import PyTorch.
    """
    revision: ClassVar[int] = 1
    """Raised only when the metric's values change."""
    former_defaults: ClassVar[Mapping[str, object]] = {}
    """The settings whose defaults have changed since revision 1, with the values that they had."""
    fact_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that its scorer may add to a signature, beside the settings."""
    cacheable: ClassVar[bool] = True
    """Whether the signature and what it `reads` of a row decide the outcome."""
    unsigned: ClassVar[tuple[str, ...]] = ()
    """The settings that cannot change a value, which its scorer keeps out of the signature."""
    gives_reasons: ClassVar[bool] = False
    """Whether its details hold a `reason` in words, which a result shows beside the score."""
    causes: ClassVar[tuple[str, ...]] = ()
    """Where it says why each row passed or failed: the possible causes. A row's last statistic is its place here."""
    cost: ClassVar[int] = 0
    """Orders a cascade: 0 without a model, 1 for one pass of a model, 2 for several passes, 3 for an LLM."""

    name: str | None = setting(None, "Replaces the metric's name in its scores, to use it twice in a run.")
    pinned: tuple[tuple[str, str], ...] = field(default=(), compare=False, repr=False)
    """Where the metric was rebuilt from a signature: the facts that must still hold."""

    def __post_init__(self) -> None:
        for key, known in settings_of(type(self)).items():
            object.__setattr__(self, key, known.convert(getattr(self, key), self.kind))

    @property
    def label(self) -> str:
        return self.name or self.kind

    @property
    def needs(self) -> tuple[Needed, ...]:
        """The fields without which a row is unscored."""
        return ("references",)

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(),)

    @property
    def score_names(self) -> tuple[str, ...]:
        return tuple(f"{self.label}.{score.part}" if score.part else self.label for score in self.scores)

    @property
    def width(self) -> int:
        """How many statistics a row has."""
        return len(self.scores)

    def reads(self, row: Row) -> object:
        """All of the row that decides its outcome. The cache keeps outcomes by this and the signature."""
        return row.candidate, *(getattr(row, name) for name in self.needs)

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        """Scores [..., score] from summed statistics [..., statistic] and the rows in each sum [..., 1].

        A slice, the corpus and the sums behind its interval all go through here. By default it is the mean.
        """
        return sums / rows

    def row_values(self, statistics: Floats) -> Floats:
        """Scores [row, score] from statistics [row, statistic]. By default, each row as a corpus of one."""
        return self.aggregate(statistics, np.ones((len(statistics), 1)))

    def has_score(self, statistics: Floats, place: int) -> NDArray[np.bool_]:
        """Which rows of statistics [row, statistic] have the score at that place."""
        return ~np.isnan(self.row_values(statistics)[:, place] if self.scores[place].optional else statistics[:, 0])

    def count_causes(self, statistics: Floats) -> dict[str, int]:
        """How many rows of statistics [row, statistic] have each cause."""
        return {cause: int(np.count_nonzero(statistics[:, -1] == i)) for i, cause in enumerate(self.causes)}

    def open_setting(self, *, streaming: bool) -> OpenSetting | None:
        """The setting that the rows are to decide, if any. Such a metric is prepared as `self.settled(corpus)`.

        When `streaming`, rows are yet to come, so leave out any value that would pass a row that lost its fields.
        """
        return None

    def applies_to(self, row: Row) -> bool:
        """Whether the row has what this metric compares with."""
        return all(getattr(row, name) not in (None, ()) for name in self.needs)

    def choices(self, *, streaming: bool = False) -> list[Self]:
        """The metric with each value of its open setting, the strictest first. Without one, the metric alone."""
        if not (unset := self.open_setting(streaming=streaming)):
            return [self]
        changes: list[dict[str, Any]] = [{unset.key: value} for value in unset.values]
        return [replace(self, **change) for change in changes]

    def settled(self, corpus: Corpus) -> Self:
        """The strictest choice that applies to any row. It holds for every row: those without its field are unscored.

        For a stream it is the strictest of all.
        """
        choices = self.choices(streaming=corpus is STREAMING)
        if len(choices) == 1 or corpus is STREAMING:
            return choices[0]
        for choice in choices:
            if not choice.needs or any(map(choice.applies_to, corpus)):
                return choice
        raise InputError(
            f"{self.label} needs {needed_by(choices)}, and no row has either. Add them, or name their column with "
            f"{field_option(choices[0].needs[0])}."
        )

    def read_differently(self, row: Row) -> bool:
        """Whether the first release gave this row another value under the same signature."""
        return False

    def with_defaults_for(self, rows: Iterable[Row]) -> Self:
        """For a metric from a first-release run: itself, with the defaults reset that differ today for these rows."""
        return self

    @property
    def outdated(self) -> bool:
        """Whether it was rebuilt from a signature under which an earlier textgauge gave other values."""
        revision = dict(self.pinned).get("rev", "")
        return revision.isdecimal() and (int(revision) < self.revision or len(self.choices()) > 1)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> "Scorer":
        """Fill in the defaults, load any model, and take what is needed from the corpus, such as IDF weights."""
        scorer: Scorer = resolve_name(self.scorer_path)(self, corpus, runtime)
        return scorer

    def prepare_again(self, corpus_state: Any, runtime: Runtime) -> "Scorer":
        """A copy of a scorer in a process that lacks the corpus, from that scorer's `metric` and `corpus_state`."""
        return self.prepare(STREAMING, runtime)


def needed_by(metrics: Iterable[Metric]) -> str:
    """The fields that they need, in words."""
    return " or ".join({name if name == "references" else f"a {name}": None for m in metrics for name in m.needs})


@dataclass(frozen=True, kw_only=True)
class PairMetric(Metric):
    """A metric that compares the candidate with another text."""

    against: Literal["reference", "source"] = setting("reference", "What the candidate is compared with.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ("references",) if self.against == "reference" else ("source",)

    def targets(self, row: Row) -> tuple[str, ...]:
        """The texts to compare the row's candidate with."""
        if self.against == "reference":
            return row.references
        return () if row.source is None else (row.source,)


class Scorer(ABC):
    """A prepared metric. It belongs to one run, which closes it."""

    chunk_characters = 1_000_000
    """About how much text it wants in a chunk. A stopped run loses at most two chunks."""
    corpus_state: Any = None
    """What it took from the corpus beyond its settings. It must pickle, and `facts` must hold its hash."""
    parts: Sequence["Scorer"] = ()
    """The scorers of other metrics that it starts on its own rows, through `start_shared`."""
    twin: "Scorer | None" = None
    """A scorer of the same run with the same signature, where one of the two is a part of a third."""
    _latest: Mapping[object, tuple[Callable[[], list[Outcome]], int]] = {}

    def __init__(self, metric: Metric, facts: Mapping[str, str] | None = None, warnings: Sequence[str] = ()) -> None:
        self.metric = metric
        """The settings, with every default filled in."""
        self.facts = {**(facts or {}), "rev": str(metric.revision)}
        """What else decides the values: hashes of weights and of corpus statistics, the arithmetic."""
        self.warnings = tuple(warnings)
        self.usage: Counter[str] = Counter()
        """What it has spent, such as calls and tokens, where that costs money."""

    @property
    def signature(self) -> str:
        """The settings and facts that decide its values, as a spec that rebuilds the metric."""
        settings = {key: getattr(self.metric, key) for key in settings_of(type(self.metric)) if key != "name"}
        return format_spec(self.metric.kind, settings | self.facts)

    @abstractmethod
    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        """Begin a chunk, and return the call that waits for its outcomes.

        The run starts the next chunk before it waits, so that workers stay busy while it reads and writes.
        It waits for chunks in the order in which it started them.
        """

    def start_shared(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        """Like `start`, but rows that its twin has just begun are not scored again."""
        if not self.twin:
            return self.start(rows)
        keys = list(map(self.metric.reads, rows))
        begun, self.twin._latest = self.twin._latest, {}
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in begun}
        wait = cache(self.start(list(new.values()))) if new else list
        self._latest = own = {key: (wait, place) for place, key in enumerate(new)}
        sources = [own.get(key) or begun[key] for key in keys]
        return lambda: [outcomes()[place] for outcomes, place in sources]

    def sibling(self, choice: Metric, runtime: Runtime) -> "Scorer":
        """In a stream, a scorer for another of the same metric's `choices`. One with a budget must share it."""
        return choice.prepare(STREAMING, runtime)

    def close(self) -> None:  # noqa: B027
        """Stop any work in the background."""
