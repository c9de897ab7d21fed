"""The judge's model, which reads the answers that no rule can compare."""

from collections.abc import Callable, Sequence

from scipy.special import expit

from textgauge.core.runtime import Runtime
from textgauge.metrics.judge.bert_judge import lay_out_marked, require_judge
from textgauge.metrics.judge.layout import TASK, Triple, lay_out
from textgauge.models.classifier import Classifier
from textgauge.models.loading.model import Model
from textgauge.models.loading.tuned import Tuned, open_model


def open_judge(name: str, trust_remote_code: bool) -> Model:
    """A judge's files, checked but not loaded."""
    model = open_model(name, TASK, trust_remote_code)
    if not isinstance(model, Tuned):
        require_judge(model)
    return model


class AnswerReader:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._model = model
        self.classifier = Classifier(model, runtime)

    def start(self, triples: Sequence[Triple]) -> Callable[[], list[tuple[float, tuple[str, ...]]]]:
        """The call returned gives each answer's probability of being right, with any notes."""
        model = self._model
        if isinstance(model, Tuned):
            inputs = lay_out(model.tokenizer, triples, model.manifest["inputs"])
        else:
            inputs = [lay_out_marked(model.tokenizer, *triple) for triple in triples]
        wait = self.classifier.start([one.ids for one in inputs], [one.signals for one in inputs])
        # One logit, or those of "wrong" and "right".
        return lambda: [
            (float(expit(logits[-1] - logits[:-1].sum())), one.notes)
            for one, logits in zip(inputs, wait(), strict=True)
        ]
