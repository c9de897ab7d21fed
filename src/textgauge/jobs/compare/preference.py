"""How often an LLM prefers a system's candidates to the base's."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np

from textgauge.analysis.comparison import Pairing, PreferenceEntry, PreferenceRate, Side
from textgauge.analysis.row_labels import take
from textgauge.analysis.summary import counted_ids, too_few
from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Outcome
from textgauge.core.rows import Row
from textgauge.core.settings import settings_of
from textgauge.core.spelling import option
from textgauge.jobs.compare.differences import direction
from textgauge.jobs.options import ScoringOptions, cache_of, runtime_of
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.llm.preference import Preference, pair_row
from textgauge.metrics.registry import MetricLike, as_metrics
from textgauge.render.progress import Observer, ProgressDisplay
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.stats.interval import ALPHA, Integers, jackknife, levels

_LABEL = "preference"
_PAIRS_READ_AT_ONCE = 4096
_PAIRS_PER_CONCURRENT_CALL = 8


class PreferenceJudge:
    """Asks one LLM which candidate of each pair is better. Its budget covers all systems. Use it in a `with`."""

    def __init__(self, given: MetricLike, options: ScoringOptions) -> None:
        llm, *others = as_metrics(given)
        if others or not isinstance(llm, LLM):
            raise SettingsError(f"{option('prefer')} takes one LLM. Give it as llm:base_url=URL,model=NAME.")
        settings = {key: getattr(llm, key) for key in settings_of(LLM) if key != "name"}
        self._metric = Preference(**settings, name=_LABEL, pinned=llm.pinned)
        self._runtime, self._cache, self._progress = runtime_of(options), cache_of(options), options.get("progress")
        self.warnings: list[str] = []

    def __enter__(self) -> None:
        self._scorers = ScorerSet([self._metric], self._runtime, cache=self._cache)

    def __exit__(self, *_: object) -> None:
        self._scorers.close()

    @property
    def usage(self) -> dict[str, dict[str, int]]:
        """The calls and tokens that were spent so far."""
        return self._scorers.usage

    def judge(self, pairing: Pairing, *, systems: int, top: int) -> PreferenceEntry:
        """Ask about each pair of one system, and give its entry in the summary."""
        name = pairing.new.name
        statistics = np.full((len(pairing.after), 2), np.nan)
        noted: dict[str, list[str]] = defaultdict(list)
        lost: list[dict[str, str | None]] = []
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
        points, units = statistics[scored, 0], pairing.after.clusters[scored]
        self.warnings += [f"{name}: {note} ({counted_ids(ids)})" for note, ids in noted.items()]
        self.warnings += too_few(len(points), len(np.unique(units)) if pairing.clustered else None)
        self.warnings += self._cache.warnings if self._cache else []
        return {
            "system": name,
            "wins": int((points == 1).sum()),
            "ties": int((points == 0.5).sum()),
            "losses": int((points == 0).sum()),
            "inconsistent": int(statistics[scored, 1].sum()),
            "unscored": int((~scored).sum()),
            **preference_rate(points, units, systems),
            "signature": self._scorers.scorers[_LABEL].signature,
            "worst": lost,
        }

    def _outcomes(self, pairing: Pairing) -> Iterator[tuple[Row, Outcome]]:
        pairs = len(pairing.after)
        with ProgressDisplay(pairs, pairs, warnings=False) if self._progress else nullcontext(Observer()) as observer:
            observer.begin(0, 0)
            self._scorers.settle(row for rows in self._chunks(pairing) for row in rows)
            for rows in self._chunks(pairing):
                yield from zip(rows, self._scorers.start(rows)().outcomes[_LABEL], strict=True)
                observer.advance(len(rows), len(rows))

    def _chunks(self, pairing: Pairing) -> Iterator[list[Row]]:
        """The pairs as rows for the LLM, a few for each concurrent call at a time."""
        size = _PAIRS_PER_CONCURRENT_CALL * self._metric.concurrency
        base_places, new_places = pairing.before.places, pairing.after.places
        for start in range(0, len(new_places), _PAIRS_READ_AT_ONCE):
            span = slice(start, start + _PAIRS_READ_AT_ONCE)
            rows = list(
                map(pair_row, _rows_at(pairing.base, base_places[span]), _rows_at(pairing.new, new_places[span]))
            )
            yield from (rows[first : first + size] for first in range(0, len(rows), size))


def preference_rate(points: Floats, units: Integers, tests: int) -> PreferenceRate:
    """The mean of points that are 1, a half or 0, with its interval and its p-value against an even rate."""
    if not len(points):
        return {"rate": None, "low": None, "high": None, "p": None, "change": None}
    (lead,) = levels(jackknife(points[:, None] - 0.5, np.divide, units))
    rate, p, ends = lead.value + 0.5, lead.p(tests), lead.interval(tests)
    if lead.below == 0 or ends is None:
        # Every pair went one way. The sample may have missed the others: this is the exact binomial bound.
        unseen = 1 - (ALPHA / 2 / tests) ** (1 / lead.units)
        ends = lead.value - unseen * rate, lead.value + unseen * (1 - rate)
    return {
        "rate": rate,
        "low": max(ends[0] + 0.5, 0.0),
        "high": min(ends[1] + 0.5, 1.0),
        "p": p,
        "change": direction(lead.value, p),
    }


def _rows_at(side: Side, places: Integers) -> list[Row]:
    rows = take(side.rows, places.tolist())
    return [rows[place] for place in places.tolist()]
