"""BLEURT gives Google's scores from a checkpoint in any form, and refuses what is not one."""

import json
import shutil
import struct
import zipfile

import google_crc32c
import numpy as np
import pytest
import torch
from fake_hub import serve
from safetensors.torch import save_file
from support import DATA, TINY, signature, write_rows

import textgauge as tg
from textgauge.compat import BleurtScorer, LengthBatchingBleurtScorer
from textgauge.models.bleurt import convert
from textgauge.models.bleurt.bundle import read_index
from textgauge.models.head import label_names
from textgauge.models.loading.hub import DownloadError, locate
from textgauge.models.loading.pool import get_model
from textgauge.models.loading.tokenizer import split_types
from textgauge.models.pair_inputs import cut_pair, join_pair, pair_room, plain_ids

BERT, REMBERT = DATA / "bleurt/bleurt-tiny", DATA / "bleurt/bleurt-20-tiny"
BOTH = pytest.mark.parametrize("original", [BERT, REMBERT], ids=lambda path: path.name)
INDEX, TENSORS = "variables/variables.index", "variables/variables.data-00000-of-00001"


def expected(original):
    rows = [json.loads(line) for line in (original / "expected.jsonl").read_bytes().splitlines()]
    return {key: [row[key] for row in rows] for key in rows[0]}


def scored(model, original=REMBERT, **run):
    rows = expected(original)
    return tg.score(rows["candidate"], rows["reference"], tg.BLEURT(model=model), **run)


def assert_googles(model, original):
    result = scored(model, original)
    assert result["bleurt"] == pytest.approx(expected(original)["score"], abs=5e-5)
    return result


def variables(original):
    with (original / TENSORS).open("rb") as file:
        return {name: v.read(file) for name, v in read_index((original / INDEX).read_bytes()).items() if v.plain}


def write_port(original, folder, kind="bleurt", file="pytorch_model.bin"):
    """As the hub's ports are: lucadiliello's have the kind `bleurt`, and Elron's `bert`."""
    tensors = {}
    for name, value in variables(original).items():
        name = name.replace("embedding_hidden_mapping_in", "embedding_projection").replace("layer_", "layer/")
        name = name.replace("bert/", f"{kind}/") if "bert/" in name else name.replace("dense", "classifier")
        value = value.T if "kernel" in name else value
        name = name.replace("kernel", "weight").replace("gamma", "weight").replace("beta", "bias")
        tensors[name.replace("/", ".") + ".weight" * name.endswith("_embeddings")] = torch.tensor(value.copy())
    folder.mkdir()
    (torch.save if file.endswith(".bin") else save_file)(tensors, folder / file)
    config = json.loads((original / "bert_config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": kind, "id2label": {"0": "LABEL_0"}}))
    theirs, ours = ("vocab.txt", "vocab.txt") if original == BERT else ("sent_piece.model", "spm.model")
    shutil.copy(original / theirs, folder / ours)
    return folder


