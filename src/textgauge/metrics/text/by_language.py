"""A scorer for streams, which have no corpus to take one language from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from textgauge.core.errors import ModelError, SettingsError
from textgauge.core.explanation import Explains, Findings
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row


class ByLanguageScorer(Scorer):
    """Scores each row as a run of that row alone would, and notes where that was not with the `usual` scorer.

    `metric_for` gives the metric that suits a row's language, or None for the usual one. Each is prepared when its
    first row comes. If that fails, as for a model that cannot be fetched, its rows are unscored.
    """

    def __init__(
        self,
        metric: Metric,
        usual: Scorer,
        metric_for: Callable[[Row], Metric | None],
        prepare: Callable[[Metric], Scorer],
    ) -> None:
        super().__init__(metric, usual.facts, usual.warnings)
        self.chunk_characters = usual.chunk_characters
        self._metric_for, self._prepare = metric_for, prepare
        self._scorers: dict[Metric | None, Scorer | ModelError | SettingsError] = {None: usual}

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        places = defaultdict(list)
        for place, row in enumerate(rows):
            places[self._metric_for(row)].append(place)
        waits = [(some, self._start(metric, [rows[place] for place in some])) for metric, some in places.items()]

        def finish() -> list[Outcome]:
            found = {place: outcome for some, wait in waits for place, outcome in zip(some, wait(), strict=True)}
            return [found[place] for place in range(len(rows))]

        return finish

    def explain(self, row: Row) -> Findings:
        scorer = self._scorer(self._metric_for(row))
        if isinstance(scorer, Exception):
            raise type(scorer)(str(scorer))
        assert isinstance(scorer, Explains)
        return scorer.explain(row)

    def close(self) -> None:
        for scorer in self._scorers.values():
            if isinstance(scorer, Scorer):
                scorer.close()

    def _scorer(self, metric: Metric | None) -> Scorer | ModelError | SettingsError:
        if metric and metric not in self._scorers:
            try:
                self._scorers[metric] = self._prepare(metric)
            except (ModelError, SettingsError) as error:
                self._scorers[metric] = error
        return self._scorers[metric]

    def _start(self, metric: Metric | None, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        scorer = self._scorer(metric)
        if isinstance(scorer, Exception):
            return lambda: [Outcome(None, (f"unscored: the row is not in English. {scorer}",))] * len(rows)
        wait = scorer.start(rows)
        if metric is None:
            return wait
        note = f"not in English, so scored by {scorer.signature}"
        return lambda: [replace(outcome, notes=(*outcome.notes, note)) for outcome in wait()]
