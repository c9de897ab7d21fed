"""TER (Snover et al., 2006), from sacrebleu's tokeniser and its search for shifts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Outcome, Scorer
from textgauge.core.rows import Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting
from textgauge.metrics.lexical.common import ratio, raw_setting, script_notes
from textgauge.metrics.lexical.error_rate import EditRate
from textgauge.metrics.lexical.sacre import uncached
from textgauge.metrics.rowwise_scorer import RowScorer
from textgauge.metrics.text.characters import composed, split_words

_MOST_WORDS = 10_000
_TOO_LONG = (f"unscored: a text has over {_MOST_WORDS:,} words; split it, or use wer",)


@dataclass(frozen=True, kw_only=True)
class TER(EditRate):
    """Word edits for each 100 reference words, where moving a phrase is one edit. Lower is better; can exceed 100.

    Each row takes the fewest edits over its references and their mean length. Both are pooled over the corpus.
    """

    kind = "ter"
    revision = 2

    lowercase: bool = setting(True, "Ignore case.")
    punctuation: bool = setting(True, "Keep punctuation.")
    normalize: bool = setting(False, "Split punctuation from words, as Tercom's normalising does.")
    asian_support: bool = setting(False, "Extend normalize and punctuation=false to Chinese and Japanese.")
    raw: bool = raw_setting("sacrebleu")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.asian_support and self.punctuation and not self.normalize:
            raise SettingsError("ter's asian_support does nothing by itself. Add normalize=true.")

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        edits, length = sums[..., :1], sums[..., 1:]
        return 100 * np.where(length == 0, edits > 0, ratio(edits, length))

    def prepare(self, corpus: Corpus, runtime: Runtime) -> Scorer:
        from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

        from textgauge.metrics.lexical.shifts import count_edits

        tokenizer = TercomTokenizer(self.normalize, not self.punctuation, self.asian_support, not self.lowercase)
        return RowScorer(self, partial(self._measure, uncached(tokenizer), count_edits), runtime)

    def _measure(
        self, tokenize: Callable[[str], str], count_edits: Callable[[list[str], list[str]], int], row: Row
    ) -> Outcome:
        read = str if self.raw else composed
        split = str.split if self.raw or self.asian_support else split_words
        words = split(tokenize(read(row.candidate).rstrip()))
        # sacrebleu tokenises a reference twice, and normalising does not always settle in one pass.
        references = [split(tokenize(tokenize(read(text).rstrip()))) for text in self.targets(row)]
        if max(len(words), *map(len, references)) > _MOST_WORDS:
            return Outcome(None, _TOO_LONG)
        edits = min(count_edits(words, reference) for reference in references)
        remedy = "raw=false,asian_support=false"
        notes = script_notes(row.candidate, len(words), remedy)
        return Outcome((edits, sum(map(len, references)) / len(references)), notes)
