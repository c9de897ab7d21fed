"""`rag` on model-written rows, and its causes in each output."""

import csv
import json
import random

import numpy as np
import pytest
from support import ROOT, signature

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.metrics.rag.diagnosis import opens_by_declining
from textgauge.metrics.rag.passages import average_precision, cited_passages, passages_of
from textgauge.metrics.text.claims import claims_of

EXAMPLE = ROOT / "examples/guides/rag"
CAUSES = ["ok", "generation", "refused", "retrieval", "off_topic", "ok"]
COUNTS = {"ok": 2, "retrieval": 1, "generation": 1, "refused": 1, "off_topic": 1}
OPEN, PARK = "The pool opens at 7 am.", "Parking costs $3 an hour."
ROW = {"question": "When does the pool open?", "source": [PARK, OPEN], "candidate": "It opens at 7 am."}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rag")
    for name in ("before", "after"):
        tg.score(EXAMPLE / f"{name}.jsonl", metrics="rag", out=folder / name)
    return folder / "before", folder / "after"


def scored(*changes, metrics="rag", **options):
    return tg.score([ROW | change for change in changes], metrics=metrics, **options)


def test_each_cause_is_found_and_is_in_every_output(runs, command, tmp_path):
    run = tg.load_run(runs[1])
    assert run.causes == {"rag": CAUSES}
    assert run.summary["causes"] == {"rag": COUNTS}
    assert [record["rag.cause"] for record in run.records()] == list(run.to_pandas()["rag.cause"]) == CAUSES
    assert "90 days" in run.reasons["rag"][1]
    assert ["off_topic", "1"] in [line.split() for line in repr(run).splitlines()]
    assert command("export", runs[1], "--out", "tables", "--format", "csv").status == 0
    with (tmp_path / "tables/items.csv").open(encoding="utf-8-sig") as file:
        assert [item["rag.cause"] for item in csv.DictReader(file)] == CAUSES
    assert command("report", runs[1], "--out", "run.html").status == 0
    assert "rag.cause: refused" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_a_comparison_counts_causes_and_its_flips_name_them(runs):
    summary = tg.compare(*runs, max_flips={"rag": 0}).summary
    assert summary["verdict"] == "fail"
    assert summary["causes"] == {"rag": {"before": dict.fromkeys(COUNTS, 0) | {"ok": 6}, "after": COUNTS}}
    by_score = {entry["score"]: entry for entry in summary["comparisons"]}
    assert [row["reason"].partition(":")[0] for row in by_score["rag"]["flips"]["rows"]] == CAUSES[1:5]
    # The two refusals cite nothing, and one of the other four cites wrongly.
    citations = by_score["rag.citations"]
    assert (citations["rows"]["new"], citations["new"]) == (4, 0.75)
    json.dumps([summary, tg.history(list(runs)).summary], allow_nan=False)


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="facts doubts that a file in the trash can be restored.")
def test_every_citation_of_the_right_answers_is_supported(runs):
    assert np.nanmin(tg.load_run(runs[0])["rag.citations"]) == 1


def test_retrieval_is_scored_by_ids_or_else_by_the_reference():
    ids = {"retrieved_context_ids": ["a", "b"], "reference_context_ids": ["b", "c"]}
    result = scored(
        {"reference": "At 7 am"},
        {"reference": "At 7 am", "source": [OPEN, PARK], "candidate": "I don't know."},
        {"reference": "At 7 am", "source": [PARK]},
        {"reference": "At 7 am", "source": []},
        {"reference": f"{OPEN} It closes at 9 pm.", "candidate": ""},
        ids,
        {},
    )
    np.testing.assert_equal(result["rag.context_recall"], [1, 1, 0, 0, 0.5, 0.5, np.nan])
    np.testing.assert_equal(result["rag.context_precision"], [0.5, 1, 0, 0, 0.5, 0.5, np.nan])
    assert result.causes["rag"] == ["ok", "refused", "retrieval", "retrieval", "retrieval", "ok", "ok"]
    assert result.summary["scores"]["rag.context_recall"]["value"] == 0.5


def test_causes_without_a_reference_or_with_one_that_declines():
    unanswerable = {"source": [PARK], "reference": "The documents do not say."}
    result = scored(
        {"candidate": "The pool opens at 9 am."},
        {"candidate": "I don't know."},
        {"candidate": "I don't know.", "source": [PARK]},
        {"candidate": PARK},
        unanswerable | {"candidate": "I couldn't find that."},
        unanswerable,
        {"question": None},
    )
    assert result.causes["rag"] == ["generation", "refused", "retrieval", "off_topic", "ok", "generation", None]


