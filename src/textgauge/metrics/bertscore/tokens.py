"""Texts as BERTScore's model reads them."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from textgauge.core.errors import ModelError
from textgauge.core.segments import Span
from textgauge.metrics.text.characters import composed, places_before_composing
from textgauge.models.loading.tokenizer import Ids, Tokenizer

_TEXTS_AT_ONCE = 256
_MOST_CHARACTERS_KEPT = 2_000_000


class TokenizedText(NamedTuple):
    ids: Ids
    """The token ids, special tokens included."""
    empty: bool
    cut: bool


class TokenReader:
    """A tokenizer with the metric's settings. It keeps the tokens of texts that will come again."""

    def __init__(self, tokenizer: Tokenizer, *, leading_space: bool, truncate: bool, raw: bool) -> None:
        self._tokenizer, self.leading_space = tokenizer, leading_space
        self._raw = raw
        self._most = tokenizer.room if truncate else None
        self._kept: dict[str, TokenizedText] = {}
        self.unwrapped = slice(len(tokenizer.prefix), -len(tokenizer.suffix) or None)
        """A text's own tokens, within the special ones."""

    def tokenize(self, texts: Sequence[str]) -> list[TokenizedText]:
        most, wrap = self._most, self._tokenizer.wrap
        return [
            TokenizedText(wrap(ids[:most] if most else ids), not len(ids), most is not None and len(ids) > most)
            for ids in self._tokenizer.encode(list(map(self._as_read, texts)))
        ]

    def tokenize_lazily(self, texts: Iterator[str]) -> Iterator[TokenizedText]:
        while some := list(islice(texts, _TEXTS_AT_ONCE)):
            yield from self.tokenize(some)

    def tokenize_once(self, texts: Sequence[str], again: Collection[str]) -> list[TokenizedText]:
        """As `tokenize`, for a chunk's distinct texts, of which some will come `again`."""
        known = {text: self._kept.pop(text) for text in self._kept.keys() & texts}
        fresh = [text for text in texts if text not in known]
        known.update(zip(fresh, self.tokenize(fresh), strict=True))
        if sum(map(len, self._kept)) < _MOST_CHARACTERS_KEPT:
            self._kept |= {text: known[text] for text in again}
        return [known[text] for text in texts]

    def offsets(self, text: str) -> list[Span]:
        """Where each token stands in the text as it was given."""
        read, whole = self._as_read(text), text if self._raw else composed(text)
        shift = len(whole.rstrip()) - len(read)
        places = range(len(text) + 1) if whole == text else places_before_composing(text)
        return [(places[max(start + shift, 0)], places[end + shift]) for start, end in self._tokenizer.offsets(read)]

    @cached_property
    def has_offsets(self) -> bool:
        try:
            self.offsets("")
        except ModelError:
            return False
        return True

    def _as_read(self, text: str) -> str:
        text = (text if self._raw else composed(text)).strip()
        return f" {text}" if text and self.leading_space else text
