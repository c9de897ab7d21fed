"""Word error rate."""

import re
from dataclasses import dataclass

from textgauge.metrics.lexical.common import script_notes
from textgauge.metrics.lexical.error_rate import ErrorRate
from textgauge.metrics.text.characters import split_words

_BETWEEN_WORDS = re.compile(r"\s\s+| ")


@dataclass(frozen=True, kw_only=True)
class WER(ErrorRate):
    """Word edits for each word of the reference. Lower is better; can exceed 1.

    Each row takes the reference with the lowest rate, and counts are pooled over the corpus. In scripts without
    spaces, each letter is a word.
    """

    kind = "wer"

    def _units(self, text: str, notes: list[str]) -> list[str]:
        if not self.raw:
            return split_words(text)
        # In jiwer a lone tab, line break or no-break space joins two words.
        words = _BETWEEN_WORDS.split(text) if text else []
        notes += script_notes(text, len(words), "raw=false")
        return words
