"""What `explain` lists, and where in the original texts."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY, plain_states, scored

import textgauge as tg
from textgauge.core.segments import sentence_spans, word_spans
from textgauge.metrics.text.spans import Evidence, Words, listed_spans
from textgauge.storage.run import read_chunks, read_manifest

SMALL = tg.BERTScore(model=TINY)
REPORT = (
    "At 09:14 a configuration change caused the payments API to return errors for 40 minutes. "
    "The change was rolled back and service recovered at 09:54. No data was lost."
)
SUMMARY = (
    "The payments API failed for 40 minutes from 09:14 after a config change. "
    "It recovered at 09:54 once the change was reverted, without any loss of data."
)
BLAME = "The outage was caused by an operator who ignored the checklist."
ODD = st.lists(
    st.sampled_from(
        [
            *"e\u0301 😀👩‍👩‍👧今天下雨。\r\n\t.\u00a0\u200b",
            "\r\n",
            " cat ",
            "Élan",
            "ﬁn",
            "المطر ",
            "बारिश",
            "<s>",
            "[SEP]",
            ". ",
        ]
    ),
    max_size=25,
).map("".join)


@pytest.mark.parametrize("model", ["roberta-large", "distilbert-base-uncased"])
def test_blame_comes_first_and_a_paraphrase_lists_nothing(model):
    metric = tg.BERTScore(model=model)
    assert tg.explain(f"{SUMMARY} {BLAME}", REPORT, metric).unsupported[0].text == BLAME
    faithful = tg.explain(
        "They put off the meeting to the following week.", "The meeting was postponed until next week.", metric
    )
    assert faithful.unsupported == faithful.missing == []


@pytest.mark.parametrize("spec", ["roberta-large", "roberta-large,rescale=true", "distilbert-base-uncased"])
@pytest.mark.parametrize(
    ("kept", "extra"),
    [
        ("We deliver on Saturdays", "but not on Sundays"),
        ("The meeting is on Monday", "at 3pm in room 12"),
        ("10 euros a month", "plus a 50 euro setup fee"),
        ("Your order has shipped.", "It is a gift."),
    ],
)
def test_a_phrase_on_the_same_subject_is_listed_from_either_side(spec, kept, extra):
    added = tg.explain(f"{kept} {extra}", kept, f"bertscore:model={spec}")
    assert ([span.text for span in added.unsupported], added.missing) == ([extra], [])
    if spec.startswith("distilbert"):
        left_out = tg.explain(kept, f"{kept} {extra}", f"bertscore:model={spec}")
        assert (left_out.unsupported, [span.text for span in left_out.missing]) == ([], [extra])


@pytest.mark.parametrize(
    ("candidate", "reference", "extra"),
    [
        ("We do not deliver on Sundays.", "We deliver on Sundays.", "do not"),
        ("The meeting is on Monday in Paris.", "The meeting is on Monday.", "in Paris"),
        (
            "1. Open **Settings**.\n2. Click **Save** and restart the app.",
            "Open Settings. Click Save.",
            "and restart the app",
        ),
    ],
)
def test_a_span_has_no_more_than_what_was_added(candidate, reference, extra):
    assert [span.text for span in tg.explain(candidate, reference).unsupported] == [extra]


def test_a_run_stores_the_phrase_that_was_added_to_a_paraphrase(tmp_path):
    candidate = "Good news! We have sent your refund to the card ending in 4417, and it should arrive within five days."
    reference = "Good news! Your refund has been issued and should reach you within five days."
    tg.score([candidate], [reference], "bertscore:model=distilbert-base-uncased", out=tmp_path)
    (outcome,) = next(read_chunks(tmp_path, read_manifest(tmp_path))).outcomes["bertscore"]
    (span,) = outcome.details()["unsupported"]
    assert "card ending in 4417" in candidate[span["start"] : span["end"]]
    assert outcome.details()["missing"] == []


def test_unrelated_texts_are_listed_whole_and_a_repetition_is_not():
    metric, (first, second) = "bertscore:model=distilbert-base-uncased", (BLAME, "Simmer the lentils until tender.")
    found = tg.explain(first, second, metric)
    assert [span.text for span in (*found.unsupported, *found.missing)] == [first, second]
    assert tg.explain(f"{second} {second}", second, metric).unsupported == []


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9), st.integers(-6, 0), st.integers(-5, 0))
def test_a_span_is_listed_exactly_if_some_run_of_words_has_enough_evidence(values, base, short):
    text = " ".join(["word"] * len(values))
    evidence = Evidence(np.array(values, float), base=base - 0.5, short=short)
    found = listed_spans(Words(text, word_spans(text)), np.zeros(len(values)), evidence)
    runs = [values[start:stop] for stop in range(len(values) + 1) for start in range(stop)]
    assert bool(found) == any(sum(run) + evidence.base + short * (len(run) <= 2) > 0 for run in runs)
    assert all(one.end < other.start for one, other in pairwise(sorted(found)))


@pytest.mark.parametrize("metric", [SMALL, "chrf"])
def test_a_sentence_outranks_a_word_and_spans_stop_at_its_end(metric):
    lost = ["Volcanic ash grounded several airlines.", "Farmers expect another disappointing harvest."]
    reference = f"The council met on Monday in Reykjavik. {' '.join(lost)}"
    found = tg.explain("The council met on Monday.", reference, metric)
    assert {span.text for span in found.missing[:2]} == set(lost)
    assert [span.score for span in found.missing] == sorted(span.score for span in found.missing)
    assert found.unsupported == []


@pytest.mark.parametrize("metric", [SMALL, tg.BERTScore(model="distilroberta-base", layer=1), "wer"])
@settings(max_examples=25)
@given(candidate=ODD, reference=ODD)
def test_offsets_are_whole_words_of_the_original_text(metric, candidate, reference):
    summary = tg.explain(candidate, reference, metric).summary
    assert (summary["candidate"], summary["reference"]) == (candidate, reference)
    for name, side, text in [("unsupported", "candidate", candidate), ("missing", "reference", reference)]:
        words, sentences = word_spans(text), sentence_spans(text)
        assert {(word["start"], word["end"]) for word in summary["shades"][side]} <= set(words)
        for span in summary[name] + summary["shades"][side]:
            start, end = span["start"], span["end"]
            assert span["text"] == text[start:end] != ""
            assert 0 <= span["score"] <= 1
            assert any(a <= start and end <= b for a, b in sentences)
            assert not any(a < edge < b for a, b in words for edge in (start, end))


@pytest.mark.parametrize("model", [TINY, "distilroberta-base"])
@pytest.mark.parametrize("lead", ["", " \r\n\t", "😀 e\u0301 今天。\r\n"])
def test_the_shade_falls_on_the_right_word(model, lead):
    found = tg.explain(
        f"{lead}we saw a volcano at noon", f"{lead}we saw a cat at noon", tg.BERTScore(model=model, layer=0)
    )
    assert min(found.summary["shades"]["candidate"], key=lambda word: word["score"])["text"] == "volcano"


def test_shades_are_plain_best_cosines_on_a_wider_scale(tiny):
    texts = "the dog ran home quickly", "a cat walked to the house"
    first, second = (plain_states(tiny[0], tiny[1](text).input_ids, 1) for text in texts)
    found = tg.explain(*texts, tg.BERTScore(model=TINY, layer=1))
    shades = np.array([word["score"] for word in found.summary["shades"]["candidate"]])
    cosines = (first @ second.T).max(1)[1:-1]
    stretch = (1 - shades[shades > 0]) / (1 - cosines[shades > 0])
    assert len(stretch) > 2
    assert stretch == pytest.approx(stretch[0], rel=0.02)
    assert stretch[0] > 1.5
    assert found.scores["bertscore.f1"] == pytest.approx(scored(*texts, layer=1)["bertscore.f1"][0])


def test_the_pair_is_encoded_once(encoded):
    tg.explain("warm up", "the floor", SMALL)
    encoded.clear()
    tg.explain("a dog", "a cat", SMALL)
    assert len(encoded) == 2


def test_long_text_is_read_to_its_end_or_says_that_it_was_cut():
    same, extra = "The council met on Monday and approved the budget. " * 80, "Volcanic ash grounded several airlines."
    assert tg.explain(same + extra, same, SMALL).unsupported[0].text == extra
    cut = tg.explain(same + extra, "Then " + same, tg.BERTScore(model=TINY, long="truncate")).summary
    assert "truncated" in cut["notes"][0]
    assert cut["shades"]["candidate"][-1]["end"] < len(same)


@pytest.mark.parametrize("metric", [SMALL, "chrf"])
def test_empty_equal_and_several_texts(metric):
    empty = tg.explain("", "It rained. We left.", metric)
    assert {span.text for span in empty.missing} == {"It rained.", "We left."}
    assert "empty candidate" in empty.summary["notes"]
    assert [span.text for span in tg.explain("No", "", metric).unsupported] == ["No"]
    for closest in ("It rained all day.", "It rained all week."):
        found = tg.explain("It rained all day.", ["Tea is hot.", closest, ""], metric)
        assert (found.summary["reference"], found.summary["reference_index"]) == (closest, 1)
    assert tg.explain(REPORT, REPORT, metric).missing == []


def test_word_overlap_lists_every_word_and_says_what_it_is():
    found = tg.explain("Turn LEFT at the lights, by a café", "turn right at the lights, by the cafe\u0301", "wer")
    assert [span.text for span in found.unsupported] == ["LEFT", "a"]
    assert [span.text for span in found.missing] == ["right"]
    assert found.summary["explained_by"] == "overlap"
    assert "word overlap" in str(found)
    assert pickle.loads(pickle.dumps(found)).summary == found.summary


@pytest.mark.parametrize(
    ("kept", "extra"),
    [("今天下午下雨了。", "股票价格大幅上涨。"), ("هطل المطر اليوم في المدينة. ", "ارتفعت أسعار الأسهم كثيرا.")],
)
def test_other_scripts(kept, extra):
    assert [span.text for span in tg.explain(kept + extra, kept, "chrf").unsupported] == [extra]


def test_the_command_gives_the_same_as_python(command, tmp_path):
    done = command("explain", "We left. " + BLAME, "We left.", "-m", "chrf", "--format", "json")
    assert json.loads(done.out) == tg.explain("We left. " + BLAME, "We left.", "chrf").summary
    assert list(json.loads(done.out)["unsupported"][0]) == ["text", "start", "end", "score"]
    (tmp_path / "a.txt").write_text("We left.\r\n" + BLAME, encoding="utf-16", newline="")
    (tmp_path / "b.txt").write_text("We left.", encoding="utf-8-sig")
    assert f"We left.\n[[{BLAME}]]" in command("explain", "--files", "a.txt", "b.txt", "-m", "chrf").out
    assert "add --files" in command("explain", "a.txt", "b.txt", "-m", "chrf").err
    assert "Source\n" in command("explain", "a", "--source", "b", "-m", "chrf:against=source").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["only one"], "two texts"),
        (["a", "b", "--run", "r", "--id", "1"], "two texts"),
        (["--run", "r"], "--id"),
        (["--run", "r", "--id", "1"], "not a textgauge run"),
        (["a", "b", "--out", "x.pdf"], ".html or .png"),
        (["a", "b", "-m", "chrf:against=source"], "needs a source"),
        (["a", "b", "-m", "chrf", "-m", "chrf"], "Two metrics"),
        (["--files", "a.txt", "b.txt"], "a.txt"),
    ],
)
def test_bad_requests(command, words, message):
    done = command("explain", *words)
    assert done.status == 2
    assert message in done.err
    assert "Traceback" not in done.err


def test_python_reads_files_and_writes_the_page_as_the_command_does(command, tmp_path):
    (tmp_path / "a.txt").write_bytes("Un café noir.".encode("cp1252"))
    (tmp_path / "b.txt").write_bytes("Un thé noir.".encode("cp1252"))
    done = command("explain", "a.txt", "b.txt", "--files", "--encoding", "cp1252", "-m", "chrf", "--format", "json")
    found = tg.explain("a.txt", ["b.txt"], "chrf", files=True, encoding="cp1252", out="why.html")
    assert found.summary == json.loads(done.out)
    assert [span.text for span in found.unsupported] == ["café"]
    assert "café" in (tmp_path / "why.html").read_text(encoding="utf-8")


def test_a_judges_reason_is_shown(command):
    assert 'it adds "9"' in command("explain", r"So $\boxed{2, 3, 9}$", "2, 3", "-m", "judge").out
