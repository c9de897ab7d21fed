import json
import math
import operator
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

import textgauge as tg
from textgauge.analysis.policy import policy_of, read_policy

OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt, "==": operator.eq}
COLUMNS = ["column:name=a", "column:name=b", "column:name=c"]
rules = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(list(OPERATORS)), st.integers(0, 3)), max_size=3)
cells = st.fixed_dictionaries({name: st.none() | st.integers(0, 3) for name in "abc"})


@given(accept=rules.filter(bool), reject=rules, rows=st.lists(cells, min_size=1, max_size=8))
def test_stages_decide_as_if_every_metric_had_been_run(accept, reject, rows):
    def holds(row, name, sign, limit):
        return row[name] is not None and OPERATORS[sign](row[name], limit)

    def expected(row):
        if any(holds(row, *rule) for rule in reject):
            return "reject"
        return "accept" if None not in row.values() and all(holds(row, *rule) for rule in accept) else "undecided"

    lines = {key: ["{} {} {}".format(*rule) for rule in some] for key, some in (("accept", accept), ("reject", reject))}
    with tg.Gate({"metrics": COLUMNS, **lines}) as gate:
        found = list(gate.decide({"candidate": "x", **row} for row in rows))
    assert [one.decision for one in found] == list(map(expected, rows))
    assert [bool(one) for one in found] == [expected(row) == "accept" for row in rows]
    assert all(one.reason and one.stage in "abc" for one in found)


def test_a_model_reads_only_the_rows_that_cheap_metrics_left_open(encoded, tiny):
    policy = {
        "metrics": [f"bertscore:model={TINY}", "regex:pattern=^[A-Z]", "chrf"],
        "accept": ["chrf > 20", "bertscore.f1 > 0.5"],
        "reject": "regex < 1",
    }
    texts = ["the valve is shut", "Zzz", "The valve is shut"]
    with tg.Gate(policy) as gate:
        found = list(gate.decide({"output": text, "gold": "The valve is closed"} for text in texts))
    assert [(one.decision, one.stage) for one in found] == [
        ("reject", "regex"),
        ("undecided", "chrf"),
        ("accept", "bertscore"),
    ]
    assert sorted(tiny[1].decode(ids[1:-1]) for ids in encoded) == ["the valve is closed", "the valve is shut"]
    assert found[0].scores["bertscore.f1"] is None
    offline = tg.score(texts[2], "The valve is closed", policy["metrics"][0])
    assert found[2].scores["bertscore.f1"] == pytest.approx(offline["bertscore.f1"][0])
    assert gate.summary["stages"]["regex"] == {"accept": 0, "reject": 1, "undecided": 0}
    assert gate.summary["calls_saved"] == 2


def test_errors_let_no_row_in_and_spare_the_others():
    def fragile(candidate, topic):
        return {"fine": 1.0, "nan": math.nan, "infinite": math.inf}[topic]

    rows = [{"candidate": "a", "topic": topic} for topic in ("fine", "raises", "nan", "infinite", None, "fine")]
    rows += [{"text": "no candidate"}, ["not a row"], {"candidate": {"a": 1}, "topic": "fine"}]
    with tg.Gate({"metrics": [fragile], "accept": "fragile >= 1"}) as gate:
        found = list(gate.decide(rows))
    assert [one.accepted for one in found] == [True, False, False, False, False, True, False, False, False]
    assert "KeyError" in found[1].reason
    assert found[6].stage == "input" and "no column holds the candidate" in found[6].reason


def test_a_cell_that_a_metric_cannot_read_costs_only_its_row():
    with tg.Gate({"metrics": "column:name=ok", "accept": "ok == 1"}) as gate:
        found = list(gate.decide({"candidate": "a", "ok": cell} for cell in ("yes", "perhaps", 1)))
    assert [one.decision for one in found] == ["accept", "undecided", "accept"]


def test_check_takes_one_text_and_decide_a_table_with_named_fields():
    with tg.Gate({"accept": "exact >= 1"}, fields={"candidate": "reply.text"}) as gate:
        assert gate.check("Paris", ("Lyon", "Paris"), id="q7").id == "q7"
        assert gate.check("Paris", "Paris") and not gate.check(None, "Paris")
        assert gate.check("Paris").reason == "exact: unscored: no reference"
        frame = pd.DataFrame({"reply": [{"text": "a"}, {"text": "b"}], "gold": ["a", None]})
        for table in frame, pa.Table.from_pandas(frame):
            assert [one.decision for one in gate.decide(table)] == ["accept", "undecided"]
        with pytest.raises(tg.InputError, match="list of dicts"):
            gate.decide({"candidate": "a"})
    with pytest.raises(tg.SettingsError, match="closed"):
        gate.check("a", "a")


