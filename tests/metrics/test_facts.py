"""The built-in fact checker, on model-written rows that it was not trained on."""

import csv
import json
from contextlib import closing

import numpy as np
import pytest
from support import DATA, sentences, signature

import textgauge as tg
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime

SOURCE = (
    "The pump failed at 4 am on Tuesday. Staff shut the main valve within ten minutes. Nobody was hurt. "
    "Repairs will cost $40,000 and take three weeks."
)
TRUE = "The pump broke down on Tuesday. No one was injured. Fixing it will take three weeks."


def against_source(candidates, source=SOURCE, **more):
    return tg.score(candidates, sources=[source] * len(candidates), metrics="facts", **more)


def test_chat_answers_are_told_apart():
    rows = [json.loads(line) for line in (DATA / "fact-cases.jsonl").read_text(encoding="utf-8").splitlines()]
    candidates, sources, questions = ([row.get(key) for row in rows] for key in ("candidate", "source", "question"))
    passed = tg.score(candidates, sources=sources, questions=questions, metrics="facts")["facts"] >= 0.5
    assert np.mean(passed == [row["expect"] for row in rows]) >= 0.95


def test_a_paraphrase_outscores_a_near_copy_with_one_error():
    with (DATA / "fact-probes.tsv").open(encoding="utf-8") as file:
        probes = list(csv.DictReader(file, delimiter="\t"))
    candidates = [probe[side] for probe in probes for side in ("paraphrase", "near copy")]
    result = tg.score(candidates, [probe["reference"] for probe in probes for _ in range(2)], "facts")
    paraphrases, copies = result["facts"].reshape(-1, 2).T
    assert np.mean(paraphrases > copies) >= 0.9
    assert np.mean(paraphrases > 0.5) >= 0.85
    assert copies.max() < 0.5


def test_one_false_claim_fails_it_and_an_omission_only_against_a_reference():
    result = against_source([TRUE, f"{TRUE} An operator had been drinking.", "Nobody was hurt.", "", SOURCE])
    true, false, short, empty, copy = result["facts"]
    assert min(true, short) > 0.7 > 0.2 > false
    assert (empty, copy) == (0, 1)
    assert result["facts.covered"][2] == pytest.approx(1 / 4, abs=0.15)
    assert tg.score("Nobody was hurt.", SOURCE, "facts")["facts"][0] == pytest.approx(0.5, abs=0.1)
    assert tg.score(TRUE, sources=SOURCE, metrics=signature(result))["facts"][0] == pytest.approx(true, abs=1e-6)


def right_and_wrong_cost(filler):
    source = " ".join(f"{text.rstrip('.').capitalize()}." for text in sentences(filler)) + f" {SOURCE}"
    return against_source(["Repairs will cost $40,000.", "Repairs will cost $90,000."], source)["facts"]


@pytest.mark.parametrize("filler", [20, 3000])
def test_a_long_source_is_read_whole_at_no_more_cost(encoded, filler):
    right, wrong = right_and_wrong_cost(filler)
    assert right > 0.8 > 0.2 > wrong
    assert len(encoded) == 2


@pytest.mark.parametrize(
    "filler",
    [20, pytest.param(3000, marks=pytest.mark.xfail(strict=True, reason="Among filler the model gives it 0.101."))],
)
def test_a_wrong_amount_is_under_a_tenth_however_long_the_source(filler):
    assert right_and_wrong_cost(filler)[1] < 0.1


def test_style_and_small_talk_do_not_move_a_score():
    styled = "Great question!\n\n- " + TRUE.replace("Tuesday", "**Tuesday** [1]").replace(". ", ".\n- ")
    plain, *others = against_source([TRUE, styled, f"Glad you brought this up with me today! {TRUE}"])["facts"]
    assert others == pytest.approx([plain, plain], abs=1e-6)


def test_the_question_decides_which_fact_answers_it():
    source = "On the web, a file may be up to 5 GB. The desktop app takes files of up to 50 GB."
    questions = [f"How large a file can I upload {where}?" for where in ("in the desktop app", "on the web")]
    right, wrong = against_source(["The maximum file size is 50 GB."] * 2, source, questions=questions)["facts"]
    assert right > 0.5 > wrong


def test_a_refusal_is_neither_a_hallucination_nor_an_answer():
    replies = ["I don't know.", "Regrettably, nothing in these notes speaks to parking.", "Nobody was hurt."]
    result = against_source(replies)
    assert result["facts"][:2].tolist() == [1, 1]
    assert result["facts.answered"].tolist() == [0, 0, 1]
    assert against_source(replies[::2], "")["facts"].tolist() == [1, 0]
    assert tg.score(replies[0], replies[2], "facts")["facts"][0] < 0.5


def test_explain_marks_the_words_at_fault_and_gives_the_evidence(command):
    candidate = "Sure! No one was injured. Repairs will cost **$90,000** [1]. The plant is near a lake."
    found = json.loads(command("explain", candidate, SOURCE, "-m", "facts", "--format", "json").out)
    stated = [claim for claim in found["claims"] if claim["side"] == "candidate"]
    assert [claim["verdict"] for claim in stated] == ["supported", "contradicted", "unsupported"]
    assert stated[1]["evidence"]["text"].startswith("Repairs will cost $40,000")
    assert stated[1]["reason"] == 'the reference contradicts "$90,000"'
    assert found["unsupported"][0]["text"] == "$90,000"


def test_rows_with_nothing_to_check_against_or_in_another_language():
    result = tg.score(["Yes.", "Это очень плохо для нашего города."], [None, "It is good."], "facts")
    assert result.notes[0][0].startswith("facts: unscored")
    assert "does not look like English" in result.notes[1][0]
    with pytest.raises(tg.InputError, match="needs a source or references"):
        tg.score(["Yes."], metrics="facts")


def test_inputs_that_a_worker_lays_out_for_a_gpu_give_the_same_findings(eager_workers, leave_to_the_worker):
    rows = [Row(id="", candidate=f"Repairs will cost ${n},000.", source=SOURCE) for n in range(37, 45)]

    def found(scorer):
        return [(outcome.statistics, outcome.details()) for outcome in scorer.start(rows)()]

    with closing(tg.Facts(against="source").prepare(STREAMING, Runtime(device="cpu"))) as scorer:
        expected = found(scorer)
        scorer._checker._reader.leaves_cores_free = True
        assert found(scorer) == expected
        leave_to_the_worker()
        assert found(scorer) == expected
