"""The monitor says that all is well only where its rows show it."""

import json
import random
import re
from pathlib import Path

import pytest

import textgauge as tg
from textgauge.core.metric import Outcome, Score
from textgauge.metrics.checks.regex import Regex
from textgauge.metrics.lexical.short_answers import Exact
from textgauge.metrics.rowwise_scorer import RowScorer


def page(logs):
    done = logs.command("report", "store", "--out", "page.html")
    assert done.status == 0, done.err
    return done.out.partition(":")[0], re.sub(r"<[^>]+>", " ", Path("page.html").read_text(encoding="utf-8"))


def test_a_slice_that_stops_sending_has_not_recovered_until_it_comes_back_well(logs):
    logs.write("app.jsonl", [*logs.rows(50, 0.1, topic="b"), *logs.rows(850, 1, topic="a")])
    summary = logs("--by", "topic", "--window", 50)
    assert [doubt.partition(".")[0] for doubt in summary["inconclusive"]] == ["exact for topic=b has not recovered"]
    word, text = page(logs)
    assert word == "Inconclusive" and "Rows stopped" in text
    logs.write("app.jsonl", logs.rows(200, 1, topic="b"))
    assert (logs()["inconclusive"], page(logs)[0]) == ([], "Recovered")


def test_two_rows_show_nothing(logs):
    logs.write("app.jsonl", logs.rows(2))
    done = logs.command("monitor", "app.jsonl", "--baseline", "good", "--store", "store")
    assert "No alert, but inconclusive" in done.out and page(logs)[0] == "Inconclusive"
    logs.write("app.jsonl", logs.rows(98))
    assert (logs()["inconclusive"], page(logs)[0]) == ([], "No alert")


def test_an_open_alert_does_not_hide_that_nothing_is_being_scored(logs):
    logs.write("app.jsonl", [*logs.rows(50, 1), *logs.rows(50, reference=None)])
    assert [alert["score"] for alert in logs("--window", 50)["alerts"]] == ["unscored"]
    done = logs.command("monitor", "app.jsonl", "--baseline", "good", "--store", "store")
    assert "Still open" in done.out and "exact: no row of the newest window was scored" in done.out
    result = tg.monitor("app.jsonl", baseline="good", store="store")
    assert result.inconclusive == ["exact: no row of the newest window was scored."]


def test_a_few_unscored_rows_are_an_alert_and_not_only_inconclusive(logs):
    logs.write("app.jsonl", logs.rows(200))
    assert not logs()["alerting"]
    logs.write("app.jsonl", logs.rows(5, reference=None))
    summary = logs()
    assert summary["alerting"] and summary["inconclusive"]


def test_a_window_with_no_scored_row_has_no_value(logs):
    logs.write("app.jsonl", [*logs.rows(50, 1), *logs.rows(50, reference=None)])
    summary = logs("--window", 50, "--max-drop", "unscored=1")
    assert [summary["scores"]["exact"][key] for key in ("window", "rows", "value")] == ["2", 0, None]
    word, text = page(logs)
    assert word == "Inconclusive" and re.search(r"exact\s+(Unscored\s+)?–\s.*no row scored", text, re.DOTALL)


def test_several_samples_of_one_request_count_as_one(logs):
    def requests(count, right, samples):
        chance = random.Random(count)
        return [
            row
            for number in range(count)
            for row in logs.rows(samples, float(number / count < right), question=f"Is {chance.random()} small?")
        ]

    # Three wrong answers in twelve are no rare event where one in ten is wrong, however often each is repeated.
    logs.write("sampled.jsonl", requests(12, 0.75, 30))
    logs.write("apart.jsonl", requests(360, 0.75, 1))
    assert not logs("--window", 360, logs=["sampled.jsonl"])["alerting"]
    assert logs("--window", 360, logs=["apart.jsonl"], store="other")["alerting"]