def test_a_gate_says_once_what_it_assumed_and_a_reason_does_not_round_across_its_limit():
    gate, row = tg.Gate({"metrics": "column:name=a", "accept": "a >= 0.8"}), {"answer": "x", "reference": "y"}
    with pytest.warns(tg.TextgaugeWarning, match="'answer' was taken as the candidate") as heard:
        found = [one for value in (0.79999, None) for one in gate.decide([row | {"a": value}])]
    assert [str(one.message) for one in heard] == gate.summary["warnings"]
    assert found[0].reason.startswith("a is 0.79999,")
    assert [one.unscored for one in found] == [False, True]


def test_threads_share_a_gate():
    gate, found = tg.Gate({"accept": "exact >= 1"}), {}
    threads = [
        threading.Thread(target=lambda n=n: found.update({n: gate.check(str(n), str(n - n % 2)).accepted}))
        for n in range(16)
    ]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert found == {n: n % 2 == 0 for n in range(16)}
    assert (gate.summary["rows"], gate.summary["accept"]) == (16, 8)


def test_a_policy_that_only_rejects_passes_nothing_and_says_so():
    with pytest.warns(tg.TextgaugeWarning, match="no row can pass"):
        gate = tg.Gate({"reject": "exact < 1"})
    assert [gate.check(text, "a").decision for text in "ab"] == ["undecided", "reject"]


@pytest.mark.parametrize("metric", ["cider", f"bertscore:model={TINY},idf=true"])
def test_weights_from_the_rows_are_refused_for_a_stream(metric):
    score = "cider" if metric == "cider" else "bertscore.f1"
    with pytest.raises(tg.SettingsError, match="idf_corpus"):
        tg.Gate({"metrics": metric, "accept": f"{score} > 0"})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("accept = [\"__import__('os').getcwd() > 0\"]", "policy.toml: "),
        ('accept = ["chrf > 1 and chrf < 5"]', "a line of its own"),
        ('accept = ["chrf = 1"]', "cannot read the accept line"),
        ('accept = ["chrf >= 0,5"]', "cannot read the accept line"),
        ('accept = ["chrf >= 1e999"]', "cannot read the accept line"),
        ("reject = [3]", "cannot read the reject line 3"),
        ('metrics = ["rouge"]\naccept = ["rouge > 1"]', "rouge.l"),
        ('metrics = ["chrf", "chrf"]\naccept = ["chrf > 1"]', "Two metrics"),
        ('acept = ["chrf > 1"]', "Did you mean 'accept'"),
        ('metrics = ["chrf"]', "decides nothing"),
        ('[llm]\nmodel = "m"\naccept = ["chrf > 1"]', "Move it above"),
        ('[llm]\napi_key = "secret-value"', "no setting 'api_key'"),
        ('llm = "m"', "must be a table"),
        ("version = 2", "Upgrade"),
        ('version = "1"', "Write version = 1"),
        ('metrics = ["column:name=stage"]\naccept = ["stage > 1"]', "cannot be called stage"),
        ("accept = [chrf > 1]", "line 1"),
    ],
)
def test_a_bad_policy_names_its_file_and_the_cause(tmp_path, text, said):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(tg.SettingsError, match=r"policy\.toml") as raised:
        read_policy(tmp_path / "policy.toml")
    assert said in str(raised.value)
    assert "secret-value" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_as_people_save_it(tmp_path, encoding):
    text = 'accept = "chrf++≥50"\r\nreject = ["chrf++\u00a0< −.5e1 "]\r\n'
    (tmp_path / "p.toml").write_bytes(text.encode(encoding))
    policy = read_policy(tmp_path / "p.toml")
    assert list(map(str, (*policy.accept, *policy.reject))) == ["chrf++ >= 50", "chrf++ < -5"]


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text('chrf.<>=! 0-e:,"', max_size=12) | st.just("chrf > 1"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["model", "max_calls", "x"]), inner),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(["metrics", "accept", "reject", "llm", "version"]), values))
def test_any_table_is_a_policy_or_a_clear_error(table):
    try:
        policy = policy_of(table)
    except tg.SettingsError as error:
        assert str(error).startswith("The policy")
    else:
        assert json.dumps([str(rule) for rule in (*policy.accept, *policy.reject)]) != "[]" or policy.llm


def test_an_open_gate_leaves_the_threads_of_pytorch_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with tg.Gate({"metrics": f"bertscore:model={TINY}", "accept": "bertscore.f1 > 0"}) as gate:
            assert torch.get_num_threads() == 3
            assert gate.check("a valve", "the valve")
            with ThreadPoolExecutor(1) as fresh:
                assert fresh.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
