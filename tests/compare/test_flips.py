"""`compare --max-flips`, and counting changed verdicts."""

import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import TINY

import textgauge as tg

pytestmark = pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
ROWS = 40


@dataclass(frozen=True, kw_only=True)
class Chance(tg.RowMetric):
    """The candidate is a probability. "refused" is certain, but claims nothing."""

    kind = "chance"
    needs = ()
    scores = (tg.Score(pass_mark=0.5), tg.Score(part="answered", prerequisite=True))

    def measure(self, row):
        return tg.Outcome((1.0, 0.0) if row.candidate == "refused" else (float(row.candidate), 1.0))


def chances(values):
    return tg.score([str(value) for value in values], metrics=Chance())


def suite(name, wrong=(), missing=(), no_reference=()):
    rows = [
        {"id": f"q{n}", "question": f"What is {n} + 1?", "candidate": "0" if n in wrong else str(n + 1)}
        | ({} if n in no_reference else {"reference": str(n + 1)})
        for n in range(ROWS)
        if n not in missing
    ]
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return name


def compared(command, *flags):
    done = command("compare", "old.jsonl", "new.jsonl", *flags, "--format", "json")
    return done.status, json.loads(done.out)


@pytest.mark.parametrize(("limit", "status", "verdict"), [(0, 1, "fail"), (3, 1, "fail"), (4, 0, "pass")])
def test_rows_that_were_mended_do_not_hide_those_that_broke(command, limit, status, verdict):
    suite("old.jsonl", wrong=range(4)), suite("new.jsonl", wrong=[10, 20, 30, 39])
    found, summary = compared(command, "--max-flips", f"exact={limit}", "--junit", "gates.xml")
    (entry,), (gate,) = summary["comparisons"], summary["gates"]
    assert (found, summary["verdict"], gate["kind"], entry["delta"]) == (status, verdict, "max_flips", 0)
    assert (entry["flips"]["to_fail"], entry["flips"]["to_pass"]) == (4, 4)
    listed = [(row["id"], row["base_candidate"], row["new_candidate"]) for row in entry["flips"]["rows"]]
    assert listed == [(f"q{n}", str(n + 1), "0") for n in (10, 20, 30, 39)]
    assert "4 of the 36 rows that passed in old went from pass to fail (ids q10, q20, q30, ...)" in gate["reason"]
    assert ElementTree.parse("gates.xml").getroot().get("failures") == str(status)


@pytest.mark.parametrize(("lost", "reason"), [("missing", "missing from new"), ("no_reference", "reference")])
def test_a_row_cannot_escape_by_going_missing_or_unscored(command, lost, reason):
    suite("old.jsonl"), suite("new.jsonl", **{lost: [7]})
    status, summary = compared(command, "--max-flips", "exact=0")
    (row,) = summary["comparisons"][0]["flips"]["rows"]
    assert (status, summary["gates"][0]["complete"], row["id"], row["new"]) == (1, False, "q7", None)
    assert reason in row["reason"]


def test_a_gate_that_checked_no_row_fails():
    base, new = (tg.score(["a", "b"], metrics="column:name=ok", columns={"ok": ok}) for ok in ([1, None], [None, 1]))
    half = tg.compare(new, new, max_flips={"ok": 0})
    assert (half.verdict, half.summary["gates"][0]["complete"]) == ("pass", False)
    never = tg.score(["a", "b"], metrics=tg.Function(lambda candidate: None, name="ok"))
    assert tg.compare(never, never, max_flips={"ok": 5}).verdict == "fail"
    assert tg.compare(base, new, max_flips={"ok": 0}).verdict == "fail"


def test_better_and_worse_are_changed_verdicts_and_not_wobbles():
    generator = np.random.default_rng(0)
    before = generator.random(300)
    after = np.clip(before + generator.normal(0, 0.05, 300), 0, 1)
    broke, mended = (before >= 0.5) & (after < 0.5), (before < 0.5) & (after >= 0.5)
    entry = tg.compare(chances(before), chances(after), top=99, max_flips={"chance": 0}).summary["comparisons"][0]
    assert entry["shift"] == {"better": mended.sum(), "same": 300 - mended.sum() - broke.sum(), "worse": broke.sum()}
    expected = {str(place + 1) for place in np.flatnonzero(broke)}
    assert {row["id"] for row in entry["worst"]} == {row["id"] for row in entry["flips"]["rows"]} == expected != set()


def test_a_refusal_has_flipped_though_its_score_is_perfect():
    found = tg.compare(chances([0.9, 0.8]), chances(["refused", 0.6]), max_flips={"chance": 0})
    (row,) = found.summary["comparisons"][0]["flips"]["rows"]
    assert (found.verdict, row["id"], row["reason"]) == ("fail", "1", "chance.answered is 0")


@pytest.mark.parametrize(("score", "flipped"), [("chrf@99", ["1", "2"]), ("chrf@20", ["2"]), ("wer@0.3", ["2"])])
def test_any_score_takes_a_pass_mark(score, flipped):
    texts = ["shut the main valve", "open the vent", "stop the pump"]
    base, new = (tg.score(some, texts, ["chrf", "wer"]) for some in (texts, ["shut the main tap", "xyz", texts[2]]))
    (entry,) = (one for one in tg.compare(base, new, max_flips={score: 0}).summary["comparisons"] if "flips" in one)
    assert [row["id"] for row in entry["flips"]["rows"]] == flipped


def test_the_reason_quotes_what_the_metric_found_unsupported():
    same, added = "The parcel arrives on Monday.", "Purple elephants juggle flaming pianos."
    base, new = ([{"candidate": text, "reference": same}] for text in (same, f"{same} {added}"))
    found = tg.compare(base, new, metrics=f"bertscore:model={TINY}", max_flips={"bertscore@0.99": 0})
    (row,) = found.summary["comparisons"][-1]["flips"]["rows"]
    assert row["reason"] == f"unsupported: “{added}”"


def test_a_test_can_gate_on_flips_alone():
    base, wobbled, broken = chances([0.9, 0.8]), chances([0.7, 0.6]), chances([0.9, 0.1])
    assert tg.assert_no_regression(base, wobbled, max_flips={"chance": 0}).verdict == "pass"
    with pytest.raises(AssertionError, match=r"1 of the 2 rows that passed in base went from pass to fail \(id 2\)"):
        tg.assert_no_regression(base, broken, max_flips={"chance": 0})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-flips chrf=0", "--max-flips chrf@VALUE=0"),
        ("--max-flips cer=0", "does not pass or fail a row by itself"),
        ("--max-flips exact=0.5", "is not a count of rows"),
        ("--max-flips exact=-1", "is not a count of rows"),
        ("--max-flips exact@50=0", "could never fail"),
        ("--max-flips exact@half=0", "no number after the @"),
        ("--max-flips exact=0 --max-flips exact@1=1", "names exact twice"),
        ("--max-flips exact=0 --unpaired", "must have the same rows"),
        ("--max-flips exac=0 -m exact", "Did you mean 'exact'?"),
    ],
)
def test_refusals(command, flags, message):
    done = command("compare", suite("old.jsonl"), suite("new.jsonl", wrong=[9]), *flags.split())
    assert (done.status, message in done.err) == (2, True), done.err
