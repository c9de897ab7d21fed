"""Perplexity, against a plain transformers loop."""

import math

import numpy as np
import pytest
import torch
import transformers
from support import TINY, sentences, signature

import textgauge as tg
from textgauge.models.loading.hub import locate

SMALL = {"vocab_size": 30522, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
ROTARY = SMALL | {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.5}


@pytest.fixture(scope="module")
def gpt():
    folder = locate("distilgpt2")
    return transformers.AutoModelForCausalLM.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)


@torch.inference_mode()
def plain_nats(model, ids, window=1024, stride=512):
    """Each token from the first window that holds it."""
    nats = {}
    for begin in range(0, len(ids), stride):
        piece = torch.tensor(ids[begin : begin + window])
        losses = torch.nn.functional.cross_entropy(model(piece[None]).logits[0, :-1], piece[1:], reduction="none")
        nats = dict(enumerate(losses.tolist(), begin + 1)) | nats
    assert len(nats) == len(ids) - 1
    return sum(nats.values())


def scored(texts, model="distilgpt2", run=None, **settings):
    return tg.score(texts, metrics=tg.Perplexity(model=model, **settings), **(run or {}))


def built(kind, **settings):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(kind, **settings)).eval()


def test_rows_and_the_pooled_corpus_equal_a_plain_loop(gpt, tmp_path):
    model, tokenizer = gpt
    texts = ["Fine", "今天下雨了", " It rained.\n", "a <|endoftext|> b", *sentences(2), "Fine"]
    ids = [tokenizer(text).input_ids for text in texts]
    nats = np.array([plain_nats(model, [tokenizer.bos_token_id, *each]) for each in ids])
    tokens, size = np.array(list(map(len, ids))), np.array([len(text.encode()) for text in texts])
    result = scored(["", *texts, " \n"], run={"out": tmp_path})
    assert result["perplexity"][1:-1] == pytest.approx(np.exp(nats / tokens), rel=1e-4)
    assert result["perplexity.bits_per_byte"][1:-1] == pytest.approx(nats / size / math.log(2), rel=1e-4)
    pooled = [math.exp(nats.sum() / tokens.sum()), nats.sum() / size.sum() / math.log(2)]
    assert [score["value"] for score in result.summary["scores"].values()] == pytest.approx(pooled, rel=1e-4)
    assert result.summary["scores"]["perplexity"]["unscored"] == 2
    assert tg.load_run(tmp_path).summary == result.summary
    assert tg.score("Fine", metrics=signature(result))["perplexity"] == pytest.approx(result["perplexity"][1], rel=1e-4)


def test_without_the_start_token_it_is_the_loss_of_transformers(gpt):
    model, tokenizer = gpt
    ids = tokenizer("The cat sat down.", return_tensors="pt").input_ids
    with torch.inference_mode():
        loss = model(ids, labels=ids).loss.item()
    result = scored(["The cat sat down.", "The"], bos=False)
    assert result["perplexity"][0] == pytest.approx(math.exp(loss), rel=1e-4)
    assert result["perplexity.bits_per_byte"][0] == pytest.approx(loss * 4 / 14 / math.log(2), rel=1e-4)
    assert math.isnan(result["perplexity"][1])


@pytest.mark.parametrize(
    ("kind", "settings", "window", "stride"),
    [
        ("llama", ROTARY, 16, 15),
        ("gemma2", ROTARY | {"final_logit_softcapping": 2.0}, 16, 5),
        ("granite", ROTARY | {"logits_scaling": 4.0}, 512, 256),
        ("bert", SMALL | {"is_decoder": True, "initializer_range": 0.5}, 2, 1),
    ],
)
def test_other_architectures_and_sliding_windows(kind, settings, window, stride, saved, tiny):
    model, texts = built(kind, **settings), sentences(4, words=(1, 40))
    result = scored(texts, saved(model), window=window, stride=stride)
    ids = [tiny[1](text).input_ids[:-1] for text in texts]
    expected = [math.exp(plain_nats(model, each, window, stride) / (len(each) - 1)) for each in ids]
    assert result["perplexity"] == pytest.approx(expected, rel=1e-4)


def test_long_text_is_read_whole_with_few_logits_at_once(saved, monkeypatch):
    folder, shapes, loss = saved(built("llama", **ROTARY)), [], torch.nn.functional.cross_entropy
    monkeypatch.setattr("textgauge.models.causal_lm._LOGITS_AT_ONCE", {"cpu": 1})
    monkeypatch.setattr("torch.nn.functional.cross_entropy", lambda x, y, **k: shapes.append(len(x)) or loss(x, y, **k))
    scored(["cat " * 1000], folder)
    assert (max(shapes), sum(shapes)) == (64, 1000)


def test_the_signature_tells_heads_apart(saved):
    model = built("llama", **ROTARY)
    first = signature(scored("cat", folder := saved(model)))
    model.lm_head.weight.data *= 2
    saved(model)
    assert signature(scored("cat", folder)) != first


def test_precision_takes_effect_or_is_warned_of(saved):
    folder, threads = saved(built("llama", **ROTARY)), torch.get_num_threads()
    exact, half, fast = (scored(sentences(1), folder, {"precision": name}) for name in ("fp32", "bf16", "fast"))
    assert "precision=bf16" in signature(half)
    assert 0 < abs(half["perplexity"][0] / exact["perplexity"][0] - 1) < 0.2
    assert signature(fast) == signature(exact)
    assert "runs in fp32" in fast.summary["warnings"][0]
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"model": TINY}, "not a causal language model: it sees the tokens"),
        ({"model": "distilbert-base-uncased"}, "not a causal language model"),
        ({"window": 1025}, "from 2 to 1024"),
        ({"window": 8, "stride": 8}, "from 1 to 7"),
    ],
)
def test_what_cannot_give_a_perplexity_is_refused(settings, words):
    with pytest.raises(tg.TextgaugeError, match=words):
        scored("cat", **settings)


def test_a_model_without_its_head_is_refused(saved):
    with pytest.raises(tg.ModelError, match=r"its weights have no lm_head\.weight"):
        scored("cat", saved(built("llama", **ROTARY).model))


def test_a_model_that_also_reads_images_is_scored_by_its_language_model(saved, tiny):
    text = {"vocab_size": 30522, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 64}
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision | {"image_size": 32, "patch_size": 8})
    config.mm_tokens_per_image = 4
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    ids = torch.tensor([tiny[1]("The valve was shut.").input_ids[:-1]])
    expected = torch.nn.functional.cross_entropy(model(ids).logits[0, :-1], ids[0, 1:]).exp().item()
    assert scored(["The valve was shut."], saved(model))["perplexity"][0] == pytest.approx(expected, rel=1e-4)
