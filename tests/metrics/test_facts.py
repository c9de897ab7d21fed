import csv
import json

import numpy as np
import pytest
import transformers
from support import DATA, random_model, sentences, signature

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.metrics.facts.checks import check
from textgauge.metrics.facts.passage import Passage
from textgauge.metrics.facts.quantities import restated
from textgauge.metrics.facts.scorer import hearings

SOURCE = (
    "The pump failed at 4 am on Tuesday. Staff shut the main valve within ten minutes. Nobody was hurt. "
    "Repairs will cost $40,000 and take three weeks."
)
TRUE = "The pump broke down on Tuesday. No one was injured. Fixing it will take three weeks."


def test_a_paraphrase_outscores_a_near_copy_with_one_error():
    with (DATA / "fact-probes.tsv").open(encoding="utf-8") as file:
        probes = list(csv.DictReader(file, delimiter="\t"))
    candidates = [probe[side] for probe in probes for side in ("paraphrase", "near copy")]
    result = tg.score(candidates, [probe["reference"] for probe in probes for _ in range(2)], "facts")
    paraphrases, copies = result["facts"].reshape(-1, 2).T
    assert np.mean(paraphrases > copies) >= 0.9
    assert np.mean(paraphrases > 0.5) >= 0.85
    assert copies.max() < 0.5


def test_one_false_sentence_pulls_it_down_and_an_omission_only_against_a_reference():
    candidates = [TRUE, f"{TRUE} An operator had been drinking.", "Nobody was hurt.", "Nobody was hurt.", "", SOURCE]
    sources = [SOURCE, SOURCE, SOURCE, None, SOURCE, None]
    result = tg.score(candidates, [SOURCE] * 6, "facts", sources=sources)
    true, false, short, short_of_reference, empty, copy = result["facts"]
    assert true > 0.7 > 0.5 > false
    assert short == result["facts.supported"][2] == 1
    assert result["facts.covered"][2] == pytest.approx(1 / 4, abs=0.02)
    assert short_of_reference == pytest.approx(0.5, abs=0.03)
    assert (empty, copy) == (0, 1)
    assert tg.score(TRUE, sources=SOURCE, metrics=signature(result))["facts"][0] == pytest.approx(true, abs=1e-6)


def test_a_long_source_is_read_whole_at_a_cost_that_follows_the_candidate():
    source = " ".join(f"{text.rstrip('.').capitalize()}." for text in sentences(3000)) + f" {SOURCE}"
    (hearing,) = hearings(tg.Facts(), Row(id="", candidate=TRUE, source=source))
    many = list(hearing.pairs())
    assert len(many) <= 5 * len(hearing.stated)
    assert max(len(premise) for premise, _ in many) < 1200
    result = tg.score(
        ["Repairs will cost $40,000.", "Repairs will cost $90,000."], sources=[source] * 2, metrics="facts"
    )
    assert result["facts"][0] > 0.8 > 0.1 > result["facts"][1]
    assert result.notes == [(), ()]


@pytest.mark.parametrize(
    ("source", "claim", "reason"),
    [
        ("It has 5,000,000 users.", "It has 5 million users.", None),
        ("It took 120 minutes.", "It took two hours.", None),
        ("It has 4,870 users.", "It has about 5,000 users.", None),
        ("It opens at 15:00 on 2027-03-05.", "It opens at 3 pm on March 5, 2027.", None),
        ("The World Health Organization agreed.", "Then the WHO agreed.", None),
        ("No data was lost.", "All data survived.", None),
        ("It failed to start.", "It did not start.", None),
        ("It drew 1,480 people.", "It drew about 1,500 people.", None),
        ("It drew 150 people.", "It drew more than 100 people.", None),
        ("It cost $4,870,000.", "It cost $4.9 million.", None),
        ("It took 1 hour 30 minutes.", "It took 90 minutes.", None),
        ("It took two and a half hours.", "It took 2.5 hours.", None),
        ("Take 1 1/2 mg.", "Take 1.5 mg.", None),
        ("It cost $5-10 million.", "It cost $5 million to $10 million.", None),
        ("It drew 85 people.", "It drew over 100 people.", "100 where the source has 85"),
        ("It was raised to 50 mg.", "It was raised to 60 mg.", "60 mg where the source has 50 mg"),
        ("The rate is 9%. There are 5 kinds.", "The rate is 5%.", "5% where the source has 9%"),
        ("Take 15 mg daily.", "Take 50 mg daily.", "50 mg where the source has 15 mg"),
        ("Take 15 mg daily.", "Take 15 g daily.", "15 g where the source has 15 mg"),
        ("It costs £500.", "It costs $500.", "$500 where the source has £500"),
        ("It opened in 1987.", "It opened in about 1978.", "1978 is not in the source"),
        ("It ends in March.", "It ends in May.", "May where the source has March"),
        ("It was held in Geneva.", "It was held in Vienna.", "Vienna is not in the source"),
        ("It is safe.", "It isn't safe.", '"safe" is denied here only'),
        ("It is never safe.", "It is safe.", '"safe" is denied in the source only'),
    ],
)
def test_direct_checks(source, claim, reason):
    passage = Passage(source)
    findings = check(Passage(claim).sentences[0], passage.sentences[0], passage, "source")
    assert (findings[0].reason if findings else None) == reason


def test_amounts_are_restated_for_the_model_and_ordinals_are_not():
    assert restated("It took two hours.", "It took 120 minutes.") == "It took 120 minutes."
    assert restated("The 5th left on the third day.", "5 left in 3 days.") == "The 5th left on the third day."


def test_explain_gives_each_claim_its_verdict_and_evidence(command):
    candidate = "No one was injured. Repairs will cost $90,000. The plant is near a lake."
    claims = json.loads(command("explain", candidate, SOURCE, "-m", "facts", "--format", "json").out)["claims"]
    stated = [claim for claim in claims if claim["side"] == "candidate"]
    assert [claim["verdict"] for claim in stated] == ["supported", "contradicted", "unsupported"]
    assert "Nobody was hurt." in stated[0]["evidence"]["text"]
    assert stated[1]["evidence"]["text"].startswith("Repairs will cost $40,000")
    assert stated[1]["reason"] == "$90,000 where the reference has $40,000"


def test_labels_are_found_by_name_in_any_order(saved):
    model = random_model("albert", transformers.AutoModelForSequenceClassification, num_labels=2)

    def score(name, labels, **settings):
        model.config.id2label = dict(enumerate(labels))
        return tg.score(TRUE, SOURCE, tg.Facts(model=saved(model, name), **settings))["facts"][0]

    second = score("a", ["not_entailment", "ENTAILMENT"])
    assert second == score("b", ["LABEL_0", "LABEL_1"], entailment=1) != score("c", ["entailment", "not_entailment"])
    with pytest.raises(tg.ModelError, match="entailment=N"):
        score("d", ["LABEL_0", "LABEL_1"])


def test_rows_with_nothing_to_check_against():
    result = tg.score(["Yes.", "Das ist nicht gut für die Stadt."], [None, "It is good."], "facts")
    assert result.notes[0] == ("facts: unscored: no source or reference",)
    assert "does not look like English" in result.notes[1][0]
    with pytest.raises(tg.InputError, match="needs a source or references"):
        tg.score(["Yes."], metrics="facts")
