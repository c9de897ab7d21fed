import json
import random

import numpy as np
import pytest
from scipy.special import expit
from support import TINY

import textgauge as tg
from textgauge.jobs.train.facts.cases import Case, Labelled
from textgauge.jobs.train.facts.lessons import lessons_of
from textgauge.jobs.train.facts.planting import Planter
from textgauge.metrics.facts.calibration import ClaimCalibration, fit_calibration
from textgauge.metrics.facts.layout import Label, Output, Pair
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.models.loading.pool import get_model
from textgauge.models.loading.tokenizer import split_types

TRAIN = ("train", "rows.jsonl", "--task", "facts", "--base", TINY)
THINGS = "lamp desk chair kettle piano clock sofa mirror rug stove bench vase".split()


def faithful(count):
    chance = random.Random(0)
    for _ in range(count):
        claim = f"The {chance.choice(THINGS)} costs {chance.randint(10, 99)} euros."
        yield {"source": f"{claim} Order {chance.randint(1000, 9999)} is ready.", "candidate": claim}


def write(folder, rows):
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def test_faithful_answers_alone_teach_a_checker(command, tmp_path, monkeypatch):
    monkeypatch.setattr("textgauge.jobs.train.facts.learning._RATES", {"types": 2e-2, "": 3e-3})
    # The report's other model would be the built-in one, which is large.
    monkeypatch.setattr("textgauge.metrics.facts.scorer.DEFAULT_FACTS", tmp_path / "mine")
    write(tmp_path, faithful(120))
    done = command(*TRAIN, "--out", "mine", "--format", "json")
    assert done.status == 0, done.err
    held = json.loads(done.out)["held_out"]
    assert held["synthetic"]
    assert held["figures"]["trained"] > 0.8
    answers = ["The lamp costs 35 euros.", "The lamp costs 62 euros."]
    scores = tg.score(answers, sources=[f"{answers[0]} Order 4410 is ready."] * 2, metrics="facts:model=mine")["facts"]
    assert scores[0] > 0.5 > scores[1]


def test_calibration_recovers_the_weights_that_made_the_labels():
    generator = np.random.default_rng(0)
    rows = [np.array([[doubt, unseen]]) for doubt, unseen in generator.uniform((-5, 0), (5, 1), (8000, 2))]
    unsupported = expit([0.7 * doubt - 1.2 * unseen + 0.6 for ((doubt, unseen),) in rows])
    faithful = (generator.random(len(rows)) > unsupported).astype(float)
    assert fit_calibration(rows, faithful, ClaimCalibration()) == pytest.approx((0.7, -1.2, 0.6), abs=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spans": [{"start": 3, "end": 900}]}, "outside the candidate"),
        ({"spans": "the price"}, "spans cannot be read"),
        ({"human": 4}, "not yes or no"),
    ],
)
def test_bad_labels_are_named(command, tmp_path, change, message):
    first, *rest = faithful(20)
    write(tmp_path, [first | change, *rest])
    done = command(*TRAIN, "--out", "mine")
    assert done.status == 2
    assert message in done.err


def test_spans_label_their_own_claim_and_tokens():
    tokenizer = get_model(TINY).tokenizer
    answer = "- The lamp is **red**.\n- The desk is **green**.\n\nEnjoy your day out."
    wrong = Labelled(answer.index("green"), answer.index("green") + 5, frozenset({Label.CONTRADICTED}))
    chat = Labelled(answer.index("Enjoy"), len(answer), frozenset({Label.NO_CLAIM}))
    case = Case(Pair(answer, "The lamp is red. The desk is blue.", "Which colours?"), False, (wrong, chat))
    (lesson,) = lessons_of([case], Vocabulary(tokenizer), random.Random(0))
    assert [np.flatnonzero(row).tolist() for row in lesson.labels] == [[0], [1], [3]]
    assert tokenizer.decode(split_types(lesson.ids)[0][lesson.tokens[:, Output.UNSUPPORTED] == 1]) == ["green"]


def test_each_planted_error_changes_the_row_and_is_marked():
    source = "In May, Ortega paid Lund 40 euros. The fee is waived if you book online. Sam Weller runs the desk."
    answers = ["In May, Ortega paid 40 euros to Lund.", "You can skip the booking fee if you book online."]
    cases = [Case(Pair(answer, source), True) for answer in answers]
    planted = list(Planter(cases, 0).cases(40))
    texts = {case.pair.text for case in planted}
    assert {"You can skip the booking fee.", "In May, Lund paid 40 euros to Ortega."} <= texts
    for case in planted:
        assert not case.faithful
        assert case.pair not in [one.pair for one in cases]
        assert all(0 <= span.start < span.end <= len(case.pair.text) for span in case.spans)
