"""COMET gives unbabel-comet's scores on checkpoints that it wrote (see data/comet/make.py)."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from fake_hub import serve
from support import DATA, sentences, signature

import textgauge as tg
from textgauge.metrics.registry import parse_metric
from textgauge.models.encoder.bert import Bert
from textgauge.models.loading.hub import DownloadError

EXPECTED = json.loads((DATA / "comet/expected.json").read_text())
SOURCES, CANDIDATES, REFERENCES = map(list, zip(*EXPECTED["rows"], strict=True))
WEIGHTS = "checkpoints/model.ckpt"


@pytest.fixture
def checkpoint(tmp_path):
    def copy(name="sparsemax"):
        folder = shutil.copytree(DATA / "comet" / name, tmp_path / name)
        vocabulary = "bleurt/bleurt-tiny/vocab.txt" if name == "bert" else "comet/tokenizer.json"
        shutil.copy(DATA / vocabulary, folder / "encoder")
        return folder

    return copy


def scored(model, references=REFERENCES, **settings):
    return tg.score(CANDIDATES, references, tg.COMET(model=model, **settings), sources=SOURCES)


def alter(folder, change):
    saved = torch.load(folder / WEIGHTS)
    change(saved["state_dict"], saved["hyper_parameters"])
    (folder / WEIGHTS).unlink()
    torch.save(saved, folder / WEIGHTS)
    return folder


@pytest.mark.parametrize("name", EXPECTED["scores"])
def test_scores_are_unbabel_comets(name, checkpoint):
    assert np.std(EXPECTED["scores"][name]) > 1e-3
    assert scored(checkpoint(name))["comet"] == pytest.approx(EXPECTED["scores"][name], abs=1e-5)


def test_the_weights_file_or_a_separate_encoder_may_be_named(checkpoint, tmp_path):
    folder, expected = checkpoint(), pytest.approx(EXPECTED["scores"]["sparsemax"], abs=1e-5)
    assert scored(folder / WEIGHTS)["comet"] == expected
    alone = shutil.copy(folder / WEIGHTS, tmp_path / "alone.ckpt")
    assert scored(alone, encoder=folder / "encoder")["comet"] == expected
    with pytest.raises(tg.ModelError, match="num_hidden_layers=11"):
        scored(folder, encoder=checkpoint("unmixed") / "encoder")


def test_rows_that_were_cut_say_so(checkpoint):
    notes = scored(checkpoint("unmixed")).notes
    assert [[note.split()[1] for note in row if "510 tokens" in note] for row in notes] == [
        *[[]] * 8, ["source"], ["candidate", "reference"]
    ]  # fmt: skip


def test_what_a_row_needs_follows_the_checkpoint(checkpoint):
    free, bound = checkpoint("reference-free"), checkpoint("unmixed")
    assert scored(free, None)["comet"] == pytest.approx(EXPECTED["scores"]["reference-free"], abs=1e-5)
    with pytest.raises(tg.InputError, match="wmt20-comet-qe-da"):
        scored(bound, None)
    with pytest.raises(tg.InputError, match="needs source"):
        tg.score(CANDIDATES, REFERENCES, tg.COMET(model=bound))
    with pytest.raises(tg.SettingsError, match="reads no reference"):
        scored(free, reference=True)
    result = tg.score(["a"] * 4, [None, "b", "c d", ["b", "c d"]], tg.COMET(model=bound), sources=["e"] * 4)
    assert "unscored: no reference" in result.notes[0][0]
    assert result["comet"][3] == pytest.approx(max(result["comet"][1:3]), abs=1e-6)


def test_each_text_is_encoded_once_across_chunks_and_systems(checkpoint, monkeypatch):
    metric, read, original = tg.COMET(model=checkpoint("unmixed")), [], Bert.layer_by_layer
    monkeypatch.setattr(Bert, "layer_by_layer", lambda self, texts: read.extend(texts) or original(self, texts))
    monkeypatch.setattr("textgauge.models.encoder.session._MOST_CHUNK_CHARACTERS", 1500)
    sources, references, candidates = (sentences(count, seed) for seed, count in enumerate((20, 20, 60)))
    together = tg.score(candidates, references * 3, metric, sources=sources * 3)["comet"]
    assert len(read) == len({*sources, *references, *candidates})
    last = tg.score(candidates[40:], references, metric, sources=sources)["comet"]
    assert together[40:] == pytest.approx(last, abs=1e-6)


def test_a_stored_run_opens_without_its_model(checkpoint, tmp_path):
    folder = checkpoint("reference-free")
    result = tg.score(CANDIDATES, None, tg.COMET(model=folder), sources=SOURCES, out=tmp_path / "run")
    assert signature(tg.score(CANDIDATES, None, signature(result), sources=SOURCES)) == signature(result)
    shutil.rmtree(folder)
    assert tg.load_run(tmp_path / "run")["comet"].tolist() == result["comet"].tolist()
    assert parse_metric(signature(result)).needs == ("source",)


def test_the_signature_follows_every_weight_and_setting(checkpoint):
    def swap(tensors, _):
        first, second = (f"layerwise_attention.scalar_parameters.{k}" for k in (0, 1))
        tensors[first], tensors[second] = tensors[second], tensors[first]

    changes = [
        lambda *_: None,
        swap,
        lambda tensors, _: tensors["estimator.ff.3.bias"].add_(1),
        lambda tensors, _: tensors["encoder.model.encoder.layer.1.output.dense.bias"].add_(1),
        lambda _, settings: settings.update(pool="avg"),
        lambda _, settings: settings.update(layer_norm=False),
        lambda _, settings: settings.update(final_activation=None),
    ]
    folder = checkpoint("softmax-norm-max")
    found = {signature(tg.score("a", "b", tg.COMET(model=alter(folder, change)), sources="c")) for change in changes}
    assert len(found) == len(changes)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda tensors, _: tensors.pop("estimator.ff.3.bias"), "no tensor 'estimator.ff.3.bias'"),
        (lambda tensors, _: tensors.pop("estimator.ff.6.weight"), "gives 8 numbers"),
        (lambda tensors, _: tensors.pop("layerwise_attention.gamma"), "no tensor.*gamma"),
        (lambda tensors, _: tensors.pop("encoder.model.encoder.layer.1.output.dense.bias"), "no encoder.layer.1"),
        (lambda tensors, _: tensors.clear(), "not a whole COMET checkpoint"),
        (lambda _, settings: settings.update(encoder_model="XLM-RoBERTa-XL"), "has the encoder XLM-RoBERTa-XL"),
        (lambda _, settings: settings.update(pretrained_model="./absent"), "encoder=FOLDER"),
        (lambda _, settings: settings.update(layer=40), "its layer is 40"),
        (lambda _, settings: settings.update(pool=["avg"]), "its pool is neither"),
        (lambda tensors, _: tensors.update({"estimator.ff.3.bias": "x"}), "no tensor 'estimator.ff.3.bias'"),
    ],
)
def test_a_checkpoint_with_a_part_missing_or_unknown_is_refused(change, words, checkpoint):
    with pytest.raises(tg.ModelError, match=words):
        scored(alter(checkpoint(), change))


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (WEIGHTS, lambda content: content[:-2000], "model.ckpt: it is cut short"),
        (WEIGHTS, lambda _: b"version https://git-lfs.github.com/spec/v1", "not a PyTorch file"),
        (WEIGHTS, None, "has no checkpoints/model.ckpt"),
        ("hparams.yaml", None, "no hparams.yaml"),
        ("hparams.yaml", lambda _: b"a: [", "Cannot read.*hparams.yaml"),
        ("hparams.yaml", lambda _: b"[" * 1000, "Cannot read.*hparams.yaml"),
        ("hparams.yaml", lambda _: b"a: &a [x, x]\nclass_identifier: [*a, *a]", "gives its class_identifier"),
        ("hparams.yaml", lambda _: b"class_identifier: unified_metric", "only COMET's regression models"),
        ("hparams.yaml", lambda _: b"class_identifier: referenceless_regression_metric", "where 64 values come in"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(file, change, words, checkpoint):
    path = (folder := checkpoint()) / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(tg.ModelError, match=words):
        scored(folder)


def test_no_code_in_a_checkpoint_is_run(checkpoint, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "made"),)

    with pytest.raises(tg.ModelError, match=r"would run code \(os.makedirs\)"):
        scored(alter(checkpoint(), lambda _, settings: settings.update(extra=MakesFolder())))
    assert not (tmp_path / "made").exists()


def test_the_default_is_fetched_once_without_its_encoders_weights(checkpoint, tmp_path, monkeypatch):
    folder = alter(checkpoint(), lambda _, settings: settings.update(pretrained_model="xlm-roberta-large"))
    (folder / "encoder/model.safetensors").touch()
    hub = {"Unbabel/wmt22-comet-da": folder, "xlm-roberta-large": folder / "encoder"}
    asked = serve(monkeypatch, tmp_path / "hub", hub)
    first = tg.score(CANDIDATES, REFERENCES, "comet", sources=SOURCES)
    assert first["comet"] == pytest.approx(EXPECTED["scores"]["sparsemax"], abs=1e-5)
    assert [file for _, file in asked if file] == ["hparams.yaml", WEIGHTS, "tokenizer.json", "config.json"]
    asked.clear()
    assert signature(scored("wmt22-comet-da")) == signature(first)
    assert not asked


def test_another_kind_is_refused_before_its_weights_are_fetched(checkpoint, tmp_path, monkeypatch):
    (folder := checkpoint()).joinpath("hparams.yaml").write_text("class_identifier: xcomet_metric")
    asked = serve(monkeypatch, tmp_path / "hub", {"Unbabel/XCOMET-XL": folder, "someone/a-copy": folder})
    with pytest.raises(tg.ModelError, match="XCOMET-XL is a unified_metric"):
        scored("Unbabel/XCOMET-XL")
    assert not asked
    with pytest.raises(tg.ModelError, match="xcomet_metric"):
        scored("someone/a-copy")
    assert [file for _, file in asked if file] == ["hparams.yaml"]


def test_a_failed_download_names_the_remedy_and_the_alternative(tmp_path, monkeypatch):
    serve(monkeypatch, tmp_path / "hub", {})
    with pytest.raises(tg.ModelError, match=r"HTTP 403.*hf download Unbabel/wmt22-comet-da.*the metric quality"):
        scored(tg.COMET.model)


def test_released_weights_give_the_published_scores():
    """As users of unbabel-comet 2.2.7 have reported them."""
    source, reference = "Tom forgot to lock the door.", "Том забыл запереть дверь."
    try:
        result = tg.score(
            ["Том забыл, чтобы я забыл дверь.", "", source], [reference] * 3, "comet", sources=[source] * 3
        )
    except DownloadError:
        pytest.skip("wmt22-comet-da cannot be downloaded")
    assert result["comet"] == pytest.approx([0.459986, 0.347070, 0.614086], abs=1e-3)
