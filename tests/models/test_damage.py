"""A model's files that are absurd, or at odds with each other, are refused by name and never scored with."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import DATA, DEBERTA_V3, random_model

import textgauge as tg
from textgauge.models.loading.weights import Weights

WEIGHTS = "model.safetensors"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for kind, more in {"bert": {}, "roberta": {}, "deberta-v2": DEBERTA_V3, "mpnet": {}}.items():
        head = transformers.AutoModelForSequenceClassification
        random_model(kind, head, vocab_size=1000, num_labels=1, **more).save_pretrained(folder / kind)
        shutil.copy(DATA / "bleurt/bleurt-tiny/vocab.txt", folder / kind)
        (folder / kind / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    return folder


@pytest.fixture
def copy(originals, tmp_path):
    return lambda kind: shutil.copytree(originals / kind, tmp_path / kind)


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def assert_refused(metric, words):
    with pytest.raises(tg.ModelError, match=words):
        tg.score("a cat", "the dog", metric)


@pytest.mark.parametrize(
    ("kind", "file", "values", "words"),
    [
        ("bert", "config.json", {"num_attention_heads": 0}, "config.json: its num_attention_heads is 0"),
        ("bert", "config.json", {"num_attention_heads": 5}, "does not divide among 5 heads"),
        ("bert", "config.json", {"layer_norm_eps": None}, "layer_norm_eps is None"),
        ("bert", "config.json", {"vocab_size": 5000}, "not 5000 rows"),
        ("bert", "config.json", {"max_position_embeddings": 4096}, "not 4096 rows"),
        ("mpnet", "config.json", {"num_hidden_layers": 10**9}, "no number of layers"),
        ("roberta", "config.json", {"pad_token_id": None}, "pad_token_id is None"),
        ("roberta", "config.json", {"pad_token_id": 10**9}, "leaves no room for text"),
        ("deberta-v2", "config.json", {"position_buckets": 10**9}, "rel_embeddings"),
        ("bert", "tokenizer_config.json", {"model_max_length": 2}, "leaves no room for text"),
        ("bert", "tokenizer_config.json", {"cls_token": 3}, "a working tokenizer"),
    ],
)
def test_an_absurd_setting_is_refused(copy, kind, file, values, words):
    change((folder := copy(kind)) / file, **values)
    assert_refused(tg.BERTScore(model=folder, layer=1), words)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", "[" * 100_000),
        ("config.json", "null"),
        (f"{WEIGHTS}.index.json", '{"weight_map": [1]}'),
        (f"{WEIGHTS}.index.json", '{"weight_map": {"a": 1}}'),
    ],
    ids=lambda text: text[:30],
)
def test_json_of_another_shape_is_refused(copy, file, content):
    (folder := copy("bert")).joinpath(file).write_text(content)
    if "index" in file:
        (folder / WEIGHTS).unlink()
    assert_refused(tg.BERTScore(model=folder, layer=1), f"Cannot read .*{file}")


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("bert.encoder.layer.0.intermediate.dense.bias", lambda t: t[0], r"has the shape \(\), and not \(72,\)"),
        ("bert.encoder.layer.0.output.dense.weight", lambda t: t.T, r"has the shape \(72, 48\)"),
        ("bert.encoder.layer.0.output.LayerNorm.weight", lambda t: t[:1], r"has the shape \(1,\)"),
        ("bert.encoder.layer.0.output.dense.weight", lambda t: t.to(torch.int8), "how it was quantised"),
        ("bert.pooler.dense.bias", lambda t: t[:1], "hidden layer of its head"),
    ],
)
def test_a_weight_that_would_broadcast_or_not_fit_is_refused(copy, name, spoil, words):
    path = copy("bert") / WEIGHTS
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items()}
    save_file(tensors | {name: spoil(tensors[name]).contiguous()}, path)
    assert_refused(tg.BLEURT(model=path.parent), words)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"activation": "x"}, "its activation is 'x'"),
        ({"base": {}}, "it has no 'name'"),
        ({"design": {}}, "textgauge-model.json.*train the model again"),
        ({"version": 2, "base": None, "task": None}, "Upgrade textgauge"),
    ],
)
def test_a_trained_models_manifest_is_checked(tmp_path, values, words):
    folder = shutil.copytree(DATA / "rating-v1", tmp_path / "model")
    change(folder / "textgauge-model.json", **values)
    assert_refused(tg.Quality(model=folder), words)


def test_a_lack_of_memory_is_not_blamed_on_the_file(copy, monkeypatch):
    def unmapped(*_):
        raise RuntimeError("unable to mmap 9 bytes from file: Cannot allocate memory (12)")

    monkeypatch.setattr("safetensors.safe_open", unmapped)
    assert_refused(tg.BERTScore(model=copy("bert"), layer=1), "memory ran out")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_models_file_is_mapped_once_however_many_tensors_are_held(saved):
    folder = saved(random_model("bert"))
    weights = Weights(folder)
    held = {name: weights[name] for name in weights.names}
    expected = load_file(folder / "model.safetensors")
    assert held.keys() == expected.keys()
    assert all(torch.equal(held[name], expected[name]) for name in expected)
    del expected
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line]
    mapped = sum(int(stop, 16) - int(start, 16) for start, stop in (line.split()[0].split("-") for line in lines))
    assert 0 < mapped < 3 * (folder / "model.safetensors").stat().st_size
