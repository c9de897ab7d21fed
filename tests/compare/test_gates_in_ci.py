"""`textgauge compare` and `score --min`: inputs, exit statuses, JUnit XML and Markdown."""

import json
import os
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from markdown_it import MarkdownIt
from support import ROOT, sentences, write_rows

import textgauge as tg
from textgauge.render.escaping import xml_text

REFERENCES = sentences(240, words=(8, 25))
GOOD, BAD = ([text[: len(text) * share // 10] for text in REFERENCES] for share in (9, 6))
HOSTILE = "<script>a</script> | =SUM(A1) *b* [c](d) `e` &amp; \\| ]]> \x1b[2J \ufffe"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(autouse=True)
def _files(command, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    for name, texts in {"good": GOOD, "bad": BAD, "ref": REFERENCES}.items():
        Path(f"{name}.txt").write_text("\n".join(texts) + "\n", encoding="utf-8")
        write_rows(Path(f"{name}.jsonl"), texts, REFERENCES, doc=[i // 6 for i in range(240)])


def summary(command, *words):
    return json.loads(command(*words, "--format", "json").out)


def inline_tokens(text):
    return [child for token in GITHUB.parse(text) for child in token.children or ()]


def test_runs_data_files_and_text_files_give_the_same_numbers(command):
    command("score", "good.jsonl", "-m", "chrf", "--out", "runs/good")
    command("score", "bad.jsonl", "-m", "chrf", "--out", "runs/bad")
    command("score", "-c", "bad.txt", "-c", "good.txt", "-r", "ref.txt", "-m", "chrf", "--out", "both")
    expected = summary(command, "compare", "runs/good", "runs/bad")["comparisons"]
    for words in [
        ["good.jsonl", "bad.jsonl", "--max-drop", "chrf=1", "--cache", "cache"],
        ["good.txt", "bad.txt", "-r", "ref.txt", "-m", "chrf"],
        ["runs/good", "bad.txt", "-r", "ref.txt"],
        ["good.jsonl", "runs/bad"],
        ["both", "--baseline", "good"],
    ]:
        assert summary(command, "compare", *words)["comparisons"] == expected
    assert list(summary(command, "compare", "runs/good", "both")["systems"]) == ["both/bad", "both/good"]
    assert "--baseline both/bad" in command("compare", "both", "runs/good").err


def test_a_system_column_names_systems_only_where_it_must(command):
    write_rows(Path("live.jsonl"), GOOD[:100] + BAD[100:], REFERENCES, system=["a"] * 100 + ["b"] * 140)
    live = summary(command, "compare", "live.jsonl", "--unpaired", "-m", "chrf")
    assert (live["base"], live["comparisons"][0]["rows"]) == ("a", {"base": 100, "new": 140})
    assert summary(command, "compare", "good.jsonl", "live.jsonl", "-m", "chrf")["systems"]["live"]["pairs"] == 240


def test_the_exit_status_is_the_verdict(command):
    drop = -summary(command, "compare", "good.jsonl", "bad.jsonl", "-m", "chrf")["comparisons"][0]["delta"]
    for limit, status, word in [(drop - 1, 1, "FAIL"), (drop + 1, 0, "PASS"), (drop + 0.01, 3, "INCONCLUSIVE")]:
        done = command("compare", "good.jsonl", "bad.jsonl", "--max-drop", f"chrf={limit}")
        assert (done.status, done.out.splitlines()[-1].partition(":")[0]) == (status, word)
    assert command("compare", "good.jsonl", "bad.jsonl", "-m", "chrf").status == 0


def test_score_gates_on_its_own_interval(command):
    score = summary(command, "score", "good.jsonl", "-m", "chrf")["scores"]["chrf"]
    for limit, statuses in [(score["low"] - 0.01, (0, 1)), (score["value"], (3, 3)), (score["high"] + 0.01, (1, 0))]:
        found = [command("score", "good.jsonl", flag, f"chrf={limit}").status for flag in ("--min", "--max")]
        assert tuple(found) == statuses
    rows = command("score", "good.jsonl", "--min", "chrf=99", "--format", "jsonl")
    assert (rows.status, len(list(map(json.loads, rows.out.splitlines()))), rows.err[:5]) == (1, 240, "FAIL:")


def test_each_system_must_meet_a_level_and_unscored_rows_never_do(command):
    both = summary(command, "score", "-c", "good.txt", "-c", "bad.txt", "-r", "ref.txt", "--min", "chrf=70")
    assert [(gate["system"], gate["verdict"]) for gate in both["gates"]] == [("good", "pass"), ("bad", "fail")]
    write_rows(Path("holed.jsonl"), GOOD, [None, *REFERENCES[1:]])
    done = command("score", "holed.jsonl", "--min", "chrf=1", "--junit", "out.xml")
    assert (done.status, "Unscored: 1 row: id 1." in done.out) == (3, True)
    assert ElementTree.parse("out.xml").getroot().get("errors") == "1"


def test_a_limit_of_perfection_is_judged_on_the_rows_at_hand(command):
    write_rows(Path("nearly.jsonl"), ["no", *REFERENCES[1:]], REFERENCES)
    for gate in (["--min", "exact=1"], ["--max", "wer=0"]):
        assert [command("score", name, *gate).status for name in ("ref.jsonl", "nearly.jsonl")] == [0, 1]


def test_score_takes_clusters(command):
    values = np.random.default_rng(0).normal(size=40)
    write_rows(Path("once.jsonl"), GOOD[:40], GOOD[:40], s=values.tolist())
    write_rows(Path("often.jsonl"), GOOD, GOOD, s=np.repeat(values, 6).tolist(), doc=[i // 6 for i in range(240)])
    once = summary(command, "score", "once.jsonl", "-m", "column:name=s")["scores"]["s"]
    often = summary(command, "score", "often.jsonl", "-m", "column:name=s", "--cluster", "doc")
    assert (often["clusters"], often["scores"]["s"]["low"]) == (40, pytest.approx(once["low"]))


def test_small_samples_get_a_warning(command):
    write_rows(Path("few.jsonl"), GOOD[:199], REFERENCES[:199])
    write_rows(Path("docs.jsonl"), GOOD, REFERENCES, doc=[i % 29 for i in range(240)])
    assert "200 rows" in command("compare", "few.jsonl", "few.jsonl", "-m", "chrf").err
    assert "30 clusters" in command("compare", "docs.jsonl", "bad.jsonl", "-m", "chrf", "--cluster", "doc").err
    assert command("compare", "good.jsonl", "bad.jsonl", "-m", "chrf", "--cluster", "doc").err == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("good.jsonl -m chrf", "one system"),
        ("good.jsonl absent.jsonl", "absent.jsonl"),
        ("good.jsonl .", "not a textgauge run"),
        ("good.txt bad.txt", "give the references with -r"),
        ("good.jsonl bad.jsonl -m chrf --max-drop chfr=1", "Did you mean 'chrf'"),
        ("good.jsonl bad.jsonl --max-drop chrf=1%", "own units"),
        ("good.jsonl bad.jsonl --max-drop chrf=nan", "own units"),
        ("good.jsonl bad.jsonl --max-drop chrf=-1", "chrf=1"),
        ("good.jsonl bad.jsonl --max-drop chrf=1 --max-drop chrf=9", "twice"),
        ("good.jsonl bad.jsonl --cluster dok", "Did you mean 'doc'"),
        ("good.jsonl bad.jsonl --by dok --unpaired", "Did you mean 'doc'"),
        ("good.jsonl bad.jsonl --baseline god", "Did you mean 'good'"),
        ("good.jsonl bad.jsonl --top -1", "from 0 up"),
        ("good.jsonl bad.jsonl --junit out.xml", "--max-drop"),
        ("--markdown ref.jsonl good.jsonl bad.jsonl", "was not written by"),
        ("good.jsonl bad.jsonl --markdown good.txt/out.md", "Cannot write"),
    ],
)
def test_what_cannot_run_exits_with_2_before_a_row_is_scored(command, monkeypatch, words, message):
    monkeypatch.setattr("textgauge.jobs.score.evaluation.evaluate", None)
    status, out, err = command("compare", *words.split())
    assert (status, out, message in err, "Traceback" in err) == (2, "", True, False)


def test_gates_come_from_the_config_file(command):
    Path("textgauge.toml").write_text('cluster = "doc"\n[max_drop]\nrouge.l = 0.01\n[min]\nchrf = 70\n')
    found = summary(command, "compare", "good.jsonl", "bad.jsonl")
    assert (found["cluster"], [(gate["score"], gate["verdict"]) for gate in found["gates"]]) == (
        "doc",
        [("rouge.l", "fail")],
    )
    assert [command("score", name).status for name in ("good.jsonl", "bad.jsonl")] == [0, 1]


def test_junit_has_a_case_for_each_gate(command):
    drop = summary(command, "compare", "good.jsonl", "bad.jsonl", "-m", "wer")["comparisons"][0]["delta"]
    limits = [word for limit in ("chrf=1", "bleu=99", f"wer={drop}") for word in ("--max-drop", limit)]
    assert command("compare", "good.jsonl", "bad.jsonl", *limits, "--junit", "new/out.xml").status == 1
    suite = ElementTree.parse("new/out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["3", "1", "0", "1"]
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        ("chrf max_drop", "failure"),
        ("bleu max_drop", "system-out"),
        ("wer max_drop", "skipped"),
    ]


def test_users_text_stays_text_in_every_report(command):
    columns = {"id": [HOSTILE, f"{HOSTILE}2"], "topic": [HOSTILE] * 2}
    write_rows(Path("<b>|.jsonl"), ["same", "same"], ["same", None], **columns)
    write_rows(Path("a&<i>.jsonl"), [f"{HOSTILE}\n# next", "same"], ["same", None], **columns)
    os.environ["GITHUB_STEP_SUMMARY"] = "step.md"
    Path("step.md").write_text("earlier")
    words = ["<b>|.jsonl", "a&<i>.jsonl", "--max-drop", "chrf=1", "--by", "topic"]
    done = command("compare", *words, "--junit", "out.xml", "--markdown", "out.md")
    shown = xml_text(HOSTILE)
    assert "\x1b" not in done.out + done.err
    assert shown in ElementTree.parse("out.xml").find(".//error").get("message")
    page = Path("out.md").read_text(encoding="utf-8").rpartition("<!--")[0]
    assert {token.type for token in inline_tokens(page)} == {"text"}
    assert {shown, f"topic={shown}", f"{shown} # next"} <= {token.content for token in inline_tokens(page)}
    step = Path("step.md").read_text(encoding="utf-8")
    assert step.startswith("earlier\n## textgauge") and "next" not in step


def test_the_workflow_files_gate_runs(command):
    steps = yaml.safe_load((ROOT / "examples" / "github-workflow.yml").read_text())["jobs"]["quality"]["steps"]
    words = shlex.split(next(step["run"] for step in steps if step.get("run", "").startswith("textgauge")))
    for source, path in zip(("good.jsonl", "bad.jsonl"), map(Path, words[2:4]), strict=True):
        path.parent.mkdir(exist_ok=True)
        Path(source).rename(path)
    assert command(*words[1:]).status == 1
    assert [Path(path).is_file() for path in steps[-1]["with"]["path"].split()] == [True, True]


def test_python_score_takes_clusters():
    values = [n * n % 7 for n in range(40)]
    once = tg.score(["x"] * 40, metrics="column:name=s", columns={"s": values}).summary
    columns = {"s": values * 5, "doc": [*range(40)] * 5}
    often = tg.score(["x"] * 200, metrics="column:name=s", columns=columns, cluster="doc").summary
    assert (often["clusters"], often["scores"]["s"]["low"]) == (40, pytest.approx(once["scores"]["s"]["low"]))


def test_the_details_are_of_the_score_that_review_and_rerank_go_by(command):
    Path("a.csv").write_text("candidate,reference\nit is shut,it is open\n")
    shown = command("compare", "a.csv", "a.csv", "-m", "rouge").out
    assert [line.split()[0] for line in shown.splitlines() if "row by row" in line] == ["rouge.l"]
