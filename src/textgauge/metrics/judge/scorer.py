"""The judge, prepared for one run: rules first, and a model only once some row needs it."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textgauge.core.errors import InputError
from textgauge.core.explanation import Findings
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.judge.judgement import Judgement, by_key_points, by_model, by_rule
from textgauge.metrics.judge.marks import preselect
from textgauge.metrics.judge.matching import Context
from textgauge.metrics.judge.metric import DEFAULT_JUDGE, Judge
from textgauge.metrics.judge.rules import Text, decide
from textgauge.metrics.text.language import language_notes

if TYPE_CHECKING:
    from textgauge.metrics.judge.reader import AnswerReader
    from textgauge.models.loading.model import Model

_CHUNK_CHARACTERS_A_CORE, _MOST_CHUNK_CHARACTERS = 64_000, 400_000


@dataclass
class _Case:
    """One row, and its verdicts so far."""

    question: str
    candidate: Text
    verdicts: list[Judgement] = field(default_factory=list)
    undecided: list[tuple[int, Text]] = field(default_factory=list)
    """The references that a model must read, with their places in the row."""

    @property
    def best(self) -> Judgement | None:
        return max(self.verdicts, key=lambda verdict: verdict.probability, default=None)


_Pending = Sequence[tuple[_Case, int, Text]]


class JudgeScorer(Scorer):
    metric: Judge

    def __init__(self, metric: Judge, corpus: Corpus, runtime: Runtime) -> None:
        self.metric, self._runtime, self._open = metric, runtime, ExitStack()
        self.chunk_characters = min(_CHUNK_CHARACTERS_A_CORE * runtime.cores, _MOST_CHUNK_CHARACTERS)
        if metric.model:
            manifest = getattr(self._model, "manifest", {})
        else:
            manifest = json.loads((DEFAULT_JUDGE / "textgauge-model.json").read_bytes())
        rules = bool(manifest.get("rules", not metric.model)) if metric.rules is None else metric.rules
        # Any other model learnt from whole replies.
        self._reads_final_answers = bool(manifest.get("rules"))
        warnings: Sequence[str] = ()
        if rules:
            weights = self._model.weights_hash if metric.model else manifest["checksum"]
            facts = {"weights": weights, "facts": str(Facts.revision), "precision": runtime.precision}
        else:
            facts, warnings = self._reader.classifier.facts, self._reader.classifier.warnings
        super().__init__(
            replace(metric, rules=rules, trust_remote_code=metric.trust_remote_code or None), facts, warnings
        )

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        wait = self._start(rows)
        return lambda: [self._outcome(row, verdict) for row, verdict in zip(rows, wait(), strict=True)]

    def explain(self, row: Row) -> Findings:
        if not (verdict := self._start([row])()[0]):
            raise InputError("There is nothing to judge, since a text is empty. Give a candidate and a reference.")
        return verdict.findings(self.metric.threshold)

    def close(self) -> None:
        self._open.close()

    @cached_property
    def _model(self) -> "Model":
        from textgauge.metrics.judge.reader import open_judge

        return open_judge(self.metric.model or str(DEFAULT_JUDGE), bool(self.metric.trust_remote_code))

    @cached_property
    def _reader(self) -> "AnswerReader":
        from textgauge.metrics.judge.reader import AnswerReader

        reader = AnswerReader(self._model, self._runtime)
        self._open.callback(reader.classifier.close)
        return reader

    @cached_property
    def _facts(self) -> Scorer:
        scorer = Facts(against="reference").prepare(STREAMING, self._runtime)
        self._open.callback(scorer.close)
        return scorer

    def _start(self, rows: Sequence[Row]) -> Callable[[], list[Judgement | None]]:
        cases = [self._apply_rules(row) for row in rows]
        short: list[tuple[_Case, int, Text]] = []
        long: list[tuple[_Case, int, Text]] = []
        for case in cases:
            for place, reference in case.undecided:
                (long if self.metric.rules and reference.has_key_points else short).append((case, place, reference))
        waits = [begin(some) for begin, some in ((self._read, short), (self._check_key_points, long)) if some]

        def finish() -> list[Judgement | None]:
            for wait in waits:
                wait()
            return [case.best for case in cases]

        return finish

    def _apply_rules(self, row: Row) -> _Case:
        question = (row.question or "") if self.metric.question else ""
        case = _Case(question, Text(row.candidate, question))
        context = Context(question, self.metric.tolerance, row.candidate, self._runtime.lang)
        undecided: dict[str, tuple[int, Text]] = {}
        for place, text in enumerate(row.references if row.candidate.strip() else ()):
            if not text.strip() or text.strip() in undecided:
                continue
            reference = Text(text, question, is_reference=True)
            if ruling := self.metric.rules and decide(case.candidate, reference, context):
                case.verdicts.append(by_rule(ruling, case.candidate, reference, place))
                if ruling.comparison.agrees:
                    return case
            else:
                undecided[text.strip()] = (place, reference)
        chosen = preselect(self._seen(case.candidate), [*undecided], self.metric.shortlist)
        case.undecided = [undecided[text] for text in chosen]
        return case

    def _seen(self, text: Text) -> str:
        return text.shown if self._reads_final_answers else text.original

    def _read(self, pending: _Pending) -> Callable[[], None]:
        triples = [(case.question, self._seen(case.candidate), self._seen(text).strip()) for case, _, text in pending]
        wait = self._reader.start(triples)

        def finish() -> None:
            for (case, place, reference), (probability, notes) in zip(pending, wait(), strict=True):
                foreign = language_notes(
                    question=case.question, candidate=case.candidate.shown, reference=reference.shown
                )
                case.verdicts.append(by_model(probability, (*notes, *foreign), case.candidate, reference, place))

        return finish

    def _check_key_points(self, pending: _Pending) -> Callable[[], None]:
        wait = self._facts.start(
            [
                Row(id=str(i), candidate=case.candidate.whole, references=(text.whole,), question=case.question or None)
                for i, (case, _, text) in enumerate(pending)
            ]
        )

        def finish() -> None:
            for (case, place, reference), outcome in zip(pending, wait(), strict=True):
                found = Findings.of_details(outcome.details()) if outcome.details else Findings()
                case.verdicts.append(by_key_points(found, outcome.notes, case.candidate, reference, place))

        return finish

    def _outcome(self, row: Row, verdict: Judgement | None) -> Outcome:
        if not row.candidate.strip():
            return Outcome(
                (0.0, 0.0), (), lambda: {**Findings().details(), "reason": "No final answer: the candidate is empty."}
            )
        if not verdict:
            return Outcome(None, ("unscored: the reference is empty",))
        threshold = self.metric.threshold
        statistics = (float(verdict.probability >= threshold), verdict.probability)
        return Outcome(statistics, verdict.notes, partial(verdict.details, threshold))
