"""The base of the metrics whose numbers the user supplies: `column` and `function`."""

from dataclasses import dataclass

from textgauge.core.metric import Metric, Needed, Score
from textgauge.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class UserScore(Metric):
    """A number that the user brings, of which only the direction is known."""

    lower_is_better: bool = setting(False, "For a cost, a latency or a count of errors.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ()

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(low=None, high=None, higher_is_better=not self.lower_is_better),)
