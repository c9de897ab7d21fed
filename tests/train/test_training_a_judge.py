import json
import random
import resource
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from fake_hub import serve
from safetensors.torch import load_file
from support import DATA, TINY, signature

import textgauge as tg
from textgauge.core.runtime import Runtime
from textgauge.jobs.train.judge import _groups
from textgauge.jobs.train.labelled_rows import split
from textgauge.jobs.train.learner import Learner
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.synthetic.answers import JudgeCase, Synthesiser
from textgauge.metrics.judge.layout import lay_out
from textgauge.metrics.judge.marks import mark_answer
from textgauge.metrics.text.characters import squad_normalised
from textgauge.models.loading.pool import get_model
from textgauge.models.loading.tokenizer import split_types
from textgauge.rows import read_file

pytestmark = pytest.mark.usefixtures("peers_left_out")
TRAIN = ("train", "rows.jsonl", "--task", "judge", "--base", TINY)


def write(folder, rows):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def sums(count):
    return [{"question": f"What is {n} plus 7?", "reference": str(n + 7)} for n in range(20, 20 + count)]


def answered(count):
    """Here an answer is right only if it is polite as well, which `contains` cannot know."""
    chance, rows = random.Random(0), []
    for row in sums(count):
        for opening in ("Gladly:", "Whatever."):
            right = chance.random() < 0.8
            answer = row["reference"] if right else "5"
            rows.append(
                row | {"candidate": f"{opening} {answer}", "label": "yes" if right and "Glad" in opening else "no"}
            )
    return rows


def test_it_learns_from_labels_and_equals_transformers_with_the_changes_merged(command, tmp_path):
    write(tmp_path, answered(120))
    done = command(*TRAIN, "--out", "model", "--synthetic", 0, "--epochs", 12, "--format", "json")
    figures = json.loads(done.out)["held_out"]["figures"]
    assert figures["trained"] >= 0.95 > 0.8 > figures["contains"]
    assert sorted(path.name for path in (tmp_path / "model").glob("[!.]*")) == [
        "changes.safetensors",
        "textgauge-model.json",
    ]

    tensors = {name: t.float() for name, t in load_file(tmp_path / "model/changes.safetensors").items()}
    plain = transformers.AutoModel.from_pretrained(get_model(TINY).folder).eval().requires_grad_(False)
    plain.embeddings.token_type_embeddings = torch.nn.Embedding.from_pretrained(tensors["types"])
    layers = [
        part.dense
        for layer in plain.encoder.layer
        for part in (layer.attention.output, layer.intermediate, layer.output)
    ]
    for i, layer in enumerate(layers):
        layer.weight += tensors[f"{i}.up"] @ tensors[f"{i}.down"]
    (one,) = lay_out(get_model(TINY).tokenizer, [mark_answer("What is 1 plus 7?", "Well, 8 or 9", "8", 2)], 2)
    ids, types = (torch.from_numpy(part)[None] for part in split_types(one.ids))
    x, signals = plain(ids, token_type_ids=types)[0][0, 0], torch.tensor(one.signals)
    hidden = torch.tanh(tensors["head.hidden.weight"] @ torch.cat([x, signals]) + tensors["head.hidden.bias"])
    logit = tensors["head.out.weight"] @ torch.cat([hidden, signals]) + tensors["head.out.bias"]
    found = tg.score("Well, 8 or 9", "8", "judge:model=model", questions="What is 1 plus 7?")["judge"][0]
    assert np.log(found / (1 - found)) == pytest.approx(logit.item(), abs=1e-4)


def test_it_needs_only_questions_and_references_and_resumes_to_the_same_weights(command, tmp_path, monkeypatch):
    write(tmp_path, sums(30))
    whole = command(*TRAIN, "--out", "whole")
    assert "synthetic answers" in whole.out
    assert "-m judge:model=whole" in whole.out

    monkeypatch.setattr("textgauge.jobs.train.loop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    steps, original = iter(range(99)), Learner.find_gradients

    def interrupted(*arguments):
        if next(steps) == 10:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(Learner, "find_gradients", interrupted)
    assert command(*TRAIN, "--out", "stopped").status == 130
    with pytest.raises(tg.ModelError, match="has not finished"):
        tg.score("1", "1", "judge:model=stopped")
    assert "other data or settings" in command(*TRAIN, "--out", "stopped", "--seed", 1).err
    content = bytearray((shutil.copytree("stopped", tmp_path / "spoilt") / "checkpoint.pt").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 999] = b"\x7f" * 999
    (tmp_path / "spoilt/checkpoint.pt").write_bytes(content)
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "find_gradients", Mock(side_effect=KeyboardInterrupt))
        assert "is damaged, so training starts again" in command(*TRAIN, "--out", "spoilt").err
    assert "Resuming after step 10" in command(*TRAIN, "--out", "stopped").err
    assert signature(tg.score("1", "1", "judge:model=whole")).replace("whole", "stopped") == signature(
        tg.score("1", "1", "judge:model=stopped")
    )


