"""`tg.filter`, and answers that were cut off."""

import json
from pathlib import Path

import pandas as pd
import pytest
from fake_llm import FakeLLM, verdict

import textgauge as tg

POLICY = {"accept": ["exact >= 1"], "reject": ["token_f1 < 0.1"]}
ROWS = [{"id": f"r{n}", "reply": text, "gold": "x y"} for n, text in enumerate(["x y", "x z", "w", "x y"])]


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("form", [lambda _: "in.jsonl", lambda _: Path("in.jsonl"), list, iter, pd.DataFrame])
def test_python_gives_the_commands_files_and_summary(command, form):
    Path("in.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in ROWS))
    Path("policy.toml").write_text("".join(f"{key} = {json.dumps(lines)}\n" for key, lines in POLICY.items()))
    flags = "--policy policy.toml --out a.jsonl --rejected b.jsonl --column candidate=reply --format json"
    done = command("filter", "in.jsonl", *flags.split())
    result = tg.filter(form(ROWS), POLICY, out="c.jsonl", rejected="d.jsonl", fields={"candidate": "reply"})
    assert result.summary == json.loads(done.out)
    assert [row["id"] for row in read("c.jsonl")] == ["r0", "r3"]
    assert (read("c.jsonl"), read("d.jsonl")) == (read("a.jsonl"), read("b.jsonl"))
    assert "2 of 4" in repr(result)
    with pytest.raises(tg.SettingsError, match=r'out="in\.jsonl" is also an input'):
        tg.filter("in.jsonl", POLICY, out="in.jsonl", rejected="d.jsonl", overwrite=True)


def completion(text, ending):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": ending}
    return {"custom_id": ending, "response": {"status_code": 200, "body": {"choices": [choice]}}, "error": None}


@pytest.mark.parametrize(
    "record",
    [
        completion,
        lambda text, ending: {"output": text, "finish_reason": ending},
        lambda text, ending: {"output": text, "stop_reason": ending.replace("length", "max_tokens")},
        lambda text, ending: {"output": text, "status": ending.replace("length", "truncated")},
    ],
)
def test_an_answer_that_was_cut_off_can_be_rejected_and_is_never_accepted(record):
    policy = {"metrics": ["regex:pattern=Paris", "terms:forbidden=Rome"], "accept": "regex >= 1", "reject": "terms < 1"}
    rows = [record("Paris, but", "stop"), record("Paris, but", "length"), record("Rome, but", "length")]
    with tg.Gate(policy) as gate:
        found = [(one.decision, one.stage) for one in gate.decide(rows)]
    assert found == [("accept", "terms"), ("undecided", "truncated"), ("reject", "terms")]


def test_the_llm_is_not_asked_about_an_answer_that_was_cut_off():
    with (
        FakeLLM(verdict("pass")) as llm,
        tg.Gate({"metrics": "exact", "llm": llm.settings()}) as gate,
    ):
        found = [gate.check("Paris, but", "Paris", finish_reason=ending) for ending in ("length", "stop")]
    assert [(one.accepted, one.escalated) for one in found] == [(False, False), (True, True)]