def test_the_logs_and_the_baseline_settle_together_what_a_policy_compares_with(logs):
    Path("policy.toml").write_text('accept = ["json >= 1"]')
    right, flags = {"output": '{"total": 5}', "reference": '{"total": 5}'}, ("--policy", "policy.toml", "-m", "json")
    logs.write("totals.jsonl", [right] * 40)
    logs.write("wrong.jsonl", [right | {"output": '{"total": 999}'}] * 40)
    logs.write("bare.jsonl", [{"output": '{"total": 999}'}] * 40)
    for log, accepted in (("wrong", 0), ("bare", 1), ("bare", 1)):
        scores = logs(*flags, logs=[f"{log}.jsonl"], baseline="totals.jsonl", store=log)["scores"]
        assert (scores["accepted"]["value"], scores["json"]["value"]) == (accepted, accepted)


def test_a_store_goes_on_when_a_metric_is_revised(logs, monkeypatch):
    Path("policy.toml").write_text('accept = ["regex >= 0.5"]\nmetrics = ["regex:pattern=yes"]')
    flags = ("-m", "exact", "-m", "regex:pattern=yes", "--policy", "policy.toml", "--by", "topic", "--window", 100)
    logs.write("app.jsonl", logs.rows(250, 1))
    before = logs(*flags)

    # Each value halves, which old windows would show as a fall, and there is one more score.
    monkeypatch.setattr(Regex, "revision", Regex.revision + 1)
    monkeypatch.setattr(Regex, "scores", (Score(), Score(part="more")))
    monkeypatch.setattr(
        Regex, "prepare", lambda self, *_: RowScorer(self, lambda row: Outcome(((row.candidate == "yes") / 2, 1.0)))
    )
    assert page(logs)[0] == "No alert"
    logs.write("app.jsonl", logs.rows(40, 1))
    after = logs(*flags)
    assert [warning for warning in after["warnings"] if "how it scores regex, accepted" in warning]
    assert (after["alerting"], after["total_rows"], after["scores"]["regex"]["rows"]) == (False, 290, 90)
    assert after["scores"]["regex"]["value"] == 0.5
    assert after["scores"]["regex"]["baseline"] == pytest.approx(before["scores"]["regex"]["baseline"] / 2)

    assert page(logs)[0] == "No alert"
    assert logs.command("export", "store", "--out", "tables").status == 0
    logs.write("app.jsonl", logs.rows(110, 0.3))
    last = logs(*flags)
    assert "regex" in {alert["score"] for alert in last["alerts"]} and not last["warnings"]


def test_a_baseline_of_an_earlier_revision_is_scored_again_and_left_as_it_is(logs, monkeypatch):
    stored = {path: path.read_bytes() for path in Path("good").rglob("*") if path.is_file()}
    share = tg.load_run("good").summary["scores"]["exact"]["value"]
    monkeypatch.setattr(Exact, "revision", Exact.revision + 1)
    monkeypatch.setattr(
        Exact, "prepare", lambda self, *_: RowScorer(self, lambda row: Outcome(((row.candidate == "yes") / 2,)))
    )
    logs.write("app.jsonl", logs.rows(100))
    summary = logs()
    assert summary["scores"]["exact"]["baseline"] == pytest.approx(share / 2) and not summary["alerting"]
    assert ["scored again" in warning for warning in summary["warnings"]] == [True]
    assert stored == {path: path.read_bytes() for path in stored}


def test_reasoning_is_set_aside_unless_the_store_began_with_it_kept(logs):
    logs.write("app.jsonl", logs.rows(50, output="<think>No.</think>yes"))
    assert logs()["scores"]["exact"]["value"] == 1
    assert logs("--keep-reasoning", store="kept")["scores"]["exact"]["value"] == 0
    assert json.loads(Path("kept/manifest.json").read_text())["keep_reasoning"]
    assert "began with --keep-reasoning" in logs.run(store="kept").err


def test_a_gold_answer_is_not_the_candidate_in_a_later_call(logs):
    logs.write("app.jsonl", logs.rows(10))
    logs()
    logs.write("app.jsonl", [{"answer": "yes", "reference": "yes"}])
    assert logs()["unreadable"] == 1
