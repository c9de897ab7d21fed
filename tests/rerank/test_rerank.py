import random
from statistics import fmean

import jiwer
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sacrebleu import sentence_chrf
from support import TINY, sentences

import textgauge as tg
from textgauge.jobs.rerank.choice import CandidatePairs
from textgauge.metrics.facts.metric import Facts
from textgauge.rows.candidate_pools import sequence_pools

POOL = ["the cat sat on the mat", "a cat sat on the mat", "the cat sat on a mat", "dogs bark"]


def pools(rows, most=6):
    """With copies in a row, and texts that come again in later rows."""
    generator, texts = random.Random(1), sentences(3 * rows, words=(3, 8))
    return [generator.choices(texts[2 * row : 2 * row + 5], k=generator.randint(2, most)) for row in range(rows)]


@pytest.mark.parametrize(
    ("metric", "peer", "best"),
    [("chrf", lambda a, b: sentence_chrf(a, [b]).score, max), ("wer", lambda a, b: jiwer.wer(b, a), min)],
)
def test_consensus_is_the_mean_over_every_other_candidate(metric, peer, best):
    rows = pools(20)
    found = tg.rerank(rows, metric=metric, threads=1)
    for pool, scores, index, text in zip(rows, found.scores, found.indices, found.texts, strict=True):
        expected = [fmean(peer(a, b) for j, b in enumerate(pool) if j != i) for i, a in enumerate(pool)]
        assert scores == pytest.approx(expected)
        assert (index, text) == (scores.index(best(scores)), pool[index])


def test_the_order_of_candidates_does_not_change_their_scores():
    rows = pools(10)
    forward, backward = (tg.rerank([row[::step] for row in rows], metric="chrf").scores for step in (1, -1))
    assert forward == [scores[::-1] for scores in backward]


def test_each_row_takes_its_reference_or_else_consensus():
    given = {"references": [["x", "dogs bark"], None, ""], "sources": ["a cat", "a cat sat on the mat", " "]}
    found = tg.rerank([POOL] * 3, metric="chrf", **given)
    assert found.indices == [3, 0, 0]
    assert found.summary["against"] == {"reference": 1, "consensus": 2}
    assert tg.rerank([POOL] * 3, metric="chrf:against=source", **given).indices == [1, 1, 0]
    assert tg.rerank([POOL] * 3, metric="chrf", consensus=True, **given).indices == [0, 0, 0]


def test_reasoning_is_not_ranked_and_stays_in_the_chosen_text():
    texts = ["<think>It is Paris.</think>Lyon", "<think>It may be Lyon, or Nice.</think>Paris"]
    assert tg.rerank([texts], ["Paris"], "chrf").texts == [texts[1]]
    assert tg.rerank([texts], ["Paris"], "chrf", keep_reasoning=True).texts == [texts[0]]


def test_text_left_untranslated_does_not_win():
    source = "The train to Hamburg leaves at nine."
    translations = [source, "Der Zug nach Hamburg fährt um neun.", "Der Zug nach Hamburg fährt um neun Uhr ab."]
    assert tg.rerank([translations], metric="chrf", sources=[source]).texts[0].startswith("Der Zug")


@pytest.mark.parametrize(
    ("metric", "consensus", "expected"),
    [
        (Facts(), False, ((), "source")),
        (Facts(), True, ((), "b")),
        (tg.COMET(), False, (("b",), "source")),
    ],
)
def test_a_metric_that_reads_the_source_finds_each_text_where_it_looks(metric, consensus, expected):
    rows = sequence_pools([["a", "b"]], None, questions=None, sources=["source"], ids=None, columns=None)
    row = next(row for row in CandidatePairs(rows, metric, consensus=consensus) if row.candidate == "a")
    assert (row.references, row.source) == expected


