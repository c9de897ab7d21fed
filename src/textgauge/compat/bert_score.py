"""The interface of the `bert_score` package: `from textgauge.compat import bert_score`."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Score
from textgauge.core.rows import Corpus
from textgauge.core.runtime import Runtime
from textgauge.core.version import __version__
from textgauge.jobs.options import warn
from textgauge.jobs.score.evaluation import evaluate
from textgauge.metrics.bertscore import defaults, scorer
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.bertscore.weighting import TokenWeights
from textgauge.models.loading.pool import get_model
from textgauge.models.loading.tokenizer import Ids
from textgauge.render.plots import plot_similarities
from textgauge.render.progress import ProgressDisplay
from textgauge.rows import Dataset, from_sequences

__all__ = ["BERTScorer", "plot_example", "score"]

_Scores = tuple[Tensor, Tensor, Tensor]
_Path = str | os.PathLike[str]
# What bert_score 0.3.13 calls itself in its hash.
_VERSION_REPRODUCED = "0.3.12"


@dataclass(frozen=True, kw_only=True)
class _CompatBERTScore(BERTScore):
    """BERTScore with what only this interface offers. It stores no run, so no signature holds it."""

    raw = True

    token_weights: TokenWeights | None = field(default=None, compare=False)
    every_layer: bool = field(default=False, compare=False)

    @property
    def scores(self) -> tuple[Score, ...]:
        if not self.every_layer:
            return super().scores
        layers = range((self.layer or 0) + 1)
        return tuple(replace(score, part=f"{score.part}.{layer}") for layer in layers for score in BERTScore().scores)

    def prepare(self, corpus: Corpus, runtime: Runtime) -> scorer.BERTScoreScorer:
        return scorer.BERTScoreScorer(self, corpus, runtime, weights=self.token_weights, every_layer=self.every_layer)


class _GivenWeights(TokenWeights):
    """The caller's own mapping, looked up token by token since it may be a defaultdict."""

    def __init__(self, given: Mapping[int, float]) -> None:
        super().__init__({}, 0.0)
        self._given = given

    def __call__(self, ids: Ids) -> Floats:
        try:
            return np.array([float(self._given[token]) for token in ids.tolist()])
        except KeyError as error:
            raise SettingsError(f"idf has no weight for the token {error}. Add it, or give a defaultdict.") from None


