import json

import pytest
from pycocoevalcap.cider.cider import Cider

import textgauge as tg
from textgauge.core.errors import InputError, SettingsError
from textgauge.metrics.lexical import cider as cider_module


def test_rows_match_pycocoevalcap(score, corpus, monkeypatch):
    monkeypatch.setattr(cider_module, "_KEYS_MERGED_AT_ONCE", 300)
    candidates, references = [*corpus[0], "", "the"], [*corpus[1], ["the"], ["the", "the bridge"]]
    mean, rows = Cider().compute_score(dict(enumerate(references)), {i: [text] for i, text in enumerate(candidates)})
    found = score("cider:tokenize=none,lowercase=false", candidates, references)
    assert found[:2] == (pytest.approx(mean), pytest.approx(rows, abs=1e-12))


def test_the_weights_are_in_the_signature_whatever_the_order_of_rows(corpus):
    candidates, references = corpus
    signature = tg.score(candidates, references, "cider").summary["scores"]["cider"]["signature"]
    tg.score(candidates[::-1], references[::-1], signature)
    with pytest.raises(SettingsError, match="idf_hash"):
        tg.score(candidates[1:], references[1:], signature)


def test_several_systems_do_not_change_the_weights(command, tmp_path, score, corpus):
    candidates, references = corpus[0], [some[0] for some in corpus[1]]
    for name, lines in {"a.txt": candidates, "b.txt": candidates[::-1], "ref.txt": references}.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    done = command("score", "-c", "a.txt", "-c", "b.txt", "-r", "ref.txt", "-m", "cider", "--format", "jsonl")
    found = [json.loads(line)["cider"] for line in done.out.splitlines()]
    assert found[::2] == pytest.approx(score("cider", candidates, references)[1])


@pytest.mark.parametrize("rows", [1, 3])
def test_one_set_of_references_gets_equal_weights_and_a_warning(score, rows):
    value, _, warnings = score("cider", ["a dog runs home"] * rows, ["a dog runs home"] * rows)
    assert value == pytest.approx(10)
    assert "equal weights" in warnings


def test_weights_from_a_separate_corpus(score, corpus, tmp_path):
    candidates, references = corpus[0], [some[0] for some in corpus[1]]
    path = tmp_path / "idf.txt"
    path.write_text("\r\n".join(references), encoding="utf-8-sig")
    alone = score(tg.CIDEr(idf_corpus=path), candidates[:1], references[:1])[0]
    assert alone == score("cider", candidates, references)[1][0]
    path.write_text("\n")
    with pytest.raises(InputError, match="holds no text"):
        score(tg.CIDEr(idf_corpus=path), ["a"], ["a"])


def test_raw_captions_are_tokenised(score):
    texts = ["A dog runs home.", "Two cats sleep."], ["a dog runs home", "a bird sings"]
    assert "leave out tokenize=none" in score("cider:tokenize=none", *texts)[2]
    assert score("cider", *texts)[1] == pytest.approx([10, 0])
