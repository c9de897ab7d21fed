"""How often an LLM prefers a system's candidates to the base's."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import counted, too_few
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Outcome
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import settings_of
from textgauge.jobs.compare.pairing import Pairing
from textgauge.jobs.score.evaluation import Observer
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.llm.preference import Preference, pair_row
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.stats.interval import ALPHA, Integers, jackknife, levels
from textgauge.storage.cache import ResultCache

_LABEL = "preference"
_PAIRS_READ_AT_ONCE = 4096
_PAIRS_FOR_A_SLOT = 8


class Preferrer:
    """Asks one LLM, on one budget, about every system. It is ready inside a `with`."""

    def __init__(
        self,
        given: MetricLike,
        runtime: Runtime,
        cache: ResultCache | None,
        progress: Callable[[int, int], AbstractContextManager[Observer]] | None = None,
    ) -> None:
        """`progress` gives an observer for so many rows and so much work."""
        llm, *others = as_metrics(given)
        if others or not isinstance(llm, LLM):
            raise SettingsError("--prefer takes one LLM. Give it as llm:base_url=URL,model=NAME.")
        settings = {key: getattr(llm, key) for key in settings_of(LLM) if key != "name"}
        self._metric = Preference(**settings, name=_LABEL, pinned=llm.pinned)
        self._runtime, self._cache, self._progress = runtime, cache, progress
        self.warnings: list[str] = []

    def __enter__(self) -> None:
        self._panel = ScorerSet([self._metric], self._runtime, cache=self._cache)

    def __exit__(self, *_: object) -> None:
        self._panel.close()

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        return self._panel.usage

    def weigh(self, pairing: Pairing, *, systems: int, top: int) -> dict[str, Any]:
        """A summary's entry for one system."""
        name = pairing.new.name
        statistics = np.full((len(pairing.rows[0]), 2), np.nan)
        noted, lost = defaultdict[str, list[str]](list), list[dict[str, Any]]()
        for place, (row, outcome) in enumerate(self._outcomes(pairing)):
            statistics[place] = outcome.statistics or np.nan
            for note in outcome.notes:
                noted[note].append(row.id)
            if statistics[place, 0] == 0 and len(lost) < top:
                texts = {
                    "question": row.question,
                    "base_candidate": row.columns["rival"],
                    "new_candidate": row.candidate,
                }
                lost.append({"id": row.id, **texts, "reason": outcome.details()["reason"] if outcome.details else ""})
        scored = ~np.isnan(statistics[:, 0])
        points, units = statistics[scored, 0], pairing.units[0][scored]
        self.warnings += [f"{name}: {note} ({counted(ids)})" for note, ids in noted.items()]
        self.warnings += too_few(len(points), len(np.unique(units)) if pairing.clustered else None)
        self.warnings += self._cache.warnings if self._cache else []
        return {
            "system": name,
            **{word: int((points == value).sum()) for word, value in (("wins", 1), ("ties", 0.5), ("losses", 0))},
            "inconsistent": int(statistics[scored, 1].sum()),
            "unscored": int((~scored).sum()),
            **preference_rate(points, units, systems),
            "signature": self._panel.scorers[_LABEL].signature,
            "worst": lost,
        }

    def _outcomes(self, pairing: Pairing) -> Iterator[tuple[Row, Outcome]]:
        pairs = len(pairing.rows[0])
        with self._progress(pairs, pairs) if self._progress else nullcontext(Observer()) as observer:
            observer.begin(0, 0)
            self._panel.settle(row for rows in self._chunks(pairing) for row in rows)
            for rows in self._chunks(pairing):
                yield from zip(rows, self._panel.start(rows)().outcomes[_LABEL], strict=True)
                observer.advance(len(rows), len(rows))

    def _chunks(self, pairing: Pairing) -> Iterator[list[Row]]:
        size = _PAIRS_FOR_A_SLOT * self._metric.concurrency
        for start in range(0, len(pairing.rows[0]), _PAIRS_READ_AT_ONCE):
            sides = []
            for side, paired in zip((pairing.base, pairing.new), pairing.rows, strict=True):
                places = side.places[paired[start : start + _PAIRS_READ_AT_ONCE]].tolist()
                sides.append(map(take(side.rows, places).__getitem__, places))
            rows = list(map(pair_row, *sides))
            yield from (rows[first : first + size] for first in range(0, len(rows), size))


def preference_rate(points: Floats, units: Integers, tests: int) -> dict[str, Any]:
    """The mean of points that are 1, a half or 0, with its interval and its p-value against an even rate."""
    if not len(points):
        return dict.fromkeys(("rate", "low", "high", "p", "change"))
    (lead,) = levels(jackknife(points[:, None] - 0.5, np.divide, units))
    rate, p, ends = lead.value + 0.5, lead.p(tests), lead.interval(tests)
    if lead.below == 0 or ends is None:
        # Every pair went one way. Pairs of another kind may just not have come up: this is the exact binomial bound.
        unseen = 1 - (ALPHA / 2 / tests) ** (1 / lead.units)
        ends = lead.value - unseen * rate, lead.value + unseen * (1 - rate)
    return {
        "rate": rate,
        "low": max(ends[0] + 0.5, 0.0),
        "high": min(ends[1] + 0.5, 1.0),
        "p": p,
        "change": ("better" if lead.value > 0 else "worse") if p is not None and p < ALPHA else None,
    }
