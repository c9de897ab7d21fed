"""Windows, alerts, and what is watched."""

import json
import os
import random
import shutil
from pathlib import Path

import duckdb
import numpy as np
import pytest
from fake_llm import FakeLLM, error, verdict
from support import DATA, TINY, sentences

from textgauge.jobs.monitor import webhook
from textgauge.jobs.monitor.ingestion import time_of

LOG = "app.jsonl"


def named(summary):
    return [(alert["score"], alert["slice"], alert["window"]) for alert in summary["alerts"]]


def at(hour):
    return f"2020-03-02T{hour:02}:30:00Z"


def test_an_alert_names_the_score_the_window_the_size_and_the_worst_rows(logs):
    logs.write(LOG, logs.rows(400))
    assert not logs()["alerting"]
    logs.write(LOG, bad := logs.rows(200, right=0.6))
    summary = logs()
    assert named(summary) == [("exact", None, "3")]
    (alert,) = summary["alerts"]
    baseline = np.mean(['"output": "yes"' in line for line in Path("good.jsonl").read_text().splitlines()])
    assert alert["delta"] == pytest.approx(np.mean([row["output"] == "yes" for row in bad]) - baseline)
    wrong = [(row["id"], f"{LOG}:{line}") for line, row in enumerate(bad, 401) if row["output"] == "no"]
    assert [(row["id"], row["log"]) for row in alert["worst"]] == wrong[:5]
    again = logs()
    assert (again["alerting"], again["alerts"], again["open_alerts"]) == (False, [], [alert])


def test_a_lasting_fault_is_told_again_only_when_it_doubles_or_comes_back(logs):
    for right, windows in (0.7, 5), (0.1, 3), (1, 3), (0.6, 2):
        logs.write(LOG, logs.rows(200 * windows, right))
    assert [window for *_, window in named(logs())] == ["1", "6", "12"]
    logs.write(LOG, logs.rows(200, 0.6))
    summary = logs()
    assert (summary["alerting"], summary["alerts"], len(summary["open_alerts"])) == (True, [], 1)


def test_a_change_must_be_for_the_worse_and_beyond_the_limit(logs):
    logs.write(LOG, [*logs.rows(600, right=1), *logs.rows(600, right=0.65)])
    assert not logs("--max-drop", "exact=0.3")["alerting"]
    assert [window for *_, window in named(logs("--max-drop", "exact=0.1", store="strict"))] == ["4"]


def test_a_grave_fault_does_not_wait_for_its_window_to_end(logs):
    logs.write(LOG, logs.rows(30, right=0))
    assert named(logs()) == [("exact", None, "1")]


def test_a_slice_is_held_against_its_own_baseline_or_else_against_all(logs):
    logs.write("mixed.jsonl", [*logs.rows(400, topic="easy"), *logs.rows(100, right=0.3, topic="hard")])
    logs.write(
        LOG, [*logs.rows(130, 1, topic="easy"), *logs.rows(50, 0.3, topic="hard"), *logs.rows(20, 0, topic="new")]
    )
    summary = logs("--by", "topic", "-m", "exact", baseline="mixed.jsonl")
    assert named(summary) == [("exact", "new", "1")]


def test_the_alert_of_a_slice_that_has_gone_ends(logs):
    logs.write(LOG, [*logs.rows(10, right=0, topic="tried"), *logs.rows(150, right=1)])
    assert ("exact", "tried", "1") in named(logs("--window", "10", "--by", "topic"))
    assert "tried" in [alert["slice"] for alert in logs()["open_alerts"]]
    logs.write(LOG, logs.rows(10, right=1))
    assert "tried" not in [alert["slice"] for alert in logs()["open_alerts"]]


def test_rows_that_cannot_be_read_or_scored_do_not_hide(logs):
    logs.write(LOG, logs.rows(200))
    logs()
    logs.write(LOG, [*logs.rows(140), *logs.rows(30, reference=None), *[{"event": "crash"}] * 30])
    summary = logs()
    assert named(summary) == [("unreadable", None, "2"), ("unscored", None, "2")]
    assert (summary["unreadable"], summary["unscored"]) == (30, 30)
    assert "no reference" in summary["warnings"][-1]


