"""`facts:model=` with other people's checkpoints, against transformers on the inputs that their authors' code builds.

The real weights are large, so these are tiny models with random ones.
"""

import pytest
import torch
import transformers
from support import random_model, sentences, signature

import textgauge as tg

PASSAGES = ["The pump failed at 4 am on Tuesday. Nobody was hurt.", "Repairs will cost $40,000."]
SOURCE, CLAIMS = " ".join(PASSAGES), ["The pump broke down on Tuesday.", "No one was injured."]


def classifier(kind, labels):
    model = random_model(kind, transformers.AutoModelForSequenceClassification, num_labels=len(labels))
    model.config.id2label = dict(enumerate(labels))
    return model


@torch.no_grad()
def chances(model, inputs):
    return model(**inputs).logits[0].softmax(-1).numpy()


def test_an_nli_model_reads_each_claim_and_the_worst_counts(saved, tiny):
    model = classifier("bert", ["neutral", "ENTAILMENT", "contradiction"])
    expected = min(chances(model, tiny[1](SOURCE, claim, return_tensors="pt"))[1] for claim in CLAIMS)
    answer = f"Sure! **{CLAIMS[0]}** [1]\n\n- {CLAIMS[1]}"
    result = tg.score([answer, "I don't know."], sources=[SOURCE] * 2, metrics=tg.Facts(model=saved(model)))
    assert result["facts"] == pytest.approx([expected, 1], abs=1e-4)
    assert result["facts.answered"].tolist() == [1, 0]
    assert 0 < result["facts.covered"][0] < 1


def test_labels_without_names_need_the_number_of_entailment(saved):
    def score(name, labels, **settings):
        folder = saved(classifier("albert", labels), name)
        return tg.score(CLAIMS[0], SOURCE, tg.Facts(model=folder, **settings))["facts"][0]

    second = score("a", ["not_entailment", "entailment"])
    assert second == score("b", ["LABEL_0", "LABEL_1"], entailment=1) != score("c", ["entailment", "not_entailment"])
    with pytest.raises(tg.ModelError, match="entailment=N"):
        score("d", ["LABEL_0", "LABEL_1"])


def test_minicheck_reads_one_string_for_each_chunk_and_the_best_counts(saved, tiny):
    model, tokenizer = classifier("bert", ["0", "1"]), tiny[1]
    chunks = [" ".join([sentence] * 40) for sentence in ("The pump failed at 4 am on a Tuesday.", "a b c d e f g h i!")]
    assert [len(tokenizer.tokenize(chunk)) for chunk in chunks] == [400, 400]
    inputs = (tokenizer(tokenizer.sep_token.join([chunk, CLAIMS[0]]), return_tensors="pt") for chunk in chunks)
    expected = max(chances(model, one)[1] for one in inputs)
    for metric in (tg.Facts(model=saved(model, "MiniCheck-Tiny")), tg.Facts(model=saved(model), layout="minicheck")):
        result = tg.score(CLAIMS[0], sources=" ".join(chunks), metrics=metric)
        assert result["facts"][0] == pytest.approx(expected, abs=1e-4)
        assert "layout=minicheck" in signature(result)


@pytest.mark.parametrize("kind", ["modernbert", "bert"])
def test_lettucedetect_reads_its_prompt_and_the_worst_token_counts(saved, tiny, kind):
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 0)
    model, tokenizer = random_model(kind, transformers.AutoModelForTokenClassification, **ids), tiny[1]
    listed, answer = f"passage 1: {PASSAGES[0]}\npassage 2: {PASSAGES[1]}", " ".join(CLAIMS)
    prompts = [
        f"Summarize the following text:\n{listed}\noutput:",
        "Briefly answer the following question:\nWhat happened?\nBear in mind that your response should be strictly "
        f"based on the following 2 passages:\n{listed}\nIn case the passages do not contain the necessary information "
        'to answer the question, please reply with: "Unable to answer based on given passages."\noutput:',
    ]
    inputs = [tokenizer(p, answer, return_tensors="pt", return_token_type_ids=kind == "bert") for p in prompts]
    expected = [chances(model, one)[-len(tokenizer.tokenize(answer)) - 1 : -1, 0].min() for one in inputs]
    sources = [PASSAGES, PASSAGES, ". ".join(sentences(200))]
    metric = tg.Facts(model=saved(model))
    result = tg.score([answer] * 3, sources=sources, questions=[None, "What happened?", None], metrics=metric)
    assert result["facts"][:2] == pytest.approx(expected, rel=1e-3)
    assert 0 < result["facts"][2] < 1
    assert not any(result.notes)
