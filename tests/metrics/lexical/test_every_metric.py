"""The promises that hold for all the lexical metrics."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textgauge as tg
from textgauge.metrics.registry import parse_metric

KINDS = ["bleu", "chrf", "ter", "rouge", "meteor", "cider", "wer", "cer", "exact", "token_f1", "contains"]
TEXTS = st.text(max_size=12) | st.text("ab .\n雨", max_size=12)


@settings(max_examples=25)
@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, min_size=1, max_size=3)), min_size=1, max_size=3))
def test_any_row_is_in_range_and_scores_the_same_alone(rows):
    together, alone = tg.score(*zip(*rows, strict=True), KINDS), tg.score(*zip(rows[-1]), KINDS)
    for metric in map(parse_metric, KINDS):
        for name, defined in zip(metric.score_names, metric.scores, strict=True):
            values = [*together[name], together.summary["scores"][name]["value"]]
            assert all(defined.low <= value <= (defined.high or np.inf) for value in values)
            assert name == "cider" or together[name][-1] == alone[name][0]


def test_a_row_without_references_is_unscored_and_changes_nothing(corpus):
    candidates, references = corpus
    whole, gapped = tg.score(*corpus, KINDS), tg.score(["lost", *candidates], [None, *references], KINDS)
    for name, found in gapped.summary["scores"].items():
        assert np.isnan(gapped[name][0])
        assert (found["value"], found["unscored"]) == (whole.summary["scores"][name]["value"], 1)


def test_signatures_rebuild_the_metrics_and_reopen_a_run(corpus, tmp_path):
    specs = [*KINDS, "bleu:order=2,name=bleu2", "chrf:word_order=2,name=chrfpp"]
    first = tg.score(*corpus, specs, out=tmp_path / "run", lang="zh")
    assert tg.load_run(tmp_path / "run").summary["scores"] == first.summary["scores"]
    for name, found in first.summary["scores"].items():
        again = tg.score(*corpus, found["signature"]).summary["scores"]
        assert found in again.values(), name


def test_the_source_can_stand_for_the_reference(corpus):
    candidates, texts = corpus[0], [some[0] for some in corpus[1]]
    expected = tg.score(candidates, texts, KINDS)
    found = tg.score(candidates, sources=texts, metrics=[f"{kind}:against=source" for kind in KINDS])
    assert all(found[name].tolist() == expected[name].tolist() for name in expected.summary["scores"])


@pytest.mark.parametrize(
    "spec", ["bleu:tokenize=13a", "chrf:word_order=2", "ter:raw=true", "meteor:tokenize=none", "wer:raw=true"]
)
def test_a_tokeniser_that_does_not_suit_the_script_is_named(score, spec):
    assert "does not suit" in score(spec, ["今天下午下雨了"], ["今天下午下雪了"])[2]
    suited = ["今天 下午 下雨 了", "It rained in 北京市朝阳区 today", "Сегодня идёт дождь"]
    assert "does not suit" not in score(spec, suited, suited)[2]


def test_neither_torch_nor_a_peer_is_imported():
    code = f"import sys, textgauge as tg; tg.score('a b', 'a c', {KINDS}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "sacrebleu" in modules
    assert not {"torch", "transformers", "nltk", "jiwer", "rouge_score"} & set(modules)