def test_copies_vote_and_empty_candidates_neither_vote_nor_win():
    found = tg.rerank([["a b", "c d", "c d"], ["", None, "a"], ["", " "], ["only"], [], ["a", "b"]], metric="wer")
    assert found.indices == [1, 2, 0, 0, None, 0]
    assert found.scores == [[1, 0.5, 0.5], [1, 1, None], [None, None], [None], [], [1, 1]]
    assert found.texts == ["c d", "a", "", "only", "", "a"]
    assert [notes[-1].split(":")[0] if notes else None for notes in found.notes] == [
        None,
        *["no scores to choose by"] * 3,
        "no candidates",
        "a tie between different texts",
    ]
    assert "empty candidate (1 row: id 2)" in found.summary["warnings"]
    assert tg.rerank([["only"]], metric="bertscore:model=never/loaded").texts == ["only"]


def test_a_metric_without_a_reference_picks_its_best_and_passes_over_the_unscored():
    def letters(candidate):
        return None if "dogs" in candidate else -len(candidate)

    found = tg.rerank(POOL[::-1], "dogs bark", letters)
    assert (found.indices, found.scores, found.summary["against"]) == ([1], [[None, -20, -20, -22]], {"alone": 1})
    with pytest.raises(tg.SettingsError, match="reads no reference"):
        tg.rerank(POOL, metric=letters, consensus=True)


def test_a_function_of_two_texts_gives_a_consensus():
    assert tg.rerank(["a", "bbbb", "cc"], metric=lambda a, b: -abs(len(a) - len(b))).scores == [[-2, -2.5, -1.5]]


def test_a_column_holds_a_value_for_each_candidate():
    costs = {"cost": [[3, None, 1], "[0.5, -2.5]"]}
    assert tg.rerank([POOL[:3], POOL[:2]], metric="column:name=cost,lower_is_better=true", columns=costs).indices == [
        2,
        1,
    ]
    with pytest.raises(tg.InputError, match="not a list of 4 values"):
        tg.rerank([POOL, POOL], metric="column:name=cost", columns=costs)


def test_the_deciding_score_can_be_named():
    pool, reference = ["mat the on sat cat the", "the cat sat"], POOL[0]
    assert tg.rerank(pool, reference, "rouge").summary["score"] == "rouge.l"
    assert [tg.rerank(pool, reference, "rouge", score=name).indices for name in (None, "rouge.1")] == [[1], [0]]
    with pytest.raises(tg.SettingsError, match=r"Did you mean 'rouge\.lsum'"):
        tg.rerank(pool, reference, "rouge", score="rouge.lsun")


@pytest.mark.parametrize("chunk", [4096, 7])
def test_bertscore_encodes_each_text_once_wherever_the_chunks_end(chunk, encoded, monkeypatch, tiny):
    rows, metric = [list(dict.fromkeys(row)) for row in pools(6, most=9)], tg.BERTScore(model=TINY)
    rows = [row for row in rows if len(row) > 1]
    pairs = [(a, b) for a in rows[0] for b in rows[0] if a != b]
    expected = tg.score(*zip(*pairs, strict=True), metric)["bertscore.f1"].reshape(len(rows[0]), -1).mean(axis=1)
    encoded.clear()
    monkeypatch.setattr("textgauge.scoring.engine._MOST_ROWS_IN_A_CHUNK", chunk)
    found = tg.rerank(rows, metric=metric, threads=1)
    assert sorted(encoded) == sorted({tuple(tiny[1](text)["input_ids"]) for row in rows for text in row})
    assert found.summary["pairs"] > 2 * len(encoded)
    assert found.scores[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pa.array])
def test_any_sequence_holds_the_candidates(kind):
    assert tg.rerank(kind([POOL, POOL[::-1]]), metric="chrf").indices == [0, 3]


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "no rows"),
        ([POOL, "text"], r"candidates\[1\]: it is not a list"),
        ([[{"text": "a"}]], "row 1.*an object"),
        ([["a"] * 1025], "limit is 1,024"),
        ([list(map(str, range(1024)))] * 10, "10,475,520 pairs"),
    ],
)
def test_wrong_shapes_and_sizes_are_refused(candidates, message):
    with pytest.raises(tg.InputError, match=message):
        tg.rerank(candidates, metric="chrf")
