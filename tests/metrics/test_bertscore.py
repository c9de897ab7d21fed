"""BERTScore's rules, on a small real model."""

import math
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY, plain_score, plain_states, scored, sentences, signature, table

import textgauge as tg
from textgauge.models.loading.hub import locate


@pytest.fixture(scope="module")
def vectors(tiny):
    model, tokenizer = tiny
    return lambda text: plain_states(model, tokenizer(text).input_ids, 1)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(max_size=40), st.text(max_size=40)), min_size=1, max_size=5))
def test_a_pair_scores_the_same_alone_and_in_company(pairs):
    candidates, references = zip(*pairs, strict=True)
    company = table(scored([*candidates, "word " * 400], [*references, "other " * 700]))[:, :-1]
    alone = np.hstack([table(scored(*pair)) for pair in pairs])
    np.testing.assert_allclose(company, alone, rtol=0, atol=1e-6)
    assert (np.abs(alone) <= 1).all()


def test_each_row_scores_its_own_pair_across_many_chunks(vectors):
    candidates, references = sentences(900, 1), sentences(900, 2)
    found = table(scored(candidates, references)).T
    for i in range(0, 900, 37):
        assert found[i] == pytest.approx(plain_score(vectors(candidates[i]), vectors(references[i])), abs=1e-5)


def test_an_empty_candidate_scores_0_and_a_missing_reference_is_unscored():
    with pytest.warns(tg.TextgaugeWarning) as warned:
        result = scored(["", None, " \n", "Rain.", "Rain.", "Rain."], ["It rained."] * 3 + ["", None, "Rain."])
    np.testing.assert_array_equal(result["bertscore.f1"], [0, 0, 0, 0, np.nan, 1])
    assert result.notes[:3] == [("empty candidate",)] * 3
    assert "reference is empty" in result.notes[3][0]
    summary = result.summary["scores"]["bertscore.f1"]
    assert (summary["value"], summary["unscored"]) == (pytest.approx(1 / 5), 1)
    assert [str(w.message) for w in warned] == result.summary["warnings"]
    assert result.summary["warnings"][0] == "empty candidate (3 rows: ids 1, 2, 3)"
    assert len(warned) == 3


def test_an_empty_candidate_is_rescaled_like_any_other():
    result = scored([""], ["It rained."], "distilbert-base-uncased", rescale=True, lang="en")
    assert result["bertscore.f1"][0] == pytest.approx(-0.66620487 / (1 - 0.66620487))


def test_long_text_is_read_to_its_end_unless_it_is_cut_with_a_note():
    pair = ["word " * 600 + "approved"], ["word " * 600 + "rejected"]
    whole, cut = scored(*pair), scored(*pair, long="truncate")
    assert whole["bertscore.f1"][0] < 0.9999
    assert whole.notes == [()]
    assert cut["bertscore.f1"][0] == 1
    assert len(cut.notes[0]) == 2
    assert all("cut at the model's limit of 512 tokens" in note for note in cut.notes[0])


def test_each_token_of_a_long_text_comes_from_the_window_that_it_is_central_in(tiny, vectors):
    model, tokenizer = tiny
    text, reference = " ".join(sentences(45)), "The pump tripped at night."
    first, *ids, last = tokenizer(text, verbose=False).input_ids
    assert 510 < len(ids) <= 384 + 510
    opening, closing = (plain_states(model, [first, *part, last], 1) for part in (ids[:510], ids[384:]))
    expected = plain_score(np.vstack([opening[: 1 + 447], closing[1 + 63 :]]), vectors(reference))
    assert table(scored(text, reference))[:, 0] == pytest.approx(expected, abs=1e-5)


def test_each_part_takes_its_own_best_reference():
    candidate, references = "A dog runs on the beach.", ["A dog runs.", "A brown dog runs on the sandy beach, barking."]
    apart = table(scored([candidate] * 2, references))
    assert apart[0].argmax() != apart[1].argmax()
    uneven = scored([candidate, "Yes."], [references, "No."])
    assert table(uneven)[:, 0] == pytest.approx(apart.max(axis=1), abs=1e-6)


def test_idf_can_come_from_another_corpus(tmp_path, vectors):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("the cat\n\nthe dog\nthe the bird\n", encoding="utf-8-sig")
    common, once, never = 0.0, math.log(4 / 2), math.log(4)
    expected = plain_score(vectors("the cat ran"), vectors("the dog"), ([common, once, never], [common, once]))
    result = scored("the cat ran", "the dog", idf_corpus=corpus)
    assert table(result)[:, 0] == pytest.approx(expected, abs=1e-5)
    assert result.notes == [()]


def test_idf_from_one_pair_falls_back_to_equal_weights_with_a_note():
    plain, weighted = (scored("the cat ran", "the dog", idf=idf) for idf in (False, True))
    assert weighted["bertscore.recall"] == pytest.approx(plain["bertscore.recall"])
    assert "equal weights" in weighted.notes[0][0]


def test_the_source_can_stand_in_for_the_reference():
    result = tg.score("It rained.", None, f"bertscore:model={TINY},against=source", sources="Rain fell all day.")
    assert table(result) == pytest.approx(table(scored("It rained.", "Rain fell all day.")))


