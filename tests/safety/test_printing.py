"""Users' text is inert in a terminal and in a CI log, and goes nowhere that it was not sent."""

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import textgauge as tg
from textgauge.core.printable import printable, printable_output

HOSTILE = "::error::a\x1b[2J\x9b2J\n  ::add-mask::b\r::stop-commands::c ##[error]d ##vso[task.complete]\u2028\u202e"
PIECES = ["::", ":", "#", "##[", "vso[", "\n", "\r", " ", "\\", '"', "\x1b", "\x85", "\u2028", "é"]


def assert_inert(printed):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|##(vso|teamcity)?\[", printed.replace("\r\n", "\n"))
    assert not [line for line in printed.splitlines() if line.lstrip().startswith("::")]


@pytest.fixture
def _files(command):
    os.environ.pop("GITHUB_STEP_SUMMARY", None)
    shared = [{"id": HOSTILE + "x" * n, "reference": f"{HOSTILE} {n}", "topic": HOSTILE} for n in range(3)]
    files = {
        "base.jsonl": [row | {"candidate": row["reference"]} for row in shared],
        "new.jsonl": [row | {"candidate": f"{HOSTILE} private"} for row in shared],
        "odd.jsonl": [{"id": HOSTILE, "candidate": "a"}, {"id": "2", "candidate": "a", "reference": "a"}],
        "pools.jsonl": [row | {"candidates": [HOSTILE, "b"]} for row in shared],
    }
    for name, rows in files.items():
        Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path("rules.toml").write_text('accept = ["exact >= 0"]\n')


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    "words",
    [
        *(f"score new.jsonl -m chrf --by topic --format {form}".split() for form in ("table", "json", "jsonl", "csv")),
        *(f"compare base.jsonl new.jsonl -m chrf --by topic --format {form}".split() for form in ("table", "json")),
        *(f"rerank pools.jsonl -m chrf --format {form}".split() for form in ("jsonl", "csv")),
        "score odd.jsonl -m chrf".split(),
        "filter odd.jsonl --policy rules.toml --out no.jsonl --rejected -".split(),
        ["explain", HOSTILE, "other words", "-m", "chrf"],
        ["score", HOSTILE],
    ],
    ids=lambda words: " ".join(filter(str.isprintable, words)),
)
def test_nothing_that_a_command_prints_is_a_command(command, words):
    done = command(*words)
    assert "add-mask" in done.out + done.err
    assert_inert(done.out + done.err)


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_is_inert_and_json_keeps_its_value(text):
    assert_inert(printable(text))
    assert printable(printable(text)) == printable(text)
    printed = printable_output(json.dumps({text: [text]}, indent=2, ensure_ascii=False))
    assert_inert(printed)
    assert json.loads(printed) == {text: [text]}


def test_pythons_warnings_and_errors_are_inert():
    with pytest.warns(tg.TextgaugeWarning, match="add-mask") as warned:
        tg.score(["a", "b"], [None, "b"], "chrf", ids=[HOSTILE, "2"])
    with pytest.raises(tg.TextgaugeError, match="add-mask") as raised:
        tg.load_run(HOSTILE)
    assert_inert("\n".join([str(raised.value), *(str(one.message) for one in warned)]))


@pytest.mark.usefixtures("_files")
def test_rows_reach_the_job_summary_only_when_it_is_named(command):
    os.environ["GITHUB_STEP_SUMMARY"] = "step.md"
    words = "compare base.jsonl new.jsonl --max-drop chrf=1 --junit gates.xml".split()
    assert "private" in command(*words).out
    sent = Path("step.md").read_text(encoding="utf-8") + Path("gates.xml").read_text(encoding="utf-8")
    assert "| chrf | 100.0000 | 97.2033 | -2.7967 |" in sent and "private" not in sent and "add-mask" not in sent
    command(*words, "--markdown", "step.md")
    assert "private" in Path("step.md").read_text(encoding="utf-8")
