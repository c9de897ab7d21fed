import math

import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgauge.metrics.lexical import error_rates

PEERS = pytest.mark.parametrize(("spec", "peer"), [("wer", jiwer.wer), ("cer", jiwer.cer)])


@PEERS
def test_corpus_and_rows_match_jiwer(score, corpus, spec, peer):
    candidates, references = corpus[0], [some[0] for some in corpus[1]]
    assert score(spec, candidates, references)[:2] == (
        peer(references, candidates),
        list(map(peer, references, candidates)),
    )


@PEERS
@given(*[st.text("ab \t\n\xa0", max_size=8)] * 2)
def test_white_space_and_empty_texts_match_jiwer(score, spec, peer, candidate, reference):
    assert score(f"{spec}:raw=true", [candidate], [reference])[0] == peer([reference], [candidate])


@pytest.mark.parametrize(
    ("spec", "candidates", "references", "expected"),
    [
        ("wer", ["a", "turn left"], ["b", "turn left"], 1 / 3),
        ("wer", ["oh no", "", "a b c d"], ["", "", "a b c d"], 2 / 4),
        ("wer", ["no", "a b c d e f g h i"], ["yes", "a b c d e f g h i"], 0.1),
        ("wer", ["oh yes it is"], ["yes"], 3),
        ("wer", ["hello ann"], ["Hello, Ann."], 1),
        ("wer:lowercase=true,punctuation=false", ["hello ann"], ["«Hello, Ann.»"], 0),
        ("wer", ["a b c"], [["x", "a b c d"]], 1 / 4),
        ("wer:collapse_whitespace=true", ["a\nb"], ["a b"], 0),
        ("cer:collapse_whitespace=true", ["a \n b"], ["a b"], 0),
        ("cer", ["今天下雨了"], ["今天下雪了"], 1 / 5),
    ],
)
def test_known_values(score, spec, candidates, references, expected):
    assert score(spec, candidates, references)[0] == pytest.approx(expected)


def test_long_texts_are_aligned_exactly_or_not_at_all(score, corpus, monkeypatch):
    candidate, reference = " ".join(corpus[0]), " ".join(some[0] for some in corpus[1])
    candidates = [candidate, candidate[::-1], reference[:-9], ""]
    assert score("cer", candidates, [reference] * 4)[1] == [jiwer.cer(reference, text) for text in candidates]
    monkeypatch.setattr(error_rates, "_MOST_WORK", 100 * len(reference))
    _, rows, warnings = score("cer", candidates, [reference] * 4)
    assert list(map(math.isnan, rows)) == [True, True, False, False]
    assert "split them" in warnings


def test_the_order_of_references_does_not_matter(score):
    tied = ["a x", "a b y z"]
    values = {score("wer", ["a b", "c"], [references, "c"])[0] for references in (tied, tied[::-1])}
    assert values == {2 / 5}
