"""sacrebleu's tokenisers, made quicker and without their caches."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from textgauge.metrics.lexical.common import LONGEST_CACHED_WORD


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
