"""Metrics that are prepared and ready for rows. A run, a stream and the server all score through one."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy
from typing import NamedTuple, Self

from textgauge.core.errors import InputError, SettingsError, TextgaugeError
from textgauge.core.metric import Metric, Outcome, Scorer, needed_by
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spec import format_value, parse_spec
from textgauge.metrics import stored
from textgauge.scoring.outcomes import start_outcomes
from textgauge.storage.cache import ResultCache
from textgauge.storage.chunks import Chunk

_RESERVED_NAMES = frozenset(("id", "candidate", "references", "question", "source", "columns", "notes"))


class ScorerSet:
    """A prepared scorer for each metric. One thread at a time may use it.

    Without a corpus it is for a stream, whose rows are yet to come: see `settle`.
    """

    ahead = 1
    """How many more chunks a run should have under way when it waits for one."""

    def __init__(
        self,
        metrics: Sequence[Metric],
        runtime: Runtime,
        corpus: Corpus = STREAMING,
        cache: ResultCache | None = None,
        prepared: Mapping[Metric, Scorer] | None = None,
    ) -> None:
        require_named_apart(metrics)
        self._cache = cache
        self.scorers: dict[str, Scorer] = {}
        """By the metric's label."""
        self.warnings: list[str] = []
        self._choices: dict[str, _Choices] = {}
        """For the metrics that have an open setting and no corpus to settle it."""
        self._chosen: dict[str, int] = {}
        with ExitStack() as stack:
            for metric in metrics:
                scorer = stack.enter_context(closing((prepared or {}).get(metric) or metric.prepare(corpus, runtime)))
                self.scorers[scorer.metric.label] = scorer
                self.warnings += [*scorer.warnings, *check_pinned(metric, scorer)]
                if corpus is STREAMING and (unset := metric.open_setting(streaming=True)):
                    others = metric.choices(streaming=True)[1:]
                    siblings = [stack.enter_context(closing(scorer.sibling(other, runtime))) for other in others]
                    self._choices[scorer.metric.label] = _Choices(unset.key, [scorer, *siblings])
            self._open = stack.pop_all()
        by_signature = {scorer.signature: scorer for scorer in self.scorers.values()}
        for part in (part for scorer in self.scorers.values() for part in scorer.parts):
            if twin := by_signature.pop(part.signature, None):
                part.twin, twin.twin = twin, part
        self.chunk_characters = min(scorer.chunk_characters for scorer in self.scorers.values())

    @property
    def signatures(self) -> dict[Metric, str]:
        """By the metric, with its defaults filled in."""
        return {scorer.metric: scorer.signature for scorer in self.scorers.values()}

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        """What each metric that costs money has spent so far."""
        return {label: dict(scorer.usage) for label, scorer in self.scorers.items() if scorer.usage}

    def settle(self, rows: Iterable[Row], only: Collection[str] | None = None) -> None:
        """Settle the metrics' open settings as a run of these rows and all earlier ones would.

        Call it before a stream's rows are scored. Until a row has a field to compare with, the strictest choice
        holds. A later row can bring a stricter choice, and never a laxer one. `rows` is read only as far as needed.
        """
        unsettled = {
            label: choices
            for label, choices in self._choices.items()
            if self._chosen.get(label) != 0 and (only is None or label in only)
        }
        if not unsettled:
            return
        found = {label: self._chosen.get(label, len(choices.scorers)) for label, choices in unsettled.items()}
        any_row = False
        for row in rows:
            any_row = True
            for label, best in found.items():
                stricter = enumerate(unsettled[label].scorers[:best])
                found[label] = next((place for place, scorer in stricter if scorer.metric.applies_to(row)), best)
            if not any(found.values()):
                break
        if any_row:
            for label, place in found.items():
                self._choose(label, place)

    def for_request(self) -> Self:
        """The same scorers, with nothing settled, so that one client's rows do not decide for another's."""
        view = copy(self)
        view.scorers = self.scorers | {label: choices.scorers[0] for label, choices in self._choices.items()}
        view.warnings, view._chosen = list(self.warnings), {}
        return view

    def start(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Callable[[], Chunk]:
        """Begin on rows with every metric, or `only` those labels. Wait for chunks in the order they were started."""
        labels = self.scorers if only is None else only
        waits = {label: start_outcomes(self.scorers[label], rows, self._cache) for label in labels}
        return lambda: Chunk(rows, {label: wait() for label, wait in waits.items()})

    def score(self, rows: Sequence[Row], only: Collection[str] | None = None) -> Chunk:
        """Score rows that nobody has checked. One that makes a metric fail is unscored, and spares the others."""
        labels = self.scorers if only is None else only
        return Chunk(
            rows, {label: score_isolating_failures(self.scorers[label], rows, self._cache) for label in labels}
        )

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose(self, label: str, place: int) -> None:
        key, scorers = self._choices[label]
        if place == len(scorers):
            needed = needed_by(scorer.metric for scorer in scorers)
            warning = f"{label} leaves rows without {needed} unscored. Give them one, or set its {key}."
            if warning not in self.warnings:
                self.warnings.append(warning)
            return
        if self._chosen.get(label, place) != place:
            then, now = (f"{key}={format_value(getattr(s.metric, key))}" for s in (self.scorers[label], scorers[place]))
            self.warnings.append(
                f"{label} scored the first rows with {then}. Later rows have more to compare with, so it now has "
                f"{now}. Set that to hold every row to it."
            )
        self.scorers[label], self._chosen[label] = scorers[place], place


class _Choices(NamedTuple):
    key: str
    scorers: Sequence[Scorer]
    """One for each value of that setting, the strictest first."""


def score_isolating_failures(scorer: Scorer, rows: Sequence[Row], cache: ResultCache | None) -> list[Outcome]:
    """Score the rows. One that makes the scorer fail is found by halving the list, and is left unscored."""
    try:
        return start_outcomes(scorer, rows, cache)()
    except Exception as error:
        # A model, a setting or a disk that fails would fail every row.
        if isinstance(error, TextgaugeError) and not isinstance(error, InputError):
            raise
        if len(rows) == 1:
            return [Outcome(None, (f"{scorer.metric.label}: unscored: {type(error).__name__}: {error}",))]
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    return [outcome for half in halves for outcome in score_isolating_failures(scorer, half, cache)]


def require_named_apart(metrics: Sequence[Metric]) -> None:
    """Refuse metrics whose names or scores' names would collide in a result."""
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
    """Check a metric that was rebuilt from a signature against it. Only the precision may differ, with a warning.

    An earlier textgauge's signature, as a policy may hold, gets today's scoring and a warning.
    """
    if metric.outdated:
        yield (
            f"{metric.label} has changed since its signature was written, so some rows score differently. If you chose "
            "thresholds for it, calibrate them again. To end this warning, take rev and the hashes out of it."
        )
        return
    for key, then in metric.pinned:
        now = scorer.facts.get(key)
        if now == then:
            continue
        difference = f"The signature of {metric.label} has {key}={then}, and this run has {key}={now}."
        if key != "precision":
            raise SettingsError(f"{difference} The scores would not be comparable. To go on, take {key} out of it.")
        yield f"{difference} The scores will differ slightly."


def is_outdated(then: str, now: str) -> bool:
    """Whether a stored signature differs from today's because textgauge has changed that metric since."""
    (kind, settings), (same, _) = parse_spec(then), parse_spec(now)
    return kind == same and "rev" in settings and stored.is_outdated(then)
