"""Token ids, pinned to those of the tokenizers that bert_score was tuned with."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.windows import DISCARDED, windows
from textgauge.models.loading.pool import get_model, unload_models


@pytest.mark.parametrize(
    ("model", "text", "ids"),
    [
        ("roberta-large", " Yes", [0, 3216, 2]),
        ("roberta-large", " a <unk> dog", [0, 10, 1437, 3, 2335, 2]),
        ("distilbert-base-uncased", "a [SEP] Dog", [101, 1037, 102, 3899, 102]),
        (TINY, "a [SEP] Dog", [101, 1037, 102, 3899, 102]),
    ],
)
def test_ids_do_not_drift(model, text, ids):
    tokenizer = get_model(model).tokenizer
    assert tokenizer.wrap(tokenizer.encode([text])[0]).tolist() == ids


def test_accents_are_composed_before_wordpiece_and_sentencepiece(saved, tiny):
    folder = saved(tiny[0])
    path = folder / "tokenizer.json"
    path.write_text(
        path.read_text(encoding="utf-8").replace('"lowercase": true', '"lowercase": false'), encoding="utf-8"
    )
    for model in (str(folder), "t5-small"):
        composed, apart = get_model(model).tokenizer.encode(
            ["a café \ud55c が", "a cafe\u0301 \u1112\u1161\u11ab か\u3099"]
        )
        assert composed.tolist() == apart.tolist()


@given(st.integers(0, 3000))
def test_windows_keep_each_token_once_with_context_on_both_sides(length):
    tokenizer = get_model(TINY).tokenizer
    wrapped = tokenizer.wrap(np.arange(1000, 1000 + length))
    inputs, texts, places = windows(Packed.of([wrapped[-1:], wrapped]), tokenizer)
    kept = (places != DISCARDED) & (inputs.for_each_token(texts) == 1)
    assert inputs.ids[kept].tolist() == wrapped.tolist()
    assert places[kept].tolist() == list(range(len(wrapped)))
    found, marks = inputs[1:], Packed(kept, inputs.lengths)[1:]
    assert (len(found) == 1) == (length <= 510)
    assert all(
        len(ids) <= 512 and ids.tolist() == tokenizer.wrap(np.arange(len(ids) - 2) + ids[1]).tolist() for ids in found
    )
    assert not any(some[:61].any() for some in marks[1:])
    assert not any(some[-61:].any() for some in marks[:-1])


def test_a_remembered_hash_follows_a_vocabulary_that_is_changed_in_place(tmp_path):
    folder = shutil.copytree(get_model(TINY).folder, tmp_path / "model")
    (folder / "tokenizer.json").unlink(missing_ok=True)

    def config_hash():
        unload_models()
        return get_model(str(folder)).config_hash

    before = config_hash()
    assert config_hash() == before
    # No sample text has this token, so only the vocabulary shows the change.
    vocabulary = folder / "vocab.txt"
    vocabulary.write_bytes(vocabulary.read_bytes().replace(b"[unused7]", b"[retired]"))
    assert config_hash() != before
