"""What the metrics for short answers share."""

from abc import abstractmethod
from dataclasses import dataclass

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Outcome, PairMetric, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.answer_tokens import ShortAnswer, Tokens, answer
from textgauge.metrics.lexical.squad import normalise
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import composed

_EMPTIED = ("SQuAD's rule leaves nothing of the reference (as with 'A' or '+'); leave out squad=true to keep it",)
RIGHT, WRONG = Outcome((1.0,)), Outcome((0.0,))


@dataclass(frozen=True, kw_only=True)
class AnswerMetric(PairMetric):
    """The mean over rows of the candidate's score against its best reference."""

    revision = 2

    normalize: bool = setting(True, "Ignore case, spacing, sentence punctuation, a/an/the and how a number is written.")
    squad: bool = setting(False, "Normalise as SQuAD does, for published figures. It drops signs: -5 equals 5.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.squad and not self.normalize:
            raise SettingsError(f"{self.label} has both squad=true and normalize=false. Keep one.")

    @abstractmethod
    def _match_texts(self, candidate: str, reference: str) -> float:
        """The score of two texts whose characters all count."""

    @abstractmethod
    def _match_tokens(self, candidate: Tokens, reference: Tokens) -> float:
        """The score of two answers' tokens. The reference has at least one."""

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return RowScorer(self, self._measure_as_squad if self.squad else self._measure, runtime)

    def _measure(self, row: Row) -> Outcome:
        candidate, references = row.candidate.strip(), [*filter(None, map(str.strip, self.targets(row)))]
        if not references:
            return Outcome((self._match_texts(candidate, ""),))
        if candidate in references:
            return RIGHT
        if not self.normalize:
            return Outcome((max([self._match_texts(composed(candidate), composed(text)) for text in references]),))
        best, ours = 0.0, answer(candidate)
        for theirs in map(answer, references):
            if self._may_match(ours, theirs) and (best := max(best, self._match(ours, theirs))) == 1:
                return RIGHT
        return Outcome((best,)) if best else WRONG

    def _may_match(self, candidate: ShortAnswer, reference: ShortAnswer) -> bool:
        """A quick test, which is False only where the score is 0."""
        return True

    def _match(self, candidate: ShortAnswer, reference: ShortAnswer) -> float:
        best = 0.0
        for ours, theirs in candidate.readings(reference):
            if not theirs:  # The reference is only punctuation, such as "?".
                return self._match_texts(candidate.text, reference.text)
            if (best := max(best, self._match_tokens(ours, theirs))) == 1:
                break
        return best

    def _measure_as_squad(self, row: Row) -> Outcome:
        candidate, targets = normalise(row.candidate), self.targets(row)
        if references := [*filter(None, map(normalise, targets))]:
            return Outcome((max([self._match_texts(candidate, reference) for reference in references]),))
        if not any(map(str.strip, targets)):
            return Outcome((self._match_texts(candidate, ""),))
        # SQuAD's script would call no answer at all a match for "A".
        return Outcome((self._match_texts(candidate, "") if row.candidate.strip() else 0.0,), _EMPTIED)
