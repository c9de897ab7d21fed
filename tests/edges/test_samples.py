"""`--pass-at`: pass@k and majority accuracy."""

import json
import os
import random
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from statistics import fmean, stdev

import pytest

import textgauge as tg


def values(result):
    return {name: score["value"] for name, score in result.summary["samples"]["scores"].items()}


@pytest.fixture(scope="module")
def questions():
    """Each question's number is its right answer. They have from 5 to 8 samples."""
    chance = random.Random(0)
    return [
        [str(n) if chance.random() < skill else f"-{chance.randint(1, 2)}" for _ in range(chance.randint(5, 8))]
        for n, skill in enumerate(chance.random() for _ in range(200))
    ]


def by_enumeration(questions, k):
    return [fmean(str(n) in drawn for drawn in combinations(texts, k)) for n, texts in enumerate(questions)]


@pytest.mark.parametrize("shape", ["id", "question", "cluster", "candidates", "lists"])
def test_pass_at_k_is_the_share_of_all_draws_of_k_that_hold_a_pass(questions, shape):
    key = {"cluster": "task"}.get(shape, shape)
    rows = [{key: f"q{n}", "candidate": t, "reference": str(n)} for n, texts in enumerate(questions) for t in texts]
    random.Random(1).shuffle(rows)
    data = {
        "candidates": [[{"candidates": texts, "reference": str(n)} for n, texts in enumerate(questions)]],
        "lists": [questions, list(map(str, range(200)))],
    }.get(shape, [rows])
    result = tg.score(*data, metrics="exact", pass_at=[5, 1, 2], cluster="task" if shape == "cluster" else None)
    samples = result.summary["samples"]
    assert (samples["rows"], samples["fewest"], samples["most"]) == (200, 5, 8)
    for k in (1, 2, 5):
        each, found = by_enumeration(questions, k), samples["scores"][f"exact.pass@{k}"]
        assert found["value"] == pytest.approx(fmean(each), abs=1e-12)
        assert found["high"] - found["low"] == pytest.approx(2 * 1.972 * stdev(each) / 200**0.5, rel=0.1)


def test_equal_answers_vote_together_a_tie_is_a_draw_and_a_refusal_has_no_vote():
    for samples, expected in [
        (["0.5", r"So it is \boxed{\frac{1}{2}}.", "The answer is 1/2.", "3", "3"], 1),
        (["0.5", "0.5", "3", "3.0", "The answer is **3**."], 0),
        (["0.5", "3", "4", "5"], 0.25),
        (["0.5", "", "", "I don't know.", "I don't know."], 1),
        (["", ""], 0),
    ]:
        rows = [{"id": "q", "candidate": text, "reference": "1/2"} for text in samples]
        assert values(tg.score(rows, pass_at=1))["judge.majority"] == expected, samples


def test_a_question_with_too_few_scored_samples_is_left_out_and_counted():
    rows = [
        {"id": key, "candidate": "x", "passed": passed} for key, passed in zip("aaabb", [1, 0, 0, 1, None], strict=True)
    ]
    result = tg.score(rows, metrics="column:name=passed", pass_at=2)
    assert values(result) == {"passed.pass@2": pytest.approx(2 / 3)}
    assert result.summary["samples"]["scores"]["passed.pass@2"]["unscored"] == 1
    assert "fewer than 2 scored samples (1 question: id b)" in result.summary["warnings"][-1]


def test_systems_do_not_share_their_samples_unless_each_has_only_one():
    def rows(each):
        answers = [("good", "yes"), ("bad", "no")] * each
        return [
            {"id": n, "system": name, "candidate": text, "reference": "yes"} for n in range(3) for name, text in answers
        ]

    apart = tg.score(rows(2), metrics="exact", pass_at=2)
    by_system = apart.summary["samples"]["by"]["system"]
    assert {name: part["scores"]["exact.pass@2"]["value"] for name, part in by_system.items()} == {"good": 1, "bad": 0}
    assert (values(apart)["exact.pass@2"], apart.summary["samples"]["clusters"]) == (0.5, 3)
    together = tg.score(rows(1), metrics="exact", pass_at=2)
    assert values(together)["exact.pass@2"] == 1 and "taken as its samples" in together.summary["warnings"][-1]


def test_the_command_prints_them_and_a_run_keeps_them(command):
    Path("rows.jsonl").write_text(json.dumps({"candidates": ["4", "5", "4", "6"], "reference": "4"}))
    words = ["score", "rows.jsonl", "-m", "exact", "--pass-at", 2]
    printed = json.loads(command(*words, "--out", "run", "--format", "json").out)
    assert printed["samples"] == tg.load_run("run").summary["samples"]
    assert values(tg.load_run("run")) == {"exact.pass@2": pytest.approx(5 / 6), "exact.majority": 1}
    assert ["exact.pass@2", "0.8333"] in [line.split()[:2] for line in command(*words).out.splitlines()]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"pass_at": 3}, "none has more than 2"),
        ({"pass_at": 0}, "from 1 up"),
        ({"pass_at": 1, "metrics": "bertscore:model=./absent"}, "passes or fails each sample"),
    ],
)
def test_what_can_give_no_pass_at_k_is_refused_before_scoring(keywords, message):
    with pytest.raises(tg.SettingsError, match=message):
        tg.score([["a", "b"]], ["a"], **keywords)


def test_the_last_digits_are_the_same_in_every_process(questions, tmp_path):
    rows = [{"id": f"q{n}", "candidate": t, "reference": str(n)} for n, texts in enumerate(questions) for t in texts]
    # Two systems make each question a cluster, and clusters are summed in the order of their numbers.
    rows = [row | {"model": "ab"[place % 2]} for place, row in enumerate(rows)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    run = "textgauge.score(pathlib.Path('rows.json'), metrics='exact', pass_at=[1, 2])"
    script = f"import pathlib, textgauge; print({run}.summary['samples'])"

    def printed(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)

    first = printed("1")
    assert "'clusters': 200" in first
    assert printed("2") == first
