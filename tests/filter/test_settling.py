"""What a metric compares with is settled once for a run or a stream, and a row that lacks it never passes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pytest
from fake_llm import FakeLLM, verdict

import textgauge as tg
from textgauge.core.metric import Metric, Outcome, Score
from textgauge.jobs.filter.gate import gate_for_request
from textgauge.metrics.rowwise_scorer import RowScorer

pytestmark = pytest.mark.filterwarnings("ignore::textgauge.TextgaugeWarning")
WRONG, RIGHT = ({"output": f'{{"total": {total}}}', "reference": '{"total": 5}'} for total in (999, 5))
BARE = {"output": '{"total": 999}'}


def decided(policy, rows):
    """One at a time, as a pipe may give them."""
    with tg.Gate(policy) as gate:
        return [one.decision for row in rows for one in gate.decide([row])], gate.summary


def test_json_compares_with_the_references_in_a_stream():
    decisions, summary = decided({"accept": ["json >= 1"]}, [WRONG, RIGHT, BARE])
    assert decisions == ["undecided", "accept", "undecided"]
    assert "compare=true" in summary["signatures"]["json"]


def test_json_checks_the_form_alone_until_a_reference_comes_and_says_when_one_does():
    decisions, summary = decided({"accept": ["json >= 1"]}, [BARE, WRONG, BARE])
    assert decisions == ["accept", "undecided", "undecided"]
    assert any("first rows with compare=false" in warning for warning in summary["warnings"])


def test_a_broken_reference_does_not_turn_comparing_off():
    assert decided({"accept": ["json >= 1"]}, [BARE | {"reference": "{'total': 5}"}])[0] == ["undecided"]


def test_a_file_is_settled_before_its_first_row_is_decided(command):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in [*[BARE] * 3000, WRONG, RIGHT]))
    Path("policy.toml").write_text('accept = ["json >= 1"]')
    command("filter", "rows.jsonl", "--policy", "policy.toml", "--out", "kept.jsonl", "--rejected", "rest.jsonl")
    assert json.loads(Path("kept.jsonl").read_text())["output"] == RIGHT["output"]


def test_a_list_is_settled_before_its_first_row_is_decided():
    with tg.Gate({"accept": ["json >= 1"]}) as gate:
        assert [one.accepted for one in gate.decide([*[BARE] * 100, RIGHT])] == [False] * 100 + [True]


def test_an_llm_judges_on_style_alone_only_when_told_to():
    rows = [{"output": "Paris"}, {"output": "Paris", "reference": "Paris"}, {"output": "Paris", "source": "Paris"}]
    with FakeLLM(verdict("pass")) as llm:
        decisions, summary = decided({"llm": llm.settings()}, rows)
        assert (decisions, len(llm.requests)) == (["undecided", "accept", "undecided"], 1)
        assert "rubric=correctness" in summary["signatures"]["llm"]
        assert any("set its rubric" in warning for warning in summary["warnings"])
        assert decided({"llm": llm.settings(rubric="quality")}, rows)[0] == ["accept"] * 3


def test_an_llms_rubrics_share_one_budget():
    rows = [{"output": "Paris", field: f"Paris {n}"} for field in ("source", "reference") for n in range(2)]
    with FakeLLM(verdict("pass")) as llm:
        decisions, summary = decided({"llm": llm.settings(max_calls=3)}, rows)
    assert (decisions, summary["usage"]["llm"]["calls"]) == (["accept"] * 3 + ["undecided"], 3)


@dataclass(frozen=True, kw_only=True)
class Claims(Metric):
    """Finds no fault in any text, and says whether it was an answer."""

    kind: ClassVar = "claims"
    needs: ClassVar = ()
    scores: ClassVar = (Score(), Score(part="answered", prerequisite=True))

    def prepare(self, corpus, runtime):
        return RowScorer(self, lambda row: Outcome((1.0, float(row.candidate != "I cannot say."))))


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ({"accept": ["claims >= 0.5"]}, "undecided"),
        ({"reject": ["claims < 0.5"]}, "undecided"),
        ({"accept": ["claims >= 0.5", "claims.answered >= 0"]}, "accept"),
        ({"accept": ["claims >= 0.5"], "reject": ["claims.answered < 1"]}, "reject"),
    ],
)
def test_neither_a_policy_nor_its_llm_accepts_a_refusal_unless_the_policy_says_so(lines, refusal):
    rows = [{"output": text, "source": "It is Paris."} for text in ("Paris.", "I cannot say.")]
    with FakeLLM(verdict("pass")) as llm:
        assert decided({"metrics": [Claims()], "llm": llm.settings(), **lines}, rows)[0] == ["accept", refusal]


def test_a_signature_of_an_earlier_revision_works_with_a_warning_and_a_later_one_is_refused():
    decisions, summary = decided({"metrics": ["json:compare=true,rev=1"], "accept": ["json >= 1"]}, [WRONG, RIGHT])
    assert decisions == ["undecided", "accept"]
    assert any("calibrate them again" in warning for warning in summary["warnings"])
    with pytest.raises(tg.SettingsError, match="rev=99"):
        tg.Gate({"metrics": ["json:compare=true,rev=99"], "accept": ["json >= 1"]})


def test_a_gold_answer_is_not_the_candidate_of_a_record_that_lost_its_output():
    lost = {"answer": "Paris", "reference": "Paris"}
    assert decided({"accept": ["exact >= 1"]}, [lost | {"output": "Paris"}, lost])[0] == ["accept", "undecided"]


def test_a_gate_for_a_request_has_its_own_rows_and_reading():
    with tg.Gate({"accept": ["json >= 1"]}) as gate:
        first, second = gate_for_request(gate), gate_for_request(gate, keep_reasoning=True)
        assert [one.decision for one in first.decide([RIGHT, BARE])] == ["accept", "undecided"]
        assert first.check('<think>Five.</think>{"total": 5}', RIGHT["reference"])
        decision = second.check('<think>Five.</think>{"total": 5}', RIGHT["reference"])
        assert (decision.id, decision.accepted) == ("1", False)
        assert [one.summary["rows"] for one in (first, second, gate)] == [3, 1, 0]
    with pytest.raises(tg.SettingsError, match="closed"):
        first.check("{}")
