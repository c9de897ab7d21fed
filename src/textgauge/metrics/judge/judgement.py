"""The judge's verdicts on a row, with their reasons in words: those of the rules, and those left to a model.

Nothing here loads a model or a tokenizer, so worker processes can take a share of the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from textgauge.core.explanation import Findings, ScoredSpan
from textgauge.core.metric import Details
from textgauge.core.segments import Span
from textgauge.metrics.judge.marks import MarkedAnswer, mark_answer, preselect
from textgauge.metrics.judge.matching import Context, quoted
from textgauge.metrics.judge.metric import Judge
from textgauge.metrics.judge.rules import Ruling, Text, decide
from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.language import language_notes

_METHOD = "The final answer of each text is marked. Its score is the probability that the two agree."
_MOST_LISTED = 5


class Judgement(NamedTuple):
    """The verdict on a candidate against one of its references."""

    probability: float
    reason: str
    place: int
    """Which of the row's references it is."""
    basis: tuple[Span, Span] | Findings
    """Where the candidate's and the reference's final answers are, or what was found of each key point."""
    notes: tuple[str, ...] = ()

    def findings(self, threshold: float) -> Findings:
        if isinstance(self.basis, Findings):
            return replace(self.basis, reference=self.place)
        said, wanted = ([ScoredSpan(*span, self.probability)] for span in self.basis)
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


class AnswerCheck(NamedTuple):
    """A reference that the judge's model must compare with the candidate, and all of the verdict but its number."""

    answer: MarkedAnswer
    place: int
    spans: tuple[Span, Span]
    opening: str
    """The reason's first words, which say what was read."""
    quoted_reference: str
    lacking: str
    """A sentence on the reference's words that the candidate lacks, if there are any."""
    notes: Sequence[str]

    def judgement(self, probability: float, notes: Sequence[str]) -> Judgement:
        reason = f"{self.opening} gives it {probability:.0%} to agree with {self.quoted_reference}."
        if probability < 0.5 and self.lacking:
            reason += f" {self.lacking}"
        return Judgement(probability, reason, self.place, self.spans, (*notes, *self.notes))


class KeyPointCheck(NamedTuple):
    """A reference of several sentences, whose claims the fact checker must find in the candidate."""

    question: str
    candidate: str
    reference: str
    place: int

    def judgement(self, found: Findings, notes: tuple[str, ...]) -> Judgement:
        """Right only if every key point is in the candidate, and nothing in that contradicts one."""
        points = [claim for claim in found.claims if claim.side == "target"]
        counted = [claim for claim in found.claims if claim.side == "target" or claim.verdict == "contradicted"]
        present = sum(claim.verdict == "supported" for claim in points)
        reason = f"Compared by key points: it has {present} of the reference's {len(points)}."
        if faults := [claim for claim in counted if claim.verdict != "supported"]:
            worst = min(faults, key=lambda claim: (claim.verdict != "contradicted", claim.score))
            if worst.side == "candidate":
                reason += f" The reference contradicts {quoted(self.candidate[worst.start : worst.end])}."
            else:
                verb = "contradicts" if worst.verdict == "contradicted" else "lacks"
                reason += f" It {verb} {quoted(self.reference[worst.start : worst.end])}."
        probability = min((claim.score for claim in counted), default=0.0)
        return Judgement(probability, reason, self.place, Findings.of_claims(counted, method=found.method), notes)


class RowProgress(NamedTuple):
    """A row's verdicts so far, and the checks that it waits for."""

    verdicts: list[Judgement]
    answer_checks: list[AnswerCheck]
    key_point_checks: list[KeyPointCheck]


@dataclass(frozen=True)
class BeforeTheModel:
    """Applies the rules to rows, and marks for the model what they leave undecided."""

    metric: Judge
    lang: str | None
    layout: int | None
    """The version of the model's inputs. None for BERT-as-a-Judge, which reads no marks."""
    reads_final_answers: bool
    """Whether the model learnt from what the rules pick out of a reply, and not from whole replies."""

    def __call__(self, rows: Sequence[tuple[str, str, Sequence[str]]]) -> Iterator[RowProgress]:
        """Each row is its question, its candidate and its references."""
        # Several systems often answer the same question.
        read_reference = cache(partial(Text, is_reference=True))
        for question, candidate, references in rows:
            yield self._row(question, candidate, references, read_reference)

    def _row(
        self, question: str, reply: str, references: Sequence[str], read_reference: Callable[[str, str], Text]
    ) -> RowProgress:
        progress = RowProgress([], [], [])
        if not reply.strip():
            return progress
        candidate, context = Text(reply, question), Context(question, self.metric.tolerance, reply, self.lang)
        undecided: dict[str, tuple[int, Text]] = {}
        for place, text in enumerate(references):
            if not text.strip() or text.strip() in undecided:
                continue
            reference = read_reference(text, question)
            if self.metric.rules and (ruling := decide(candidate, reference, context)):
                spans = candidate.span, reference.span
                progress.verdicts.append(
                    Judgement(float(ruling.comparison.agrees), _rule_reason(ruling, candidate), place, spans)
                )
                if ruling.comparison.agrees:
                    return progress
            else:
                undecided[text.strip()] = place, reference
        for text in preselect(self._seen(candidate), list(undecided), self.metric.shortlist):
            place, reference = undecided[text]
            if self.metric.rules and reference.has_key_points:
                progress.key_point_checks.append(KeyPointCheck(question, candidate.whole, reference.whole, place))
            else:
                progress.answer_checks.append(self._answer_check(question, candidate, reference, place))
        return progress

    def _seen(self, text: Text) -> str:
        return text.shown if self.reads_final_answers else text.original

    def _answer_check(self, question: str, candidate: Text, reference: Text, place: int) -> AnswerCheck:
        texts = question, self._seen(candidate), self._seen(reference).strip()
        if marked := candidate.marked:
            opening = f"Found {quoted(marked.text)} {marked.place}. The model"
        else:
            opening = "The model read the whole reply, and"
        return AnswerCheck(
            MarkedAnswer(*texts) if self.layout is None else mark_answer(*texts, self.layout),
            place,
            (candidate.span, reference.span),
            opening,
            quoted(reference.shown),
            _lacking(candidate.shown, reference.shown),
            language_notes(question=question, candidate=candidate.shown, reference=reference.shown),
        )


def _rule_reason(ruling: Ruling, candidate: Text) -> str:
    found = ruling.comparison
    if ruling.found is None:
        return f"No final answer: {found.detail}."
    relation = "agrees with" if found.agrees else "differs from"
    where = candidate.answer.place if candidate.answer else "as the whole reply"
    reason = f"Found {quoted(ruling.found)} {where}. Compared as {found.kind}, it {relation} {quoted(ruling.wanted)}"
    if found.detail:
        reason += f" ({found.detail})" if found.agrees else f": {found.detail}"
    return f"{reason}."


def _lacking(candidate: str, reference: str) -> str:
    said = {word.key for word in words(candidate)}
    absent = [
        reference[word.start : word.end] for word in words(reference) if word.has_content and word.key not in said
    ]
    listed = list(dict.fromkeys(absent))[:_MOST_LISTED]
    return f"It lacks {quoted(', '.join(listed))}." if listed else ""
