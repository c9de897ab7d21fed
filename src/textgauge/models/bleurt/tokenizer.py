"""Google's token ids for BLEURT, from a checkpoint in any form. The ports' own tokenizers differ from them."""

import json
import string
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from textgauge.models.loading.errors import reading
from textgauge.models.loading.tokenizer import Ids, PairLayout, Tokenizer, length_limit, sample_texts, with_types
from textgauge.models.loading.weights import read_json

_LONGEST_WORD = 200
_HAN = (0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x2A6DF), (0x2A700, 0x2CEAF), (0x2F800, 0x2FA1F)

_Encode = Callable[[list[str]], list[list[int]]]


class BleurtTokenizer(Tokenizer):
    """SentencePiece or WordPiece. No text is taken for a special token, so none is reserved."""

    def __init__(self, folder: Path, config: Mapping[str, Any]) -> None:
        settings = read_json(folder / "tokenizer_config.json")
        lower = config.get("do_lower_case", settings.get("do_lower_case", True))
        found = [*sorted(folder.glob("*.model")), *folder.glob("vocab.txt"), folder / "tokenizer.json"]
        with reading(found[0]):
            encode, self._numbers = read_vocabulary(found[0].read_bytes(), found[0].suffix, lower)
        first, last = self._numbers["[CLS]"], self._numbers["[SEP]"]
        self._backend, self._load_again = None, partial(BleurtTokenizer, folder, config)
        self._encode = lambda texts, special: [[first, *ids, last] if special else ids for ids in encode(texts)]
        self.prefix, self.suffix = (np.array([token], dtype=np.int64) for token in (first, last))
        self.markers, self.wants_leading_space = sorted([first, last]), False
        self.limit = length_limit(settings, config, config.get("max_seq_length", 512))
        self.pair_layout = PairLayout((self.prefix, self.suffix, with_types(self.suffix, 1)), (0, 1))
        self.reserved = {}

    def decode(self, ids: Ids) -> list[str]:
        spellings = {number: token for token, number in self._numbers.items()}
        return [spellings[int(i)] for i in ids]

    def behaviour(self) -> list[object]:
        return ["bleurt", self.limit, self._numbers, self._encode(sample_texts(), True)]


def read_vocabulary(content: bytes, suffix: str, lower: bool) -> tuple[_Encode, dict[str, int]]:
    """The call that encodes texts, and each token's id."""
    encode, numbers = _pieces(content) if suffix == ".model" else _words(content, suffix, lower)
    if absent := [name for name in ("[CLS]", "[SEP]") if name not in numbers]:
        raise ValueError(f"it has no {absent[0]}")
    return encode, numbers


def _pieces(content: bytes) -> tuple[_Encode, dict[str, int]]:
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor()
    try:
        model.load_from_serialized_proto(content)
    except RuntimeError as error:
        raise ValueError("it is cut short, or not a SentencePiece model") from error
    numbers = {piece: i for i, piece in enumerate(model.id_to_piece(list(range(len(model)))))}
    return lambda texts: model.encode(texts, num_threads=1), numbers


def _words(content: bytes, suffix: str, lower: bool) -> tuple[_Encode, dict[str, int]]:
    if suffix == ".json":
        numbers = dict(json.loads(content)["model"]["vocab"])
    else:
        lines = content.decode("utf-8-sig").removesuffix("\n").split("\n")
        numbers = {word: i for i, word in enumerate(dict.fromkeys(map(str.strip, lines)))}
    if "[UNK]" not in numbers:
        raise ValueError("it has no [UNK]")
    model = tokenizers.Tokenizer(tokenizers.models.WordPiece(numbers, max_input_chars_per_word=_LONGEST_WORD))
    model.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()

    def spaced(text: str) -> str:
        text = text.translate(_CLEANED)
        if lower:
            text = unicodedata.normalize("NFD", text.lower()).translate(_UNACCENTED)
        return text.translate(_PUNCTUATION_APART)

    return lambda texts: [encoded.ids for encoded in model.encode_batch_fast(list(map(spaced, texts)))], numbers


class _Table(dict[int, str]):
    """For `str.translate`: a rule on a character and its Unicode category, applied once to each."""

    def __init__(self, rule: Callable[[str, str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        self[code] = self._rule(chr(code), unicodedata.category(chr(code)))
        return self[code]


def _clean(character: str, category: str) -> str:
    if character == "\ufffd" or (category in ("Cc", "Cf") and character not in "\t\r\n"):
        return ""
    return f" {character} " if any(low <= ord(character) <= high for low, high in _HAN) else character


_CLEANED = _Table(_clean)
_UNACCENTED = _Table(lambda character, category: "" if category == "Mn" else character)
_PUNCTUATION_APART = _Table(lambda c, category: f" {c} " if category[0] == "P" or c in string.punctuation else c)
