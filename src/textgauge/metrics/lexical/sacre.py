"""sacrebleu, a row at a time."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from textgauge.metrics.lexical.common import LONGEST_CACHED_WORD, LastReferences
from textgauge.metrics.text.characters import composed


class RowStatistics:
    """The counts that one of sacrebleu's metrics takes from a row. Its public calls give only finished scores."""

    def __init__(self, metric: Any, raw: bool) -> None:
        self._read = str if raw else composed
        self._metric = metric
        self._references = LastReferences(self._digest)

    def __call__(self, candidate: str, references: tuple[str, ...]) -> tuple[float, ...]:
        candidate = self._metric._preprocess_segment(self._read(candidate))
        return tuple(self._metric._compute_segment_statistics(candidate, self._references(references)))

    def words(self, text: str) -> list[str]:
        return str(self._metric._preprocess_segment(text)).split()

    def _digest(self, references: tuple[str, ...]) -> Any:
        return self._metric._extract_reference_info(
            list(map(self._metric._preprocess_segment, map(self._read, references)))
        )


def uncached(tokenizer: Any) -> Callable[[str], str]:
    """The tokeniser without its cache, which would keep 65,536 texts of any length for the life of the process."""
    if inner := getattr(tokenizer, "_post_tokenizer", None):
        tokenizer._post_tokenizer = uncached(inner)
    return partial(_tokenize, tokenizer)


def _tokenize(tokenizer: Any, text: str) -> str:
    call = type(tokenizer).__call__
    return str(getattr(call, "__wrapped__", call)(tokenizer, text))


def tokenize_13a(text: str) -> str:
    """What sacrebleu's 13a gives. Its rules are slow, but leave letters alone and never reach across a space."""
    words = text.split()
    if not text.isprintable() or max(map(len, words), default=0) > LONGEST_CACHED_WORD:
        return _13a()(text)
    return " ".join([word if word.isalpha() else _13a_word(word) for word in words])


@lru_cache(maxsize=1 << 14)
def _13a_word(word: str) -> str:
    return _13a()(word)


@cache
def _13a() -> Callable[[str], str]:
    from sacrebleu import BLEU

    return uncached(BLEU(tokenize="13a").tokenizer)
