"""`rag`, prepared for one run. It starts from the pass of `facts`, and runs each further check only where needed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import xxhash

from textgauge.core.explanation import Findings
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.facts.scorer import FactsScorer
from textgauge.metrics.judge.matching import quoted
from textgauge.metrics.judge.metric import Judge
from textgauge.metrics.rag.diagnosis import ANSWERS, UNRELATED, Diagnosis, opens_by_declining
from textgauge.metrics.rag.metric import RAG
from textgauge.metrics.rag.passages import (
    Retrieval,
    average_precision,
    by_ids,
    cited_passages,
    holding,
    passages_of,
    spelling_out,
    terms_of,
)
from textgauge.metrics.rag.relevance import RelevanceModel
from textgauge.metrics.text.claims import claims_of
from textgauge.metrics.text.language import language_notes, language_warnings


class _Check(NamedTuple):
    """A text whose claims are to be checked against a source."""

    text: str
    source: str
    question: str


class RAGScorer(Scorer):
    """Checks each answer's claims, then its agreement, relevance, retrieval and citations."""

    metric: RAG

    def __init__(self, metric: RAG, corpus: Corpus, runtime: Runtime) -> None:
        with ExitStack() as stack:
            facts = Facts(model=metric.facts_model, against="source")
            self._facts = stack.enter_context(closing(FactsScorer(facts, STREAMING, runtime)))
            self._judge = stack.enter_context(closing(Judge().prepare(STREAMING, runtime)))
            self._relevance = stack.enter_context(closing(RelevanceModel(metric.relevance_model, runtime)))
            self._open = stack.pop_all()
        self.parts, self.chunk_characters = (self._facts,), self._facts.chunk_characters
        models = [
            sorted(item for item in part.facts.items() if item[0] != "precision")
            for part in (self._facts, self._judge, self._relevance)
        ]
        own = {"models": xxhash.xxh3_64_hexdigest(repr(models).encode()), "precision": self._facts.facts["precision"]}
        warnings = [*self._facts.warnings, *self._relevance.warnings, *language_warnings(metric.label, runtime.lang)]
        super().__init__(metric, own, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        wait = self._facts.start_shared(rows)

        def finish() -> list[Outcome]:
            found = list(map(_diagnosis, rows, wait()))
            self._check_agreement([one for one in found if one.findings.claims])
            answered = [one for one in found if not one.declined]
            self._check_relevance([one for one in answered if not one.agrees])
            self._check_retrieval([one for one in found if not one.unanswerable])
            self._check_citations(answered)
            return list(map(_outcome, found))

        return finish

    def explain(self, row: Row) -> Findings:
        return self._facts.explain(row)

    def close(self) -> None:
        self._open.close()

    def _check(self, checks: Iterable[_Check]) -> dict[_Check, Findings]:
        distinct = list(dict.fromkeys(checks))
        rows = [Row(id="", candidate=text, source=source, question=question) for text, source, question in distinct]
        return dict(zip(distinct, map(_findings, self._facts.start(rows)()), strict=True))

    def _check_agreement(self, found: Sequence[Diagnosis]) -> None:
        """An answer agrees with a reference if it has its first claim or half of them, and contradicts none."""
        checked = self._check(_Check(text, one.row.candidate, one.question) for one in found for text in one.references)
        for one in found:
            for text in one.references:
                claims = sorted(checked[_Check(text, one.row.candidate, one.question)].claims)
                held = [text[claim.start : claim.end] for claim in claims if claim.score >= 0.5]
                one.bears_on_reference |= any(claim.verdict != "unsupported" for claim in claims)
                enough = held and (claims[0].score >= 0.5 or 2 * len(held) >= len(claims))
                if enough and all(c.verdict != "contradicted" for c in claims):
                    one.agrees, one.declined = True, False
                    if len(held) == len(claims):
                        one.conveyed = held

    def _check_relevance(self, found: Sequence[Diagnosis]) -> None:
        texts = [[(one.question, text) for text in _readings(one)] for one in found]
        logits = self._relevance.start_pairs(pair for some in texts for pair in some)()
        for one, some in zip(found, texts, strict=True):
            one.logit = max(logits[pair] for pair in some)
        self._check_true_answers(
            [one for one in found if one.references and one.support >= 0.5 and one.logit >= UNRELATED]
        )

    def _check_true_answers(self, found: Sequence[Diagnosis]) -> None:
        """Look again at answers that the passages support, but that do not seem to agree with the reference.

        Such an answer is right with less detail, or wrong, or else about something other than what was asked.
        """
        # The judge would only check a long reference's claims again. Its model loads when a row first needs it.
        short = [one for one in found if any(len(claims_of(text)) == 1 for text in one.references)]
        for one, verdict in zip(short, self._judge.start([one.row for one in short])(), strict=True):
            one.agrees = bool(verdict.statistics and verdict.statistics[0])
        rest = [one for one in found if not (one.agrees or one.bears_on_reference)]
        checked = self._check(_Check(one.row.candidate, text, one.question) for one in rest for text in one.references)
        for one in rest:
            each = (checked[_Check(one.row.candidate, text, one.question)].claims for text in one.references)
            if all(claim.verdict == "unsupported" for claims in each for claim in claims):
                one.logit = UNRELATED

    def _check_retrieval(self, found: Sequence[Diagnosis]) -> None:
        """Find whether the passages hold the answer: by ids, or else by the reference, or else by relevance."""
        by_reference, by_question = [], []
        for one in found:
            one.retrieval = by_ids(one.row)
            if one.retrieval and (one.retrieval.recall in (0, 1) or not one.references):
                one.retrieved = one.retrieval.recall == 1
            elif one.conveyed and one.supported:
                # The passages support the answer, which supports the reference.
                _settle_retrieval(one, 1.0, one.conveyed)
            elif one.references:
                by_reference.append(one)
            elif not one.good:
                by_question.append(one)
        self._check_references(by_reference)
        logits = self._relevance.start_pairs((one.question, text) for one in by_question for text in one.passages)()
        for one in by_question:
            one.retrieved = any(logits[one.question, text] >= ANSWERS for text in one.passages)

    def _check_references(self, found: Sequence[Diagnosis]) -> None:
        """A claim is held if a relevant passage spells it out, or else if the model finds it supported."""
        checks = {_Check(text, one.row.source or "", one.question): one for one in found for text in one.references}
        literal = {
            check: {claim.span: spelling_out(claim.text, one.passages) for claim in claims_of(check.text)}
            for check, one in checks.items()
        }
        logits = self._relevance.start_pairs(
            (check.question, passage) for check, claims in literal.items() for passage in chain(*claims.values())
        )()
        held = {
            check: {span: any(logits[check.question, p] >= ANSWERS for p in some) for span, some in claims.items()}
            for check, claims in literal.items()
        }
        for check, findings in self._check(check for check in checks if not all(held[check].values())).items():
            held[check] = {(c.start, c.end): c.score >= 0.5 or held[check][c.start, c.end] for c in findings.claims}
        for one in found:
            shares = []
            for text in one.references:
                claims = held[_Check(text, one.row.source or "", one.question)]
                texts = [text[start:end] for (start, end), holds in claims.items() if holds]
                shares.append((len(texts) / max(len(claims), 1), texts))
            _settle_retrieval(one, *max(shares))

    def _check_citations(self, found: Sequence[Diagnosis]) -> None:
        """A claim is read again, with only the passages that it cites, unless its evidence was found in one."""
        pending = []
        for one in found:
            claims = {(claim.start, claim.end): claim for claim in one.findings.claims}
            for span, numbers in cited_passages(one.row.candidate, list(claims)).items():
                claim, cited = claims[span], [p for n, p in enumerate(one.passages, 1) if n in numbers]
                exist = len(cited) == len(set(numbers))
                one.cited[claim] = exist
                if not exist:
                    one.notes.append("the answer cites a passage that the row does not have")
                elif not (claim.score >= 0.5 and claim.evidence and _holds(cited, one.row, claim.evidence)):
                    pending.append((one, claim, _Check(one.text_of(claim), "\n\n".join(cited), one.question)))
        checked = self._check(check for _, _, check in pending)
        for one, claim, check in pending:
            one.cited[claim] = all(part.score >= 0.5 for part in checked[check].claims)


def _findings(outcome: Outcome) -> Findings:
    return Findings.of_details(outcome.details()) if outcome.details else Findings(against="source")


def _diagnosis(row: Row, facts: Outcome) -> Diagnosis:
    findings = _findings(facts)
    return Diagnosis(
        row=row,
        passages=passages_of(row),
        findings=replace(findings, claims=sorted(findings.claims)),
        support=facts.statistics[0] if facts.statistics else 0.0,
        notes=[*facts.notes, *language_notes(question=row.question or "", candidate=row.candidate)],
        references=[text for text in row.references if claims_of(text) and not opens_by_declining(text)],
        declined=not findings.claims or opens_by_declining(row.candidate),
    )


def _readings(one: Diagnosis) -> list[str]:
    """The answer without its markup and small talk, and again after its evidence, which says what it is about.

    An unsupported claim's evidence counts only if it has most of the claim's words, as when one figure is wrong.
    """
    plain = " ".join(f"{claim.lead} {claim.text}".strip() for claim in claims_of(one.row.candidate))
    evidence: dict[str, None] = {}
    for claim in one.findings.claims:
        text, said = (one.row.source or "")[slice(*claim.evidence or (0, 0))], terms_of(one.text_of(claim))
        if claim.score >= 0.5 or 2 * len(said & terms_of(text)) >= len(said):
            evidence[text] = None
    return [plain, " ".join([*filter(None, evidence), plain])]


def _holds(passages: Sequence[str], row: Row, evidence: tuple[int, int]) -> bool:
    return any((row.source or "")[slice(*evidence)] in passage for passage in passages)


def _settle_retrieval(one: Diagnosis, recall: float, held: Sequence[str]) -> None:
    """Record the retrieval from the reference's claims that the passages hold. Scores that ids gave are kept."""
    one.retrieved = recall > 0.5
    one.retrieval = one.retrieval or Retrieval(recall, average_precision(holding(held, one.question, one.passages)))


def _outcome(one: Diagnosis) -> Outcome:
    cause, reason = one.cause()
    if wrong := [claim for claim, holds in one.cited.items() if not holds]:
        reason += f" What it cites does not support {quoted(one.text_of(wrong[0]))}."
    citations = fmean(one.cited.values()) if one.cited else None
    scores = (float(cause == "ok"), one.relevance, *(one.retrieval or (None, None)), citations)
    statistics = (*(x or 0.0 for x in scores), *(float(x is not None) for x in scores), float(RAG.causes.index(cause)))
    details = {**one.findings.details(), "reason": reason}
    return Outcome(statistics, tuple(dict.fromkeys(one.notes)), lambda: details)
