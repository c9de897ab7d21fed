"""COMET, prepared for one run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Outcome, Scorer
from textgauge.core.rows import Corpus, Row, none_has
from textgauge.core.runtime import Runtime
from textgauge.metrics.comet.metric import COMET
from textgauge.metrics.rating_outcomes import ALTERNATIVE, best_of, cut_note
from textgauge.models.comet.checkpoint import CometFiles, CometModel, get_comet
from textgauge.models.comet.head import Pooler
from textgauge.models.encoder.recurring import Recurrences
from textgauge.models.loading.hub import DownloadError


class COMETScorer(Scorer):
    """Encodes each distinct text once, and gives the estimator the vectors of each row's texts."""

    metric: COMET

    def __init__(self, metric: COMET, corpus: Corpus, runtime: Runtime) -> None:
        self._model = model = _open(metric, corpus)
        self.metric = replace(metric, model=model.name, reference=model.estimator.reads_reference)
        self._recurrences = Recurrences(text for row in corpus for _, text in self._texts(row))
        self._pooler = pooler = Pooler(model, model.pooling, runtime)
        self.chunk_characters = pooler.chunk_characters
        facts = {"weights": model.weights_hash, "head": model.head_hash, "config": model.config_hash}
        super().__init__(self.metric, facts | {"precision": pooler.precision}, pooler.warnings)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        tokenizer = self._model.tokenizer
        mentions = [text for row in rows for _, text in self._texts(row)]
        texts = list(dict.fromkeys(mentions))
        encoded, again = tokenizer.encode(texts), self._recurrences.after(mentions)
        cut = {text for text, ids in zip(texts, encoded, strict=True) if len(ids) > tokenizer.room}
        wait = self._pooler.start(
            [tokenizer.wrap(ids[: tokenizer.room]) for ids in encoded], [t in again for t in texts]
        )

        def finish() -> list[Outcome]:
            vectors, starts, _ = wait()
            place = dict(zip(texts, starts.tolist(), strict=True))
            inputs = [_inputs([place[text] for _, text in self._texts(row)]) for row in rows]
            scores = iter(self._model.estimator(vectors[:, 0], [one for some in inputs for one in some]))
            outcomes = []
            for row, some in zip(rows, inputs, strict=True):
                notes = (cut_note(role, tokenizer.limit) for role, text in self._texts(row) if text in cut)
                outcomes.append(best_of(list(islice(scores, len(some))), notes))
            return outcomes

        return finish

    def close(self) -> None:
        self._pooler.close()

    def _texts(self, row: Row) -> list[tuple[str, str]]:
        """Each text that the model reads of a row, after its role."""
        references = [("reference", text) for text in row.references] if self.metric.reference else []
        return [("source", row.source or ""), ("candidate", row.candidate), *references]


def _inputs(places: Sequence[int]) -> list[tuple[int, ...]]:
    """The estimator's inputs for one row: one for each reference, or one without."""
    source, candidate, *references = places
    return [(source, candidate, reference) for reference in references] or [(source, candidate)]


def _open(metric: COMET, corpus: Corpus) -> CometModel:
    try:
        files = CometFiles(metric.model)
        # Before the weights are fetched, which takes minutes.
        if metric.reference not in (None, files.reads_reference):
            reads = "a" if files.reads_reference else "no"
            raise SettingsError(f"{metric.model} reads {reads} reference. Leave the setting reference out.")
        if files.reads_reference and none_has(corpus, lambda row: row.references):
            raise InputError(
                f"{metric.label} needs references with {metric.model}, and no row has any. Add them, or name a "
                "reference-free checkpoint such as Unbabel/wmt20-comet-qe-da."
            )
        return get_comet(files, metric.encoder)
    except DownloadError as error:
        raise DownloadError(f"{error} {ALTERNATIVE}") from error
