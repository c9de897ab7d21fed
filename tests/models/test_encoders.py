"""Each encoder against transformers, on random models of each architecture."""

import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import DEBERTA_V3, plain_score, plain_states, random_model, scored, sentences, table

import textgauge as tg
from textgauge.models.encoder import attention
from textgauge.models.encoder import float_kernels as kernels
from textgauge.models.encoder.bert import Bert
from textgauge.models.loading.pool import get_model

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("bert", {}),
        ("bert", {"hidden_act": "gelu_new"}),
        ("bert", {"hidden_act": "relu"}),
        ("roberta", {}),
        ("xlm-roberta", {}),
        ("camembert", {}),
        ("distilbert", {}),
        ("deberta-v2", DEBERTA_V3),
    ],
)
def test_our_encoder_equals_transformers_at_every_layer(saved, kind, more):
    model = random_model(kind, **more)
    found = get_model(str(saved(model)))
    assert found.bert
    # Ids 0 and 1 are the padding tokens, which a text can spell out.
    texts = [np.random.default_rng(n).integers(0, 9, n) for n in (40, 17, 17, 2)]
    with torch.inference_mode():
        states = torch.nn.functional.normalize(Bert(found, 3, CPU)(texts, every_layer=True), dim=-1)
    for layer in range(4):
        expected = np.vstack([plain_states(model, ids, layer) for ids in texts])
        np.testing.assert_allclose(states[:, layer], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("deberta", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}),
        ("deberta-v2", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "conv_kernel_size": 3}),
        ("modernbert", {"local_attention": 8, "pad_token_id": 0}),
        ("mpnet", {}),
        ("electra", {"embedding_size": 16}),
        ("convbert", {"embedding_size": 48}),
        ("bert", {"hidden_act": "silu"}),
    ],
)
def test_other_architectures_equal_transformers_whatever_their_company(saved, tiny, kind, more):
    model = random_model(kind, **more)
    folder = saved(model)
    candidates, references = sentences(6), sentences(6, 1)

    @torch.inference_mode()
    def vectors(text, layer):
        states = model(torch.tensor([tiny[1](text).input_ids]), output_hidden_states=True).hidden_states[layer][0]
        return torch.nn.functional.normalize(getattr(model, "final_norm", lambda x: x)(states), dim=1).numpy()

    for layer in (0, 2):
        expected = [
            plain_score(vectors(c, layer), vectors(r, layer)) for c, r in zip(candidates, references, strict=True)
        ]
        np.testing.assert_allclose(table(scored(candidates, references, folder, layer=layer)).T, expected, atol=1e-5)


def test_every_way_of_saving_a_model_gives_the_same_scores_and_hash(saved):
    model = random_model("bert", transformers.AutoModelForMaskedLM)
    folders = [saved(model.bert, "bare"), saved(model, "head"), saved(model, "shards", max_shard_size="100KB")]
    old = saved(model, "old")
    renamed = {
        k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v
        for k, v in model.state_dict().items()
    }
    torch.save(renamed, old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    assert len({scored("a cat", "the dog", folder, layer=2)["bertscore.f1"][0] for folder in [*folders, old]}) == 1
    assert len({get_model(str(folder)).weights_hash for folder in [*folders, old]}) == 1


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_a_missing_weight_is_an_error_and_never_a_random_one(saved, kind):
    path = saved(random_model(kind)) / "model.safetensors"
    kept = {name: t.clone() for name, t in load_file(path).items() if name != "encoder.layer.1.output.dense.weight"}
    save_file(kept, path, {"format": "pt"})
    with pytest.raises(tg.ModelError, match=r"no encoder\.layer\.1\.output\.dense\.weight"):
        scored("a", "b", path.parent, layer=2)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_cut_or_absent_file_is_named(saved, name):
    path = saved(random_model("bert")) / name
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(tg.ModelError, match=f"Cannot read .*{name}"):
        scored("a", "b", path.parent, layer=1)
    path.unlink()
    with pytest.raises(tg.ModelError, match=f"has no {name}"):
        scored("a", "b", path.parent, layer=1)


def test_a_token_that_the_model_has_no_embedding_for_is_explained(saved):
    with pytest.raises(tg.ModelError, match="resize_token_embeddings"):
        scored("a zebra", "b", saved(random_model("bert", vocab_size=2000)), layer=1)


def test_a_models_own_code_runs_only_when_asked_for(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, mark = saved(random_model("bert")), tmp_path / "ran"
    expected = table(scored("a cat", "the dog", folder, layer=2))
    (folder / "own.py").write_text(
        f"import pathlib\nfrom transformers import BertConfig, BertModel\npathlib.Path({str(mark)!r}).touch()\n"
        "class Config(BertConfig):\n    model_type = 'own'\nclass Own(BertModel):\n    config_class = Config\n"
    )
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(tg.ModelError, match="trust_remote_code=true"):
        scored("a cat", "the dog", folder, layer=2)
    assert not mark.exists()
    assert table(scored("a cat", "the dog", folder, layer=2, trust_remote_code=True)) == pytest.approx(
        expected, abs=1e-5
    )
    assert mark.exists()


def test_code_in_a_pickle_is_not_run(saved, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    folder = saved(random_model("bert"))
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Touch()}, folder / "pytorch_model.bin")
    with pytest.raises(tg.ModelError, match=r"pytorch_model\.bin"):
        scored("a", "b", folder, layer=1)
    assert not (tmp_path / "ran").exists()


def test_a_wrong_answer_from_onednn_sends_products_to_the_public_call(monkeypatch):
    monkeypatch.setattr(kernels, "_onednn_linear", lambda x, weight, bias: torch.zeros(len(x), len(bias)))
    monkeypatch.setattr(kernels, "_onednn_works", kernels._onednn_works.__wrapped__)
    x, weight, bias = torch.randn(16, 8), torch.randn(4, 8), torch.randn(4)
    torch.testing.assert_close(kernels.FloatKernel((weight, bias), torch.float32, CPU)(x), x @ weight.T + bias)


def test_padded_attention_equals_the_cpus():
    lengths, qkv = [9, 5, 5, 1], torch.randn(32, 3, 2, 8)
    torch.testing.assert_close(attention.padded_batch(lengths, CPU)(qkv), attention.dense_runs(lengths)(qkv))


def test_every_tensor_of_the_encoder_is_on_its_device(saved):
    # PyTorch's meta device holds no numbers, and refuses to mix with the CPU as a GPU does.
    meta = torch.device("meta")
    encoder = Bert(get_model(str(saved(random_model("roberta")))), 2, meta)
    states = encoder([np.arange(5, 14), np.arange(5, 9)])
    assert (states.device, states.shape) == (meta, (13, 1, 48))
