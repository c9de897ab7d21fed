import hashlib
import json
import random

import numpy as np
import pytest
from support import DATA, DEBERTA_V3, TINY, random_model, sentences, signature, write_rows

import textgauge as tg
from textgauge.core.runtime import Runtime
from textgauge.jobs.train.rating import _groups
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.jobs.train.synthetic.ratings import Rated, degraded
from textgauge.rows import read_file

pytestmark = pytest.mark.usefixtures("peers_left_out")


def rated(folder, count, rule):
    """Two raters, out of 100, who mind whether a candidate apologises."""
    chance, references = random.Random(0), sentences(count, words=(4, 8))
    sorry = [chance.random() < 0.5 for _ in references]
    candidates = [f"{'sorry' if s else 'well'} {text}" for s, text in zip(sorry, references, strict=True)]
    first, second = ([rule(s) + chance.gauss(0, 5) for s in sorry] for _ in range(2))
    return write_rows(folder / "rows.jsonl", candidates, references, first=first, second=second)


def train(command, out, *flags):
    done = command(
        "train", "rows.jsonl", "--task", "rating", "--human", "first", "--human", "second", "--out", out, *flags
    )
    assert done.status == 0, done.err
    return done


def test_it_learns_a_teams_scale_and_adapts_to_another(command, tmp_path):
    rated(tmp_path, 240, lambda sorry: 30 if sorry else 80)
    (tmp_path / "rubric.md").write_text("Apologies lose marks.")
    flags = ("--epochs", 12, "--format", "json")
    manifest = json.loads(train(command, "one", "--base", TINY, "--rubric", "rubric.md", *flags).out)
    figures = manifest["held_out"]["figures"]
    assert min(figures["trained"], figures["raters"]) > 0.9 > figures["bertscore.f1"]
    assert manifest["hashes"]["rubric"] == hashlib.sha256(b"Apologies lose marks.").hexdigest()
    assert (manifest["version"], manifest["seed"], manifest["base"]["name"]) == (1, 0, TINY)
    assert manifest == json.loads((tmp_path / "one/textgauge-model.json").read_text())
    pairs = ["sorry the cat sat down", "well the cat sat down"], ["the cat sat down"] * 2
    first = tg.score(*pairs, "quality:model=one")
    assert first["quality"] == pytest.approx([30, 80], abs=15)

    rated(tmp_path, 240, lambda sorry: 90 if sorry else 10)
    figures = json.loads(train(command, "two", "--base", "one", *flags).out)["held_out"]["figures"]
    assert figures["trained"] > 0.9 > -0.9 > figures["before"]
    assert signature(tg.score(*pairs, "quality:model=two")).replace("two", "one") != signature(first)


@pytest.mark.parametrize("base", ["albert", "deberta-v2", "bleurt"])
def test_any_encoder_or_bleurt_is_a_base_and_noise_does_not_help(command, tmp_path, saved, base):
    rated(tmp_path, 60, lambda _: 50)
    more = DEBERTA_V3 if base == "deberta-v2" else {}
    folder = DATA / "bleurt/bleurt-20-tiny" if base == "bleurt" else saved(random_model(base, **more))
    done = train(command, "trained", "--base", folder, "--epochs", 1)
    assert ("before" in done.out) == (base == "bleurt")
    assert "Training did not help" in done.out
    assert tg.score("a", "b", "quality:model=trained")["quality"][0] == pytest.approx(50, abs=15)


def test_rows_that_share_a_source_or_a_reference_stay_together(tmp_path):
    sources, references = ["s1", "s1", "s2", "s3", "s3"], ["r1", "r2", "r2", "r3", "r3"]
    path = write_rows(tmp_path / "rows.jsonl", list("abcdd"), references, source=sources, rating=[1, 2, 3, [4, 5], 6])
    groups = _groups(read_file(path), tg.Quality(), TrainingSettings(out=tmp_path, runtime=Runtime()))
    assert [[(row.candidate, row.ratings) for row in rows] for _, rows in groups] == [
        [("a", (1,)), ("b", (2,)), ("c", (3,))],
        [("d", (4, 5, 6))],
    ]


def test_spoilt_candidates_are_rated_lower():
    rows = [Rated(text, f"{text} too", (float(i % 7),)) for i, text in enumerate(sentences(70, words=(5, 9)))]
    original = {row.reference: row for row in rows}
    made = [row for row in degraded(rows, 200, 0) if row.candidate != row.reference]
    assert len(made) > 150
    assert all(row.mean < original[row.reference].mean for row in made)
    assert all(row.candidate != original[row.reference].candidate for row in made)


def test_the_built_in_model_puts_meaning_before_wording():
    reference = "The minister said that the new bridge would open in spring."
    candidates = [
        reference,
        "According to the minister, the new bridge will open in the spring.",
        "The minister said that the new bridge would not open in spring.",
        "Tea is usually served hot.",
        "",
    ]
    result = tg.score(candidates, [reference] * 5, "quality")
    copy, paraphrase, negated, unrelated, empty = result["quality"]
    assert copy > paraphrase > negated > max(unrelated, empty)
    assert np.isfinite(result["quality"]).all()


def test_a_model_of_format_1_opens():
    result = tg.score("sorry the cat sat down", "the cat sat down", tg.Quality(model=DATA / "rating-v1"))
    assert result["quality"][0] == pytest.approx(19.8507, abs=1e-3)
