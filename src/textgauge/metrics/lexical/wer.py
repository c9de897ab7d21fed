"""Word error rate."""

import re
from dataclasses import dataclass

from textgauge.metrics.lexical.common import script_notes
from textgauge.metrics.lexical.error_rate import ErrorRate

_BETWEEN_WORDS = re.compile(r"\s\s+| ")
_JOINED = "a lone tab, line break or no-break space joins two words, as in jiwer; collapse_whitespace=true splits them"


@dataclass(frozen=True, kw_only=True)
class WER(ErrorRate):
    """Word edits for each word of the reference. Lower is better; can exceed 1.

    Each row takes the reference with the lowest rate, and counts are pooled over the corpus.
    """

    kind = "wer"

    def _units(self, text: str, notes: list[str]) -> list[str]:
        words = text.split()
        # Of all white space, only the plain space is printable.
        if not text.isprintable() and text and len(joined := _BETWEEN_WORDS.split(text)) < len(words):
            words = joined
            notes.append(_JOINED)
        notes += script_notes(text, len(words), "cer")
        return words
