"""BERTScore, prepared for one run."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import xxhash

from textgauge.core.errors import InputError, ModelError, SettingsError
from textgauge.core.explanation import Findings
from textgauge.core.files import user_path
from textgauge.core.metric import Details, Floats, Outcome, Scorer
from textgauge.core.rows import Corpus, Row, one_system
from textgauge.core.runtime import Runtime
from textgauge.inputs import read_lines
from textgauge.metrics.bertscore import defaults, reasons
from textgauge.metrics.bertscore.floor import floor_for
from textgauge.metrics.bertscore.metric import BERTScore
from textgauge.metrics.bertscore.weighting import TokenWeights
from textgauge.metrics.cells import require_seen
from textgauge.models.embedder import Embedder
from textgauge.models.matching import best_matches
from textgauge.models.pool import get_model
from textgauge.models.shelf import Recurrences
from textgauge.models.tokenizer import Ids

_TEXTS_TOKENISED_AT_ONCE = 256

Best = dict[tuple[str, str], tuple[Floats, Floats]]
"""For a candidate and a target, the best cosine of each one's tokens [layer, token]."""


@dataclass(frozen=True)
class Tokens:
    """A text as the model reads it."""

    ids: Ids
    """With the special tokens."""
    empty: bool
    cut: bool


class BERTScorer(Scorer):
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
        stated = metric.lang or runtime.lang
        lang = defaults.language(stated or defaults.DEFAULT_LANG)
        warnings = [] if stated or metric.model else _script_warnings(corpus)
        self.model = get_model(metric.model or defaults.default_model(lang), bool(metric.trust_remote_code))
        tokenizer = self.model.tokenizer

        layer = defaults.tuned_layer(self.model) if metric.layer is None else metric.layer
        if not 0 <= layer <= self.model.layers:
            raise SettingsError(f"{self.model.name} has no layer {layer}. Give layer=N, from 0 to {self.model.layers}.")
        layers = range(0 if every_layer else layer, layer + 1)

        self.baseline: Floats | None = None
        if metric.baseline:
            self.baseline = defaults.read_baseline(user_path(metric.baseline), layers)
        elif metric.rescale:
            languages = defaults.baseline_languages(self.model)
            if not stated and len(languages) == 1:
                lang = languages[0]
            elif not stated and lang in languages:
                warnings.append(f"Rescaled by the baseline for {lang}. Set lang if the texts are in another language.")
            self.baseline = defaults.published_baseline(self.model, lang, layers)

        self._space = tokenizer.wants_leading_space if metric.leading_space is None else metric.leading_space
        self.metric = replace(
            metric,
            model=self.model.name,
            layer=layer,
            lang=lang if metric.rescale and not metric.baseline else None,
            idf=metric.idf or bool(metric.idf_corpus),
            idf_corpus=metric.idf_corpus and Path(metric.idf_corpus).as_posix(),
            rescale=self.baseline is not None,
            baseline=metric.baseline and Path(metric.baseline).as_posix(),
            leading_space=None if self._space == tokenizer.wants_leading_space else self._space,
            trust_remote_code=metric.trust_remote_code or None,
        )
        self._equal = TokenWeights.equal(tokenizer.markers)
        self._weights = self.learnt = weights or (self._idf_of(corpus) if self.metric.idf else self._equal)
        self._recurrences = Recurrences(text for row in corpus for text in (row.candidate, *metric.targets(row)))
        self._embedder = Embedder(self.model, layer, runtime, every_layer=every_layer)
        self._layer, self._runtime = layer, runtime
        self._shape = (len(layers), 3)
        self.chunk_characters = self._embedder.chunk_characters // len(layers)

        facts = {"weights": self.model.weights_hash, "config": self.model.config_hash}
        if self.metric.idf:
            facts["idf_hash"] = self._weights.hash
        if metric.baseline and self.baseline is not None:
            facts["baseline_hash"] = xxhash.xxh3_64_hexdigest(self.baseline.astype("<f8").tobytes())[:12]
        facts["precision"] = self._embedder.precision
        super().__init__(self.metric, facts, [*warnings, *self._embedder.warnings])

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        tokenizer = self.model.tokenizer
        keep = tokenizer.room if self.metric.long == "truncate" else None
        return [
            Tokens(tokenizer.wrap(ids[:keep]), empty=not len(ids), cut=len(ids[:keep]) < len(ids))
            for ids in tokenizer.encode([self._as_read(text) for text in texts])
        ]

    def idf(self, texts: Iterable[str]) -> TokenWeights:
        """Weights by how rare each token is among `texts`."""
        return TokenWeights.idf(tokens.ids for tokens in self._tokenize_lazily(iter(texts)))

    def similarities(self, candidate: Tokens, reference: Tokens) -> Floats:
        """The cosine of each candidate token with each reference token, at the metric's layer."""
        vectors, (first, second) = self._embedder.start([candidate.ids, reference.ids], [False, False])()
        layer = vectors[:, -1].cpu().double().numpy()
        return np.asarray(layer[first] @ layer[second].T)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        mentions = [text for row in rows for text in (row.candidate, *self.metric.targets(row))]
        distinct = list(dict.fromkeys(mentions))
        tokens = dict(zip(distinct, self.tokenize(distinct), strict=True))
        pairs = list(dict.fromkeys(pair for row in rows for pair in self._pairs_to_match(row, tokens)))
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        again = self._recurrences.after(mentions)
        embedded = self._embedder.start([tokens[text].ids for text in texts], [text in again for text in texts])

        def finish() -> list[Outcome]:
            vectors, spans = embedded()
            span = dict(zip(texts, spans, strict=True))
            best = dict(zip(pairs, best_matches(vectors, [(span[a], span[b]) for a, b in pairs]), strict=True))
            return [self._outcome(row, tokens, best) for row in rows]

        return finish

    def explain(self, row: Row) -> Findings:
        texts = list(dict.fromkeys([row.candidate, *self.metric.targets(row)]))
        tokens = dict(zip(texts, self.tokenize(texts), strict=True))
        # Shelved, since the row is scored next. A server would otherwise keep every text that it has explained.
        self._embedder.forget()
        vectors, spans = self._embedder.start([tokens[text].ids for text in texts], [True] * len(texts))()
        if not vectors.isfinite().all():
            raise ModelError(f"{self.model.name} gave numbers that are not finite. Use --precision fp32.")
        span, pairs = dict(zip(texts, spans, strict=True)), self._pairs_to_match(row, tokens)
        best = dict(zip(pairs, best_matches(vectors, [(span[a], span[b]) for a, b in pairs]), strict=True))
        found, sides = self._findings(row, tokens, best)
        own = [vectors[span[side.text], -1][self._unwrapped].cpu().double().numpy() for side in sides]
        return replace(found, similarities=partial(reasons.similarities, sides, own, self._floor(row)))

    def close(self) -> None:
        self._embedder.close()

    def _as_read(self, text: str) -> str:
        text = text.strip()
        return f" {text}" if text and self._space else text

    def _idf_of(self, corpus: Corpus) -> TokenWeights:
        if not self.metric.idf_corpus:
            require_seen(corpus, self.metric.label)
            return self.idf(text for row in one_system(corpus) for text in self.metric.targets(row))
        weights = self.idf(line for line in read_lines(user_path(self.metric.idf_corpus)) if line.strip())
        if not weights.listed:
            raise InputError(f"The IDF corpus {self.metric.idf_corpus} holds no text. Put one text on each line.")
        return weights

    def _tokenize_lazily(self, texts: Iterator[str]) -> Iterator[Tokens]:
        while some := list(islice(texts, _TEXTS_TOKENISED_AT_ONCE)):
            yield from self.tokenize(some)

    def _pairs_to_match(self, row: Row, tokens: dict[str, Tokens]) -> list[tuple[str, str]]:
        """The row's pairs, less those whose scores are known without the model."""
        if tokens[row.candidate].empty or self._is_copy(row, tokens):
            return []
        return [(row.candidate, target) for target in self.metric.targets(row) if not tokens[target].empty]

    def _is_copy(self, row: Row, tokens: dict[str, Tokens]) -> bool:
        candidate = tokens[row.candidate]
        return not candidate.empty and any(
            np.array_equal(candidate.ids, tokens[t].ids) for t in self.metric.targets(row)
        )

    def _outcome(self, row: Row, tokens: dict[str, Tokens], best: Best) -> Outcome:
        notes: dict[str, None] = {}
        weights = {}
        for role, text in [("candidate", row.candidate), *((self.metric.against, t) for t in self.metric.targets(row))]:
            weights[text], note = self._shares(tokens[text])
            # The run itself notes a blank candidate, once for all metrics.
            if note and (role != "candidate" or text.strip()):
                notes[f"{role} {note}"] = None
            if tokens[text].cut:
                notes[f"{role} truncated: cut at the model's limit of {self.model.tokenizer.limit} tokens"] = None

        found = [_scores(*best[a, b], weights[a], weights[b]) for a, b in self._pairs_to_match(row, tokens)]
        scores = np.max(found, axis=0) if found else np.full(self._shape, float(self._is_copy(row, tokens)))
        if not np.isfinite(scores).all():
            return Outcome(None, (*notes, "unscored: the model gave numbers that are not finite"))
        scores = np.minimum(scores, 1.0)
        if self.baseline is not None:
            scores = (scores - self.baseline) / (1 - self.baseline)

        def details() -> Details:
            return self._findings(row, tokens, best)[0].details()

        return Outcome(tuple(scores.ravel().tolist()), tuple(notes), cache(details) if self._has_offsets else None)

    def _findings(self, row: Row, tokens: dict[str, Tokens], best: Best) -> tuple[Findings, list[reasons.Matched]]:
        """Against the target with the best F1."""
        targets, candidate = self.metric.targets(row), tokens[row.candidate]
        if pairs := self._pairs_to_match(row, tokens):
            pair = max(pairs, key=lambda pair: _scores(*best[pair], *(self._shares(tokens[t])[0] for t in pair))[-1, 2])
            cosines, floor = [side[-1] for side in best[pair]], self._floor(row)
        else:
            copy = self._is_copy(row, tokens)
            target = max(targets, key=lambda t: np.array_equal(tokens[t].ids, candidate.ids) if copy else len(t) > 0)
            pair = row.candidate, target
            cosines, floor = [np.full(len(tokens[text].ids), float(copy)) for text in pair], 0.0
        sides = [self._matched(*side) for side in zip(pair, cosines, reversed(cosines), strict=True)]
        return reasons.findings(sides[0], sides[1], floor, self.metric.against, targets.index(pair[1])), sides

    def _matched(self, text: str, best: Floats, others_best: Floats) -> reasons.Matched:
        best, read = best[self._unwrapped], self._as_read(text)
        shift = len(text.rstrip()) - len(read)
        offsets = [(max(start + shift, 0), end + shift) for start, end in self.model.tokenizer.offsets(read)]
        # Two tokens that are each other's best match took the same entry of the matrix.
        return reasons.Matched(text, offsets[: len(best)], best, np.isin(best, others_best).astype(float))

    def _floor(self, row: Row) -> float:
        def embed(texts: Sequence[str]) -> list[Floats]:
            # An embedder of its own, since what the run's one has read decides its arithmetic.
            with closing(Embedder(self.model, self._layer, self._runtime)) as embedder:
                vectors, spans = embedder.start([t.ids for t in self.tokenize(texts)], [False] * len(texts))()
            return [vectors[span, -1][self._unwrapped].cpu().double().numpy() for span in spans]

        identity = (*(self.facts[key] for key in ("weights", "config", "precision")), self._layer, self._space)
        return floor_for(row.candidate, identity, embed)

    @property
    def _unwrapped(self) -> slice:
        """A text's own tokens, within the special ones."""
        return slice(len(self.model.tokenizer.prefix), -len(self.model.tokenizer.suffix) or None)

    @cached_property
    def _has_offsets(self) -> bool:
        try:
            self.model.tokenizer.offsets("")
        except ModelError:
            return False
        return True

    def _shares(self, tokens: Tokens) -> tuple[Floats, str | None]:
        """Each token's share of its text's weight, and what to note about them."""
        if tokens.empty:
            return np.zeros(0), "is empty to the model"
        weights = self._weights(tokens.ids)
        if total := weights.sum():
            return weights / total, None
        weights = self._equal(tokens.ids)
        weights = weights if weights.any() else np.ones_like(weights)
        cause = "IDF weights of 0 only (idf_corpus avoids this)" if self.metric.idf else "only special tokens"
        return weights / weights.sum(), f"has {cause}, so equal weights were used"


def _scores(forward: Floats, backward: Floats, candidate_shares: Floats, target_shares: Floats) -> Floats:
    """Raw precision, recall and F1 [layer, 3]."""
    precision, recall = forward @ candidate_shares, backward @ target_shares
    total = precision + recall
    f1 = np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total != 0)
    return np.stack([precision, recall, f1], axis=1)


def _script_warnings(corpus: Corpus) -> list[str]:
    letters = [c for row in islice(corpus, 100) for c in row.candidate[:200] if c.isalpha()]
    if sum(c.isascii() or "LATIN" in unicodedata.name(c, "") for c in letters) >= len(letters) / 2:
        return []
    return ["The texts do not look like English, which the default model is for. Set lang, as in --lang zh."]
