"""The judge, prepared for one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from scipy.special import expit

from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.metrics.english import language_notes, language_warnings
from textgauge.metrics.judge.bert_judge import lay_out_marked, require_judge
from textgauge.metrics.judge.layout import TASK, lay_out, preselect
from textgauge.metrics.judge.metric import DEFAULT_JUDGE, Judge
from textgauge.metrics.marking import Input
from textgauge.models.classifier import Classifier
from textgauge.models.tuned import Tuned, open_model


class JudgeScorer(Scorer):
    metric: Judge

    def __init__(self, metric: Judge, runtime: Runtime) -> None:
        self._model = model = open_model(metric.model or str(DEFAULT_JUDGE), TASK, bool(metric.trust_remote_code))
        self._lay_out = lay_out if isinstance(model, Tuned) else lay_out_marked
        if not isinstance(model, Tuned):
            require_judge(model)
        self._classifier = Classifier(model, runtime)
        self.chunk_characters = self._classifier.chunk_characters
        settled = replace(metric, trust_remote_code=metric.trust_remote_code or None)
        warnings = [*self._classifier.warnings, *language_warnings(metric.label, runtime.lang)]
        super().__init__(settled, self._classifier.facts, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        inputs = [self._inputs(row) for row in rows]
        every = [one for some in inputs for one in some]
        wait = self._classifier.start([one.ids for one in every], [one.signals for one in every])

        def finish() -> list[Outcome]:
            # One logit, or those of "wrong" and "right".
            chances = (float(expit(logits[-1] - logits[:-1].sum())) for logits in wait())
            return [
                self._outcome(row, some, list(islice(chances, len(some))))
                for row, some in zip(rows, inputs, strict=True)
            ]

        return finish

    def close(self) -> None:
        self._classifier.close()

    def _inputs(self, row: Row) -> list[Input]:
        question = (row.question or "") if self.metric.question else ""
        references = preselect(row.candidate, row.references, self.metric.shortlist) if row.candidate.strip() else []
        inputs = [self._lay_out(self._model.tokenizer, question, row.candidate, text) for text in references]
        foreign = language_notes(question=question, candidate=row.candidate, reference="".join(references[:1]))
        return [replace(one, notes=(*one.notes, *foreign)) for one in inputs]

    def _outcome(self, row: Row, inputs: Sequence[Input], chances: Sequence[float]) -> Outcome:
        if row.candidate.strip() and not inputs:
            return Outcome(None, ("unscored: the reference is empty",))
        best = max(chances, default=0.0)
        notes = {note: None for one in inputs for note in one.notes}
        return Outcome((float(best >= self.metric.threshold), best), tuple(notes))
