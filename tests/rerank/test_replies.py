"""The default for rows that have a source and no reference."""

import json
from pathlib import Path

import pytest

import textgauge as tg
from textgauge.jobs.rerank.reply import are_replies
from textgauge.rows.candidate_pools import read_pools

SOURCE = (
    "The ferry leaves at 7:15 and at 16:40 every day. Tickets cost 18 euros, and are sold on board. "
    "The island has about 300 inhabitants."
)
REPLIES = [
    "The island has about 300 inhabitants.",
    "The ferry leaves at 9:15 and at 19:40 every day, and tickets cost 28 euros.",
    "Ferry the leave 7:15 at and 16:40 day every, ticket 18 euros costing board on sold is.",
    "It leaves every day at 7:15 and 16:40. A ticket is 18 euros, and you can buy it on board.",
    "Tickets are sold on board.",
    "Sorry, I can't help with that.",
    SOURCE,
    "",
]
ROW = {"question": "When does the ferry leave, and what does it cost?", "source": SOURCE, "candidates": REPLIES}


def test_the_supported_complete_and_fluent_reply_wins_and_its_signature_rebuilds_it(command):
    Path("in.jsonl").write_text(json.dumps(ROW))
    done = command("rerank", "in.jsonl", "--cache", "cache")
    found = json.loads(done.out)
    assert (found["rerank.index"], found["rerank.against"], found["rerank.scores"][-1]) == (3, "source", 0)
    summary = tg.rerank([ROW], cache="cache").summary
    assert summary["score"] == "reply"
    assert tg.rerank([ROW], metric=summary["signature"], cache="cache").scores == [found["rerank.scores"]]
    assert tg.rerank([ROW], score="reply.supported", cache="cache").scores[0][1] < 0.5


@pytest.mark.parametrize(
    ("change", "lang", "expected"),
    [
        ({}, None, True),
        ({"question": None}, "en-GB", True),
        ({}, "de", False),
        ({"reference": "At 7:15."}, None, False),
        ({"source": " "}, None, False),
        (
            {"source": "Die Fähre fährt jeden Tag um sieben Uhr ab, und die Karten werden an Bord verkauft."},
            None,
            False,
        ),
        (
            {"candidates": ["Le ferry part tous les jours à sept heures, et les billets sont vendus à bord."]},
            None,
            False,
        ),
    ],
)
def test_translations_and_rows_with_a_reference_keep_their_default(change, lang, expected):
    assert are_replies(read_pools([ROW | change]), lang) is expected


def test_a_wrong_setting_is_named():
    with pytest.raises(tg.SettingsError, match="Did you mean 'facts_model'"):
        tg.rerank([ROW], metric="reply:fact_model=x")
