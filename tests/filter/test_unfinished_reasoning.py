"""Reasoning that never reached an answer breaks no rule, and must still not be accepted."""

import textgauge as tg

POLICY = {"metrics": ["terms:forbidden=password"], "accept": ["terms >= 1"]}
ROWS = [{"candidate": text} for text in ("<think>So the sum is", "<think>Done.</think>", "<think>Done.</think>4")]


def test_a_policy_accepts_only_the_row_that_has_an_answer():
    with tg.Gate(POLICY) as gate:
        found = [(one.decision, one.stage) for one in gate.decide(ROWS)]
    assert found == [("undecided", "truncated"), ("undecided", "truncated"), ("accept", "terms")]


def test_reasoning_that_is_kept_is_the_answer():
    with tg.Gate(POLICY, keep_reasoning=True) as gate:
        assert all(one.accepted for one in gate.decide(ROWS))
