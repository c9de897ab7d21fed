"""What the three pages say, read without a browser."""

import html
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, TINY

import textgauge as tg
from textgauge.analysis.worst_rows import worst_first
from textgauge.core.explanation import Claim, Findings
from textgauge.core.metric import Outcome, PairMetric, Scorer
from textgauge.metrics.registry import BUILT_IN
from textgauge.render.charts import Axis


@dataclass(frozen=True, kw_only=True)
class Claiming(PairMetric):
    kind: ClassVar[str] = "claiming"
    gives_reasons: ClassVar[bool] = True

    def prepare(self, corpus, runtime):
        return _ClaimingScorer(self)


class _ClaimingScorer(Scorer):
    def start(self, rows):
        wrong = Claim("candidate", 13, 24, "contradicted", 0.02, (0, 23), "50 is not 15")
        details = Findings.of_claims([Claim("candidate", 0, 12, "supported", 0.9), wrong]).details()
        return lambda: [Outcome((0.5,), details=lambda: {**details, "reason": "The dose differs."}) for _ in rows]


@pytest.fixture
def report(command):
    def write(*words):
        done = command("report", *words)
        assert done.status == 0, done.err
        return Path("report.html").read_text(encoding="utf-8")

    return write


def said(page, start="<main>", end="</main>"):
    part = page.partition(start)[2].partition(end)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())


def verdict(page):
    return said(page, '<div id="verdict"', "</header>").partition("> ")[2]


def ids(page):
    return re.findall(r'<th scope="row"><bdi>(.*?)</bdi>', page)


def marked(page, tag):
    return re.findall(rf"<{tag}>(.*?)</{tag}>", page.partition("<tbody>")[2])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "No limit set"),
        (("--min", "chrf=10"), "Pass"),
        (("--min", "chrf=99"), "Fail"),
        (("--max", "chrf=9"), "Fail"),
    ],
)
def test_a_runs_verdict(stored, answers, report, flags, words):
    run = stored("run", answers(40, 4))
    page = report(run, *flags)
    assert verdict(page).startswith(words)
    assert f"{tg.load_run(run).summary['scores']['chrf']['value']:.2f}" in said(page, '"cards"', "<nav")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("old new", "Worse “new” scores worse than “old” on chrf."),
        ("new old", "Better “old” scores better than “new” on chrf."),
        ("old copy", "No clear change"),
        ("old new --max-drop chrf=1", "Fail “new” is worse than “old”"),
        ("old copy new --max-drop chrf=1", "Fail “new” is worse than “old”"),
        ("old new --max-drop chrf=10", "Inconclusive"),
        ("old new --baseline new --max-drop chrf=1", "Pass Against “new”, “old” is within the limit on chrf."),
        ("old new --max-drop chrf=50", "Pass “new” is worse than “old” on chrf, but within the limit."),
        ("old new --unpaired --cluster id", "Worse"),
    ],
)
def test_a_comparisons_verdict(stored, answers, report, words, expected):
    for name, loss in {"old": 1, "copy": 1, "new": 3}.items():
        stored(name, answers(60, loss))
    assert verdict(report(*words.split())).startswith(expected)


def test_lower_is_better_for_wer_and_stored_slices_are_kept(stored, answers, report):
    flags = "-m", "wer", "--by", "topic"
    old, new = stored("old", answers(60, 0), *flags), stored("new", answers(60, {"billing": 0, "delivery": 6}), *flags)
    page = report(old, new)
    assert verdict(page).startswith("Worse") and "clearly worse where topic is delivery." in verdict(page)
    rates = tg.load_run(new)["wer"]
    assert ids(page) == ids(report(new)) == [f"r{i}" for i in np.argsort(-rates, kind="stable")]
    assert "worst for delivery" in verdict(report(new))


def test_pairs_show_their_own_texts_in_any_order(stored, answers, report):
    rows = answers(6, 0)
    changed = [row | {"candidate": "zebra"} if row["id"] == "r1" else row for row in reversed(rows)]
    page = report(stored("old", rows), stored("new", changed[1:]))
    assert ids(page)[0] == "r1" and marked(page, "ins") == ["zebra"] and marked(page, "del") == [rows[1]["reference"]]
    assert "Every row is here" not in said(page) and "leaves out 1 row that only one side has" in said(page)
    assert "Rows of old that new lacks are left out (1 row: id r5)" in said(page)


def test_one_run_of_several_systems(command, answers, report):
    for name, loss in {"references": 0, "full": 0, "short": 5}.items():
        Path(f"{name}.txt").write_text("".join(row["candidate"] + "\n" for row in answers(30, loss)))
    command(*"score -c full.txt -c short.txt -r references.txt -m chrf --threads 1 --out run".split())
    assert "chrf of full is 100" in verdict(report("run", "--min", "chrf=90"))
    assert verdict(report("run", "--max-drop", "chrf=1")).startswith("Fail “short” is worse than “full”")


