"""The judge, prepared for one run: rules first, and a model only once some row needs it."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING

from textgauge.core.errors import InputError
from textgauge.core.explanation import Findings
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.metric import Facts
from textgauge.metrics.judge.judgement import AnswerCheck, BeforeTheModel, Judgement, KeyPointCheck
from textgauge.metrics.judge.metric import DEFAULT_JUDGE, Judge
from textgauge.metrics.worker_pool import SharedWork

if TYPE_CHECKING:
    from textgauge.models.classifier import Classifier
    from textgauge.models.loading.model import Model

_CHUNK_CHARACTERS_A_CORE, _MOST_CHUNK_CHARACTERS = 64_000, 400_000
_LEAST_ROWS_FOR_A_WORKER = 16


class JudgeScorer(Scorer):
    """Gives each row the best verdict against any of its references."""

    metric: Judge

    def __init__(self, metric: Judge, corpus: Corpus, runtime: Runtime) -> None:
        self.metric, self._runtime, self._open = metric, runtime, ExitStack()
        self.chunk_characters = min(_CHUNK_CHARACTERS_A_CORE * runtime.cores, _MOST_CHUNK_CHARACTERS)
        if metric.model:
            manifest = getattr(self._model, "manifest", {})
        else:
            manifest = json.loads((DEFAULT_JUDGE / "textgauge-model.json").read_bytes())
        rules = bool(manifest.get("rules", not metric.model)) if metric.rules is None else metric.rules
        self._layout: int | None = manifest.get("inputs")
        self._cores_are_free = True
        """Until a model starts on the CPU, which has a use for all of them."""
        warnings: Sequence[str] = ()
        if rules:
            weights = self._model.weights_hash if metric.model else manifest["checksum"]
            facts = {"weights": weights, "facts": str(Facts.revision), "precision": runtime.precision}
        else:
            facts, warnings = self._classifier.facts, self._classifier.warnings
        super().__init__(
            replace(metric, rules=rules, trust_remote_code=metric.trust_remote_code or None), facts, warnings
        )
        before_the_model = BeforeTheModel(self.metric, runtime.lang, self._layout, bool(manifest.get("rules")))
        self._prepare = SharedWork(before_the_model, runtime, least_items=_LEAST_ROWS_FOR_A_WORKER)
        self._open.callback(self._prepare.close)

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
        from textgauge.metrics.judge.layout import open_judge

        return open_judge(self.metric.model or str(DEFAULT_JUDGE), bool(self.metric.trust_remote_code))

    @cached_property
    def _classifier(self) -> "Classifier":
        from textgauge.models.classifier import Classifier

        self._note_device()
        return self._open.enter_context(closing(Classifier(self._model, self._runtime)))

    @cached_property
    def _facts(self) -> Scorer:
        self._note_device()
        return self._open.enter_context(closing(Facts(against="reference").prepare(STREAMING, self._runtime)))

    def _note_device(self) -> None:
        from textgauge.models.device.hardware import choose_device

        self._cores_are_free = choose_device(self._runtime.device).type != "cpu"

    def _start(self, rows: Sequence[Row]) -> Callable[[], list[Judgement | None]]:
        """The call returned gives each row's best verdict, or None where it has no text to judge."""
        texts = [((row.question or "") if self.metric.question else "", row.candidate, row.references) for row in rows]
        # Waiting here costs the device nothing, since it still has the previous chunk.
        prepared = self._prepare.start(texts, share=self._cores_are_free)()
        answers = self._check_answers([check for row in prepared for check in row.answer_checks])
        key_points = self._check_key_points([check for row in prepared for check in row.key_point_checks])

        def finish() -> list[Judgement | None]:
            by_model, by_key_points = iter(answers()), iter(key_points())
            for row in prepared:
                row.verdicts.extend(islice(by_model, len(row.answer_checks)))
                row.verdicts.extend(islice(by_key_points, len(row.key_point_checks)))
            return [max(row.verdicts, key=lambda verdict: verdict.probability, default=None) for row in prepared]

        return finish

    def _check_answers(self, checks: Sequence[AnswerCheck]) -> Callable[[], list[Judgement]]:
        if not checks:
            return list
        from scipy.special import expit

        from textgauge.metrics.judge.layout import lay_out

        inputs = lay_out(self._model.tokenizer, [check.answer for check in checks], self._layout)
        wait = self._classifier.start([one.ids for one in inputs], [one.signals for one in inputs])

        def finish() -> list[Judgement]:
            logits = wait()
            # A model has one logit, or those of "wrong" and "right".
            probabilities = expit(logits[:, -1] - logits[:, :-1].sum(axis=1)).tolist()
            return list(map(AnswerCheck.judgement, checks, probabilities, [one.notes for one in inputs]))

        return finish

    def _check_key_points(self, checks: Sequence[KeyPointCheck]) -> Callable[[], list[Judgement]]:
        if not checks:
            return list
        rows = [
            Row(id=str(i), candidate=check.candidate, references=(check.reference,), question=check.question or None)
            for i, check in enumerate(checks)
        ]
        wait = self._facts.start(rows)

        def judgement(check: KeyPointCheck, outcome: Outcome) -> Judgement:
            found = Findings.of_details(outcome.details()) if outcome.details else Findings()
            return check.judgement(found, outcome.notes)

        return lambda: list(map(judgement, checks, wait()))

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
