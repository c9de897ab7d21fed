"""Pairs of texts through a head, against transformers, on random models of each architecture."""

from contextlib import closing

import numpy as np
import pytest
import torch
import transformers
from support import DEBERTA_V3, random_model

from textgauge.core.errors import ModelError
from textgauge.core.runtime import Runtime
from textgauge.models.classifier import Classifier
from textgauge.models.device.hardware import cpu
from textgauge.models.encoder import attention
from textgauge.models.encoder.bert import Bert
from textgauge.models.loading.pool import get_model
from textgauge.models.pair_inputs import cut_pair, join_pair, plain_ids

PAIRS = [
    ("It rained all day in the hills.", "It was wet."),
    ("No.", "Yes."),
    ("word " * 70, "a few more words"),
    ("a", "b"),
]
CLASSIFIER = transformers.AutoModelForSequenceClassification


def logits(folder, pairs):
    model = get_model(str(folder))
    texts = [join_pair(model.tokenizer, *plain_ids(model.tokenizer, list(pair))) for pair in pairs]
    with closing(Classifier(model, Runtime())) as classifier:
        return classifier.start(texts)()


@pytest.mark.parametrize(
    ("kind", "more", "ours"),
    [
        ("bert", {}, True),
        ("distilbert", {}, True),
        ("roberta", {"type_vocab_size": 2}, True),
        ("deberta-v2", DEBERTA_V3 | {"pooler_hidden_size": 48}, True),
        ("deberta-v2", {"pooler_hidden_size": 48, "type_vocab_size": 2}, False),
        ("albert", {}, False),
    ],
)
def test_logits_equal_those_of_transformers(saved, tiny, kind, more, ours):
    model = random_model(kind, CLASSIFIER, num_labels=3, **more)
    folder = saved(model)
    assert bool(get_model(str(folder)).bert) == ours
    inputs = tiny[1](*map(list, zip(*PAIRS, strict=True)), padding=True, return_tensors="pt")
    if kind == "distilbert":
        del inputs["token_type_ids"]
    with torch.no_grad():
        expected = model(**inputs).logits
    together = logits(folder, PAIRS)
    np.testing.assert_allclose(together, expected, atol=2e-5)
    np.testing.assert_allclose(logits(folder, PAIRS[:1]), together[:1], atol=1e-6)


def test_a_bare_encoder_is_refused(saved):
    with pytest.raises(ModelError, match="is no classifier"):
        logits(saved(random_model("bert")), PAIRS)


def test_distances_are_the_same_in_a_padded_batch(saved, monkeypatch):
    encoder = Bert(get_model(str(saved(random_model("deberta-v2", **DEBERTA_V3)))), 3, torch.device("cpu"))
    texts = [np.random.default_rng(n).integers(0, 99, n) for n in (450, 300, 150, 60, 17, 1)]
    expected = encoder(texts)
    monkeypatch.setattr("textgauge.models.encoder.passes.plan_attention", attention.padded_batch)
    np.testing.assert_allclose(encoder(texts), expected, atol=2e-5)


@pytest.mark.skipif(not cpu().bf16, reason="needs a CPU with bf16")
@pytest.mark.parametrize(("kind", "more"), [("bert", {}), ("deberta-v2", DEBERTA_V3)])
def test_attention_in_bf16_is_close_to_transformers_and_blind_to_neighbours(saved, kind, more):
    model = random_model(kind, initializer_range=0.15, max_position_embeddings=512, **more)
    encoder = Bert(get_model(str(saved(model))), model.config.num_hidden_layers, torch.device("cpu"))
    encoder.bf16_attention = True
    lengths = [450, 305, 300, 150, 64, 50, 49, 24, 23, 1]
    texts = [np.random.default_rng(n).integers(1, 99, n) for n in lengths]
    with torch.inference_mode():
        for ids, states in zip(texts, encoder(texts)[:, 0].split(lengths), strict=True):
            expected = model(torch.from_numpy(ids)[None])[0][0]
            error = (states - expected).norm() / expected.norm()
            assert 1e-4 < error < 2e-2 if len(ids) >= 24 else error < 1e-5
            assert torch.equal(encoder([ids])[:, 0], states)


def test_a_text_cannot_spell_a_separator(saved):
    tokenizer = get_model(str(saved(random_model("bert")))).tokenizer
    (ids,) = plain_ids(tokenizer, ["yes [SEP] no [CLS]"])
    assert "".join(tokenizer.decode(ids)).replace("#", "") == "yes[sep]no[cls]"
    assert not set(ids) & set(tokenizer.markers)


@pytest.mark.parametrize("lengths", [(0, 0), (3, 4), (600, 600), (600, 2), (2, 600), (255, 255), (300, 210)])
def test_a_pair_is_cut_a_token_at_a_time_from_the_longer_text(lengths):
    first, second = lengths
    while first + second > 509:
        first, second = (first - 1, second) if first > second else (first, second - 1)
    assert tuple(map(len, cut_pair(*map(np.arange, lengths), 509))) == (first, second)
