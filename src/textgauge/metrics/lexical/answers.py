"""What the metrics for short answers share."""

from abc import abstractmethod
from dataclasses import dataclass

from textgauge.core.metric import Outcome, PairMetric, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.squad import normalise
from textgauge.metrics.rowwise import RowScorer

_EMPTIED = ("normalising leaves nothing of the reference (as with 'A' or '+'); normalize=false keeps it",)


@dataclass(frozen=True, kw_only=True)
class AnswerMetric(PairMetric):
    """The mean over rows of the candidate's score against its best reference."""

    normalize: bool = setting(True, "Ignore case, ASCII punctuation, a/an/the and spacing, as SQuAD does.")

    @abstractmethod
    def _match(self, candidate: str, reference: str) -> float: ...

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, self._measure, runtime)

    def _measure(self, row: Row) -> Outcome:
        clean = normalise if self.normalize else str.strip
        candidate, targets = clean(row.candidate), self.targets(row)
        references = [reference for reference in map(clean, targets) if reference]
        if references:
            return Outcome((max([self._match(candidate, reference) for reference in references]),))
        if not any(map(str.strip, targets)):
            return Outcome((self._match(candidate, ""),))
        # SQuAD's script would call no answer at all a match for "A".
        return Outcome((self._match(candidate, "") if row.candidate.strip() else 0.0,), _EMPTIED)
