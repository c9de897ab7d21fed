"""BLEU (Papineni et al., 2002), from sacrebleu's tokenisers and with its values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Outcome, PairMetric, Score, Scorer
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.ngram_counts import PairBatch, SymbolTexts, clipped_ngrams, outcomes_of, ratio
from textgauge.metrics.lexical.sacrebleu_tokenizers import tokenize_13a, tokenize_all, uncached
from textgauge.metrics.lexical.tokenizing import raw_setting
from textgauge.metrics.rowwise_scorer import BatchMeasure, RowScorer
from textgauge.metrics.text.characters import has_unspaced_script
from textgauge.metrics.text.language import corpus_language, detect_language, language_code, sample_rows

Tokenizers = Mapping[str, Callable[[str], str]]

_FOR_LANGUAGE: dict[str | None, Any] = {"zh": "zh", **dict.fromkeys("ja th lo km my bo dz".split(), "char")}
_NEED_MECAB = ("ja", "ko")
_FLOOR = 0.1
# NumPy's own can differ in the last bit from those that sacrebleu calls.
_log, _exp = np.vectorize(math.log, otypes=[float]), np.vectorize(math.exp, otypes=[float])


@dataclass(frozen=True, kw_only=True)
class BLEU(PairMetric):
    """How many of the candidate's word n-grams the references hold, with a penalty for being short.

    Counts are pooled over the corpus, and an n-gram may match in any reference. A row's own value uses only the
    n-gram orders that its candidate is long enough to have.
    """

    kind = "bleu"
    fact_keys = ("mecab",)
    revision = 2
    former_defaults: ClassVar[Mapping[str, object]] = {"tokenize": "13a"}
    scores = (Score(high=100.0),)

    tokenize: Literal["13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab", "auto"] | None = setting(
        None, "sacrebleu's tokeniser. By default it follows the references' language; auto chooses for each row."
    )
    lowercase: bool = setting(False, "Ignore case.")
    order: int = setting(4, "The longest n-gram.", low=1, high=10)
    smooth: Literal["exp", "floor", "add-k", "none"] = setting("exp", "What an order with no match counts as.")
    raw: bool = raw_setting("sacrebleu")

    @property
    def width(self) -> int:
        """Both lengths, then the matches of each order, then the candidate's n-grams of each order."""
        return 2 + 2 * self.order

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        return self._value(sums, effective_order=False)

    def row_values(self, statistics: Floats) -> Floats:
        return self._value(statistics, effective_order=True)

    def _value(self, sums: Floats, *, effective_order: bool) -> Floats:
        length, reference_length, matches, totals = np.split(sums, [1, 2, 2 + self.order], axis=-1)
        any_match = matches[..., :1] != 0
        if self.smooth == "add-k":
            added = np.arange(self.order) > 0
            matches, totals = matches + added, totals + added
        elif self.smooth != "none":
            instead = _FLOOR if self.smooth == "floor" else 0.5 ** np.cumsum(matches == 0, axis=-1)
            matches = np.where(matches == 0, instead, matches)
        precisions = ratio(100 * matches, totals)
        counted = (totals != 0) | (not effective_order)
        logs = np.where(precisions > 0, _log(np.where(precisions > 0, precisions, 1)), -np.inf)
        total = np.where(counted, logs, 0).cumsum(axis=-1)[..., -1:]
        mean = _exp(ratio(total, counted.sum(axis=-1, keepdims=True)))
        brevity = _exp(np.minimum(0, 1 - ratio(reference_length, length)))
        return np.asarray(np.minimum(100, brevity * mean * any_match))

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        lang = runtime.lang and language_code(runtime.lang)
        metric = replace(self, tokenize=self.tokenize or self._default_tokenizer(corpus, lang))
        name = str(metric.tokenize)
        tokenizers = {each: _tokenizer(each) for each in (("13a", "zh", "char") if name == "auto" else (name,))}
        warnings = []
        if lang in _NEED_MECAB and not self.tokenize:
            warnings.append(
                f"{self.label} uses tokenize={name}. sacrebleu's choice for {lang} is tokenize={lang}-mecab, "
                f"which needs: pip install 'sacrebleu[{lang}]'"
            )
        if self.smooth != "add-k" and corpus is not STREAMING and metric._too_short(corpus, tokenizers):
            warnings.append(
                f"{self.label} is 0 for a corpus in which no candidate has {self.order} tokens, as it has no "
                f"{self.order}-gram. Row values use the orders present. For short texts, lower order or use chrf."
            )
        facts = {"mecab": _sacrebleu(name).tokenizer_signature} if name.endswith("mecab") else {}
        return RowScorer(
            metric, BatchMeasure(partial(metric._measure, tokenizers)), runtime, facts=facts, warnings=warnings
        )

    def _default_tokenizer(self, corpus: Corpus, lang: str | None) -> Any:
        """Choose by the references alone, so that every system is tokenised alike, whatever language it answers in."""
        if lang:
            return _FOR_LANGUAGE.get(lang, "13a")
        if corpus is STREAMING:
            return "auto"
        sample = list(filter(None, map(self.targets, sample_rows(corpus))))
        if all(_tokenizer_for(references) == "13a" for references in sample):
            return "13a"
        return _FOR_LANGUAGE.get(corpus_language(sample), "auto")

    def _tokenizer_of(self, row: Row) -> str:
        return _tokenizer_for(self.targets(row)) if self.tokenize == "auto" else str(self.tokenize)

    def _too_short(self, corpus: Corpus, tokenizers: Tokenizers) -> bool:
        """Whether some system has no candidate with an n-gram of the highest order."""
        systems = len(corpus.systems) or 1
        long_enough = set()
        for index, row in enumerate(corpus):
            if self.targets(row) and len(tokenizers[self._tokenizer_of(row)](row.candidate).split()) >= self.order:
                long_enough.add(index % systems)
                if len(long_enough) == systems:
                    return False
        return True

    def _measure(self, tokenizers: Tokenizers, rows: Sequence[Row]) -> list[Outcome]:
        if self.tokenize != "auto":
            return self._count(tokenizers[str(self.tokenize)], rows)
        names = list(map(self._tokenizer_of, rows))
        found = {}
        for name in set(names):
            some = [row for row, its_name in zip(rows, names, strict=True) if its_name == name]
            found[name] = iter(self._count(tokenizers[name], some))
        return [next(found[name]) for name in names]

    def _count(self, tokenize: Callable[[str], str], rows: Sequence[Row]) -> list[Outcome]:
        batch = PairBatch(rows, self, raw=self.raw, lowercase=self.lowercase)
        texts = SymbolTexts.of_words(list(map(str.split, tokenize_all(tokenize, list(map(str.rstrip, batch.texts))))))
        ours, theirs = texts.lengths[batch.pairs.T]
        # Of two references that are equally near in length, the shorter counts.
        nearest = batch.pairs[batch.least(np.abs(theirs - ours), theirs)]
        lengths, matches = texts.lengths[nearest], clipped_ngrams(texts, batch.pairs, batch.sizes, self.order)
        outcomes = outcomes_of(np.hstack([lengths, matches, texts.ngrams(self.order)[nearest[:, 0]]]))
        if self.tokenize == "ja-mecab":
            return outcomes
        return batch.with_script_notes(outcomes, lengths[:, 0], "tokenize=zh for Chinese, or tokenize=char")


def _tokenizer(name: str) -> Callable[[str], str]:
    return tokenize_13a if name == "13a" else uncached(_sacrebleu(name).tokenizer)


def _sacrebleu(tokenize: str) -> Any:
    import sacrebleu

    try:
        return sacrebleu.BLEU(tokenize=tokenize)
    except RuntimeError:
        raise SettingsError(f"tokenize={tokenize} needs MeCab. Run: pip install 'sacrebleu[{tokenize[:2]}]'") from None


def _tokenizer_for(references: tuple[str, ...]) -> str:
    """The tokeniser for a text. 13a suits every script with spaces, so only others need their language detected."""
    unspaced = next(filter(has_unspaced_script, references), None)
    return "13a" if unspaced is None else str(_FOR_LANGUAGE.get(detect_language(unspaced), "13a"))
