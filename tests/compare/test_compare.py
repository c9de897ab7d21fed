"""`tg.compare`: pairing, refusing, gating and finding where a score fell."""

import pickle
import random
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import sacrebleu
from support import TINY, Length, sentences, write_rows

import textgauge as tg

REFERENCES = sentences(300, words=(8, 25))
NOISE = np.random.default_rng(0).normal(size=(4, 400))


def spoilt(share, seed=0):
    generator = random.Random(seed)
    return [" ".join("x" if generator.random() < share else word for word in text.split()) for text in REFERENCES]


def rated(values, metric="column:name=s", references=None, **more):
    """A result whose score `s` has these values."""
    columns = {"s": list(values), **more.pop("columns", {})}
    return tg.score([f"text {i}" for i in range(len(values))], references, metric, columns=columns, **more)


def first(*sides, **options):
    return tg.compare(*sides, **options).summary["comparisons"][0]


def test_data_files_are_read_by_the_fields_that_are_named(tmp_path):
    for name, reply in ("old", "shut"), ("new", "open"):
        (tmp_path / f"{name}.csv").write_text(f"reply,reference\n{reply},shut\n")
    assert (
        first(tmp_path / "old.csv", tmp_path / "new.csv", metrics="exact", fields={"candidate": "reply"})["delta"] == -1
    )


def test_corpus_metrics_change_as_sacrebleus_do_and_lower_wer_is_better():
    texts = spoilt(0.1), spoilt(0.3, 1)
    good, bad = (tg.score(some, REFERENCES, ["chrf", "bleu", "wer"]) for some in texts)
    worse, better = tg.compare(good, bad, max_drop=0.01), tg.compare(bad, good, max_drop=0.01)
    for entry, corpus in zip(
        worse.summary["comparisons"], [sacrebleu.corpus_chrf, sacrebleu.corpus_bleu], strict=False
    ):
        before, after = (corpus(some, [REFERENCES]).score for some in texts)
        assert (entry["base"], entry["delta"]) == pytest.approx((before, after - before), abs=1e-9)
    assert [gate["verdict"] for gate in worse.summary["gates"]] == ["fail"] * 3
    assert (worse.verdict, better.verdict) == ("fail", "pass")
    wer = worse.summary["comparisons"][2]
    assert wer["delta"] > 0
    assert wer["worst"][0]["delta"] == np.max(bad["wer"] - good["wer"])
    assert worse.to_pandas()["change"].tolist() == ["worse"] * 3
    assert pickle.loads(pickle.dumps(worse)).summary == worse.summary


@pytest.mark.parametrize("rows", [1, 3, 300])
def test_a_shuffled_copy_has_p_1_and_passes(rows):
    texts, ids = spoilt(0.2)[:rows], [f"r{i}" for i in range(rows)]
    base = tg.score(texts, REFERENCES[:rows], "bleu", ids=ids)
    copy = tg.score(texts[::-1], REFERENCES[:rows][::-1], "bleu", ids=ids[::-1])
    comparison = tg.assert_no_regression(base, copy)
    entry = comparison.summary["comparisons"][0]
    assert [entry[key] for key in ("delta", "low", "high", "p", "worst")] == [0, 0, 0, 1, []]


def test_changes_that_cancel_within_one_cluster_are_no_copy():
    base, new = (rated(values, columns={"doc": ["a"] * 4}) for values in ([1, 0, 1, 0], [0, 1, 0, 1]))
    assert tg.compare(base, new, max_drop=0, cluster="doc").verdict == "inconclusive"


