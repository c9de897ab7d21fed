"""Gates and rankings that pooled systems, lacked rows, or were sure on no evidence."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from scipy.stats import binomtest
from support import write_rows

import textgauge as tg
from textgauge.core.metric import Score
from textgauge.integrations import get_assert
from textgauge.metrics import registry


def answers(right, rows):
    return ["yes"] * right + ["no"] * (rows - right)


def exact(candidates):
    return tg.score(candidates, ["yes"] * len(candidates), "exact")


@pytest.mark.parametrize(
    ("columns", "systems"),
    [
        ({"system": ["A"] * 300 + ["B"] * 300, "id": [*range(300)] * 2}, ["A", "B"]),
        ({"System": ["A"] * 300 + ["B"] * 300}, ["A", "B"]),
        ({"model": ["A"] * 300 + ["B"] * 300, "question": [f"q{i}" for i in range(300)] * 2}, ["A", "B"]),
        ({"system": ["Be brief."] * 300 + ["Be kind."] * 300, "id": [*range(300)] * 2}, ["Be brief.", "Be kind."]),
        ({"system": [f"You help customer {i} with an order" for i in range(600)]}, [None]),
        ({"model": ["A"] * 300 + ["B"] * 300}, [None]),
        *(
            ({name: ["A"] * 300 + ["B"] * 300, "id": [*range(300)] * 2}, ["A", "B"])
            for name in ("generator", "Model name", "prompt_version", "system_id", "filter")
        ),
        ({"seed": [1] * 300 + [2] * 300, "id": [*range(300)] * 2}, [None]),
    ],
)
def test_each_system_in_a_file_must_pass(command, columns, systems):
    write_rows(Path("rows.jsonl"), answers(120, 300) + answers(290, 300), ["yes"] * 600, **columns)
    done = command("score", "rows.jsonl", "--min", "exact=0.55", "--format", "json", "--out", "run")
    gates = json.loads(done.out)["gates"]
    assert ([gate["system"] for gate in gates], done.status) == (systems, len(systems) - 1)
    assert tg.load_run("run").summary["gates"] == gates


@pytest.mark.parametrize("how", ["absent", "unscored"])
@pytest.mark.parametrize("baseline", ["whole", "partial"])
def test_a_ranking_is_over_the_rows_that_every_system_has(tmp_path, how, baseline):
    rest = 100 * (how == "unscored")
    write_rows(
        tmp_path / "rows.jsonl",
        answers(100, 200) + answers(85, 100 + rest) + answers(50, 200),
        ["yes"] * 300 + [None] * rest + ["yes"] * 200,
        id=[*range(200), *range(100 + rest), *range(200)],
        system=["whole"] * 200 + ["partial"] * (100 + rest) + ["weak"] * 200,
    )
    ranking = tg.compare(tmp_path / "rows.jsonl", metrics="exact", rank=True, baseline=baseline).summary["ranking"]
    assert [(e["system"], e["value"], e["rows"], e["best_rank"], e["worst_rank"]) for e in ranking] == [
        ("whole", 1, 100, 1, 1),
        ("partial", 0.85, 100, 2, 2),
        ("weak", 0.5, 100, 3, 3),
    ]


@pytest.mark.parametrize("unpaired", [True, False])
def test_rows_that_all_pass_leave_room_for_those_that_did_not_come_up(unpaired):
    def gate(rows, drop):
        found = tg.compare(exact(["yes"] * rows), exact(["Yes."] * rows), max_drop=drop, unpaired=unpaired).summary
        return found["gates"][0] | found["comparisons"][0]

    few = gate(3, 0.01)
    bound = binomtest(3, 3, alternative="two-sided" if unpaired else "greater").proportion_ci().low
    assert (few["verdict"], few["low"]) == ("inconclusive", pytest.approx(bound - 1))
    assert [gate(rows, 0.01)["verdict"] for rows in (few["rows_needed"] - 20, few["rows_needed"])] == [
        "inconclusive",
        "pass",
    ]


def test_a_copy_passes_and_so_do_equal_scores_where_no_drop_is_allowed():
    base = exact(["yes"] * 3)
    assert tg.compare(base, base, max_drop=0.001).verdict == "pass"
    assert tg.compare(base, exact(["Yes."] * 3), max_drop=0).verdict == "pass"


def test_three_perfect_rows_do_not_beat_many_good_ones():
    found = tg.compare(exact(answers(270, 300)), exact(["yes"] * 3), max_drop=0.01, unpaired=True)
    assert (found.verdict, found.summary["comparisons"][0]["change"]) == ("inconclusive", None)


def test_a_few_rows_without_an_error_do_not_show_a_low_error_rate(command):
    write_rows(Path("rows.jsonl"), ["yes"] * 8, ["yes"] * 8)
    assert [command("score", "rows.jsonl", "--max", f"wer={most}").status for most in (0.01, 0)] == [3, 0]


def test_a_comparison_without_a_gate_has_no_verdict():
    found = tg.compare(exact(["yes"] * 50), exact(["no"] * 50))
    assert (found.verdict, found.summary["verdict"]) == (None, None)


@pytest.mark.parametrize("limits", [{"min": {"chrf": 0}}, {"max": {"exact": 50}}, {"min": {"wer": float("-inf")}}])
def test_promptfoo_refuses_a_limit_that_cannot_fail(limits):
    graded = get_assert("no", {"vars": {"reference": "yes"}, "config": limits})
    assert (graded["pass"], "could never fail" in graded["reason"]) == (False, True)


@dataclass(frozen=True, kw_only=True)
class Truthful(tg.RowMetric):
    """Like `facts`: a refusal says nothing false."""

    kind = "truthful"
    scores = Score(), Score(part="answered", prerequisite=True)

    def measure(self, row):
        return tg.Outcome((row.candidate != "no", row.candidate != "sorry"))


def test_refusals_do_not_carry_a_gate(command, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "truthful", f"{__name__}:Truthful")
    for name, candidates in {"base": answers(80, 100), "shy": ["sorry"] * 90 + answers(5, 10)}.items():
        write_rows(Path(f"{name}.jsonl"), candidates, ["yes"] * 100)
    words = ["compare", "base.jsonl", "shy.jsonl", "--max-drop", "truthful=0.05"]
    done = command(*words)
    assert (done.status, "truthful.answered clearly fell" in done.out) == (1, True)
    assert command(*words, "--max-drop", "truthful.answered=0.99").status == 0
    assert command("score", "shy.jsonl", "--min", "truthful=0.7").status == 3
    assert command("score", "base.jsonl", "--min", "truthful=0.7").status == 0


def test_answers_that_never_came_are_not_passed_over(command):
    Path("answers.jsonl").write_text("".join(f'{{"id": {i}, "candidate": "yes"}}\n' for i in range(100)))
    for name, rows in {"all": 100, "more": 300}.items():
        Path(f"{name}.jsonl").write_text("".join(f'{{"id": {i}, "reference": "yes"}}\n' for i in range(rows)))
    words = ["score", "answers.jsonl", "--min", "exact=0.9"]
    assert [command(*words, "--join", f"{name}.jsonl", "--out", name).status for name in ("all", "more")] == [0, 3]
    assert command("report", "more", "--min", "exact=0.5").out.startswith("Inconclusive")
    assert tg.compare("all", "more", max_drop=0.1).verdict == "inconclusive"
