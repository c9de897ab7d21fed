"""The result of `explain`: one row, its scores, and the parts of each text that have no counterpart in the other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NotRequired, TypedDict, cast

from textgauge.core.explanation import Against, Claim, ClaimVerdict, Findings, ScoredSpan
from textgauge.core.files import user_path
from textgauge.core.metric import Score
from textgauge.core.result import Displayed
from textgauge.core.rows import Row
from textgauge.core.version import __version__


class QuotedSpan(NamedTuple):
    """Whole words of a text: `text` is its characters from `start` to `end`."""

    text: str
    start: int
    end: int
    score: float


class QuoteSummary(TypedDict):
    """The characters of a text from `start` to `end`."""

    text: str
    start: int
    end: int


class SpanSummary(QuoteSummary):
    """A part of a text, and how well the other text matches it, from 0 to 1."""

    score: float


class ClaimSummary(SpanSummary):
    """A sentence of one text, checked against the other."""

    side: str
    """The text that makes the claim: `candidate`, `reference` or `source`."""
    verdict: ClaimVerdict
    evidence: QuoteSummary | None
    reason: str | None


class ExplanationSummary(TypedDict):
    """An explanation as JSON."""

    id: NotRequired[str]
    """Only for a row of a stored run."""
    scores: dict[str, float | None]
    unsupported: list[SpanSummary]
    missing: list[SpanSummary]
    claims: list[ClaimSummary]
    candidate: str
    against: Against
    """Which of the next two keys is present."""
    reference: NotRequired[str]
    source: NotRequired[str]
    reference_index: int | None
    shades: dict[str, list[SpanSummary]]
    explained_by: str
    method: str
    signatures: dict[str, str]
    notes: list[str]
    warnings: list[str]
    version: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(Displayed):
    """Why a row scored as it did. Print it, or leave it as the last line of a notebook's cell."""

    row: Row
    findings: Findings
    explained_by: str
    """The name of the metric that gave the findings, or `overlap` for exact word overlap."""
    scores: Mapping[str, float | None]
    definitions: Mapping[str, Score] = field(default_factory=dict)
    """Each score's range and direction."""
    signatures: Mapping[str, str]
    notes: Sequence[str]
    warnings: Sequence[str]
    origin: str | None = None
    """For a stored row, its id and its run, in words."""

    @property
    def target(self) -> str:
        """The reference or source that the candidate was compared with."""
        return self.findings.target(self.row)

    @property
    def unsupported(self) -> list[QuotedSpan]:
        """What the candidate added, worst first."""
        return [QuotedSpan(**span) for span in self.summary["unsupported"]]

    @property
    def missing(self) -> list[QuotedSpan]:
        """What the candidate left out, worst first."""
        return [QuotedSpan(**span) for span in self.summary["missing"]]

    @cached_property
    def summary(self) -> ExplanationSummary:
        """The explanation as plain data, which the command prints as JSON."""
        found, candidate, target = self.findings, self.row.candidate, self.target
        summary = {
            **({"id": self.row.id} if self.origin else {}),
            "scores": dict(self.scores),
            "unsupported": _spans(candidate, found.unsupported),
            "missing": _spans(target, found.missing),
            "claims": [claim_summary(claim, self.row, found) for claim in found.claims],
            "candidate": candidate,
            "against": found.against,
            found.against: target,
            "reference_index": found.reference if found.against == "reference" else None,
            "shades": {
                "candidate": _spans(candidate, found.candidate_shades),
                found.against: _spans(target, found.target_shades),
            },
            "explained_by": self.explained_by,
            "method": found.method,
            "signatures": dict(self.signatures),
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            "version": __version__,
        }
        return cast(ExplanationSummary, summary)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a self-contained page (.html), or the token similarity matrix (.png).

        A file that textgauge did not write, or that was changed since, is replaced only with `overwrite`.
        """
        from textgauge.render.results import save_explanation

        save_explanation(self, user_path(path), overwrite)


def claim_summary(claim: Claim, row: Row, findings: Findings) -> ClaimSummary:
    """A claim with its own words, and those of its evidence in the other text."""
    # A run can store claims for a row that has no reference.
    target = findings.target(row) if row.references or findings.against == "source" else ""
    in_candidate = claim.side == "candidate"
    text, other = (row.candidate, target) if in_candidate else (target, row.candidate)
    return {
        "side": "candidate" if in_candidate else findings.against,
        **_quote(text, claim.start, claim.end),
        "verdict": claim.verdict,
        "score": float(claim.score),
        "evidence": _quote(other, *claim.evidence) if claim.evidence else None,
        "reason": claim.reason,
    }


def _spans(text: str, marks: Sequence[ScoredSpan]) -> list[SpanSummary]:
    return [{**_quote(text, start, end), "score": round(float(score), 4)} for start, end, score in marks]


def _quote(text: str, start: int, end: int) -> QuoteSummary:
    return {"text": text[start:end], "start": start, "end": end}