@pytest.mark.parametrize("column", ["stars", "good"])
def test_a_calibration_says_what_calibrate_does(stored, answers, command, report, column):
    rows = answers(60, 5)
    rows[7] |= {"candidate": rows[7]["reference"], "stars": 0, "good": "no"}
    rows[8] |= {"stars": None, "good": None}
    flags = stored("run", rows, "-m", "chrf", "-m", "wer"), "--human", column, "--by", "topic"
    printed = command("calibrate", *flags, "--format", "json").out
    page = report(*flags)
    assert json.loads(printed)["recommendation"] in verdict(page)
    assert ids(page)[0] == "r7" and "r8" not in ids(page) and "The other 1 is left out" in said(page)
    Path("summary.json").write_text(printed, encoding="utf-16")
    assert verdict(report("summary.json")) == verdict(page)


def test_compare_writes_the_same_verdict_and_still_gates(stored, answers, command, report):
    runs = stored("old", answers(40, 1)), stored("new", answers(40, 5)), "--max-drop", "chrf=1", "--by", "topic"
    done = command("compare", "old.jsonl", "new.jsonl", *runs[2:], "--report", "c.html", "--format", "json")
    Path("summary.json").write_text(done.out, encoding="utf-8")
    assert done.status == 1
    assert Path("c.html").read_text(encoding="utf-8") == report(*runs)
    assert verdict(report("summary.json")) == verdict(report(*runs))


def test_bertscores_own_spans_are_shaded(stored, command, report):
    same = "The parcel arrives on Monday."
    added, omitted = "Purple elephants juggle flaming pianos.", "Customs charges remain the buyer's responsibility."
    rows = [{"candidate": f"{same} {added}", "reference": same}, {"candidate": same, "reference": f"{same} {omitted}"}]
    run = stored("run", rows, "-m", f"bertscore:model={TINY}")
    Path("copy.jsonl").write_bytes(Path("run.jsonl").read_bytes())
    command("compare", "copy.jsonl", "run.jsonl", "-m", f"bertscore:model={TINY}", "--report", "c.html")
    for page in report(run), Path("c.html").read_text(encoding="utf-8"):
        assert "Found by bertscore." in said(page) and "Precision against recall" in said(page)
        assert (set(marked(page, "ins")), list(map(html.unescape, marked(page, "del")))) == ({added}, [omitted])


def test_rows_show_their_claims_with_evidence_and_the_reason(report, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "claiming", f"{__name__}:Claiming")
    rows = [{"candidate": "It is cheap. Take 50 mg.", "reference": "Take 15 mg with <food>."}]
    tg.score(rows, metrics=Claiming(), out="run", threads=1)
    assert (
        "claiming The dose differs. claims, by claiming contradicted Take 50 mg. Reason: 50 is not 15 "
        "Evidence: Take 15 mg with <food>. 1 supported supported It is cheap."
    ) in said(report("run"))


def test_the_first_format_of_run_has_a_page(report):
    page = report(DATA / "run-v1")
    assert "Found by word overlap." in said(page) and "leaves out 1 row" in verdict(page)
    assert ids(page)[-1] == "c"


@pytest.mark.parametrize("rows", [[{"candidate": "a", "reference": "a"}], [{"candidate": "a", "reference": "a"}] * 3])
def test_runs_with_no_spread_have_pages(stored, report, rows):
    rows = [row | {"stars": 3, "topic": "one", "none": None} for row in rows]
    run, copy = (stored(name, rows, "-m", "chrf", "-m", "exact") for name in ("run", "copy"))
    for words in [run], [run, copy], [run, copy, "--unpaired"], [run, "--human", "stars"]:
        assert not re.search(r"\bnan\b|\bNone\b", re.sub('data-value="nan"', "", report(*words, "--by", "topic")))


def test_a_large_run_keeps_its_worst_rows_and_says_so(stored, answers, report):
    rows = answers(2500, 6)
    rows[2400]["reference"] = None
    page = report(stored("run", rows, "-m", "wer"))
    rates = dict(zip((row["id"] for row in rows), tg.load_run("run")["wer"], strict=True))
    *kept, unscored = ids(page)
    assert unscored == "r2400" and "The other 500 are left out" in said(page)
    assert min(rates[key] for key in kept) >= max(rates[key] for key in rates.keys() - {*kept, unscored})


