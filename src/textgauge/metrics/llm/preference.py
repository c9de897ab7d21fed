"""Which of two candidates an LLM prefers, for `compare`."""

from dataclasses import dataclass
from typing import ClassVar

from textgauge.core.metric import OpenSetting, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.llm.metric import LLM
from textgauge.metrics.llm.prompts import BETTER_OF_TWO
from textgauge.metrics.llm.scorer import LLMScorer
from textgauge.models.llm.protocol import RequestError

_POINTS_OF_THE_FIRST = {"first": 1.0, "tie": 0.5, "second": 0.0}


def pair_row(base: Row, new: Row) -> Row:
    """One row with both candidates. The question, references and source are the base's, where it has them."""
    return Row(
        id=new.id,
        candidate=new.candidate,
        references=base.references or new.references,
        question=base.question or new.question,
        source=base.source or new.source,
        columns={"rival": base.candidate, "two_sources": len({r.source.strip() for r in (base, new) if r.source}) > 1},
    )


@dataclass(frozen=True, kw_only=True)
class Preference(LLM):
    """For rows from `pair_row`: 1 if the new candidate wins in both orders, 0 if it loses in both, or else a half."""

    width: ClassVar[int] = 2
    """The points, and whether the two orders disagreed."""

    def reads(self, row: Row) -> object:
        return super().reads(row), *row.columns.values()

    def open_setting(self, *, streaming: bool) -> OpenSetting | None:
        """Every pair is known before the first is judged."""
        return super().open_setting(streaming=False)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return _PreferenceScorer(self, corpus, runtime)


class _PreferenceScorer(LLMScorer):
    """Asks about each pair in both orders, since a model favours one position."""

    task = BETTER_OF_TWO

    async def _judge(self, row: Row) -> Outcome:
        new, base = row.candidate, row.columns["rival"]
        if new.strip() == base.strip():
            return Outcome((0.5, 0.0))
        if not (new.strip() and base.strip()):
            return Outcome((float(bool(new.strip())), 0.0), (), lambda: {"reason": "One candidate is empty."})
        if row.columns["two_sources"] and "source" in self._rubric.shows:
            raise RequestError("the two sides have different sources")
        forward = await self._ask(row, [("first", base), ("second", new)])
        backward = await self._ask(row, [("first", new), ("second", base)])
        points = 1 - _POINTS_OF_THE_FIRST[forward.label]
        agreed = points == _POINTS_OF_THE_FIRST[backward.label]
        statistics = (points, 0.0) if agreed else (0.5, 1.0)
        return Outcome(statistics, forward.notes, lambda: {"reason": forward.reason})
