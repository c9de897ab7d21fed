"""Outcomes and notes for the metrics that predict a rating: BLEURT, COMET and quality."""

import math
from collections.abc import Iterable, Sequence

from textgauge.core.metric import Outcome

ALTERNATIVE = "Or use the metric quality, which also predicts ratings and does not need these weights."


def cut_note(role: str, limit: int) -> str:
    """The note for a row whose text in that role was too long for the model."""
    return f"{role} truncated: cut at the model's limit of {limit} tokens"


def best_of(scores: Sequence[float], notes: Iterable[str]) -> Outcome:
    """A row's outcome from its score against each reference."""
    distinct = tuple(dict.fromkeys(notes))
    if not all(map(math.isfinite, scores)):
        return Outcome(None, (*distinct, "unscored: the model gave numbers that are not finite"))
    return Outcome((max(scores),), distinct)
