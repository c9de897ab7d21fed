"""What a rule is told about a row, and what it says."""

from dataclasses import dataclass

from textgauge.metrics.text.language import detect_language, language_code

_LONGEST_QUOTE = 80


@dataclass(frozen=True, slots=True)
class Context:
    """What a rule may need beside the two answers."""

    question: str = ""
    tolerance: float | None = None
    """The relative difference to allow between numbers, in place of the default for measurements."""
    reply: str = ""
    lang: str | None = None

    @property
    def has_decimal_comma(self) -> bool:
        """Whether the row's language may write 1.500 for fifteen hundred."""
        language = language_code(self.lang) if self.lang else detect_language(f"{self.question} {self.reply}"[:500])
        return language not in (None, "en", "zh", "ja", "ko", "hi", "th", "he")


@dataclass(frozen=True, slots=True)
class AnswerMatch:
    """Whether two answers agree, as a rule compared them."""

    agrees: bool
    kind: str
    """What the two answers were compared as, such as "numbers"."""
    detail: str = ""
    """What differs, or what was allowed for."""


def quoted(text: str) -> str:
    """The text on one line and in quotes, without its middle if it is long."""
    text = " ".join(text.split())
    half = _LONGEST_QUOTE // 2
    return f'"{text}"' if len(text) <= _LONGEST_QUOTE else f'"{text[:half]} … {text[-half:]}"'
