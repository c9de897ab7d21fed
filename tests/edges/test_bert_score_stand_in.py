"""`textgauge.compat.bert_score` and `textgauge bert-score`, against what bert_score itself returned."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from support import DATA, GOLDENS, PARTS, SHORT_PAIRS, TINY

import textgauge as tg
from textgauge.compat import bert_score
from textgauge.models.encoder.bert import Bert

CALLS = json.loads((DATA / "bert-score-calls.json").read_text(encoding="utf-8"))
CANDS, REFS = map(list, zip(*SHORT_PAIRS[1:7], strict=True))
MODEL = "distilroberta-base"
RESCALED = {"lang": "en", "rescale_with_baseline": True}
ARGUMENTS = {
    "all_layers": {"all_layers": True},
    "all_layers_rescaled": {"all_layers": True, **RESCALED},
    "layer_2_rescaled": {"num_layers": 2, **RESCALED},
    "fast_tokenizer": {"use_fast_tokenizer": True},
    "idf_dict": {"idf": defaultdict(lambda: 0.5, {5: 2.0, 4: 0.0, 0: 0.0, 2: 0.0})},
}


def golden(**wanted):
    case = next(c for c in GOLDENS["cases"] if (wanted | {"model": "distilbert-base-uncased"}).items() <= c.items())
    return [case[part] for part in PARTS]


def assert_tensors(found, expected):
    assert isinstance(found, tuple)
    torch.testing.assert_close(torch.stack(found), torch.tensor(expected), rtol=0, atol=2e-5)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_score_returns_the_same_tensors(name):
    assert_tensors(bert_score.score(CANDS, REFS, model_type=MODEL, **ARGUMENTS[name]), CALLS[name])


def test_it_truncates_with_a_warning_and_takes_idf_from_the_references():
    cands, refs = zip(*((row["candidate"], row["references"]) for row in GOLDENS["pairs"]), strict=True)
    with pytest.warns(UserWarning, match="truncated"):
        found, name = bert_score.score(cands, refs, "distilbert-base-uncased", idf=True, return_hash=True)
    assert_tensors(found, golden(idf=True))
    assert name == f"distilbert-base-uncased_L5_idf_version=0.3.12(textgauge={tg.__version__})"


def test_the_scorer_keeps_its_idf_and_shows_its_settings():
    scorer = bert_score.BERTScorer(MODEL, idf=True, lang="en")
    with pytest.raises(ValueError, match="compute_idf"):
        scorer.score(CANDS, REFS)
    scorer.compute_idf([reference for _, reference in SHORT_PAIRS])
    assert_tensors(scorer.score(CANDS, REFS), CALLS["idf_sents"])
    assert (scorer.model_type, scorer.num_layers, scorer.lang, scorer.idf) == (MODEL, 5, "en", True)
    assert scorer.baseline_vals.tolist() == pytest.approx([0.84732, 0.84759504, 0.8473319])
    assert bert_score.BERTScorer(MODEL, all_layers=True, **RESCALED).baseline_vals.shape == (7, 1, 3)
    assert bert_score.BERTScorer(MODEL, **RESCALED).hash.endswith(")-rescaled")


def test_a_batch_size_given_at_construction_takes_effect(monkeypatch):
    sizes, original = [], Bert.__call__
    monkeypatch.setattr(
        Bert, "__call__", lambda self, batch, *more: sizes.append(len(batch)) or original(self, batch, *more)
    )
    bert_score.BERTScorer(TINY, batch_size=1).score(CANDS, REFS)
    assert set(sizes) == {1}


def test_raw_scores_are_never_labelled_rescaled():
    with pytest.raises(ValueError, match="No baseline"):
        bert_score.score(CANDS, REFS, TINY, **RESCALED)


def test_the_plot_shows_the_matrix_without_special_tokens(tmp_path):
    from matplotlib import pyplot

    bert_score.plot_example("a $cat$ sat", "the cat", TINY, fname=tmp_path / "plot.png")
    axes = pyplot.gcf().axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "$", "cat", "$", "sat"]
    recall = bert_score.score(["a $cat$ sat"], ["the cat"], TINY)[1].item()
    assert axes.images[0].get_array().max(axis=0).mean() == pytest.approx(recall, abs=1e-5)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    pyplot.close("all")


def test_the_command_prints_the_old_format(command):
    rows = GOLDENS["multi"]
    Path("c.txt").write_text("".join(row["candidate"] + "\n" for row in rows))
    for n in range(3):
        Path(f"r{n}.txt").write_text("".join((row["references"] * 3)[n] + "\n" for row in rows))
    status, out, _ = command(
        "bert-score", "-r", "r0.txt", "r1.txt", "r2.txt", "-c", "c.txt", "-m", "distilbert-base-uncased", "-s"
    )
    first, *segments = out.splitlines()
    means = re.fullmatch(
        r"distilbert-base-uncased_L5_no-idf_version=\S+ P: (0\.\d{6}) R: (0\.\d{6}) F1: (0\.\d{6})", first
    )
    expected = np.array(golden(rows="multi"))
    assert not status
    np.testing.assert_allclose(np.array(means.groups(), dtype=float), expected.mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(np.array([line.split("\t") for line in segments], dtype=float), expected.T, atol=1e-5)


def test_the_command_takes_a_name_for_text_only_when_told_to(command):
    words = ["bert-score", "-c", "hpy.txt", "-r", "hpy.txt", "-m", TINY]
    refused = command(*words)
    assert (refused.status, "hpy.txt" in refused.err) == (2, True)
    assert command(*words, "--literal").out.endswith("F1: 1.000000\n")
