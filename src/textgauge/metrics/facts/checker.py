"""What every kind of fact-checking model offers: texts in, each with its evidence, and a result for each claim out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textgauge.core.explanation import ScoredSpan
from textgauge.core.segments import Span, word_spans
from textgauge.metrics.facts.layout import Pair

_LONGEST_GAP = 4
"""In characters. Marked words that are no further apart make one span."""


class Reasons(NamedTuple):
    """Why a claim got its verdict: its best evidence in the source, and its words at fault."""

    evidence: Span | None
    words: Sequence[ScoredSpan] = ()
    """Those of the claim that are most at fault, where the model can tell."""


class CheckedClaim(NamedTuple):
    """A model's verdict on one claim."""

    span: Span
    support: float
    """The probability that the evidence supports it."""
    contradicted: bool
    """Whether, if it is not supported, the evidence more likely says otherwise than nothing."""
    reasons: Callable[[], Reasons]
    """Worked out on demand, since most runs never ask."""


@dataclass(frozen=True)
class Checked:
    """A model's verdicts on one text."""

    claims: Sequence[CheckedClaim]
    """Without the sentences that claim nothing."""
    supported: float
    """The probability that they are all supported."""
    covered: float | None = None
    """The share of the evidence that the text repeats, where the model gives it in the same pass."""
    notes: tuple[str, ...] = ()


class Checker(ABC):
    """A fact-checking model, for the length of one run."""

    facts: Mapping[str, str]
    """What identifies the model, for a signature."""
    warnings: Sequence[str]
    chunk_characters: int
    gives_coverage = False

    @abstractmethod
    def start(self, pairs: Sequence[Pair]) -> Callable[[], list[Checked]]:
        """Begin, and return the call that waits for the results."""

    @abstractmethod
    def close(self) -> None: ...


def worst_of(claims: Sequence[CheckedClaim], notes: tuple[str, ...] = ()) -> Checked:
    """Give a text its worst claim's score, where probabilities are not calibrated and so cannot be multiplied."""
    return Checked(claims, min((claim.support for claim in claims), default=1.0), notes=notes)


def as_words(text: str, claim: Span, tokens: Iterable[ScoredSpan]) -> list[ScoredSpan]:
    """Marked tokens of a claim as runs of whole words, each with its lowest score."""
    tokens, runs = list(tokens), list[ScoredSpan]()
    for first, last in word_spans(text[slice(*claim)]):
        start, end = claim[0] + first, claim[0] + last
        if scores := [token.score for token in tokens if token.start < end and start < token.end]:
            if runs and start - runs[-1].end <= _LONGEST_GAP:
                runs[-1] = ScoredSpan(runs[-1].start, end, min(runs[-1].score, *scores))
            else:
                priced = text.endswith(("$", "€", "£"), 0, start)
                runs.append(ScoredSpan(start - 1 if priced else start, end, min(scores)))
    return runs
