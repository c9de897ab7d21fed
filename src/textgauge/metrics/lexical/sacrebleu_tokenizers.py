"""sacrebleu's tokenisers, made quicker and without their caches."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

# ASCII's marks but the apostrophe, unless it is a stop or a comma between digits, or a hyphen after no digit.
_13A_MARK = re.compile(r"([!-&(-/:-@\[-`{-~])(?<![0-9][.,](?=[0-9]))(?<!(?<![0-9])-)")
_ENTITIES = {"&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
# A pattern that begins with one certain character is far quicker to search for.
_STOPS_BEFORE_A_DIGIT = re.compile(r"\.[.,][0-9]"), re.compile(",[.,][0-9]")


def uncached(tokenizer: Any) -> Callable[[str], str]:
    """The tokeniser without its cache, which would keep 65,536 texts of any length for the life of the process."""
    if inner := getattr(tokenizer, "_post_tokenizer", None):
        tokenizer._post_tokenizer = uncached(inner)
    return partial(_tokenize, tokenizer)


def _tokenize(tokenizer: Any, text: str) -> str:
    call = type(tokenizer).__call__
    return str(getattr(call, "__wrapped__", call)(tokenizer, text))


def tokenize_all(tokenize: Callable[[str], str], texts: Sequence[str]) -> Iterable[str]:
    """Tokenise each text. 13a's rules never reach across a space, so it takes them all in one call."""
    if tokenize is tokenize_13a and (joined := " \0 ".join(texts)).count("\0") < len(texts):
        return tokenize_13a(joined).split("\0")
    return map(tokenize, texts)


def tokenize_13a(text: str) -> str:
    """The tokens of sacrebleu's 13a, with white space between them, in one pass where its rules take four."""
    given = text
    if "<" in text:
        text = text.replace("<skipped>", "")
    if "\n" in text:
        text = text.replace("-\n", "")
    if "&" in text:
        for entity, mark in _ENTITIES.items():
            text = text.replace(entity, mark)
    if any(pattern.search(text) for pattern in _STOPS_BEFORE_A_DIGIT):
        return _13a()(given)  # Its rules take such marks two at a time.
    return " ".join(_13A_MARK.split(text))


@cache
def _13a() -> Callable[[str], str]:
    from sacrebleu import BLEU

    return uncached(BLEU(tokenize="13a").tokenizer)