def test_time_windows_wait_for_every_log_and_lose_no_late_or_untimed_row(logs):
    for host in "ab":
        logs.write(f"{host}.jsonl", [row for hour in (1, 2, 3) for row in logs.rows(2, timestamp=at(hour))])
    files = {"logs": ["a.jsonl", "b.jsonl"]}
    first = logs("--window", "60m", **files)
    assert (first["windows"], first["late"]) == (2, 0)
    times = [at(1), at(4), "soon", "2999-01-01"]
    logs.write("a.jsonl", [row for time in times for row in logs.rows(1, timestamp=time)])
    second = logs(**files)
    assert (second["late"], second["untimed"]) == (1, 2)
    hours = [json.loads(columns)["monitor"]["window"][11:13] for columns in logs.stored("columns")]
    assert hours[-4:] == ["03", "04", "04", "04"]


@pytest.mark.parametrize(
    "record",
    [
        {"timestamp": "2020-03-02T15:30:00+01:00"},
        {"@timestamp": "2020-03-02T14:30:00.000000123Z"},
        {"asctime": "2020-03-02 14:30:00,000"},
        {"createdAt": 1583159400},
        {"time": 0.3, "ts": "1583159400000"},
        {"Start Time": 1583159400 * 10**9},
        {"date": "Mon, 02 Mar 2020 14:30:00 GMT"},
    ],
)
def test_times_in_their_usual_spellings(record):
    assert time_of(record, None) == time_of({"a": {"b": [*record.values()][-1]}}, "a.b") == 1583159400


def test_a_policy_adds_the_share_accepted(logs):
    Path("policy.toml").write_text('accept = ["exact >= 1", "chrf >= 50"]')
    logs.write(LOG, logs.rows(200, right=0.5))
    summary = logs("--policy", "policy.toml")
    assert named(summary) == [("accepted", None, "1"), ("exact", None, "1")]
    assert summary["scores"]["accepted"] == summary["scores"]["exact"]
    assert "Give -m and --policy as when it began" in logs.run().err


def test_a_policys_llm_that_fails_or_runs_out_of_calls_leaves_rows_unscored(logs):
    logs.write(LOG, [row | {"output": f"yes {row['id']}"} if n % 2 else row for n, row in enumerate(logs.rows(200, 1))])
    with FakeLLM(error(400)) as llm:
        settings = f'base_url = "{llm.url}"\nmodel = "m"\nmax_calls = 20'
        Path("policy.toml").write_text(f'accept = ["exact >= 1"]\n[llm]\n{settings}')
        done = logs.run("--policy", "policy.toml")
        assert done.status == 2 and "gave no verdict" in done.err
        llm.play(verdict("pass"))
        llm.requests.clear()
        summary = logs("--policy", "policy.toml")
    assert (summary["scores"]["accepted"]["baseline"], len(llm.requests)) == (1, 20)
    assert named(summary) == [("exact", None, "1"), ("unscored", None, "1")]
    assert "max_calls is spent" in summary["warnings"][-1]


def test_weights_from_the_corpus_are_the_baselines(logs):
    rows = [{"output": a, "reference": b} for a, b in zip(sentences(30), sentences(30, 1), strict=True)]
    logs.write("texts.jsonl", rows)
    done = logs.command("score", "texts.jsonl", "-m", "cider", "--out", "texts", "--format", "jsonl")
    logs.write(LOG, rows[:4])
    logs(baseline="texts")
    assert logs.stored("cider") == [json.loads(line)["cider"] for line in done.out.splitlines()[:4]]


