"""BERTScore's settings."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

from textgauge.core.metric import PairMetric, Score, Scorer
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime
from textgauge.core.settings import setting

DEFAULT_LANG = "en"
_FIRST_DEFAULT = ("roberta-large", 17)


@dataclass(frozen=True, kw_only=True)
class BERTScore(PairMetric):
    """How close two texts are in meaning, by matching each token to its nearest in the other text.

    Low precision means that the candidate added something, low recall that it left something out. With several
    references, each score is its best over them. The corpus value is the mean of the rows. Unrelated English
    scores about 0.83 with the default model, or about 0 once rescaled. Similar is not correct: a negation or a
    wrong number costs little.
    """

    kind: ClassVar[str] = "bertscore"
    scorer_path: ClassVar[str] = "textgauge.metrics.bertscore.scorer:prepare"
    raw: ClassVar[bool] = False
    """Whether to leave out composing accents (NFC), as only the stand-in for bert_score does."""
    cost: ClassVar[int] = 1
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "config", "idf_hash", "baseline_hash", "precision")

    model: str | None = setting(None, "A hub name or a folder. By default it follows lang: roberta-large for English.")
    layer: int | None = setting(None, "The layer whose states are compared. By default, the model's tuned layer.")
    lang: str | None = setting(
        None, "The language, for the default model and the baseline. By default, the texts' own."
    )
    idf: bool = setting(False, "Weigh tokens by how rare they are in the references.")
    idf_corpus: str | None = setting(None, "Take IDF from this file, one text a line. Implies idf.")
    rescale: bool = setting(False, "Stretch the scale so that unrelated texts score about 0.")
    baseline: str | None = setting(None, "Rescale by this file, with the columns LAYER,P,R,F. Implies rescale.")
    long: Literal["window", "truncate"] = setting(
        "window", "Read text past the model's limit in overlapping windows, or cut it as bert_score does."
    )
    leading_space: bool | None = setting(None, "Put a space before each text. By default, for RoBERTa and GPT-2.")
    trust_remote_code: bool | None = setting(None, "Let the model run code from its own repository.")

    @property
    def scores(self) -> tuple[Score, ...]:
        low = None if self.rescale or self.baseline else -1.0
        return tuple(Score(part=part, low=low) for part in ("precision", "recall", "f1"))

    def reads(self, row: Row) -> object:
        # The first release cached other values for such a row. Its NFC twin's entry has other offsets in its details.
        return (super().reads(row), "NFC") if self.read_differently(row) else super().reads(row)

    def read_differently(self, row: Row) -> bool:
        return not all(unicodedata.is_normalized("NFC", text) for text in (row.candidate, *self.targets(row)))

    def with_defaults_for(self, rows: Iterable[Row]) -> Self:
        """The first release took the English model for texts in any language."""
        if (self.model, self.layer) != _FIRST_DEFAULT or self.baseline:
            return self
        from textgauge.metrics.text.language import MIXED

        lang = self.language_of(rows)
        keep = lang == DEFAULT_LANG or (self.rescale and lang == MIXED)
        return self if keep else replace(self, model=None, layer=None, lang=None)

    def language_of(self, rows: Iterable[Row]) -> str:
        """The references' language, so all systems share a model. A candidate counts only beside a name or number."""
        from textgauge.metrics.text.language import corpus_language, sample_rows

        rows = sample_rows(rows)
        if self.against == "source":
            # A translation is not in the language of its source, and the model must know both.
            found = corpus_language((text,) for row in rows for text in (row.source or "", row.candidate))
        else:
            found = corpus_language((*row.references[:1], row.candidate) for row in rows)
        return found or DEFAULT_LANG

    def prepare_again(self, corpus_state: Any, runtime: Runtime) -> Scorer:
        scorer: Scorer = resolve_name(self.scorer_path)(self, STREAMING, runtime, corpus_state)
        return scorer
