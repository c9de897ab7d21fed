"""What a comparison gives back."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from textgauge.core.extras import require
from textgauge.core.scored import Scored
from textgauge.workflows.compare.pairing import Pairing
from textgauge.workflows.gate import Verdict

if TYPE_CHECKING:
    import pandas

_COLUMNS = ("system", "score", "base", "new", "delta", "low", "high", "p", "change")


class Comparison:
    """How each system's scores differ from the base's, and what the gates make of that."""

    def __init__(self, summary: dict[str, Any], results: Mapping[str, Scored], pairings: Sequence[Pairing]) -> None:
        self.summary = summary
        """What `compare --format json` prints."""
        self._results, self._pairings = results, pairings

    @property
    def verdict(self) -> Verdict:
        """`pass`, `fail` or `inconclusive`. With no gate there is nothing to fail, and it is `pass`."""
        verdict: Verdict = self.summary["verdict"]
        return verdict

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each system and score."""
        return require("pandas", extra="pandas").DataFrame(self.summary["comparisons"], columns=_COLUMNS)

    def __repr__(self) -> str:
        several = len(self.summary["systems"]) > 1
        deltas = [
            f"{entry['system'] + ' ' if several else ''}{entry['score']}="
            f"{'unscored' if entry['delta'] is None else format(entry['delta'], '+.4f')}"
            for entry in self.summary["comparisons"]
        ]
        deltas += [
            f"{entry['system'] + ' ' if several else ''}preferred="
            f"{'unscored' if entry['rate'] is None else format(entry['rate'], '.4f')}"
            for entry in self.summary.get("preferences", ())
        ]
        return f"Comparison(verdict={self.verdict!r}, {', '.join(deltas)})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The rows may lie in a temporary file, which another process cannot have.
        return Comparison, (self.summary, {}, ())
