"""The judge's verdict on a candidate against one reference, and the reason for it in words."""

from dataclasses import dataclass, replace

from textgauge.core.explanation import Findings, Mark
from textgauge.core.metric import Details
from textgauge.metrics.judge.matching import quoted
from textgauge.metrics.judge.rules import Ruling, Text
from textgauge.metrics.text.english_words import words

_METHOD = "The final answer of each text is marked. Its score is the probability that the two agree."
_MOST_LISTED = 5


@dataclass(frozen=True, slots=True)
class Judgement:
    probability: float
    reason: str
    candidate: Text
    reference: Text
    place: int
    """Which of the row's references it is."""
    notes: tuple[str, ...] = ()
    key_points: Findings | None = None

    def findings(self, threshold: float) -> Findings:
        if self.key_points:
            return replace(self.key_points, reference=self.place)
        said, wanted = ([Mark(*text.span, self.probability)] for text in (self.candidate, self.reference))
        wrong = self.probability < threshold
        return Findings(
            reference=self.place,
            unsupported=said if wrong else (),
            missing=wanted if wrong else (),
            method=_METHOD,
            candidate_shades=said,
            target_shades=wanted,
        )

    def details(self, threshold: float) -> Details:
        return {**self.findings(threshold).details(), "reason": self.reason}


def by_rule(ruling: Ruling, candidate: Text, reference: Text, place: int) -> Judgement:
    found = ruling.comparison
    if ruling.found is None:
        reason = f"No final answer: {found.detail}."
    else:
        relation = "agrees with" if found.agrees else "differs from"
        where = candidate.answer.place if candidate.answer else "as the whole reply"
        reason = (
            f"Found {quoted(ruling.found)} {where}. Compared as {found.kind}, it {relation} {quoted(ruling.wanted)}"
        )
        if found.detail:
            reason += f" ({found.detail})" if found.agrees else f": {found.detail}"
        reason += "."
    return Judgement(float(found.agrees), reason, candidate, reference, place)


def by_model(probability: float, notes: tuple[str, ...], candidate: Text, reference: Text, place: int) -> Judgement:
    marked = candidate.marked
    opening = (
        f"Found {quoted(marked.text)} {marked.place}. The model" if marked else "The model read the whole reply, and"
    )
    reason = f"{opening} gives it {probability:.0%} to agree with {quoted(reference.shown)}."
    if probability < 0.5:
        said = {word.key for word in words(candidate.shown)}
        absent = [
            reference.shown[w.start : w.end] for w in words(reference.shown) if w.has_content and w.key not in said
        ]
        reason += f" It lacks {quoted(', '.join([*dict.fromkeys(absent)][:_MOST_LISTED]))}." if absent else ""
    return Judgement(probability, reason, candidate, reference, place, notes)


def by_key_points(found: Findings, notes: tuple[str, ...], candidate: Text, reference: Text, place: int) -> Judgement:
    """Right only if every key point of the reference is in the candidate, and nothing in that contradicts one."""
    points = [claim for claim in found.claims if claim.side == "target"]
    counted = [claim for claim in found.claims if claim.side == "target" or claim.verdict == "contradicted"]
    present = sum(claim.verdict == "supported" for claim in points)
    reason = f"Compared by key points: it has {present} of the reference's {len(points)}."
    if faults := [claim for claim in counted if claim.verdict != "supported"]:
        worst = min(faults, key=lambda claim: (claim.verdict != "contradicted", claim.score))
        text = quoted((reference if worst.side == "target" else candidate).whole[worst.start : worst.end])
        if worst.side == "candidate":
            reason += f" The reference contradicts {text}."
        else:
            reason += f" It {'contradicts' if worst.verdict == 'contradicted' else 'lacks'} {text}."
    probability = min((claim.score for claim in counted), default=0.0)
    return Judgement(
        probability, reason, candidate, reference, place, notes, Findings.of_claims(counted, method=found.method)
    )
