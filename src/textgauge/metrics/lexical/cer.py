"""Character error rate."""

from dataclasses import dataclass

from textgauge.metrics.lexical.error_rate import ErrorRate


@dataclass(frozen=True, kw_only=True)
class CER(ErrorRate):
    """Character edits for each character of the reference, spaces included. Lower is better; can exceed 1.

    Each row takes the reference with the lowest rate, and counts are pooled over the corpus.
    """

    kind = "cer"

    def _units(self, text: str, notes: list[str]) -> str:
        return text if self.raw else text.replace("\r\n", "\n")
