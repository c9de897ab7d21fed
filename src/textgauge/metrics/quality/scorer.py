"""The learned metric, prepared for one run."""

from collections.abc import Callable, Sequence

import torch

from textgauge.core.errors import ModelError, SettingsError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.metrics.quality.layout import TASK, Layout, design_of
from textgauge.metrics.quality.marks import closest
from textgauge.metrics.quality.metric import DEFAULT_QUALITY, Quality
from textgauge.metrics.rating_outcomes import best_of
from textgauge.metrics.text.language import language_warnings
from textgauge.models.classifier import FirstTokenReader
from textgauge.models.loading.tuned import Tuned, open_model


class QualityScorer(Scorer):
    """Rates each candidate against its closest reference, or against its source."""

    metric: Quality

    def __init__(self, metric: Quality, corpus: Corpus, runtime: Runtime) -> None:
        model = open_model(metric.model or str(DEFAULT_QUALITY), TASK)
        if not isinstance(model, Tuned):
            raise ModelError(
                f"{metric.model} has not been trained on ratings. Train a model from it, with "
                f"{option('task', 'rating')} and {option('base', metric.model)}, and give model= the new folder."
            )
        if model.manifest["against"] == "source" and metric.against != "source":
            raise SettingsError(f"{metric.model} was trained to rate against the source. Add against=source.")
        self._head = model.head
        self._layout = Layout(model, design_of(model), runtime, metric.against)
        try:
            self._reader = FirstTokenReader(model, runtime)
        except BaseException:
            self._layout.close()
            raise
        self.chunk_characters = self._reader.chunk_characters
        facts = {"weights": model.weights_hash, "config": model.config_hash}
        warnings, precisions = [*self._reader.warnings], [self._reader.precision]
        if (trained := model.manifest["against"]) != metric.against:
            warnings.append(f"{metric.label} learnt to rate against the {trained}. Add against={trained} to match.")
        if companion := self._layout.companion:
            facts["companion"] = companion.facts["weights"]
            precisions.append(companion.facts["precision"])
            warnings += [*companion.warnings, *language_warnings(metric.label, runtime.lang)]
        super().__init__(metric, facts | {"precision": "/".join(dict.fromkeys(precisions))}, warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        pairs = [(row.candidate.strip(), closest(row.candidate, self.metric.targets(row)).strip()) for row in rows]
        tokens, laid_out = self._layout.start(pairs, share=self._reader.leaves_cores_free)
        read = self._reader.start(tokens)

        def finish() -> list[Outcome]:
            inputs = laid_out()
            values = self._head(read(), torch.tensor([one.signals for one in inputs], dtype=torch.float64))[:, 0]
            return [best_of([value], one.notes) for value, one in zip(values.tolist(), inputs, strict=True)]

        return finish

    def close(self) -> None:
        self._reader.close()
        self._layout.close()
