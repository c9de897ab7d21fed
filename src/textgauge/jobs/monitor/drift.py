"""A score for outputs that have nothing to be compared with but the baseline's outputs."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from textgauge.analysis.monitoring import DRIFT
from textgauge.analysis.row_labels import digest
from textgauge.core.metric import Floats, Metric, Needed, Outcome, Score, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting

_NEIGHBOURS = 10
_TOKENS = 256
_TEXTS_AT_ONCE = 128


@dataclass(frozen=True, kw_only=True)
class Drift(Metric):
    """How far an output is from the nearest outputs of the baseline: 1 less the mean cosine of their embeddings."""

    kind: ClassVar[str] = DRIFT
    cacheable: ClassVar[bool] = False

    model: str = setting("sentence-transformers/all-MiniLM-L6-v2", "An encoder, by its hub name or folder.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return ()

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(high=2.0, higher_is_better=False),)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        return DriftScorer(self, runtime)


class DriftScorer(Scorer):
    """Before it can score, `use` must be given the baseline's embeddings, as `anchors` made them."""

    def __init__(self, metric: Drift, runtime: Runtime) -> None:
        from textgauge.models.embedder import Embedder
        from textgauge.models.loading.pool import get_model

        self._model = model = get_model(metric.model)
        self._embedder = Embedder(model, model.layers, runtime)
        self.chunk_characters = self._embedder.chunk_characters
        facts = {"weights": model.weights_hash, "config": model.config_hash, "precision": self._embedder.precision}
        super().__init__(replace(metric, model=model.name), facts, self._embedder.warnings)

    def anchors(self, rows: Sequence[Row]) -> bytes:
        """Embed the baseline's outputs, and return them in a form to store."""
        vectors = self._embed([row.candidate for row in rows]).astype(np.float32)
        np.savez(file := io.BytesIO(), vectors=vectors, keys=np.array([_keys(row) for row in rows], np.int64))
        return file.getvalue()

    def use(self, anchors: bytes) -> None:
        with np.load(io.BytesIO(anchors)) as arrays:
            self._vectors, self._keys = arrays["vectors"].astype(np.float64), arrays["keys"]
        self._known = dict(zip(self._keys[:, 0].tolist(), self._vectors, strict=True))

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        texts = list({row.candidate: None for row in rows if digest(row.candidate) not in self._known})
        vectors = self._known | dict(zip(map(digest, texts), self._embed(texts), strict=True))
        return lambda: [Outcome((self._distance(row, vectors[digest(row.candidate)]),)) for row in rows]

    def close(self) -> None:
        self._embedder.close()

    def _distance(self, row: Row, vector: Floats) -> float:
        cosines = self._vectors @ vector
        # A baseline row has itself, and perhaps other answers to its question, as neighbours. New rows have not.
        other_text, other_question = (self._keys != _keys(row)).T
        preferred = cosines[other_text & other_question], cosines[other_text], cosines
        others = next(some for some in preferred if len(some))
        return max(0.0, 1 - float(np.sort(others)[-_NEIGHBOURS:].mean()))

    def _embed(self, texts: Sequence[str]) -> Floats:
        tokenizer, means = self._model.tokenizer, []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            encoded = tokenizer.encode([text.strip() for text in texts[start : start + _TEXTS_AT_ONCE]])
            some = [tokenizer.wrap(ids[: min(_TOKENS, tokenizer.room or _TOKENS)]) for ids in encoded]
            embedded = self._embedder.start(some)()
            means += [embedded.of(text)[:, -1].mean(dim=0).cpu().double().numpy() for text in range(len(some))]
        return np.array([mean / np.linalg.norm(mean) for mean in means])


def _keys(row: Row) -> tuple[int, int]:
    """Hash the row's output, and what it was asked."""
    return digest(row.candidate), digest(f"{row.question or ''}\n{row.source or ''}".strip() or row.candidate)
