"""Text to token ids, read from `tokenizer.json` so that no release of transformers can move them."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from numpy.typing import NDArray

from textgauge.core.errors import ModelError
from textgauge.models.loading.bert_config import COUNTS_POSITIONS_FROM_PADDING
from textgauge.models.loading.errors import reading
from textgauge.models.loading.weights import read_json

Ids = NDArray[np.int64]
"""Token ids. Each may carry its token's type, such as the half of a pair that it is in: see `with_types`."""

MEND_TOKENIZER = "Its tokenizer and config.json do not make a working tokenizer: download or save them again."

_MARKER_SPELLINGS = {"[CLS]", "[SEP]", "<s>", "</s>", "<cls>", "<sep>"}
_SPACED_CLASSES = {"RobertaTokenizer", "GPT2Tokenizer"}
_SPACED_TYPES = {"roberta", "roberta-prelayernorm", "data2vec-text", "ibert", "gpt2", "gpt_neo", "gptj", "opt"}
# transformers 5 saves these models' tokenizers under RoBERTa's class name.
_UNSPACED_TYPES = {"bart", "led", "longformer", "mvp"}
_LIMIT_WHEN_UNSTATED, _LEAST_LIMIT = 512, 8
_TYPE_SHIFT = 32
_RESERVED = re.compile(r"<\S+>|\[\S+\]")


def with_types(ids: Ids, types: Ids | int) -> Ids:
    """Put each token's type in its id's high bits, so that batching, hashing and slicing keep the two together."""
    return split_types(ids)[0] | np.left_shift(types, _TYPE_SHIFT, dtype=np.int64)


def split_types(ids: Ids) -> tuple[Ids, Ids]:
    """The plain ids and their types: the inverse of `with_types`."""
    return ids & (1 << _TYPE_SHIFT) - 1, ids >> _TYPE_SHIFT


class PairLayout(NamedTuple):
    """How a tokenizer makes one input of two texts."""

    around: tuple[Ids, Ids, Ids]
    """The special tokens before, between and after two texts."""
    types: tuple[int, int]


def sample_texts() -> list[str]:
    """Built-in text of many kinds, for telling tokenizers apart and for fitting and checking cheap arithmetic."""
    return files(__package__).joinpath("sample.txt").read_text(encoding="utf-8").splitlines()