def test_long_texts_are_cut_and_the_page_stays_small(stored, report):
    page = report(stored("run", [{"candidate": "&" * 5000, "reference": "&" * 4000}] * 100, "-m", "wer"))
    assert len(page) < 3_200_000 and "characters not shown" in page
    assert f"The other {100 - len(ids(page))} are left out" in said(page)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run other", "--unpaired"),
        ("run.jsonl", "run.jsonl is a file, not a run. Score it with --out RUN"),
        ("absent", "absent does not exist"),
        ("rows.json", "is not what compare or calibrate prints"),
        ("run --out run.jsonl", "Give a name such as report.html"),
        ("run --by topc", "Did you mean 'topic'?"),
        ("run --min bleu=1", "no such score"),
        ("run run --min chrf=1", "--min is for the page of one run"),
        ("run run --human stars", "--human is for a calibration"),
        ("run --max-drop chrf=1", "nothing to compare it with"),
    ],
)
def test_refusals(stored, answers, command, words, message):
    stored("run", answers(4, 1))
    stored("other", [row | {"id": f"other {row['id']}"} for row in answers(4, 1)])
    Path("rows.json").write_text(json.dumps(answers(4, 1)))
    done = command("report", *words.split())
    assert done.status == 2 and message in done.err and "Traceback" not in done.err
    assert not Path("report.html").exists()


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json"])
def test_python_is_told_its_own_remedy_for_a_file_of_rows(tmp_path, name):
    (tmp_path / name).write_text('[{"candidate": "a"}]')
    with pytest.raises(tg.TextgaugeError, match='with out="RUN", and give that folder'):
        tg.report(tmp_path / name, out=tmp_path / "report.html")


def test_a_teams_gates_go_to_the_page_that_they_suit(stored, answers, report):
    old, new = stored("old", answers(40, 1)), stored("new", answers(40, 5))
    Path("textgauge.toml").write_text("max_drop = {chrf = 1}\nmin = {chrf = 10}\n")
    assert verdict(report(new)).startswith("Pass") and verdict(report(old, new)).startswith("Fail")


@given(st.lists(st.floats(-1e12, 1e12), min_size=1))
def test_an_axis_holds_its_values_with_a_few_distinct_labels(values):
    axis = Axis.over("", values)
    step = (axis.high - axis.low) / (len(axis.ticks) - 1)
    assert axis.low - step / 1000 <= min(values) and max(values) <= axis.high + step / 1000
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_each_score_and_the_unscored_rows_take_turns():
    first, second = np.array([[1, 2, 3, 4, np.nan, np.nan], [9, 8, 7, 1, 9, 9]])
    assert worst_first([first, second]).tolist() == [0, 3, 4, 1, 2, 5]


def test_history_and_flips_name_the_run_and_the_rows(stored, command):
    for name, wrong in {"first": 0, "second": 0, "<third>": 45}.items():
        rows = [{"id": f"q{n}", "candidate": "no" if n < wrong else "yes", "reference": "yes"} for n in range(60)]
        stored(name, rows, "-m", "exact")
    table = command("history", "first", "second", "<third>", "--report", "history.html").out
    page = Path("history.html").read_text(encoding="utf-8")
    assert verdict(page).startswith("Worse The last clear change was at “<third>”: exact got worse.")
    assert table.endswith("exact got worse at “<third>”, by 0.7500 since “second”.\n") and "<third>" not in page
    assert [len(re.findall("M", path)) for path in re.findall(r'class="dots bad large" d="(.*?)"', page)] == [1, 1]

    done = command("compare", "first", "<third>", "--max-flips", "exact=2", "--report", "c.html", "--markdown", "c.md")
    page = Path("c.html").read_text(encoding="utf-8")
    assert verdict(page).startswith("Fail “<third>” fails too many rows that “first” passed, on exact.")
    for shown in done.out, Path("c.md").read_text(encoding="utf-8"), said(page, 'id="flips"', "</section>"):
        assert "the 45 rows that went from pass to fail" in shown
    assert re.findall(r"\bq\d+", said(page, 'id="flips"', "</section>")) == [f"q{n}" for n in range(45)]


def test_pass_at_k_is_counted_in_questions(stored, command, report):
    rows = [{"question": f"q{n // 4}", "reference": "1", "candidate": "1" if n % 4 else "0"} for n in range(40)]
    flags = "-m", "exact", "--pass-at", 1
    page = report(stored("run", rows, *flags))
    assert re.search(r"questions .*exact.pass@1 0.7500 \S+ to \S+ 10 ", said(page, 'id="samples"', "</section>"))
    assert re.search(r"questions\n.*\nexact.pass@1 +0.7500 .* 10\n", command("score", "run.jsonl", *flags).out)