def write_bundle(folder, tensors):
    """An index with a data block for each variable, and two files of data."""

    def number(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + number(n >> 7)

    def checksum(content):
        crc = google_crc32c.value(content)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    def block(entries):
        content = b"".join(b"\0" + number(len(k)) + number(len(v)) + k + v for k, v in entries) + struct.pack(
            "<2I", 0, 1
        )
        place = number(len(index)) + number(len(content))
        index.extend(content + b"\0" + checksum(content + b"\0"))
        return place

    index, shards, records = bytearray(), [bytearray(), bytearray()], [(b"", b"\x08\x02")]
    for i, (name, value) in enumerate(sorted(tensors.items())):
        content = value.astype("<f4").tobytes()
        shape = b"".join(b"\x12" + number(1 + len(number(n))) + b"\x08" + number(n) for n in value.shape)
        where = b"\x18" + number(i % 2) + b"\x20" + number(len(shards[i % 2])) + b"\x28" + number(len(content))
        records.append(
            (name.encode(), b"\x08\x01\x12" + number(len(shape)) + shape + where + b"\x35" + checksum(content))
        )
        shards[i % 2] += content
    footer = block([]) + block([(record[0], block([record])) for record in records])
    (folder / INDEX).write_bytes(index + footer.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db"))
    for i, shard in enumerate(shards):
        (folder / f"variables/variables.data-0000{i}-of-00002").write_bytes(shard)


def zipped(folder, path):
    return shutil.make_archive(path.with_suffix(""), "zip", folder.parent, folder.name)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(REMBERT, tmp_path / "checkpoint")


@BOTH
def test_scores_and_ids_are_googles(original):
    assert_googles(original, original)
    model, rows = get_model(str(original)), expected(original)
    assert len(label_names(model)) == 1
    for *pair, ids in zip(rows["reference"], rows["candidate"], rows["input_ids"], strict=True):
        kept = cut_pair(*plain_ids(model.tokenizer, pair), pair_room(model.tokenizer))
        assert split_types(join_pair(model.tokenizer, *kept))[0].tolist() == ids


@BOTH
def test_every_form_has_the_same_scores_and_identity(original, tmp_path, monkeypatch):
    monkeypatch.setattr(convert, "_SHARD_BYTES", 100_000)
    unpacked = shutil.copytree(original, tmp_path / "unpacked" / "inner").parent
    forms = [zipped(original, tmp_path / "a.zip"), unpacked, write_port(original, tmp_path / "port")]
    if original == BERT:
        forms.append(write_port(BERT, tmp_path / "plain", "bert", "model.safetensors"))
        vocabulary = {word: i for i, word in enumerate((BERT / "vocab.txt").read_text(encoding="utf-8").split())}
        (forms[-1] / "vocab.txt").unlink()
        (forms[-1] / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    before = sorted(tmp_path.rglob("*"))
    assert (
        len({signature(assert_googles(form, original)).partition(",weights=")[2] for form in [original, *forms]}) == 1
    )
    assert sorted(tmp_path.rglob("*")) == before


def test_a_plain_bert_port_is_known_by_its_name_or_warned_of(tmp_path):
    named = get_model(str(write_port(BERT, tmp_path / "bleurt-tiny-128", "bert")))
    assert (named.tokenizer.limit, named.bert.activation) == (128, "gelu_tanh")
    unnamed = write_port(BERT, tmp_path / "mine", "bert")
    assert "Nothing shows" in tg.score("a", "b", tg.BLEURT(model=unnamed)).summary["warnings"][0]
    assert get_model(str(unnamed)).bert.activation == "gelu"


def test_hidden_layers_before_the_output_are_run(copy):
    tensors = variables(copy)
    for part in ("dense/kernel", "dense/bias"):
        tensors[part] = np.concatenate([tensors[part], -tensors[part]], axis=-1)
    write_bundle(copy, tensors | {"dense_1/kernel": np.array([[0.5], [1.0]]), "dense_1/bias": np.ones(1)})
    plain = np.array(expected(REMBERT)["score"])
    assert scored(copy)["bleurt"] == pytest.approx(1 + np.where(plain > 0, 0.5, -1) * plain, abs=5e-5)


def test_rows_that_were_cut_say_so_and_the_best_reference_counts():
    long, metric = "the cat " * 300, tg.BLEURT(model=BERT)
    result = tg.score(["a cat", long, "a cat", long], ["a dog", "a dog", [long, "a dog", "rain"], long], metric)
    assert [[note.split()[1] for note in notes] for notes in result.notes] == [
        [], ["candidate"], ["reference"], ["reference", "candidate"]
    ]  # fmt: skip
    assert "512 tokens" in result.notes[1][0]
    each = tg.score(["a cat"] * 3, [long, "a dog", "rain"], metric)["bleurt"]
    assert result["bleurt"][2] == pytest.approx(max(each), abs=1e-6)
    assert tg.score("a cat", None, tg.BLEURT(model=BERT, against="source"), sources="rain")["bleurt"] == pytest.approx(
        each[2]
    )


def test_a_changed_head_changes_the_signature_and_leaves_one_converted_copy(copy, command, tmp_path):
    write_rows(tmp_path / "rows.jsonl", ["a cat"], ["a dog"])
    assert command("score", "rows.jsonl", "-m", "bleurt:model=checkpoint", "--out", "run").status == 0
    old = locate("checkpoint")
    tensors = variables(copy)
    write_bundle(copy, tensors | {"dense/bias": tensors["dense/bias"] + 1})
    stored = tg.load_run("run")
    assert tg.score("a cat", "a dog", "bleurt:model=checkpoint")["bleurt"] == pytest.approx(stored["bleurt"] + 1)
    with pytest.raises(tg.SettingsError, match="head="):
        tg.score("a cat", "a dog", signature(stored))
    assert list(old.parent.iterdir()) == [locate("checkpoint")] != [old]


def test_a_converted_copy_that_lost_a_file_is_made_again(copy):
    next(locate(str(copy)).glob("*.safetensors")).unlink()
    assert_googles(copy, REMBERT)


def test_a_home_that_cannot_be_written_is_named(copy, monkeypatch):
    monkeypatch.setenv("TEXTGAUGE_HOME", str(copy / "bert_config.json" / "home"))
    with pytest.raises(tg.StorageError, match="TEXTGAUGE_HOME"):
        scored(copy)


def test_cheap_arithmetic_runs_on_rembert():
    assert scored(REMBERT, precision="fp16")["bleurt"] == pytest.approx(expected(REMBERT)["score"], abs=0.2)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (TENSORS, lambda content: content[:-1000], "data-00000.*cut short"),
        (TENSORS, lambda content: content[:999] + b"\xff" + content[1000:], "does not match its checksum"),
        (TENSORS, None, "data-00000.*no such file"),
        (INDEX, lambda content: content[:-1], "variables.index.*cut short"),
        (INDEX, lambda content: content[:99] + b"\xff" + content[100:], "variables.index.*checksum"),
        (INDEX, lambda content: content[500:], "variables.index.*checksum"),
        (INDEX, lambda _: b"", "not the index of a TensorFlow"),
        ("bleurt_config.json", None, "bleurt_config.json.*no such file"),
        ("bleurt_config.json", lambda _: b"{}", "'bert_config_file' is missing"),
        ("bert_config.json", lambda _: (BERT / "bert_config.json").read_bytes(), "more than the 2 layers"),
        ("bert_config.json", lambda content: content.replace(b"112", b"64"), r"has the shape \(48, 112\)"),
        ("bert_config.json", lambda content: content.replace(b'layers": 3', b'layers": 4'), "no variable.*layer_3"),
        ("bert_config.json", lambda content: content.replace(b'heads": 3', b'heads": 5'), "5 heads"),
        ("bert_config.json", lambda content: content.replace(b'heads": 3', b'heads": 0'), "0 heads"),
        ("bert_config.json", lambda content: content.replace(b'layers": 3', b'layers": 3000000000'), "layer_3"),
        (INDEX, lambda content: content[:-48] + b"\xff" * 40 + content[-8:], "more than 64 bits"),
        ("sent_piece.model", lambda content: content[:1000], "sent_piece.model"),
        ("sent_piece.model", lambda _: b"", "sent_piece.model"),
    ],
)
def test_a_damaged_checkpoint_is_refused(copy, file, change, words, tmp_path):
    (copy / file).write_bytes(change((copy / file).read_bytes())) if change else (copy / file).unlink()
    for form in (copy, zipped(copy, tmp_path / "a.zip")):
        with pytest.raises(tg.ModelError, match=words if form == copy else "a.zip"):
            scored(form)


def test_a_cut_zip_or_port_is_refused(tmp_path):
    for path in (
        tmp_path / zipped(REMBERT, tmp_path / "a.zip"),
        write_port(REMBERT, tmp_path / "port") / "pytorch_model.bin",
    ):
        path.write_bytes(path.read_bytes()[:-5000])
        with pytest.raises(tg.ModelError, match=f"{path.name}.*cut short"):
            scored(path if path.suffix == ".zip" else path.parent)


def test_a_foreign_checkpoint_is_refused(copy, tmp_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    write_bundle(copy, {"conv/kernel": np.ones((3, 3))})
    for model, words in [
        (TINY, "not a BLEURT checkpoint"),
        (tmp_path / "other.zip", "0 files called bleurt_config.json"),
        (copy, "no variable bert/embeddings"),
        ("absent.zip", "There is no"),
    ]:
        with pytest.raises(tg.ModelError, match=words):
            scored(model)


def test_the_default_is_fetched_once(tmp_path, monkeypatch):
    asked = serve(monkeypatch, tmp_path / "hub", {"lucadiliello/BLEURT-20": write_port(REMBERT, tmp_path / "port")})
    assert signature(tg.score("a", "b", "bleurt")).startswith("bleurt:model=BLEURT-20,")
    asked.clear()
    assert_googles("bleurt-20", REMBERT)
    assert not asked


def test_a_failed_download_names_the_remedy_and_the_alternative(tmp_path, monkeypatch, command):
    serve(monkeypatch, tmp_path / "hub", {})
    refused = command("score", write_rows(tmp_path / "rows.jsonl", ["a"], ["b"]), "-m", "bleurt")
    assert refused.status == 2
    assert all(words in refused.err for words in ("HTTP 403", "bleurt-oss-21/BLEURT-20.zip", "the metric quality"))


def test_the_drop_in_scorer(tmp_path):
    rows = expected(BERT)
    with pytest.warns(tg.TextgaugeWarning, match="truncated|empty"):
        scores = BleurtScorer(BERT).score(
            references=rows["reference"], candidates=iter(rows["candidate"]), batch_size=2
        )
    assert {type(scores), *map(type, scores)} == {list, float}
    assert scores == pytest.approx(rows["score"], abs=5e-5)
    scorer = LengthBatchingBleurtScorer(checkpoint=str(BERT))
    assert scorer.score(references=[], candidates=[]) == []
    with pytest.raises(ValueError, match="1 items but references has 2"):
        scorer.score(references=["a", "b"], candidates=["a"])
    with pytest.raises(TypeError):
        scorer.score(["a"], ["b"])
    with pytest.raises(tg.ModelError):
        BleurtScorer(tmp_path)


@pytest.mark.parametrize(
    ("name", "published"), [("BLEURT-20", [1.015416, 0.998523]), ("bleurt-base-128", [1.029550, 1.044543])]
)
def test_released_weights_give_the_published_scores(name, published):
    """From the card of Hugging Face's `evaluate`, which runs Google's code."""
    texts = ["hello there", "general kenobi"]
    try:
        result = tg.score(texts, texts, tg.BLEURT(model=name))
    except DownloadError:
        pytest.skip(f"{name} cannot be downloaded")
    assert result["bleurt"] == pytest.approx(published, abs=1e-4)