def test_labels_that_ask_for_more_than_the_answer_turn_the_rules_off(command, tmp_path):
    write(tmp_path, [row | {"candidate": row["candidate"].replace(".", ":")} for row in answered(20)])
    assert "without the rules" in command(*TRAIN, "--out", "model", "--epochs", 1).err
    result = tg.score("27", "27", "judge:model=model")
    assert "rules=false" in signature(result)
    assert 0 < result["judge"][0] < 1


def test_it_adapts_the_built_in_judge_by_default(command, tmp_path, monkeypatch):
    monkeypatch.setattr("textgauge.jobs.train.judge.DEFAULT_JUDGE", DATA / "judge-v1")
    write(tmp_path, answered(20))
    manifest = json.loads(command(*TRAIN[:4], "--out", "model", "--epochs", 1, "--format", "json").out)
    assert (manifest["base"]["name"], len(manifest["errors"])) == (TINY, 2)
    assert None not in manifest["errors"]


def test_a_local_copy_of_a_well_known_base_needs_no_hub(command, tmp_path, monkeypatch):
    base = shutil.copytree(get_model(TINY).folder, tmp_path / "base")
    asked = serve(monkeypatch, tmp_path / "hub", {})
    write(tmp_path, answered(20))
    done = command(*TRAIN[:4], "--base", "base", "--out", "model", "--epochs", 1, "--format", "json")
    assert (done.status, asked) == (0, []), done.err
    assert json.loads(done.out)["base"]["name"] == base.resolve().as_posix()


def test_a_full_disk_is_named(command, tmp_path):
    write(tmp_path, answered(20))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        done = command(*TRAIN, "--out", "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, "Cannot write the model folder" in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("rows", "flags", "cause"),
    [
        (sums(5), (), "5 distinct questions"),
        ([row | {"label": 3} for row in answered(20)], (), "the label 3 is not yes or no"),
        ([row | {"label": "maybe"} for row in answered(20)], (), "row 1"),
        (answered(20), ("--human", "verdict"), "no column 'verdict'"),
        (answered(20), ("--out", "."), "is not a textgauge model folder"),
    ],
)
def test_bad_input_is_refused(command, tmp_path, rows, flags, cause):
    write(tmp_path, rows)
    done = command(*TRAIN, "--out", "model", *flags)
    assert (done.status, cause in done.err) == (2, True), done.err


def test_the_split_keeps_groups_whole_whatever_their_order():
    groups = [(str(n), [n] * 3) for n in range(300)]
    parts = split(groups, 0, "rows", "questions")
    assert parts == split(groups[::-1], 0, "rows", "questions") != split(groups, 1, "rows", "questions")
    assert sorted(group for part in parts for group in part) == [rows for _, rows in groups]
    assert [len(part) for part in parts] == [200, 50, 50]


def test_synthetic_answers_cannot_be_told_apart_by_containing_the_reference():
    groups = [[JudgeCase(row["question"], "", (row["reference"],), None)] for row in sums(100)]
    cases = list(Synthesiser(groups, 0).cases(6))
    assert 0.35 < np.mean([case.label for case in cases]) < 0.55
    assert (
        np.mean(
            [(squad_normalised(case.references[0]) in squad_normalised(case.candidate)) == case.label for case in cases]
        )
        < 0.75
    )


def test_a_model_of_format_1_opens_and_damage_is_named(tmp_path):
    folder = shutil.copytree(DATA / "judge-v1", tmp_path / "model")
    assert tg.score("It is 8.", "8", tg.Judge(model=folder))["judge"][0] == pytest.approx(0.0305127, abs=1e-5)
    with pytest.raises(tg.ModelError, match='task="judge"'):
        tg.score("a", "b", tg.Quality(model=folder))
    tg.unload_models()
    (folder / "changes.safetensors").write_bytes(b"cut")
    with pytest.raises(tg.ModelError, match="not the file that training wrote"):
        tg.score("a", "b", tg.Judge(model=folder))


def test_a_cluster_never_parts_a_question_and_yes_or_no_is_enough(tmp_path):
    rows = [
        {"question": f"Is {n} even?", "reference": ["yes", "no"][n % 2], "batch": b}
        for n, b in [(1, 1), (1, 2), (2, 2), (3, 3), (4, 4)]
    ]
    write(tmp_path, rows)
    groups = _groups(
        read_file(tmp_path / "rows.jsonl", unanswered=True),
        TrainingSettings(out=tmp_path, runtime=Runtime(), cluster="batch"),
    )
    assert [len(cases) for _, cases in groups] == [3, 1, 1]
    assert {case.label for case in Synthesiser([cases for _, cases in groups], 0).cases(9)} == {0, 1}
