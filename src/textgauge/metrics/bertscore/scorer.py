"""BERTScore, prepared for one run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import MethodType

import numpy as np
import xxhash

from textgauge.core.errors import InputError, ModelError, SettingsError
from textgauge.core.explanation import Findings
from textgauge.core.files import user_path
from textgauge.core.metric import Floats, Outcome, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row, one_system
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.metrics.bertscore import defaults
from textgauge.metrics.bertscore.explainer import Explainer
from textgauge.metrics.bertscore.metric import DEFAULT_LANG, BERTScore
from textgauge.metrics.bertscore.pairs import Matches, Pairs
from textgauge.metrics.bertscore.tokens import TokenizedText, TokenReader
from textgauge.metrics.bertscore.weighting import TokenWeights
from textgauge.metrics.corpus_columns import require_seen
from textgauge.metrics.text.by_language import ByLanguageScorer
from textgauge.models.embedder import Embedder
from textgauge.models.encoder.recurring import Recurrences
from textgauge.models.loading.pool import get_model
from textgauge.models.matching import mean_best_cosines
from textgauge.rows import read_lines


def prepare(metric: BERTScore, corpus: Corpus, runtime: Runtime, weights: TokenWeights | None = None) -> Scorer:
    """One scorer for all rows, or, where their language cannot be known beforehand, one for each language."""
    if metric.lang != "auto" and (corpus is not STREAMING or metric.model or metric.lang or runtime.lang):
        return BERTScoreScorer(metric, corpus, runtime, weights=weights)
    english = BERTScoreScorer(replace(metric, lang=DEFAULT_LANG), STREAMING, runtime, weights=weights)
    signed = replace(english.metric, lang="auto")
    return ByLanguageScorer(
        signed, english, partial(defaults.for_row, metric), lambda other: other.prepare(STREAMING, runtime)
    )


class BERTScoreScorer(Scorer):
    """Scores at the metric's layer, or with `every_layer` at each layer up to it, three statistics a layer."""

    metric: BERTScore

    def __init__(
        self,
        metric: BERTScore,
        corpus: Corpus,
        runtime: Runtime,
        *,
        weights: TokenWeights | None = None,
        every_layer: bool = False,
    ) -> None:
        metric = defaults.with_language(metric, corpus, runtime)
        self.model = get_model(str(metric.model), bool(metric.trust_remote_code))
        tokenizer = self.model.tokenizer

        layer = defaults.tuned_layer(self.model) if metric.layer is None else metric.layer
        if not 0 <= layer <= self.model.layers:
            raise SettingsError(f"{self.model.name} has no layer {layer}. Give layer=N, from 0 to {self.model.layers}.")
        layers = range(0 if every_layer else layer, layer + 1)

        self.baseline: Floats | None = None
        if metric.baseline:
            self.baseline = defaults.read_baseline(user_path(metric.baseline), layers)
        elif metric.rescale:
            self.baseline = defaults.published_baseline(self.model, str(metric.lang), layers)

        space = tokenizer.wants_leading_space if metric.leading_space is None else metric.leading_space
        self.metric = replace(
            metric,
            model=self.model.name,
            layer=layer,
            idf=metric.idf or bool(metric.idf_corpus),
            idf_corpus=metric.idf_corpus and Path(metric.idf_corpus).as_posix(),
            rescale=self.baseline is not None,
            baseline=metric.baseline and Path(metric.baseline).as_posix(),
            leading_space=None if space == tokenizer.wants_leading_space else space,
            trust_remote_code=metric.trust_remote_code or None,
        )
        self._reader = TokenReader(tokenizer, leading_space=space, truncate=metric.long == "truncate", raw=metric.raw)
        self._equal = TokenWeights.equal(tokenizer.markers)
        self._weights = self.corpus_state = weights or (self._idf_of(corpus) if self.metric.idf else self._equal)
        self._recurrences = Recurrences(text for row in corpus for text in (row.candidate, *metric.targets(row)))
        self._embedder = Embedder(self.model, layer, runtime, every_layer=every_layer)
        self.chunk_characters = self._embedder.chunk_characters // len(layers)

        facts = {"weights": self.model.weights_hash, "config": self.model.config_hash}
        if self.metric.idf:
            facts["idf_hash"] = self._weights.hash
        if metric.baseline and self.baseline is not None:
            facts["baseline_hash"] = xxhash.xxh3_64_hexdigest(self.baseline.astype("<f8").tobytes())[:12]
        facts["precision"] = self._embedder.precision
        self._explainer = Explainer(self.model, layer, runtime, self._reader, metric.against, self._embedder.precision)
        super().__init__(self.metric, facts, self._embedder.warnings)

    def tokenize(self, texts: Sequence[str]) -> list[TokenizedText]:
        return self._reader.tokenize(texts)

    def idf(self, texts: Iterable[str]) -> TokenWeights:
        """Weights by how rare each token is among `texts`."""
        return TokenWeights.idf(tokens.ids for tokens in self._reader.tokenize_lazily(iter(texts)))

    def similarities(self, candidate: TokenizedText, reference: TokenizedText) -> Floats:
        """The cosine of each candidate token with each reference token, at the metric's layer."""
        embedded = self._embedder.start([candidate.ids, reference.ids])()
        first, second = (embedded.of(text)[:, -1].cpu().double().numpy() for text in (0, 1))
        return np.asarray(first @ second.T)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        pairs = Pairs(rows, self.metric, self._reader, self._recurrences.after)
        return partial(self._outcomes, pairs, self._match(pairs))

    def explain(self, row: Row) -> Findings:
        # Kept, since the row is scored next. A server would otherwise keep every text that it has explained.
        self._embedder.forget()
        pairs = Pairs([row], self.metric, self._reader, set)
        matches = self._match(pairs)()
        if not np.isfinite(matches.scores).all():
            raise ModelError(f"{self.model.name} gave numbers that are not finite. Use {option('precision', 'fp32')}.")
        return self._explainer.with_similarities(pairs, matches, 0)

    def close(self) -> None:
        self._embedder.close()

    def _idf_of(self, corpus: Corpus) -> TokenWeights:
        if not self.metric.idf_corpus:
            require_seen(corpus, self.metric.label)
            return self.idf(text for row in one_system(corpus) for text in self.metric.targets(row))
        weights = self.idf(line for line in read_lines(user_path(self.metric.idf_corpus)) if line.strip())
        if not weights.listed:
            raise InputError(f"The IDF corpus {self.metric.idf_corpus} holds no text. Put one text on each line.")
        return weights

    def _match(self, pairs: Pairs) -> Callable[[], Matches]:
        """Start matching the pairs that need the model."""
        shares, uniform = self._weights.shares(pairs.tokens, self._equal)
        needed = pairs.tokens.take(pairs.needed)
        embedded = cache(self._embedder.start(needed, pairs.again[pairs.needed].tolist()))
        weights = shares[pairs.tokens.places(pairs.needed)]
        sums = self._embedder.then(lambda: mean_best_cosines(embedded(), pairs.distinct, weights))

        def finish() -> Matches:
            precision, recall = np.moveaxis(sums().numpy().astype(np.float64), 2, 0)
            total = precision + recall
            f1 = np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total != 0)
            return Matches(pairs.with_copies_and_blanks(np.stack([precision, recall, f1], axis=2)), embedded(), uniform)

        return finish

    def _outcomes(self, pairs: Pairs, wait: Callable[[], Matches]) -> list[Outcome]:
        matches = wait()
        scores = np.minimum(pairs.best_of_each_row(matches.scores), 1.0)
        if self.baseline is not None:
            scores = (scores - self.baseline) / (1 - self.baseline)
        details = cache(lambda row: self._explainer.findings(pairs, matches, row).details())
        has_details = self._reader.has_offsets
        # A bound method is one object for the garbage collector to follow, where a partial is three.
        outcomes = [
            Outcome(tuple(values), (), MethodType(details, row) if has_details else None)
            for row, values in enumerate(scores.reshape(len(scores), -1).tolist())
        ]
        for row in pairs.rows_with(pairs.empty | pairs.cut | matches.uniform):
            outcomes[row] = replace(outcomes[row], notes=tuple(dict.fromkeys(self._notes(pairs, matches, row))))
        for row in np.flatnonzero(~np.isfinite(scores).all((1, 2))).tolist():
            outcomes[row] = Outcome(
                None, (*outcomes[row].notes, "unscored: the model gave numbers that are not finite")
            )
        return outcomes

    def _notes(self, pairs: Pairs, matches: Matches, row: int) -> Iterator[str]:
        own = pairs.pairs[pairs.of_row(row)]
        for role, text in [("candidate", own[0, 0]), *((self.metric.against, target) for target in own[:, 1])]:
            # The run itself notes a blank candidate, once for all metrics.
            if pairs.empty[text] and (role != "candidate" or pairs.texts[text].strip()):
                yield f"{role} is empty to the model"
            if matches.uniform[text] and not pairs.empty[text]:
                cause = "IDF weights of 0 only (idf_corpus avoids this)" if self.metric.idf else "only special tokens"
                yield f"{role} has {cause}, so equal weights were used"
            if pairs.cut[text]:
                yield f"{role} truncated: cut at the model's limit of {self.model.tokenizer.limit} tokens"
