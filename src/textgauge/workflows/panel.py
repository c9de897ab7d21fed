"""Metrics that are prepared and ready for rows. A run, a stream and the server all score through one."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Self

from textgauge.core.errors import InputError, SettingsError, TextgaugeError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import UNSEEN, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.store.cache import ResultCache
from textgauge.store.chunks import Chunk
from textgauge.workflows.outcomes import start_outcomes

_RESERVED_NAMES = frozenset(("id", "candidate", "references", "question", "source", "columns", "notes"))


class Panel:
    """One thread at a time may use it. Without a corpus, it is for rows that are yet to come."""

    ahead = 1
    """How many more chunks a run should have under way when it waits for one."""

    def __init__(
        self,
        metrics: Sequence[Metric],
        runtime: Runtime,
        corpus: Corpus = UNSEEN,
        cache: ResultCache | None = None,
        prepared: Mapping[Metric, Scorer] | None = None,
    ) -> None:
        require_named_apart(metrics)
        self._cache = cache
        self.scorers: dict[str, Scorer] = {}
        """By the metric's label."""
        self.warnings: list[str] = []
        with ExitStack() as stack:
            for metric in metrics:
                scorer = stack.enter_context(closing((prepared or {}).get(metric) or metric.prepare(corpus, runtime)))
                self.scorers[scorer.metric.label] = scorer
                self.warnings += [*scorer.warnings, *check_pinned(metric, scorer)]
            self._open = stack.pop_all()
        self.signatures = {scorer.metric: scorer.signature for scorer in self.scorers.values()}
        """By the metric, with its defaults filled in."""
        self.chunk_characters = min(scorer.chunk_characters for scorer in self.scorers.values())

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        """What each metric that costs money has spent so far."""
        return {label: dict(scorer.usage) for label, scorer in self.scorers.items() if scorer.usage}

    def start(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Callable[[], Chunk]:
        """Begin on rows with every metric, or `only` those labels. Wait for chunks in the order they were started."""
        labels = self.scorers if only is None else only
        waits = {label: start_outcomes(self.scorers[label], rows, self._cache) for label in labels}
        return lambda: Chunk(rows, {label: wait() for label, wait in waits.items()})

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        """Score rows that nobody has checked. One that makes a metric fail is unscored, and spares the others."""
        return Chunk(rows, {label: self._sparing(label, rows) for label in (self.scorers if only is None else only)})

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _sparing(self, label: str, rows: Sequence[Row]) -> list[Outcome]:
        try:
            return start_outcomes(self.scorers[label], rows, self._cache)()
        except Exception as error:
            # A model, a setting or a disk that fails would fail every row.
            if isinstance(error, TextgaugeError) and not isinstance(error, InputError):
                raise
            if len(rows) == 1:
                return [Outcome(None, (f"{label}: unscored: {type(error).__name__}: {error}",))]
        middle = len(rows) // 2
        return [*self._sparing(label, rows[:middle]), *self._sparing(label, rows[middle:])]


def require_named_apart(metrics: Sequence[Metric]) -> None:
    if not metrics:
        raise SettingsError("No metric was given. Name at least one, such as bertscore.")
    seen: set[str] = set()
    for metric in metrics:
        names = (metric.label, *metric.score_names)
        if twice := next((name for name in names if name in seen), None):
            raise SettingsError(f"Two metrics are called {twice}. Rename one, as in {metric.kind}:name=other.")
        seen.update(names)
        if taken := _RESERVED_NAMES.intersection(metric.score_names):
            raise SettingsError(
                f"A score cannot be called {min(taken)}, as a row's own field is. Give it another name=."
            )


def check_pinned(metric: Metric, scorer: Scorer) -> Iterator[str]:
    """Hold a metric that was rebuilt from a signature to it. Only the precision may differ, with a warning."""
    for key, then in metric.pinned:
        now = scorer.facts.get(key)
        if now == then:
            continue
        difference = f"The signature of {metric.label} has {key}={then}, and this run has {key}={now}."
        if key != "precision":
            raise SettingsError(f"{difference} The scores would not be comparable. To go on, take {key} out of it.")
        yield f"{difference} The scores will differ slightly."
