"""The words of a text, for the metrics whose reference implementations leave tokenising to their user."""

from dataclasses import dataclass
from typing import Literal

from textgauge.core.metric import PairMetric
from textgauge.core.segments import word_spans
from textgauge.core.settings import setting
from textgauge.metrics.lexical.common import script_notes


@dataclass(frozen=True, kw_only=True)
class WordMetric(PairMetric):
    """A metric that takes text as tokenised already, unless it is told to find the words."""

    tokenize: Literal["none", "words"] = setting(
        "none", "Only split at white space, or find the words of raw text in any script and drop its punctuation."
    )

    def _words(self, text: str) -> list[str]:
        return text.split() if self.tokenize == "none" else [text[start:end] for start, end in word_spans(text)]

    def _script_notes(self, text: str, words: int) -> tuple[str, ...]:
        return script_notes(text, words, "tokenize=words") if self.tokenize == "none" else ()