def test_logs_without_references_use_the_source(logs):
    logs.write("both.jsonl", logs.rows(300, reference="no", context="yes"))
    logs.command("score", "both.jsonl", "-m", "chrf", "--out", "both")
    logs.write(LOG, logs.rows(200, right=0.5, reference=None, context="yes"))
    summary = logs(baseline="both")
    assert named(summary) == [("chrf", None, "1")]
    assert summary["scores"]["chrf"]["baseline"] == pytest.approx(90, abs=5)
    assert logs(baseline="both")["scores"] == summary["scores"]


def test_logs_with_outputs_alone_are_watched_for_drift(logs, monkeypatch, encoded):
    from textgauge.jobs.monitor.drift import Drift

    monkeypatch.setattr(Drift, "model", TINY)
    usual = [{"output": text} for text in sentences(400, words=(4, 9))]
    logs.write("outputs.jsonl", usual[:200])
    logs.write(LOG, [*usual[200:], *random.Random(0).sample(usual[:200], 100)])
    summary = logs("--window", "100", baseline="outputs.jsonl")
    assert ("drift" in summary["scores"], summary["alerts"]) == (True, [])
    encoded.clear()
    logs.write(LOG, [{"output": f"Error {number}: try again later."} for number in range(100)])
    assert named(logs(baseline="outputs.jsonl")) == [("drift", None, "4")]
    assert len(encoded) == 100
    assert logs.command("report", "store").status == 0


def test_a_baseline_cannot_send_texts_away_or_run_code(logs, hook):
    manifest = json.loads(Path("good/manifest.json").read_text())
    manifest["metrics"] |= {
        "llm": {"signature": f"llm:base_url={hook.url},model=m,rubric=correctness"},
        "bertscore": {"signature": "bertscore:model=./nowhere,trust_remote_code=true"},
    }
    Path("good/manifest.json").write_text(json.dumps(manifest))
    logs.write(LOG, logs.rows(3))
    assert "trust_remote_code" in logs.run("-m", "bertscore").err
    assert "give -m llm:base_url=" in logs.run("-m", "llm").err
    assert "bertscore is not watched" in logs.run().err
    assert hook.taken == []


def test_a_baselines_llm_is_used_where_its_endpoint_is_named(logs, hook):
    hook.reply = {"choices": [{"message": {"content": '{"reason": "", "verdict": "pass"}'}, "finish_reason": "stop"}]}
    logs.write("few.jsonl", logs.rows(4))
    logs.command("score", "few.jsonl", "-m", f"llm:base_url={hook.url},model=m", "-m", "exact", "--out", "few")
    hook.taken.clear()
    logs.write(LOG, [row | {"output": row["id"]} for row in logs.rows(3)])
    assert ("llm" in logs(baseline="few", store="local")["scores"], hook.taken) == (False, [])
    assert logs("-m", f"llm:base_url={hook.url}", baseline="few")["scores"]["llm"]["value"] == 1
    assert [call["model"] for call in hook.taken] == ["m"] * 3


def test_a_webhook_is_tried_until_it_takes_the_alert_and_its_address_stays_secret(logs, hook, monkeypatch):
    hook.statuses = [None, 500, 302]
    logs.write(LOG, logs.rows(200, right=0.3, topic="<!channel>"))
    flags = "--by", "topic", "--webhook", hook.url
    with monkeypatch.context() as patch:
        patch.setattr(webhook, "_TIMEOUT_SECONDS", 0.5)
        calls = [logs.run(*flags)]
    while hook.statuses:
        calls.append(logs.run(*flags))
    assert all("will be sent again" in done.err for done in calls)
    calls += [logs.run(*flags), logs.run(*flags), logs.run("--webhook", "ftp://127.0.0.1/s3cret")]
    (post,) = hook.taken
    assert post["alerts"] == json.loads(calls[0].out)["alerts"] != []
    assert "topic=&lt;!channel&gt; fell" in post["text"]
    assert not any("s3cret" in done.out + done.err for done in calls)
    assert not any(b"s3cret" in path.read_bytes() for path in Path("store").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("flags", "places", "said"),
    [
        (["--window", "1 week"], {}, "Cannot use --window 1 week"),
        (["--by", "topik"], {}, "Did you mean 'topic'?"),
        (["--max-drop", "bleu=1"], {}, "no such score"),
        (["--column", "candidate=reply"], {}, "no row that can be scored"),
        ([], {"logs": ["ap.jsonl"]}, "no log file at ap.jsonl"),
        ([], {"baseline": "bad"}, "baseline bad does not exist"),
        ([], {"store": "good"}, "not a textgauge monitor store"),
    ],
)
def test_a_mistake_is_named_and_costs_no_row(logs, flags, places, said):
    logs.write(LOG, logs.rows(3))
    done = logs.run(*flags, **places)
    assert (done.status, said in done.err) == (2, True), done.err
    assert logs()["rows"] == 3


