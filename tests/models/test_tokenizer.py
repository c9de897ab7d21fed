"""Token ids, pinned to those of the tokenizers that bert_score was tuned with."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

from textgauge.models.pool import get_model
from textgauge.models.windows import windows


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
    found = list(windows(wrapped, tokenizer))
    kept = [window.ids[window.keep] for window in found]
    assert np.concatenate(kept).tolist() == wrapped.tolist()
    assert [window.to for window in found] == np.cumsum([0, *map(len, kept[:-1])]).tolist()
    assert (len(found) == 1) == (length <= 510)
    assert all(len(window.ids) <= 512 for window in found)
    assert all(window.keep.start > 60 for window in found[1:])
    assert all(len(window.ids) - window.keep.stop > 60 for window in found[:-1])