def test_an_inconclusive_gate_says_about_how_many_rows_would_decide():
    def gate(rows):
        falls = np.resize(np.concatenate([NOISE[0, :20], -NOISE[0, :20]]), rows) - 0.1
        return tg.compare(rated(np.zeros(rows)), rated(falls), max_drop={"s": 0.15}).summary["gates"][0]

    needed = gate(200)["rows_needed"]
    assert f"About {needed:,} rows" in gate(200)["reason"]
    assert [gate(int(needed * share) // 40 * 40)["verdict"] for share in (0.8, 1.1)] == ["inconclusive", "pass"]


def test_the_assertion_fails_with_the_reason_and_the_worst_text():
    base, new = rated(NOISE[0]), rated(NOISE[0] - 1 - 5 * (np.arange(400) == 17))
    with pytest.raises(AssertionError, match=r"(?s)FAIL: s of new worsened by 1.01.*text 17"):
        tg.assert_no_regression(base, new, max_drop={"s": 0.5})
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        tg.assert_no_regression(base, rated(NOISE[0][::-1]))
    with pytest.raises(tg.SettingsError, match="no gate"):
        tg.assert_no_regression(base, new, max_drop={})


def test_missing_and_unscored_rows_are_reported_and_never_pass():
    ids = [f"r{i}" for i in range(400)]
    whole, part = rated(NOISE[0], ids=ids), rated(NOISE[0, 2:], ids=ids[2:])
    lacking = tg.compare(whole, part, max_drop=1).summary
    assert (lacking["verdict"], lacking["systems"]["new"]["only_in_base"]) == (
        "inconclusive",
        {"rows": 2, "ids": ["r0", "r1"]},
    )
    with pytest.warns(tg.TextgaugeWarning, match="Rows of new that base lacks are left out .2 rows: ids r0, r1"):
        assert tg.compare(part, whole, max_drop=1).verdict == "pass"
    holed = rated([None, *NOISE[0, 1:]], ids=ids)
    for sides in [(whole, holed), (holed, whole), (holed, holed), (part, holed)]:
        for unpaired in (False, True):
            (gate,) = tg.compare(*sides, max_drop=1, unpaired=unpaired).summary["gates"]
            assert (gate["verdict"], "1 row: id r0" in gate["reason"]) == ("inconclusive", True)
    assert tg.compare(whole, rated([None, *NOISE[0, 1:] - 2], ids=ids), max_drop=1).verdict == "fail"
    assert tg.compare(rated([1, None]), rated([None, 1]), max_drop=1).verdict == "inconclusive"


def test_paired_rows_need_the_same_references_or_else_the_same_question():
    def side(references=None, questions=None, sources=None):
        return rated([1, 2], references=references, questions=questions, sources=sources)

    with pytest.raises(tg.InputError, match=r"not the same references \(1 row: id 2\)"):
        tg.compare(side(["a", "b"]), side(["a", "c"]))
    with pytest.raises(tg.InputError, match="not the same question"):
        tg.compare(side(questions=["a", "b"]), side(questions=["b", "a"]))
    with pytest.warns(tg.TextgaugeWarning) as said:
        tg.compare(side([["a", "b"], "c"], ["p", "q"], ["s", "t"]), side([["b", "a"], "c"], ["P", "q"], ["s", "T"]))
    assert [str(w.message).split()[1] for w in said if "differs" in str(w.message)] == ["question", "source"]


def test_row_numbers_of_unequal_files_pair_only_where_the_texts_confirm_it():
    base = rated(NOISE[0, :300], references=REFERENCES)
    with pytest.raises(tg.InputError, match="row numbers"):
        tg.compare(base, rated(NOISE[0, 1:300], references=REFERENCES[1:]))
    with pytest.raises(tg.InputError, match="row numbers"):
        tg.compare(rated(NOISE[0]), rated(NOISE[0, 1:]))
    assert first(base, rated(NOISE[0, :250], references=REFERENCES[:250]))["rows"] == {"base": 250, "new": 250}
    with pytest.raises(tg.InputError, match=r"no id in common.*unpaired=True"):
        tg.compare(rated([1], ids=["a"]), rated([1], ids=["b"]))


@pytest.mark.parametrize("unpaired", [False, True])
def test_repeats_of_a_row_add_no_certainty_when_they_share_an_id_or_a_cluster(unpaired):
    once = first(rated(NOISE[0, :40]), rated(NOISE[1, :40]), unpaired=unpaired)
    groups = [[f"{side * unpaired}-{i // 5}" for i in range(200)] for side in (0, 1)]
    for keyword, cluster in [("ids", None), ("sources", "document"), ("questions", "question")]:
        sides = [rated(np.repeat(NOISE[side, :40], 5), **{keyword: groups[side]}) for side in (0, 1)]
        found = first(*sides, cluster=cluster, unpaired=unpaired)
        assert [found[key] for key in ("low", "high", "p")] == pytest.approx(
            [once[key] for key in ("low", "high", "p")]
        )
        assert found["clusters"] == 40


def test_unpaired_rows_ignore_their_ids():
    base, new = rated(NOISE[0]), rated(NOISE[0, :250] - 0.05)
    found = first(base, new, unpaired=True)
    assert found["delta"] == pytest.approx(NOISE[0, :250].mean() - 0.05 - NOISE[0].mean())
    assert found["p"] > 0.2
    assert found["worst"][0]["new_candidate"] == f"text {NOISE[0, :250].argmin()}"


def test_several_systems_correct_both_p_and_the_interval():
    base, new = rated(NOISE[0]), rated(NOISE[0] + NOISE[1] - NOISE[1].mean() - 0.11)
    alone, together = first(base, new), tg.compare(base, {"a": new, "b": base, "c": base}).summary
    corrected = together["comparisons"][0]
    assert [entry["system"] for entry in together["comparisons"]] == ["a", "b", "c"]
    assert corrected["p"] == pytest.approx(3 * alone["p"])
    assert alone["high"] < 0 < corrected["high"]
    assert list(tg.compare(base, [new, new]).summary["systems"]) == ["new", "new2"]


@pytest.mark.parametrize("unpaired", [False, True])
def test_the_slice_that_fell_comes_first_and_alone(unpaired):
    topics = np.array(list("abcdefgh"))[np.arange(400) % 8]
    values = NOISE[0], NOISE[0] + NOISE[1] / 4 - 2 * (topics == "f")
    entry = first(*(rated(some, columns={"topic": topics}, by="topic") for some in values), unpaired=unpaired)
    assert [(part["value"], part["change"]) for part in entry["slices"] if part["change"]] == [("f", "worse")]
    assert entry["slices"][0]["delta"] == pytest.approx((values[1] - values[0])[topics == "f"].mean())
    assert entry["quantiles"]["new"]["median"] == pytest.approx(np.median(values[1]))
    assert unpaired or entry["shift"]["worse"] == (values[1] < values[0]).sum()


def test_a_metrics_name_gates_each_of_its_scores_unless_one_has_its_own_limit():
    result = tg.score(spoilt(0.1), REFERENCES, "rouge")
    gates = tg.compare(result, result, max_drop={"rouge.2": 0.5, "rouge": 0.1}).summary["gates"]
    assert {gate["score"]: gate["limit"] for gate in gates} == dict.fromkeys(result.names, 0.1) | {"rouge.2": 0.5}


@dataclass(frozen=True, kw_only=True)
class Rounded(Length):
    fact_keys: ClassVar = ("precision",)

    def prepare(self, corpus, runtime):
        scorer = super().prepare(corpus, runtime)
        scorer.facts["precision"] = runtime.precision
        return scorer


def test_signatures_must_agree_in_all_but_precision():
    base = tg.score(["a"], ["b"], Rounded())
    with pytest.raises(tg.SettingsError, match="base has extra=0, and new has extra=1"):
        tg.compare(base, tg.score(["a"], ["b"], Rounded(extra=1)))
    with pytest.warns(tg.TextgaugeWarning, match="base has precision=fp32, and new has precision=int8"):
        tg.compare(base, tg.score(["a"], ["b"], Rounded(), precision="int8"))
    with pytest.raises(tg.SettingsError, match="No metric was used on every side"):
        tg.compare(base, tg.score(["a"], ["b"], "exact"))
    with pytest.warns(tg.TextgaugeWarning, match="exact is not compared"):
        tg.compare(base, tg.score(["a"], ["b"], [Rounded(), "exact"]))


def test_a_data_file_is_scored_as_the_run_was_and_gives_what_results_give(tmp_path):
    texts, metric = (spoilt(0.1), spoilt(0.2, 1)), "chrf:word_order=2,name=plus"
    results = [tg.score(texts[0], REFERENCES, metric, out=tmp_path / "base"), tg.score(texts[1], REFERENCES, metric)]
    data = write_rows(tmp_path / "new.jsonl", texts[1], REFERENCES)
    assert tg.compare(tmp_path / "base", data).summary == tg.compare(*results).summary
    with pytest.raises(tg.SettingsError, match="word_order=2, not word_order=1"):
        tg.compare(tmp_path / "base", data, metrics="chrf:word_order=1,name=plus")


def test_a_stored_run_cannot_ask_for_remote_code(tmp_path):
    metric = f"bertscore:model={TINY},trust_remote_code=true"
    tg.score(["a"], ["b"], metric, out=tmp_path / "run")
    data = write_rows(tmp_path / "new.jsonl", ["a"], ["b"])
    with pytest.raises(tg.SettingsError, match="If you trust"):
        tg.compare(tmp_path / "run", data)
    assert first(tmp_path / "run", data, metrics=metric)["p"] == 1


def test_what_is_not_a_result_is_refused():
    result = rated([1, 2])
    for other, message in [(pickle.loads(pickle.dumps(result)), "lost its rows"), (result["s"], "ndarray")]:
        with pytest.raises(tg.InputError, match=message):
            tg.compare(result, other)


@pytest.mark.parametrize("gate", ["compare --max-drop rouge.l=2", "score --max rouge.l=40", "score --min rouge=0"])
def test_a_gate_that_could_never_fail_is_refused(command, tmp_path, gate):
    (tmp_path / "a.csv").write_text("candidate,reference\nshut,shut\n")
    done = command(*gate.split(), *["a.csv"] * (2 if "compare" in gate else 1))
    assert done.status == 2
    assert "could never fail" in done.err


@pytest.mark.parametrize(
    "rows",
    [
        "{},shut the valve,a log\nopen it,open it,a log\n" * 20,
        pytest.param(
            "{},shut the valve,a log\n" * 3,
            marks=pytest.mark.xfail(strict=True, reason="Three rows give no interval, so every gate is inconclusive."),
        ),
    ],
    ids=["40 rows", "3 rows"],
)
def test_only_the_score_that_missed_its_gate_is_gone_into(command, tmp_path, rows):
    for name, text in ("old", "shut the valve"), ("new", "valve the shut"):
        (tmp_path / f"{name}.csv").write_text(f"candidate,reference,source\n{rows.replace('{}', text)}")
    printed = command("compare", "old.csv", "new.csv", "--max-drop", "rouge=0.1", "--max-drop", "rouge.l=0.9").out
    assert [line.split()[0] for line in printed.splitlines() if "worsened most" in line] == ["rouge.2"]
    assert "a log" in printed


def test_systems_whose_names_collide_are_all_compared():
    base, named, second, third = (rated(NOISE[0] + shift) for shift in range(4))
    found = tg.compare(base, {"new3": named}, second, third).summary["comparisons"]
    assert [entry["delta"] for entry in found] == pytest.approx([1, 2, 3])


def test_vet_sees_a_runs_metrics_before_they_score_other_rows():
    def refuse(metric):
        raise tg.SettingsError(f"{metric.label} is not allowed")

    run, rows = tg.score(["a"], ["a"], "chrf"), [{"candidate": "b", "reference": "a"}]
    with pytest.raises(tg.SettingsError, match="chrf is not allowed"):
        tg.compare(run, rows, vet=refuse)
    assert first(run, rows, vet=lambda metric: metric)["delta"] == -100


def test_limits_that_name_no_score_are_refused(tmp_path):
    run = rated(NOISE[0])
    for call in (
        lambda: tg.score(["a"], ["a"], min={1: 0.5}),
        lambda: tg.compare(run, run, max_drop={1: 0.5}),
        lambda: tg.compare(run, run, max_flips={1: 0}),
        lambda: tg.report(run, min=0.5, out=tmp_path / "page.html"),
    ):
        with pytest.raises(tg.SettingsError, match="names no score"):
            call()


def test_a_stored_run_is_not_sliced_by_a_column_that_it_lacks(tmp_path):
    rated([0, 1], columns={"topic": ["a", "b"]}, out=tmp_path)
    with pytest.raises(tg.InputError, match="Did you mean 'topic'"):
        tg.load_run(tmp_path, by="tpoic")