def test_rescaling_without_a_baseline_fails_and_says_how_to_supply_one(tmp_path):
    with pytest.raises(tg.SettingsError, match=r"No baseline.*baseline=FILE"):
        scored("a", "b", rescale=True)
    path = tmp_path / "baseline.tsv"
    for content in ("LAYER,P,R,F\n0,0,0,0\n1,0.2,0.4,0.5\n", "\ufeffLAYER;P;R;F\r\n\r\n1;0,2;0,4;0,5\r\n"):
        path.write_text(content, encoding="utf-8")
        low = np.array([[0.2], [0.4], [0.5]])
        assert table(scored("a", "b", baseline=path)) == pytest.approx((table(scored("a", "b")) - low) / (1 - low))
    path.write_text("LAYER,P,R,F\n1,0.2,high,0.5\n", encoding="utf-8")
    with pytest.raises(tg.SettingsError, match=r"baseline\.tsv, line 2"):
        scored("a", "b", baseline=path)


def test_short_name_full_name_and_local_copy_are_one_model(tmp_path):
    from transformers import AutoModel, AutoTokenizer

    for loader in (AutoModel, AutoTokenizer):
        loader.from_pretrained(locate("distilbert-base-uncased")).save_pretrained(tmp_path / "copy")
    names = ("distilbert-base-uncased", "distilbert/distilbert-base-uncased", tmp_path / "copy")
    results = [scored("Tea is hot", "Vans need fuel", name, rescale=True) for name in names]
    assert len({signature(result) for result in results}) == 1
    assert "layer=5,lang=en" in signature(results[0])
    assert len({result["bertscore.f1"][0] for result in results}) == 1


def test_a_model_that_was_trained_further_is_not_taken_for_its_base(tiny, saved):
    import copy

    model = copy.deepcopy(tiny[0])
    with torch.no_grad():
        model.encoder.layer[0].output.dense.weight[3, 3] += 0.01
    folder = saved(model, "bert_uncased_L-2_H-128_A-2")
    with pytest.raises(tg.SettingsError, match="Add layer=N, from 0 to 2"):
        scored("a", "b", folder)
    weights = [signature(scored("a", "b", name, layer=1)).split("weights=")[1][:16] for name in (folder, TINY)]
    assert weights[0] != weights[1]


def test_a_folder_named_after_a_published_model_finds_its_layer(saved):
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=16, num_hidden_layers=4, num_attention_heads=2, intermediate_size=32)
    assert "layer=3" in signature(scored("a", "b", saved(BertModel(config), "bert_uncased_L-4_H-128_A-2")))


def test_a_signature_rebuilds_the_metric_and_refuses_other_weights(tmp_path):
    corpus = tmp_path / "a, b.txt"
    corpus.write_text("one\ntwo\n")
    first = scored(sentences(3), sentences(3, 1), layer=2, idf_corpus=corpus, long="truncate")
    again = tg.score(sentences(3), sentences(3, 1), signature(first))
    assert again.summary == first.summary
    with pytest.raises(tg.SettingsError, match="has weights="):
        tg.score("a", "b", signature(first).replace("weights=", "weights=0"))
    with pytest.warns(tg.TextgaugeWarning, match="precision=bf16"):
        tg.score("a", "b", signature(first).replace("fp32", "bf16"))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("vocab.txt", "[unused5]", "ibuprofen"),
        ("config.json", '"gelu"', '"relu"'),
        ("config.json", '"gelu"', '"silu"'),
        ("tokenizer_config.json", "{}", '{"do_lower_case": false}'),
    ],
)
def test_a_changed_tokenizer_or_architecture_changes_the_signature(tmp_path, name, old, new):
    path = shutil.copytree(locate(TINY), tmp_path / "copy") / name
    (path.parent / "tokenizer_config.json").write_text("{}")
    assert signature(scored("a", "b", path.parent)) == signature(scored("a", "b"))
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert signature(scored("a", "b", path.parent)) != signature(scored("a", "b"))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bertscor", "Did you mean 'bertscore'"),
        ("bertscore:modle=x", "Did you mean 'model'"),
        ("bertscore:idf=perhaps", r"idf=<true\|false>"),
        ("bertscore:long=skip", r"window\|truncate"),
        ("bertscore:layer=1.5", "integer"),
        ("bertscore:idf", "key=value"),
        ("bertscore:idf=true,idf=false", "twice"),
        ("bertscore:lang=english", "not a language code"),
        (f"bertscore:model={TINY},layer=3", "from 0 to 2"),
        (f"bertscore:model={TINY},layer=-1", "from 0 to 2"),
    ],
)
def test_a_bad_setting_is_refused_with_its_remedy(spec, message):
    with pytest.raises(tg.SettingsError, match=message):
        tg.score("a", "b", spec)


def test_languages_have_their_default_models():
    from textgauge.metrics.bertscore.defaults import default_model, language

    found = [default_model(language(tag)) for tag in ("EN_us", "zh-CN", "en-sci", "de")]
    assert found == [
        "roberta-large",
        "bert-base-chinese",
        "allenai/scibert_scivocab_uncased",
        "bert-base-multilingual-cased",
    ]


def test_a_text_is_encoded_once_however_far_apart_its_rows_are(encoded):
    references = sentences(700, 1, (12, 25))
    candidates = sentences(2100, 2, (12, 25))
    result = scored(candidates, references * 3)
    assert len(encoded) == len(set(encoded)) == 2800
    np.testing.assert_allclose(table(result)[:, -5:], table(scored(candidates[-5:], references[-5:])), atol=1e-6)


@pytest.mark.parametrize("budget", [0, 1_000_000])
def test_scores_do_not_depend_on_how_many_recurring_texts_are_kept(monkeypatch, budget):
    candidates, references = sentences(1400, 2), sentences(700, 1) * 2
    expected = table(scored(candidates, references))
    monkeypatch.setattr("textgauge.models.encoder.recurring.MOST_BYTES", budget)
    np.testing.assert_allclose(table(scored(candidates, references)), expected, atol=1e-6)
