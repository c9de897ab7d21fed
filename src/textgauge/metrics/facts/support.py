"""How well a passage supports a claim, from the model, the words that they share and the direct checks."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from textgauge.core.explanation import Side
from textgauge.core.metric import Floats
from textgauge.core.segments import Span
from textgauge.metrics.facts.checks import Fault, Finding, check
from textgauge.metrics.facts.passage import Passage, Sentence
from textgauge.metrics.facts.quantities import restated

# Rounded from what recipes/facts.py fits, but for two things. Half of its rows are wrong, and few real sentences
# are, so the intercept is higher. And the direct checks count for more, since they are there for the errors that the
# model misses, of which those rows have few.
WEIGHTS = {
    "entailment": 0.6,
    "new bigrams": -1.0,
    "spliced bigrams": -1.0,
    "new letters": -3.5,
    "conflict": -3.0,
    "absent number": -1.5,
    "absent name": -1.5,
    "intercept": 2.2,
}
# The model often overlooks a word that was left out, so lost wording counts for more than new wording does.
COVER_WEIGHTS = WEIGHTS | {"new letters": -6.5, "intercept": 3.85}
# A few new bigrams in a copy are suspect. Many more are only a rewording, and cost no more.
_SHARE_OF_A_REWORDING = 0.3
_GRAM = 5


@dataclass(frozen=True)
class Trial:
    """A claim, and all that is known of it before the model reads it."""

    claim: Sentence
    evidence: Sequence[Sentence]
    """Likeliest first."""
    findings: Sequence[Finding]
    signals: tuple[float, ...]

    @cached_property
    def pair(self) -> tuple[str, str]:
        """The premise and the hypothesis."""
        premise = " ".join(sentence.text for sentence in sorted(self.evidence, key=lambda sentence: sentence.span))
        return premise, restated(self.claim.text, premise)

    @property
    def shown(self) -> Span:
        """The evidence for a reader: the likeliest sentence, or where words do not single it out, all that was read."""
        first = self.evidence[0]
        start, end = min(s.span[0] for s in self.evidence), max(s.span[1] for s in self.evidence)
        adjoining = end - start <= len(self.pair[0]) + 2 * len(self.evidence)
        return (
            (start, end)
            if adjoining and 2 * len(self.claim.stems & first.stems) < len(self.claim.stems)
            else first.span
        )

    @property
    def is_copy(self) -> bool:
        return self.claim.text.split() == self.evidence[0].text.split()

    def inputs(self, entailment: float) -> Floats:
        """In the order of the weights, given the model's log-odds of entailment."""
        return np.array([entailment, *self.signals, 1.0])

    def support(self, entailment: float, side: Side) -> float:
        weights = WEIGHTS if side == "candidate" else COVER_WEIGHTS
        return float(expit(self.inputs(entailment) @ list(weights.values())))


def try_claim(claim: Sentence, passage: Passage, other: str) -> Trial:
    """`other` is what a reason calls the passage."""
    evidence = passage.evidence(claim)
    findings = check(claim, evidence[0], passage, other)
    near = frozenset().union(*(sentence.bigrams for sentence in evidence))
    known = {word.key for sentence in evidence for word in sentence.words}
    new = claim.bigrams - near
    letters = _grams(claim)
    new_letters = (letters - sum(map(_grams, evidence), Counter())).total() / max(letters.total(), 1)
    shares = (
        len(new) / max(len(claim.bigrams), 1),
        # Words that are all there, in an order that is not: two statements may have been run together.
        sum(known.issuperset(bigram) for bigram in new) / max(len(claim.bigrams), 1),
    )
    faults = (float(any(finding.fault is fault for finding in findings)) for fault in Fault)
    signals = (*(math.tanh(share / _SHARE_OF_A_REWORDING) for share in shares), new_letters, *faults)
    return Trial(claim, evidence, findings, signals)


def supported(supports: Sequence[float]) -> float:
    """Halfway from the mean to the worst, since a mean hides one false sentence among many."""
    return (float(np.mean(supports)) + min(supports)) / 2


def both_ways(supported: float, covered: float) -> float:
    return float(np.sqrt(supported * covered))


def _grams(sentence: Sentence) -> Counter[str]:
    text = f" {' '.join(str(word.key) for word in sentence.words)} "
    return Counter(text[i : i + _GRAM] for i in range(len(text) - _GRAM + 1))
