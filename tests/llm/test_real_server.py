"""The protocol against a real server, such as examples/local_llm.py starts. No verdict is expected to be right.

TEXTGAUGE_TEST_LLM=http://127.0.0.1:8080/v1 pytest tests/llm/test_real_server.py
"""

import os

import pytest

import textgauge as tg

URL = os.environ.get("TEXTGAUGE_TEST_LLM")
MODEL = os.environ.get("TEXTGAUGE_TEST_LLM_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
pytestmark = pytest.mark.skipif(not URL, reason="needs TEXTGAUGE_TEST_LLM")
# A server that ignores the schema leaves a small model free to ramble.
RAMBLING = ("the reply has no clear verdict", "the reply did not end within max_tokens")


def judge(**more):
    return tg.LLM(**{"base_url": URL, "model": MODEL, "max_tokens": 64, "timeout": 600, "concurrency": 2} | more)


def test_each_row_gets_the_models_words_and_tokens_are_counted():
    result = tg.score(["Paris", "banana"], ["Paris"] * 2, judge(), questions=["What is the capital of France?"] * 2)
    print(*result.records(), result.summary["usage"], sep="\n")
    for record in result.records():
        assert record["llm"] in (0, 1) or record["notes"][0].endswith(RAMBLING)
    assert any(result.reasons["llm"])
    usage = result.summary["usage"]["llm"]
    assert usage["prompt_tokens"] > 100 * usage["calls"] >= 200
    assert usage["completion_tokens"] >= usage["calls"]


def test_a_pair_is_put_to_the_model():
    summary = tg.compare(*(tg.score(text, "Paris", "exact") for text in ("Rome", "Paris")), prefer=judge()).summary
    print(summary["preferences"], summary["usage"], summary["warnings"])
    assert all(any(cause in text for cause in RAMBLING) for text in summary["warnings"] if "unscored" in text)
    assert summary["usage"]["preference"]["completion_tokens"] > 0


def test_a_cut_reply_is_no_verdict():
    assert tg.score("Paris", "Paris", judge(max_tokens=1, retries=0)).notes == [(f"llm: unscored: {RAMBLING[1]}",)]


def test_a_row_beyond_the_context_is_told_apart():
    assert tg.score("7 " * 100_000, "7", judge()).notes == [("llm: unscored: the row is too long for the model",)]


def test_a_wrong_path_stops_the_run():
    with pytest.raises(tg.ModelError, match="HTTP 404"):
        tg.score("Paris", "Paris", judge(base_url=f"{URL}/absent"))
