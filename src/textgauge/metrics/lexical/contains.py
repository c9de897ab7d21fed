"""Whether a long answer holds a short one."""

from dataclasses import dataclass

from textgauge.core.settings import setting
from textgauge.metrics.lexical.answers import AnswerMetric
from textgauge.metrics.lexical.squad import holds


@dataclass(frozen=True, kw_only=True)
class Contains(AnswerMetric):
    """Whether a reference occurs in the candidate, after SQuAD's normalising."""

    kind = "contains"

    words: bool = setting(False, "Match whole words only, so that 'ten' is not found in 'often'.")

    def _match(self, candidate: str, reference: str) -> float:
        return float(holds(candidate, reference, self.words))
