"""`-m auto`, its suggestion, and `textgauge init`. The rows are model-written."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from support import TINY

import textgauge as tg

SENTENCE = "The parcel was sent on Monday and it arrived two days later."
GERMAN = "Das Paket wurde am Montag verschickt und kam zwei Tage später an."
ASKED = "When does the shop open on Sundays?"


def written(row, count=3, name="rows.jsonl"):
    Path(name).write_text("".join(f"{json.dumps({'id': n, **row})}\n" for n in range(count)))
    return name


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"candidate": SENTENCE, "reference": SENTENCE}, ["bertscore"]),
        ({"candidate": SENTENCE, "reference": f"{SENTENCE} " * 5}, ["bertscore", "facts"]),
        ({"candidate": SENTENCE, "reference": SENTENCE, "source": GERMAN}, ["bertscore", "chrf"]),
        ({"candidate": SENTENCE, "source": GERMAN}, ["bertscore:against=source,lang=mul"]),
        (
            {"candidate": SENTENCE, "reference": SENTENCE, "article": f"{SENTENCE} " * 9},
            ["facts", "bertscore", "rouge"],
        ),
        ({"candidate": GERMAN, "source": f"{GERMAN} " * 9}, ["bertscore:against=source"]),
        ({"user_input": ASKED, "response": SENTENCE, "retrieved_contexts": [SENTENCE]}, ["facts", "rag"]),
        (
            {"input": ASKED, "actual_output": "At ten.", "expected_output": SENTENCE, "retrieval_context": [SENTENCE]},
            ["facts", "rag", "judge"],
        ),
        ({"candidate": SENTENCE, "reference": "Monday"}, ["judge"]),
        ({"candidate": GERMAN, "reference": r"\frac{1}{2}"}, ["judge"]),
        ({"candidate": GERMAN, "reference": "B"}, ["judge"]),
        ({"candidate": GERMAN, "reference": "Montag"}, ["contains"]),
        ({"candidate": "北京", "reference": "北京"}, ["exact", "token_f1"]),
        ({"candidate": "{}", "reference": '{"total": 5}'}, ["json"]),
        ({"candidate": '```json\n{"total": 5}\n```'}, ["json"]),
        ({"candidate": "pass", "reference": "def add(a, b):\n    return a + b"}, ["codebleu"]),
        ({"candidate": SENTENCE}, ["perplexity"]),
    ],
)
def test_the_metrics_follow_the_columns_lengths_and_language(command, row, expected):
    assert command("init", written(row)).status == 0
    assert tomllib.loads(Path("textgauge.toml").read_text())["metrics"] == expected


def test_auto_scores_with_its_choice_and_says_why(command):
    data = written({"candidate": "So the answer is 0.5.", "reference": "1/2"})
    status, out, err = command("score", data, "-m", "auto", "-m", "exact", "--format", "json")
    summary = json.loads(out)
    assert (status, {name: score["value"] for name, score in summary["scores"].items()}) == (
        0,
        {"judge": 1, "exact": 0},
    )
    assert f"Chose judge: {summary['auto']['judge']}" in err and "numbers" in err
    own = tg.score(Path(data), metrics=["auto", "judge:threshold=0.9"]).summary
    assert "threshold=0.9" in own["scores"]["judge"]["signature"]


@pytest.mark.parametrize(("reference", "suggested"), [("1/2", True), (SENTENCE, False)])
def test_without_a_metric_auto_is_suggested_only_where_it_would_differ(command, monkeypatch, reference, suggested):
    monkeypatch.setattr("textgauge.jobs.score.job.as_metrics", lambda _: [tg.BERTScore(model=TINY)])
    _, out, err = command("score", written({"candidate": SENTENCE, "reference": reference}))
    assert "bertscore.f1" in out
    assert ("-m auto would choose judge" in err, "auto" in err) == (suggested, suggested)


def test_the_workflows_own_steps_pass_the_same_answers_and_fail_a_wrong_one(command, tmp_path):
    def commit():
        subprocess.run("git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm x", shell=True, check=True)

    def run_steps():
        steps = yaml.safe_load(Path(".github/workflows/textgauge.yml").read_text())["jobs"]["textgauge"]["steps"]
        _, baseline, compare = (step["run"] for step in steps if "run" in step)
        script = f"{baseline}\n{sys.executable} -m {compare}"
        return subprocess.run(script, shell=True, env=os.environ | {"RUNNER_TEMP": str(tmp_path / ".git")}).returncode

    subprocess.run(["git", "init", "-q"], check=True)
    data = Path(written({"reply": "It is 4.", "reference": "4"}, 12, "it's: a #file.jsonl"))
    assert command("init", data, "--column", "candidate=reply").status == 0
    commit()
    assert run_steps() == 0
    data.write_text(data.read_text().replace("It is 4.", "It is 5.", 1))
    commit()
    assert run_steps() == 1


def test_a_gate_on_a_mean_is_one_that_so_few_rows_can_pass(command):
    rows = [{"id": n, "candidate": "北京市", "reference": f"北京{chr(0x4E00 + n)}"} for n in range(15)]
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert list(tg.init("rows.jsonl")["max_drop"]) == ["token_f1"]
    assert command("compare", "rows.jsonl", "rows.jsonl").status == 0


def test_init_replaces_nothing_unasked_and_needs_a_file_that_ci_can_have(command):
    data = written({"candidate": "4", "reference": "4"})
    Path("textgauge.toml").write_text("mine")
    assert "textgauge.toml exists" in command("init", data).err
    assert (Path("textgauge.toml").read_text(), Path(".github").exists()) == ("mine", False)
    assert command("init", data, "--overwrite").status == 0
    assert (
        "CI cannot check out"
        in command("init", Path(__file__).parents[2] / "examples/answers.jsonl", "--overwrite").err
    )