class BERTScorer:
    """Keeps settings and IDF weights between calls. Texts are cut at the model's limit, with a warning."""

    def __init__(
        self,
        model_type: _Path | None = None,
        num_layers: int | None = None,
        batch_size: int = 64,
        nthreads: int = 4,
        all_layers: bool = False,
        idf: bool = False,
        idf_sents: Iterable[str] | None = None,
        device: Any = None,
        lang: str | None = None,
        rescale_with_baseline: bool = False,
        baseline_path: _Path | None = None,
        use_fast_tokenizer: bool = False,
    ) -> None:
        if lang is None and model_type is None:
            raise SettingsError("Neither lang nor model_type was given. Give one, such as lang='en'.")
        if rescale_with_baseline and lang is None and baseline_path is None:
            raise SettingsError("rescale_with_baseline needs the texts' language. Give it, as in lang='en'.")
        self.batch_size, self.nthreads, self.all_layers = batch_size, nthreads, all_layers
        self.baseline_path, self.use_custom_baseline = baseline_path, baseline_path is not None
        self._lang, self._idf, self._use_fast_tokenizer = lang, idf, use_fast_tokenizer
        self._rescale_with_baseline = rescale_with_baseline
        self._model_type = os.fspath(model_type) if model_type else defaults.default_model((lang or "").lower())
        self.device = f"cuda:{device}" if isinstance(device, int) else str(device or "auto")
        model = get_model(self._model_type)
        self._num_layers = defaults.tuned_layer(model) if num_layers is None else num_layers
        self._metric = _CompatBERTScore(
            model=str(model.folder.resolve()) if Path(self._model_type).is_dir() else self._model_type,
            layer=model.layers if all_layers else self._num_layers,
            every_layer=all_layers,
            lang=lang if rescale_with_baseline else None,
            rescale=rescale_with_baseline,
            baseline=os.fspath(baseline_path) if rescale_with_baseline and baseline_path else None,
            long="truncate",
            # bert_score adds the space only with the slow tokenizers.
            leading_space=False if use_fast_tokenizer else None,
        )
        self._weights: TokenWeights | None = None
        if idf_sents is not None:
            self.compute_idf(idf_sents)

    @property
    def lang(self) -> str | None:
        return self._lang

    @property
    def idf(self) -> bool:
        return self._idf

    @property
    def model_type(self) -> str:
        return self._model_type

    @property
    def num_layers(self) -> int:
        return self._num_layers

    @property
    def rescale_with_baseline(self) -> bool:
        return self._rescale_with_baseline

    @property
    def use_fast_tokenizer(self) -> bool:
        return self._use_fast_tokenizer

    @property
    def baseline_vals(self) -> Tensor:
        """The baselines of P, R and F1: shape (3,), or (layers + 1, 1, 3) with `all_layers`."""
        with self._prepared(rescale=True, lang=self.lang, baseline=self.baseline_path) as prepared:
            values = torch.tensor(prepared.baseline, dtype=torch.float32)
        return values[:, None] if self.all_layers else values[0]

    @property
    def hash(self) -> str:
        """The settings, in bert_score's words."""
        rescaled = "-custom-rescaled" if self.use_custom_baseline else "-rescaled"
        return (
            f"{self.model_type}_L{self.num_layers}_{'idf' if self.idf else 'no-idf'}"
            f"_version={_VERSION_REPRODUCED}(textgauge={__version__})"
            f"{rescaled if self.rescale_with_baseline else ''}{'_fast-tokenizer' if self.use_fast_tokenizer else ''}"
        )

    def compute_idf(self, sents: Iterable[str]) -> None:
        """Take IDF weights from these texts."""
        if self._weights is not None:
            warn(["The IDF weights computed before are replaced."])
        with self._prepared() as prepared:
            self._weights = prepared.idf(row.candidate for row in from_sequences(sents, keep_reasoning=True))

    def score(
        self, cands: Any, refs: Any, verbose: bool = False, batch_size: int | None = None, return_hash: bool = False
    ) -> _Scores | tuple[_Scores, str]:
        """Precision, recall and F1, each of shape (N,), or (layers + 1, N) with `all_layers`."""
        if self.idf and self._weights is None:
            raise SettingsError("idf=True needs weights. Give idf_sents, or call compute_idf first.")
        return self._score(from_sequences(cands, refs, keep_reasoning=True), verbose, batch_size, return_hash)

    def plot_example(self, candidate: str, reference: str, fname: _Path = "", *, overwrite: bool = False) -> None:
        """Draw the similarity of each pair of tokens, and save it if `fname` is given."""
        with self._prepared(every_layer=False, layer=self.num_layers) as prepared:
            first, second = prepared.tokenize([candidate, reference])
            matrix, tokenizer = prepared.similarities(first, second), prepared.model.tokenizer
            if prepared.baseline is not None:
                matrix = (matrix - prepared.baseline[0, 2]) / (1 - prepared.baseline[0, 2])
        words = slice(len(tokenizer.prefix), -len(tokenizer.suffix) or None)
        rows, columns = (tokenizer.decode(text.ids[words]) for text in (first, second))
        plot_similarities(
            matrix[words, words],
            rows,
            columns,
            rescaled=self.rescale_with_baseline,
            path=os.fspath(fname),
            overwrite=overwrite,
        )

    def _prepared(self, **changes: Any) -> "closing[scorer.BERTScoreScorer]":
        return closing(replace(self._metric, **changes).prepare(from_sequences([""]), Runtime(device=self.device)))

    def _score(
        self, data: Dataset, verbose: bool, batch_size: int | None, return_hash: bool
    ) -> _Scores | tuple[_Scores, str]:
        metric = replace(self._metric, idf=bool(self.idf), token_weights=self._weights if self.idf else None)
        runtime = Runtime(
            device=self.device,
            threads=torch.get_num_threads(),
            batch_size=self.batch_size if batch_size is None else batch_size,
        )
        began = time.perf_counter()
        with ProgressDisplay(len(data), data.characters, warnings=False) if verbose else nullcontext() as observer:
            result = evaluate(data, [metric], runtime, observer=observer)
        if verbose:
            seconds = time.perf_counter() - began
            print(f"done in {seconds:.2f} seconds, {len(data) / seconds:.2f} sentences/sec")
        warn(result.summary["warnings"])
        values = torch.tensor(np.array([result[name] for name in result.names]), dtype=torch.float32)
        precision, recall, f1 = values.view(-1, 3, len(data)).unbind(1) if self.all_layers else values
        return ((precision, recall, f1), self.hash) if return_hash else (precision, recall, f1)


def score(
    cands: Any,
    refs: Any,
    model_type: _Path | None = None,
    num_layers: int | None = None,
    verbose: bool = False,
    idf: bool | Mapping[int, float] = False,
    device: Any = None,
    batch_size: int = 64,
    nthreads: int = 4,
    all_layers: bool = False,
    lang: str | None = None,
    return_hash: bool = False,
    rescale_with_baseline: bool = False,
    baseline_path: _Path | None = None,
    use_fast_tokenizer: bool = False,
) -> _Scores | tuple[_Scores, str]:
    """As `BERTScorer.score`, except that `idf=True` takes its weights from `refs`."""
    data = from_sequences(cands, refs, keep_reasoning=True)
    made = BERTScorer(
        model_type=model_type,
        num_layers=num_layers,
        nthreads=nthreads,
        all_layers=all_layers,
        idf=bool(idf),
        device=device,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
    )
    made._weights = _GivenWeights(idf) if isinstance(idf, Mapping) else None
    return made._score(data, verbose, batch_size, return_hash)


def plot_example(
    candidate: str,
    reference: str,
    model_type: _Path | None = None,
    num_layers: int | None = None,
    lang: str | None = None,
    rescale_with_baseline: bool = False,
    baseline_path: _Path | None = None,
    use_fast_tokenizer: bool = False,
    fname: _Path = "",
    *,
    overwrite: bool = False,
) -> None:
    """As `BERTScorer.plot_example`."""
    BERTScorer(
        model_type=model_type,
        num_layers=num_layers,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
    ).plot_example(candidate, reference, fname, overwrite=overwrite)