def test_a_true_statement_on_the_same_subject_is_off_topic():
    flight, weight = "The Zephyr X2 flies for up to 34 minutes.", "The Zephyr X2 weighs 249 g and has a 4K camera."
    row = {"question": "How long can the Zephyr X2 fly?", "source": [flight, weight], "reference": flight}
    result = scored(row | {"candidate": weight}, row | {"candidate": "It lasts up to 43 minutes."})
    assert result.causes["rag"] == ["off_topic", "generation"]
    assert result["rag.relevance"][0] < 0.5 < result["rag.relevance"][1]


def test_a_citation_holds_only_if_its_own_passage_supports_the_claim():
    answers = ["It opens at 7 am [2].", "It opens at 7 am (passage 1).", "It opens at 7 am [1, 2]."]
    answers += ["It opens at 7 am [3].", "It opens at 7 am [2]. Parking is $3 an hour [2].", "It opens at 7 am."]
    result = scored(*({"candidate": answer} for answer in answers), min={"rag.citations": 0.01})
    np.testing.assert_equal(result["rag.citations"], [1, 0, 1, 0, 0.5, np.nan])
    assert result.summary["scores"]["rag.citations"]["value"] == 0.5
    assert result.summary["gates"][0]["complete"]


def test_with_facts_it_reads_an_answer_once_and_values_stay(encoded):
    alone = scored({})
    count = len(encoded)
    for metrics in (["facts", "rag"], [signature(alone), "facts"]):
        encoded.clear()
        both = scored({}, metrics=metrics)
        assert len(encoded) == count
        assert both["facts"][0] > 0.5
        assert both["rag.relevance"] == alone["rag.relevance"]


def test_a_score_that_no_row_has_stops_no_job(tmp_path):
    run = scored({}, {"id": "b"}, out=tmp_path / "run")
    assert run.summary["scores"]["rag.citations"]["value"] is None
    assert tg.compare(run, run, max_drop=0.0).verdict == "pass"
    (tmp_path / "policy.toml").write_text('metrics = ["rag"]\naccept = ["rag >= 0.5"]\n')
    with tg.Gate(tmp_path / "policy.toml") as gate:
        assert gate.check(**ROW).decision == "accept"
    (tmp_path / "log.jsonl").write_text(json.dumps(ROW | {"candidate": "It opens at 7 am [2]."}) + "\n")
    watched = tg.monitor(tmp_path / "log.jsonl", baseline=tmp_path / "run", store=tmp_path / "store")
    assert watched.summary["rows"] == 1


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Cats purr [1]. Dogs bark.[2][3] Cows moo.", [[1], [2, 3], None]),
        ("Cats purr [1, 2]. Dogs bark [2-4].", [[1, 2], [2, 3, 4]]),
        ("Cats purr (Passage 2). According to passage 1, dogs bark.", [[2], [1]]),
        ("- **Cats** purr (passages 1 and 3)\n- [2] Dogs bark", [[1, 3], [2]]),
        ("Cats purr. Dogs bark.\n\nSources: [1], [3]", [[1, 3], [1, 3]]),
        ("Cats purr [2]. Dogs bark.\n\nSources:\n[2] cats.pdf", [[2], None]),
        ("The range is [10, 20]. Read `items[1]` first.", [None, None]),
    ],
)
def test_marks_belong_to_their_claims(answer, expected):
    spans = [claim.span for claim in claims_of(answer)]
    assert list(map(cited_passages(answer, spans).get, spans)) == expected


def test_a_refusal_is_told_from_an_answer_with_a_caveat():
    assert opens_by_declining("The provided context does not mention pools. Parking costs $3.")
    assert not opens_by_declining("It opens at 7 am. The passages do not say when it closes.")
    assert opens_by_declining("As an assistant, I'm not able to give legal advice. Ask a lawyer.")
    assert not opens_by_declining("We do not provide towels.")


def test_one_text_is_split_where_it_numbers_its_passages():
    assert passages_of(Row(id="", candidate="", source="[1] A.\n[2] B.")) == ["[1] A.\n", "[2] B."]
    assert passages_of(Row(id="", candidate="", source="A.\n[7] B.")) == ["A.\n[7] B."]


def test_average_precision_is_the_area_under_precision_and_recall():
    chance = random.Random(0)
    for _ in range(100):
        useful = np.array([True, *(chance.random() < 0.4 for _ in range(7))])[chance.sample(range(8), 8)]
        gains = np.diff(useful.cumsum() / useful.sum(), prepend=0)
        assert average_precision(useful.tolist()) == pytest.approx(gains @ (useful.cumsum() / np.arange(1, 9)))


def test_init_gates_the_cause_alone(command, tmp_path):
    (tmp_path / "bot.jsonl").write_bytes((EXAMPLE / "before.jsonl").read_bytes())
    made = tg.init("bot.jsonl")
    assert list(made["metrics"]) == ["facts", "rag", "judge"]
    assert (made["max_flips"], made["max_drop"]) == ({"rag": 0}, {})
