"""The words of a text, for the metrics whose reference implementations leave tokenising to their user."""

from dataclasses import dataclass
from typing import Literal

from textgauge.core.metric import PairMetric
from textgauge.core.segments import find_words
from textgauge.core.settings import setting
from textgauge.metrics.lexical.common import script_notes
from textgauge.metrics.text.characters import plain


@dataclass(frozen=True, kw_only=True)
class WordMetric(PairMetric):
    """A metric that finds the words of a text, unless it is told that the text is tokenised already."""

    revision = 2

    tokenize: Literal["words", "none"] = setting(
        "words", "Find the words of any script and drop punctuation, or only split tokenised text at white space."
    )

    def _words(self, text: str) -> list[str]:
        return text.split() if self.tokenize == "none" else find_words(plain(text))

    def _script_notes(self, text: str, words: int) -> tuple[str, ...]:
        return script_notes(text, words, "tokenize=words") if self.tokenize == "none" else ()
