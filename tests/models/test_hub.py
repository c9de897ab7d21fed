"""Models on disk need no network, and one that is not there says how to get it."""

import shutil
import socket
from types import SimpleNamespace

import fake_hub
import pytest
from huggingface_hub import constants
from support import TINY, scored

import textgauge as tg
from textgauge.models.loading import hub


@pytest.fixture
def attempts(monkeypatch):
    """Take the network away, and list what was asked of it."""
    hub.locate(TINY)
    asked = []

    def refuse(*where, **_):
        asked.append(where)
        raise socket.gaierror(-3, "Temporary failure in name resolution")

    monkeypatch.setattr("huggingface_hub.model_info", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return asked


def test_a_cached_model_attempts_no_connection(attempts):
    tg.unload_models()
    assert 0 < scored("a cat", "a dog")["bertscore.f1"][0] < 1
    assert not attempts


def test_a_download_that_was_killed_is_not_taken_for_the_model(attempts, monkeypatch, tmp_path):
    repository = hub.locate(TINY).parent.parent
    copy = shutil.copytree(
        repository, tmp_path / repository.name, ignore=shutil.ignore_patterns("blobs", "*.safetensors")
    )
    (next(copy.glob("snapshots/*")) / "model.safetensors.incomplete").write_bytes(b"half")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(tg.ModelError, match=r"model\.safetensors is missing.*hf download"):
        scored("a", "b")
    assert len(attempts) == 1


def test_a_path_is_never_sent_to_the_hub(attempts):
    with pytest.raises(tg.ModelError, match="no model folder"):
        scored("a", "b", "./models/absent")
    assert not attempts


def test_a_name_that_the_hub_lacks_is_told_apart_from_a_broken_network(monkeypatch):
    def absent(*_, **__):
        error = OSError("Not Found")
        error.response = SimpleNamespace(status_code=404)
        raise error

    monkeypatch.setattr("huggingface_hub.model_info", absent)
    with pytest.raises(tg.ModelError, match="Check the spelling"):
        scored("a", "b", "robreta-large")


def test_only_one_copy_of_the_weights_is_fetched_and_last():
    listed = ["model.safetensors", "pytorch_model.bin", "tf_model.h5", "onnx/config.json", "config.json", "own.py"]
    assert hub._wanted(listed, with_code=False) == ["config.json", "model.safetensors"]
    assert hub._wanted(listed[1:], with_code=True) == ["config.json", "own.py", "pytorch_model.bin"]
    shard = "model.safetensors-00001-of-00001.safetensors"
    assert hub._wanted([shard, "model.safetensors.index.json"], with_code=False)[-1] == shard


def test_a_cache_that_was_filled_by_commit_serves_its_name_and_that_commit_alone(attempts, monkeypatch, tmp_path):
    snapshot = hub.locate(TINY)
    copy = shutil.copytree(snapshot, tmp_path / snapshot.relative_to(snapshot.parents[2]))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    assert hub.locate(TINY) == hub.locate(f"{TINY}@{copy.name}") == hub.locate(f"{TINY}@{copy.name[:7]}") == copy
    assert scored("a cat", "a dog", f"{TINY}@{copy.name}").summary == scored("a cat", "a dog").summary
    assert not attempts
    with pytest.raises(tg.ModelError, match="--revision v2"):
        hub.locate(f"{TINY}@v2")


def test_the_base_of_the_built_in_models_is_fetched_at_one_commit(monkeypatch, tmp_path):
    base = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    fake_hub.serve(monkeypatch, tmp_path, {base: hub.locate(TINY)})
    assert hub.locate(base).name == "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"


@pytest.mark.parametrize("name", ["Unbabel/wmt22-cometkiwi-da", "XCOMET-XL"])
def test_a_gated_comet_model_is_called_unsupported_before_the_hub_is_asked(attempts, name):
    with pytest.raises(tg.ModelError, match="runs only COMET's regression models"):
        tg.score("a", "b", f"comet:model={name}", sources="c")
    assert not attempts
