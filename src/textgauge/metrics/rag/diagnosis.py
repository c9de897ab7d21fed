"""What the models found about one row, and the cause that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex
from scipy.special import expit

from textgauge.core.explanation import Claim, Findings
from textgauge.core.rows import Row
from textgauge.metrics.judge.matching import quoted
from textgauge.metrics.rag.passages import Retrieval
from textgauge.metrics.text.claims import claims_of

# Logits of the relevance model. It marks down an answer that does not repeat the question's words, so only a very low
# logit shows that one is off the topic. A supported answer is read with its evidence, as a passage is, and needs more.
UNRELATED, ANSWERS = -9.0, -2.0
_MIDDLE, _SCALE = -5.0, 2.5
_DOUBTFUL = 0.2
"""From this probability of support up, an answer passes if it also agrees with the reference."""

_NOT = r"(?: ?not|n['’]t)"
_GIVEN = r"(?:context|passage|document|documentation|source|text|excerpt|information|knowledge base)s?"
_DECLINES = regex.compile(
    rf"\bI(?:['’]m| am| was)? (?:unable to|not able to|(?:ca|can|could|do|did|was){_NOT}(?: able to)?) "
    r"(?:find|answer|help|say|tell|know|see|determine|provide|assist|give|share|discuss|advise|offer|comment|locate"
    r"|have (?:\w+ ){0,3}(?:information|details|access|answer))|\b(?:outside|beyond) (?:of )?(?:what I can|my scope)"
    rf"|\b{_GIVEN}(?: \w+){{0,2}} do(?:es)?{_NOT} (?:\w+ly )?"
    r"(?:contain|mention|provide|say|specify|state|cover|address)"
    rf"|\bnone of (?:\w+ ){{1,2}}{_GIVEN}|\bthere(?: is|['’]s) no (?:\w+ )?(?:information|mention)"
    rf"|{_NOT} (?:mentioned|covered|specified|stated|provided|found) in (?:\w+ ){{1,2}}{_GIVEN}"
    r"|\A\W*(?:unanswerable|no answer|n/a)\W*\Z",
    regex.I,
)


def opens_by_declining(text: str) -> bool:
    """Whether a text begins with a refusal, even if it goes on to give advice or other facts."""
    if not (match := _DECLINES.search(text)):
        return False
    claims = claims_of(text)
    return not claims or match.start() < claims[0].span[1]


@dataclass
class Diagnosis:
    """What is known about one row. The scorer fills it in, step by step."""

    row: Row
    passages: Sequence[str]
    findings: Findings
    """The answer's claims, checked against the passages."""
    support: float
    notes: list[str]
    references: list[str]
    """The references that state an answer, and do not decline to."""
    declined: bool
    agrees: bool = False
    """Whether the answer says what a reference does."""
    bears_on_reference: bool = False
    """Whether the answer has or contradicts any claim of a reference."""
    conveyed: Sequence[str] = ()
    """The claims of a reference, if the answer has them all."""
    logit: float = UNRELATED
    retrieval: Retrieval | None = None
    retrieved: bool = False
    """Whether the passages hold the answer."""
    cited: dict[Claim, bool] = field(default_factory=dict)
    """For each claim that cites passages, whether they support it."""

    @property
    def question(self) -> str:
        return self.row.question or ""

    @property
    def unanswerable(self) -> bool:
        """Whether the reference itself declines to answer."""
        return not self.references and any(map(str.strip, self.row.references))

    @property
    def supported(self) -> bool:
        return not self.declined and self.support >= (_DOUBTFUL if self.agrees else 0.5)

    @property
    def relevance(self) -> float:
        if self.agrees:
            return 1.0
        return 0.0 if self.declined else float(expit((self.logit - _MIDDLE) / _SCALE))

    @property
    def off_topic(self) -> bool:
        return not self.agrees and self.logit < (ANSWERS if self.supported else UNRELATED)

    @property
    def good(self) -> bool:
        return self.supported and (self.agrees if self.references else not self.off_topic)

    def cause(self) -> tuple[str, str]:
        """The cause, and the reason for it in words."""
        if self.unanswerable:
            if self.declined:
                return "ok", "It declines to answer, as the reference does."
            return "generation", "It answers, where the reference declines to."
        if self.good:
            return "ok", f"The passages support it{', and it agrees with the reference' if self.agrees else ''}."
        if not self.retrieved:
            answers = "is right without them" if self.agrees else "answers anyway"
            outcome = "declines" if self.declined else answers
            return "retrieval", f"The passages lack the answer, and the reply {outcome}."
        if self.declined:
            return "refused", "The passages hold the answer, but the reply declines."
        if self.off_topic:
            return "off_topic", "The reply does not address the question."
        if self.supported:
            reference = quoted(self.references[0])
            return "generation", f"The passages hold the answer, but the reply differs from {reference}."
        worst = min(self.findings.claims, key=lambda claim: claim.score)
        finding = "contradict" if worst.verdict == "contradicted" else "do not support"
        return "generation", f"The passages hold the answer, but they {finding} {quoted(self.text_of(worst))}."

    def text_of(self, claim: Claim) -> str:
        return self.row.candidate[claim.start : claim.end]
