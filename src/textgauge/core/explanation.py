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
TextRole = Literal["candidate", "target"]
"""The target is the text that the candidate was compared with: one of the references, or the source."""
ClaimVerdict = Literal["supported", "contradicted", "unsupported"]


class ScoredSpan(NamedTuple):
    """A piece of a text, and how well the other text matches it."""

    start: int
    end: int
    score: float


class Claim(NamedTuple):
    """A sentence of one text, checked against the other."""

    side: TextRole
    start: int
    end: int
    verdict: ClaimVerdict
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
    unsupported: Sequence[ScoredSpan] = ()
    """Parts of the candidate, worst first."""
    missing: Sequence[ScoredSpan] = ()
    """Parts of the target, worst first."""
    claims: Sequence[Claim] = ()
    method: str = ""
    """A sentence that tells the reader what the shades and the scores mean."""
    candidate_shades: Sequence[ScoredSpan] = ()
    """The score by which to colour each word or claim, in the text's order, none overlapping."""
    target_shades: Sequence[ScoredSpan] = ()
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
            unsupported=_spans(faults, "candidate"),
            missing=_spans(faults, "target"),
            claims=claims,
            method=method,
            candidate_shades=_spans(claims, "candidate"),
            target_shades=_spans(claims, "target"),
        )

    @classmethod
    def of_details(cls, details: Details) -> "Findings":
        """Rebuild the findings that a run stored. The listed spans stand in for the shades."""
        unsupported, missing = ([ScoredSpan(**span) for span in details[key]] for key in ("unsupported", "missing"))
        return cls(
            against=details["against"],
            reference=details["reference"],
            unsupported=unsupported,
            missing=missing,
            claims=[
                Claim(**{**claim, "evidence": tuple(claim["evidence"]) if claim["evidence"] else None})
                for claim in details.get("claims", ())
            ],
            candidate_shades=sorted(unsupported),
            target_shades=sorted(missing),
        )

    def details(self) -> Details:
        """What a run stores, as `Outcome.details`: values that JSON can hold, and no text but a claim's reason."""

        def plain(items: Sequence[ScoredSpan] | Sequence[Claim]) -> list[dict[str, object]]:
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
        """Give a row's reasons. It is called with no chunk under way, for a row that has every field needed."""


def _spans(claims: Iterable[Claim], side: TextRole) -> list[ScoredSpan]:
    return [ScoredSpan(claim.start, claim.end, claim.score) for claim in claims if claim.side == side]
