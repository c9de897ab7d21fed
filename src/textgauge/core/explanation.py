"""What a metric can say about one row: which parts of each text have no counterpart in the other.

Offsets are characters of the row's own texts. Scores run from 0 (no counterpart) to 1 (a full one).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from textgauge.core.metric import Details, Floats
from textgauge.core.rows import Row
from textgauge.core.segments import Span

Against = Literal["reference", "source"]
Side = Literal["candidate", "target"]
"""The target is the text that the candidate was compared with: one of the references, or the source."""
Verdict = Literal["supported", "contradicted", "unsupported"]


class Mark(NamedTuple):
    """A piece of a text, and how well the other text matches it."""

    start: int
    end: int
    score: float


class Claim(NamedTuple):
    """A sentence of one text, checked against the other."""

    side: Side
    start: int
    end: int
    verdict: Verdict
    score: float
    evidence: Span | None = None
    """The part of the other text that decided it."""
    reason: str | None = None


class Similarities(NamedTuple):
    """How alike each token of the candidate (a row) is to each token of the target (a column)."""

    matrix: Floats
    rows: Sequence[str]
    columns: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The reasons for one row's scores. A run stores the fields up to `claims`, through `details`."""

    against: Against = "reference"
    reference: int = 0
    """Which of the row's references is the target."""
    unsupported: Sequence[Mark] = ()
    """Parts of the candidate, worst first."""
    missing: Sequence[Mark] = ()
    """Parts of the target, worst first."""
    claims: Sequence[Claim] = ()
    method: str = ""
    """A sentence that tells the reader what the shades and the scores mean."""
    candidate_shades: Sequence[Mark] = ()
    """The score by which to colour each word or claim, in the text's order, none overlapping."""
    target_shades: Sequence[Mark] = ()
    similarities: Callable[[int], Similarities | None] | None = field(default=None, compare=False)
    """Given the most tokens a side to draw, the matrix, or None if a text has more. The scorer may have closed."""

    @classmethod
    def of_claims(
        cls, claims: Iterable[Claim], *, method: str = "", against: Against = "reference", reference: int = 0
    ) -> "Findings":
        """Each claim shades its sentence, and those that are not supported are listed, contradictions first."""
        claims = sorted(claims, key=lambda claim: (claim.side, claim.start))
        faults = sorted(
            (claim for claim in claims if claim.verdict != "supported"),
            key=lambda claim: (claim.verdict != "contradicted", claim.score),
        )
        return cls(
            against=against,
            reference=reference,
            unsupported=_marks(faults, "candidate"),
            missing=_marks(faults, "target"),
            claims=claims,
            method=method,
            candidate_shades=_marks(claims, "candidate"),
            target_shades=_marks(claims, "target"),
        )

    @classmethod
    def of_details(cls, details: Details) -> "Findings":
        """What a run stored. The listed spans stand in for the shades."""
        unsupported, missing = ([Mark(**mark) for mark in details[key]] for key in ("unsupported", "missing"))
        return cls(
            against=details["against"],
            reference=details["reference"],
            unsupported=unsupported,
            missing=missing,
            claims=[
                Claim(**{**claim, "evidence": claim["evidence"] and tuple(claim["evidence"])})
                for claim in details.get("claims", ())
            ],
            candidate_shades=sorted(unsupported),
            target_shades=sorted(missing),
        )

    def details(self) -> Details:
        """For `Outcome.details`: values that JSON can hold, and none of the texts but a claim's reason."""

        def plain(items: Sequence[Mark] | Sequence[Claim]) -> list[dict[str, object]]:
            return [item._asdict() | {"score": round(float(item.score), 4)} for item in items]

        return {
            "against": self.against,
            "reference": self.reference,
            "unsupported": plain(self.unsupported),
            "missing": plain(self.missing),
            **({"claims": plain(self.claims)} if self.claims else {}),
        }

    def target(self, row: Row) -> str:
        """The text that `missing` points into."""
        return (row.source or "") if self.against == "source" else row.references[self.reference]


@runtime_checkable
class Explains(Protocol):
    """A `Scorer` that can give its reasons. Any other is explained by exact word overlap.

    Its outcomes carry `Findings.details`, by which a stored run tells that the metric has reasons to give.
    """

    def explain(self, row: Row) -> Findings:
        """Called with no chunk under way, for a row that has every field that the metric needs."""


def _marks(claims: Iterable[Claim], side: Side) -> list[Mark]:
    return [Mark(claim.start, claim.end, claim.score) for claim in claims if claim.side == side]