def test_a_store_keeps_to_how_it_began(logs):
    logs.write(LOG, logs.rows(3))
    logs()
    assert "began with --window 200" in logs.run("--window", "1h").err
    assert "began with no --by" in logs.run("--by", "topic").err
    assert "began with the baseline good" in logs.run(baseline=LOG).err


def test_a_damaged_store_is_named(logs):
    logs.write(LOG, logs.rows(3))
    logs()
    logs.write(LOG, logs.rows(3))
    for name, damage in [
        ("monitor.sqlite", lambda path: os.truncate(path, 0)),
        ("monitor.sqlite", lambda path: os.truncate(path, 10_000)),
        ("rows/000000000000.parquet", lambda path: os.truncate(path, 100)),
        ("manifest.json", lambda path: path.write_text(path.read_text().replace('"plan"', '"x"'))),
        ("manifest.json", Path.unlink),
    ]:
        damage(Path(shutil.copytree("store", "hurt", dirs_exist_ok=True), name))
        done = logs.run(store="hurt")
        assert done.status == 2 and done.err.endswith("Restore it, or choose another --store.\n"), done.err


def test_a_report_marks_the_alerts_and_an_export_has_every_row_and_window(logs):
    for hour, right in enumerate([0.9, 0.9, 0.2, 0.2]):
        logs.write(LOG, logs.rows(60, right, timestamp=at(hour), topic="<script>"))
    logs("--window", "1h", "--by", "topic")
    assert logs.command("report", "store").out.startswith("Alert: ")
    page = Path("report.html").read_text(encoding="utf-8")
    assert (page.count("<script>"), page.count('class="alarm" d="M7 ')) == (1, 2)
    assert "has a page of its own" in logs.command("report", "store", "good").err
    assert logs.command("export", "store", "good", "--out", "t").status == 0
    from_rows = """SELECT date_key, count(*), round(avg(value), 9) FROM 't/scores.parquet'
        JOIN 't/items.parquet' USING (item_key) JOIN 't/dates.parquet' USING (date_key)
        WHERE run_key = 1 AND metric_key = 1 GROUP BY date_key, "monitor.window" ORDER BY "monitor.window" """
    windows = (
        "SELECT date_key, row_count, round(value, 9) FROM 't/windows.parquet' WHERE metric_key = 1 AND slice IS NULL"
    )
    assert duckdb.sql(from_rows).fetchall() == duckdb.sql(windows).fetchall()
    assert [row[:2] for row in duckdb.sql(windows).fetchall()] == [(20200302, 60)] * 4
    assert duckdb.sql("SELECT hour(first_utc) FROM 't/alerts.parquet'").fetchall() == [(2,), (2,)]


def test_a_store_of_version_1_opens_and_goes_on(command):
    shutil.copytree(DATA / "monitor-v1", ".", dirs_exist_ok=True)
    assert command("report", "store").out.startswith("Alert: ")
    with Path(LOG).open("a") as file:
        print('{"output": "no", "reference": "yes"}', file=file)
    summary = json.loads(
        command("monitor", LOG, "--baseline", "good.jsonl", "-m", "exact", "--store", "store", "--format", "json").out
    )
    assert (summary["rows"], summary["total_rows"], len(summary["open_alerts"])) == (1, 31, 1)