class Tokenizer:
    """A model's vocabulary, and the special tokens that go around a text."""

    def __init__(
        self, folder: Path, config: Mapping[str, Any], *, trust_remote_code: bool = False, compose: bool = True
    ) -> None:
        settings = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
        class_name = str(settings.get("tokenizer_class") or config.get("tokenizer_class") or "").removesuffix("Fast")
        model_type = config.get("model_type")
        backend = _load(folder, settings, class_name or f"{model_type}Tokenizer", trust_remote_code)
        self._encode: Callable[[list[str], bool], list[list[int]]]
        if isinstance(backend, tokenizers.Tokenizer):
            backend.no_truncation()
            backend.no_padding()
            # The original WordPiece and SentencePiece code composes accents first, and these ports of it do not.
            if compose and backend.normalizer and re.search(r"BertNormalizer|Precompiled", repr(backend.normalizer)):
                backend.normalizer = tokenizers.normalizers.Sequence([tokenizers.normalizers.NFC(), backend.normalizer])
            self._encode = lambda texts, special: [e.ids for e in backend.encode_batch_fast(texts, False, special)]
            spelling, number = backend.id_to_token, backend.token_to_id
        else:
            self._encode = lambda texts, special: backend(texts, add_special_tokens=special, verbose=False).input_ids
            spelling, number = backend.convert_ids_to_tokens, backend.convert_tokens_to_ids
        self._backend = backend
        self._load_again: Callable[[], Tokenizer] = partial(
            Tokenizer, folder, config, trust_remote_code=trust_remote_code, compose=compose
        )

        (bare,), (wrapped,) = self._encode(["a"], False), self._encode(["a"], True)
        start = wrapped.index(bare[0])
        self.prefix: Ids = np.array(wrapped[:start], dtype=np.int64)
        self.suffix: Ids = np.array(wrapped[start + len(bare) :], dtype=np.int64)

        around = [spelling(int(i)) for i in (*self.prefix, *self.suffix)]
        declared = [settings.get(key) for key in ("cls_token", "sep_token")]
        names = {token["content"] if isinstance(token, dict) else token for token in declared if token}
        # A lone closing token, as in T5, ends the sequence and is no separator.
        names |= _MARKER_SPELLINGS.intersection(around) if len(around) > 1 else set()
        self.markers: list[int] = sorted(i for i in map(number, names) if i is not None)
        """The ids of CLS and SEP."""

        spaced = class_name in _SPACED_CLASSES if class_name else model_type in _SPACED_TYPES
        self.wants_leading_space = spaced and model_type not in _UNSPACED_TYPES
        """True for RoBERTa's and GPT-2's tokenizers, whose first word differs from the same word after a space."""

        self.limit = length_limit(settings, config)
        """The most tokens that the model reads at once, special ones included."""

    def __reduce__(self) -> tuple[Callable[[], "Tokenizer"], tuple[()]]:
        """A worker process reads the files for itself."""
        return self._load_again, ()

    @property
    def room(self) -> int:
        """The most tokens of text that the model reads at once."""
        return self.limit - len(self.prefix) - len(self.suffix)

    @cached_property
    def pair_layout(self) -> PairLayout:
        if isinstance(self._backend, tokenizers.Tokenizer):
            encoded = self._backend.encode("a", "a")
            ids, types = encoded.ids, encoded.type_ids
        else:
            encoded = self._backend("a", "a", return_token_type_ids=True)
            ids, types = encoded.input_ids, encoded.token_type_ids
        (word,) = self._encode(["a"], False)
        first = ids.index(word[0])
        second = ids.index(word[0], first + len(word))
        typed = with_types(np.array(ids, dtype=np.int64), np.array(types, dtype=np.int64))
        around = typed[:first], typed[first + len(word) : second], typed[second + len(word) :]
        return PairLayout(around, (types[first], types[second]))

    @cached_property
    def reserved(self) -> dict[int, str]:
        """The spelling of each token that tells the model of its input's structure, by its id."""
        fast = isinstance(self._backend, tokenizers.Tokenizer)
        added = self._backend.get_added_tokens_decoder() if fast else self._backend.added_tokens_decoder
        spelt = {i: token.content for i, token in added.items() if _RESERVED.fullmatch(token.content)}
        return {i: text for i, text in spelt.items() if text[1:-1].lower() != "unk"}

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        """Each text's ids, whole and without special tokens."""
        return [np.array(ids, dtype=np.int64) for ids in self._encode(list(texts), False)] if texts else []

    def encode_with_ends(self, texts: Sequence[str]) -> list[tuple[Ids, Ids]]:
        """Each text's ids as `encode` gives them, and the character at which each token ends."""
        found = self._with_offsets().encode_batch(list(texts), add_special_tokens=False)
        return [(np.array(e.ids, np.int64), np.array([end for _, end in e.offsets], np.int64)) for e in found]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Where in the text each token of `encode` stands, in characters."""
        return list(self._with_offsets().encode(text, add_special_tokens=False).offsets)

    def _with_offsets(self) -> tokenizers.Tokenizer:
        if not isinstance(self._backend, tokenizers.Tokenizer):
            raise ModelError(
                "This model's tokenizer cannot say where its tokens stand. Name one with a tokenizer.json."
            )
        return self._backend

    def wrap(self, ids: Ids) -> Ids:
        """Put the model's special tokens around a text's ids."""
        return np.concatenate([self.prefix, ids, self.suffix])

    def decode(self, ids: Ids) -> list[str]:
        """Each token as text."""
        return [self._backend.decode([int(i)], skip_special_tokens=False) for i in ids]

    def behaviour(self) -> list[object]:
        """What the tokenizer does, in a form that does not depend on how it was saved."""
        return [self.limit, self.markers, self._backend.get_vocab(), self._encode(sample_texts(), True)]


def _load(folder: Path, settings: Mapping[str, Any], class_name: str, trust_remote_code: bool) -> Any:
    if (path := folder / "tokenizer.json").is_file():
        with reading(path):
            return tokenizers.Tokenizer.from_file(str(path))
    if (path := folder / "vocab.txt").is_file() and class_name.lower() in ("berttokenizer", "distilberttokenizer"):
        with reading(path):
            wordpiece = tokenizers.BertWordPieceTokenizer(
                str(path),
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            )
            return tokenizers.Tokenizer.from_str(wordpiece.to_str())
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code, local_files_only=True)
    return getattr(loaded, "backend_tokenizer", loaded)


def length_limit(settings: Mapping[str, Any], config: Mapping[str, Any], most: int | None = None) -> int:
    """The most tokens that a model reads at once, by its tokenizer's settings and its configuration."""
    stated = [settings.get("model_max_length"), config.get("max_position_embeddings") or config.get("n_positions")]
    # transformers saves "no limit" as 1e30, or as -1.
    length, positions = (int(n) if n and 0 < n < 10**7 else None for n in stated)
    if positions and config.get("model_type") in COUNTS_POSITIONS_FROM_PADDING:
        positions -= config.get("pad_token_id", 1) + 1
    limit = min((n for n in (length, positions, most) if n is not None), default=_LIMIT_WHEN_UNSTATED)
    if limit < _LEAST_LIMIT:
        raise ValueError(f"its limit of {limit} tokens leaves no room for text")
    return limit
