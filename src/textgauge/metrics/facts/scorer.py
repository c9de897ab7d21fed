"""The fact check, prepared for one run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from textgauge.core.errors import InputError
from textgauge.core.explanation import Against, Claim, Findings, Side, Verdict
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row, none_has
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.checks import Fault
from textgauge.metrics.facts.inference import Inference, Inferred
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.facts.passage import Passage, Sentence, passage
from textgauge.metrics.facts.support import Trial, both_ways, supported, try_claim
from textgauge.metrics.text.english_words import language_notes, language_warnings
from textgauge.models.loading.pool import get_model

_METHOD = "Each sentence is checked against the other text. Its score is its support there, from 0 to 1."
_SHARE_WORTH_READING = 0.6
_SPARE_SENTENCES = 1

_Inferences = Mapping[tuple[str, str], Inferred]


@dataclass(frozen=True)
class Hearing:
    """A candidate against one text, in both directions."""

    against: Against
    reference: int
    stated: Sequence[Trial]
    wanted: Sequence[Trial]
    passed_over: Sequence[Sentence]
    """Sentences of a source that share so little with the candidate that they count as left out."""

    def pairs(self) -> Iterator[tuple[str, str]]:
        return (trial.pair for trial in (*self.stated, *self.wanted) if not trial.is_copy)

    def claims(self, inferences: _Inferences) -> list[Claim]:
        return [
            *(_claim("candidate", trial, inferences) for trial in self.stated),
            *(_claim("target", trial, inferences) for trial in self.wanted),
            *(Claim("target", *sentence.span, "unsupported", 0.0) for sentence in self.passed_over),
        ]

    def scores(self, claims: Sequence[Claim]) -> tuple[float, float, float]:
        support = supported([claim.score for claim in claims if claim.side == "candidate"])
        cover = fmean(claim.score for claim in claims if claim.side == "target")
        return support if self.against == "source" else both_ways(support, cover), support, cover

    def findings(self, claims: Sequence[Claim]) -> Findings:
        # A summary is meant to leave things out, and listing them would bury what it got wrong.
        shown = [claim for claim in claims if claim.side == "candidate" or self.against == "reference"]
        return Findings.of_claims(shown, method=_METHOD, against=self.against, reference=self.reference)


def hearings(metric: Facts, row: Row) -> list[Hearing]:
    """None where the candidate is empty, or all that it could be checked against is."""
    against, texts = metric.targets(row)
    candidate = passage(row.candidate)
    targets = {i: passage(text) for i, text in enumerate(texts) if text.strip() and candidate.sentences}
    found = []
    for i in sorted(targets, key=lambda i: -_overlap(candidate, targets[i]))[: metric.shortlist]:
        read = targets[i].sentences if against == "reference" else _likely_covered(targets[i], candidate)
        stated = [try_claim(sentence, targets[i], against) for sentence in candidate.sentences]
        wanted = [try_claim(sentence, candidate, "candidate") for sentence in read]
        spans = {sentence.span for sentence in read}
        found.append(Hearing(against, i, stated, wanted, [s for s in targets[i].sentences if s.span not in spans]))
    return found


class FactsScorer(Scorer):
    metric: Facts

    def __init__(self, metric: Facts, corpus: Corpus, runtime: Runtime) -> None:
        if none_has(corpus, lambda row: metric.targets(row)[1]):
            raise InputError(
                f"{metric.label} needs a source or references, and no row has either. Add them, or name their "
                "column with --column source=NAME."
            )
        model = get_model(metric.model, bool(metric.trust_remote_code))
        self._inference = Inference(model, metric.entailment, runtime)
        classifier = self._inference.classifier
        self._english = metric.model == Facts.model
        self.chunk_characters = classifier.chunk_characters
        warnings = [*classifier.warnings, *(language_warnings(metric.label, runtime.lang) if self._english else ())]
        settled = replace(metric, model=model.name, trust_remote_code=metric.trust_remote_code or None)
        super().__init__(settled, classifier.facts, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        heard = [hearings(self.metric, row) for row in rows]
        wait = self._infer([hearing for some in heard for hearing in some])

        def finish() -> list[Outcome]:
            inferences = wait()
            return [self._outcome(row, some, inferences) for row, some in zip(rows, heard, strict=True)]

        return finish

    def explain(self, row: Row) -> Findings:
        if not (heard := hearings(self.metric, row)):
            raise InputError(
                "There is nothing to check, since a text is empty. Give a candidate, and a source or reference."
            )
        hearing, claims = _best(heard, self._infer(heard)())
        return hearing.findings(claims)

    def close(self) -> None:
        self._inference.classifier.close()

    def _infer(self, heard: Sequence[Hearing]) -> Callable[[], _Inferences]:
        pairs = list(dict.fromkeys(pair for hearing in heard for pair in hearing.pairs()))
        wait = self._inference.start(pairs)
        return lambda: dict(zip(pairs, wait(), strict=True))

    def _outcome(self, row: Row, heard: Sequence[Hearing], inferences: _Inferences) -> Outcome:
        against, texts = self.metric.targets(row)
        if not any(text.strip() for text in texts):
            return Outcome(
                None, (f"unscored: the {against} is empty" if texts else "unscored: no source or reference",)
            )
        if not heard:
            return Outcome((0.0, 0.0, 0.0))
        hearing, claims = _best(heard, inferences)
        notes = language_notes(candidate=row.candidate, **{against: texts[hearing.reference]}) if self._english else []
        if any(inferences[pair].cut for pair in hearing.pairs()):
            notes.append("a sentence and its evidence were cut at the model's limit")
        return Outcome(hearing.scores(claims), tuple(notes), lambda: hearing.findings(claims).details())


def _best(heard: Sequence[Hearing], inferences: _Inferences) -> tuple[Hearing, list[Claim]]:
    return max(((hearing, hearing.claims(inferences)) for hearing in heard), key=lambda both: both[0].scores(both[1]))


def _claim(side: Side, trial: Trial, inferences: _Inferences) -> Claim:
    if trial.is_copy:
        return Claim(side, *trial.claim.span, "supported", 1.0, trial.evidence[0].span)
    inferred = inferences[trial.pair]
    score = trial.support(inferred.entailment, side)
    refuted = inferred.contradiction > 0.5 or any(finding.fault is Fault.CONFLICT for finding in trial.findings)
    verdict: Verdict = "supported" if score >= 0.5 else "contradicted" if refuted else "unsupported"
    reason = "; ".join(dict.fromkeys(finding.reason for finding in trial.findings[:3])) if score < 0.5 else ""
    return Claim(side, *trial.claim.span, verdict, score, trial.shown, reason or None)


def _share(sentence: Sentence, other: Passage) -> float:
    return sum(stem in other for stem in sentence.stems) / max(len(sentence.stems), 1)


def _overlap(first: Passage, second: Passage) -> float:
    return sum(fmean(_share(s, other) for s in one.sentences) for one, other in ((first, second), (second, first)))


def _likely_covered(source: Passage, candidate: Passage) -> list[Sentence]:
    """So that the model's work follows the candidate's length, and not the source's."""
    ranked = sorted(source.sentences, key=lambda sentence: -_share(sentence, candidate))
    count = len(candidate.sentences) + _SPARE_SENTENCES
    return ranked[:count] + [s for s in ranked[count : 3 * count] if _share(s, candidate) >= _SHARE_WORTH_READING]
