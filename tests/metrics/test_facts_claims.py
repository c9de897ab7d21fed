"""Finding the claims of a chat answer, and the units and evidence of a source. No model runs here."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY, sentences

from textgauge.metrics.facts.amounts import restated
from textgauge.metrics.facts.layout import Pair, prepare, token_spans, windows
from textgauge.metrics.facts.sources import units_of
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.metrics.text.claims import claims_of
from textgauge.metrics.text.markdown import ADDED
from textgauge.models.loading.pool import get_model

FIRST, SECOND = "The pool opens at 7 am.", "It costs $4 a visit."


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary(get_model(TINY).tokenizer)


@pytest.mark.parametrize(
    "answer",
    [
        "The pool opens at 7 am [1]. It costs $4 a visit [2][3].",
        "The pool opens at 7 am.[^1] It costs $4 a visit.【4:0†prices】",
        "The pool opens at 7 am [[1]](https://example.org/a). It costs $4 a visit ([pool](https://example.org)).",
        "The pool opens at 7 am (Source: Document 2). It costs $4 a visit [prices.pdf#page=2].",
        "The pool opens at 7 am (passages 1 and 3). It costs $4 a visit [doc2].\n\n**Sources:**\n- a.pdf\n- [2] B",
        "[1] The pool opens at 7 am. [2] It costs $4 a visit.",
        "- The pool opens at **7 am**.\n- It *costs* `$4` a visit.",
        "1. The pool opens at 7 am.\r\n2) It costs $4 a [visit](https://example.org).",
        "• The pool opens at <b>7 am</b>.\n• It costs \\$4 a visit. 🎉",
        "> __The pool opens at 7 am.__\n\n---\n\n    It costs $4\n    a visit.",
        "Great question! The pool opens at 7 am. It costs $4 a visit. I hope this helps! Anything else?",
        "Sure, the pool opens at 7 am. According to the passage, it costs $4 a visit.",
        "Certainly! Here's what I found:\n\nThe pool opens at 7 am.\n\n```sh\nbook --pool\n```\nIt costs $4 a visit.",
        "```markdown\nThe pool opens at 7 am.\nIt costs $4 a visit.\n```",
    ],
)
def test_style_leaves_the_claims_as_they_were(answer):
    claims = claims_of(answer)
    assert [(claim.text, claim.lead) for claim in claims] == [(FIRST, ""), (SECOND, "")]
    assert "pool opens" in answer[slice(*claims[0].span)]
    assert "costs" in answer[slice(*claims[1].span)]


@pytest.mark.parametrize(
    "answer",
    [
        "Thanks to its new roof, the pool is open all year.",
        "I can't refund tickets after 30 days.",
        "I don't know the price, but the pool opens at 7 am.",
        "Let me know if you want the free warranty.",
        "The range is [10, 20].",
        "It holds 2*3*4 litres.",
        "It is 2**10 bytes.",
        "Enjoy your free upgrade!",
        "Absolutely",
        "42",
    ],
)
def test_what_may_hold_a_fact_is_kept_whole(answer):
    assert [claim.text for claim in claims_of(answer)] == [answer]


def test_a_bare_number_with_a_full_stop_is_not_an_empty_list():
    assert [claim.text for claim in claims_of("42.")] == ["42"]


def test_items_and_rows_are_read_with_what_they_stand_under():
    answer = (
        "## Pool\n\nThese are banned:\n- glass\n- dogs\n\n| Day | Opens |\n|---|---|\n| Sunday | **9 am** |\n\nBye now."
    )
    first, second, row, _ = claims_of(answer)
    assert (first.lead, first.text) == ("Pool:", "These are banned: glass")
    assert (second.lead, second.text) == ("Pool: These are banned:", "dogs")
    assert (row.text, answer[slice(*row.span)]) == ("Day: Sunday; Opens: 9 am", "Sunday | **9 am")
    assert row.lead == "Pool:"


@pytest.mark.parametrize(
    ("claim", "source", "read"),
    [
        ("It took two hours.", "It took 120 minutes.", "It took 120 minutes."),
        ("It weighs 1.5 kg and costs $2 million.", "1500 g, $2,000,000", "It weighs 1500 g and costs $2,000,000."),
        ("It has about 5,000 users.", "It has 4,870 users.", "It has about 4,870 users."),
        ("It has 5,000 users.", "It has 4,870 users.", None),
        ("It took three hours.", "It took 120 minutes.", None),
        ("Take 15 g.", "Take 15 mg.", None),
        ("It costs $2 million.", "It costs £2,000,000.", None),
        ("It opened in about 1987.", "It opened in 1978.", None),
        ("He left on the third day.", "He left after 72 hours.", None),
    ],
)
def test_only_an_equal_amount_is_written_as_the_source_has_it(claim, source, read):
    (found,) = restated(claims_of(claim), source)
    assert (found.text, found.span) == (read or claim, (0, len(claim)))


def test_records_tables_and_dialogue_become_units_that_stand_alone():
    def read(source):
        return [(*unit.headers, unit.text) for unit in units_of(source)]

    record = {"orderId": 7, "gift_wrap": False, "note": None, "to": {"city": "Cork", "floor": 2}}
    flat = [("order Id: 7, gift wrap: no, note: unknown, to (city: Cork, floor: 2)",)]
    assert read(json.dumps(record)) == read(json.dumps(record, indent=2)) == read(repr(record)) == flat
    rows = [("Plan: Basic; Price: 5",), ("Plan: Team; Price: 30",)]
    assert (
        read("| Plan | Price |\n|--|--|\n| Basic | 5 |\n| Team | 30 |") == read("Plan,Price\nBasic,5\nTeam,30") == rows
    )
    assert read("Ann: I paid. It failed.\nBo: Sorry.") == [
        ("Ann:", "I paid."),
        ("Ann:", "It failed."),
        ("Bo:", "Sorry."),
    ]


def test_a_field_of_a_large_record_keeps_its_path_and_its_place():
    source = json.dumps({"name": "Kestrel", "specs": {f"key{i}": f"value {i}" for i in range(40)}})
    unit = next(unit for unit in units_of(source) if "value 31" in unit.text)
    assert (unit.headers, source[slice(*unit.span)]) == (("Kestrel:", "specs:"), '"key31": "value 31"')


def test_evidence_is_found_anywhere_in_a_long_source_and_the_work_follows_the_candidate(vocabulary):
    filler = [f"{text.capitalize()}." for text in sentences(2000)]
    filler.insert(1234, "The Osprey tent weighs 3 kg. It sleeps four campers.")
    (pair,) = prepare([Pair("The Osprey is for four campers.", " ".join(filler))], vocabulary)
    (window,) = windows(pair, vocabulary)
    shown = pair.source.text_of([unit for unit, _ in window.units])
    assert "The Osprey tent weighs 3 kg. It sleeps four campers." in shown


PIECES = [
    *"#*_`[]()|:-.,!?{}\"'\\<>&\n\n\n\r\t   ",
    "1",
    "1. ",
    "- ",
    "```",
    "Sure",
    "word ",
    "[SEP]",
    "é",
    "字",
    "\0",
    "ß",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(TEXTS, TEXTS)
def test_offsets_are_those_of_the_users_text(vocabulary, answer, source):
    for claim in claims_of(answer):
        pairs = zip(claim.text, claim.prose.places, strict=True)
        assert all(answer[at].upper()[0] == c.upper()[0] for c, at in pairs if at != ADDED and c.isalnum())
    (pair,) = prepare([Pair(answer, source)], vocabulary)
    assert all(0 <= unit.span[0] <= unit.span[1] <= len(source) for unit in pair.source.units)
    for number, claim in enumerate(pair.claims):
        tokens = sum(len(part.tokens.ids) for part in pair.parts if part.claim == number)
        assert len(token_spans(claim, vocabulary)) == tokens
    assert sum(len(window.parts) for window in windows(pair, vocabulary)) == len(pair.parts)


def test_no_input_passes_the_limit_and_no_token_of_a_claim_is_left_out(vocabulary):
    chance = random.Random(0)
    for seed in range(12):
        answer, source, question = (
            chance.choice([". ", " ", ":\n- "]).join(sentences(chance.choice([1, 8, 70]), seed + i, (1, 40)))
            for i in range(3)
        )
        (pair,) = prepare([Pair(answer, source, question)], vocabulary)
        found = windows(pair, vocabulary)
        assert max(len(window.ids) for window in found) <= 512
        read = sum(words.stop - words.start for window in found for words in window.words)
        assert read == sum(len(token_spans(claim, vocabulary)) for claim in pair.claims)
