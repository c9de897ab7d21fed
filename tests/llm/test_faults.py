"""The client against an endpoint that fails."""

import threading
import time
from email.utils import formatdate

import numpy as np
import pytest
import tokenizers
from fake_llm import DROP, HANG, TRICKLE, Reply, error, says, verdict
from huggingface_hub import hf_hub_download

import textgauge as tg
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.models.llm import pacing
from textgauge.scoring.scorer_set import ScorerSet


def score(llm, rows=1, **settings):
    return tg.score([f"Paris {i}" for i in range(rows)], ["Paris"] * rows, llm.spec(**settings))


def ask(scorer_set, rows):
    chunk = scorer_set.score([Row(id=str(i), candidate=f"Paris {i}", references=("Paris",)) for i in range(rows)])
    return [outcome.statistics or outcome.notes[0] for outcome in chunk.outcomes["llm"]]


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(pacing, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("fault", "cause", "calls"),
    [
        (error(429), "the endpoint is limiting calls (HTTP 429)", 3),
        (error(500), "the endpoint failed (HTTP 500)", 3),
        (Reply(502, "<html>Bad gateway</html>"), "the endpoint failed (HTTP 502)", 3),
        (DROP, "cannot reach {url}", 3),
        (error(400, "Blocked."), "the endpoint rejected the request (HTTP 400)", 1),
        (error(400, "max_tokens is beyond the maximum context length"), "the row is too long for the model", 2),
        (error(400, type="exceed_context_size_error"), "the row is too long for the model", 1),
        (says('{"reason": "So far", "verdict": "pa'), "the reply has no clear verdict", 2),
        (says('{"reason": "", "verdict": "pass"}', "length"), "the reply did not end within max_tokens", 2),
        (says("pass", "tool_calls"), "the reply was broken off", 1),
        (says(None), "the reply has no clear verdict", 1),
        (says(None, refusal="I cannot help."), "the model refused", 1),
        (says("pass", "content_filter"), "the model refused", 1),
        (Reply(200, '{"choices": [{"mess'), "the endpoint's reply is not a chat completion", 1),
        (Reply(200, {"choices": [], "usage": "none"}), "the endpoint's reply is not a chat completion", 1),
    ],
)
def test_a_fault_costs_its_own_row_and_is_never_cached(llm, tmp_path, fault, cause, calls):
    llm.play(lambda request: fault if request.texts["candidate"] == "b" else verdict("pass"))
    result = tg.score(["a", "b", "c"], None, llm.spec(retries=2), cache=tmp_path)
    np.testing.assert_array_equal(result["llm"], [1, np.nan, 1])
    assert result.notes[1] == (f"llm: unscored: {cause.format(url=llm.url)}",)
    assert result.summary["usage"]["llm"]["calls"] == len(llm.requests) == 2 + calls
    llm.play(verdict("fail"))
    assert tg.score(["a", "b", "c"], None, llm.spec(), cache=tmp_path)["llm"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("fault", [HANG, TRICKLE])
def test_a_call_ends_at_its_deadline(llm, fault):
    llm.play(fault)
    assert score(llm, timeout=0.2, retries=0).notes == [("llm: unscored: no reply within the timeout of 0.2 s",)]


def test_closing_does_not_wait_for_a_call(llm):
    arrived, before = threading.Event(), set(threading.enumerate())
    llm.play(lambda _: arrived.set() or HANG)
    with ScorerSet([tg.LLM(**llm.settings(timeout=1e6))], Runtime()) as scorer_set:
        scorer_set.start([Row(id="1", candidate="a", references=("a",))])
        assert arrived.wait(60)
        assert "textgauge-llm" in [thread.name for thread in set(threading.enumerate()) - before]
    assert "textgauge-llm" not in [thread.name for thread in set(threading.enumerate()) - before]


def test_a_client_whose_thread_is_gone_does_not_hang(llm):
    """As after a fork, when a web server has made its gate before its workers."""
    scorer = tg.LLM(**llm.settings()).prepare((), Runtime())
    loop, thread = scorer._client._loop, scorer._client._thread
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    with pytest.raises(tg.ModelError, match="forked"):
        scorer.start([Row(id="1", candidate="a")])
    scorer.close()
    loop.close()


def test_a_retry_succeeds(llm):
    llm.play(error(500), DROP, error(429), verdict("pass"))
    assert score(llm).summary["usage"] == {"llm": {"calls": 4, "prompt_tokens": 100, "completion_tokens": 10}}


@pytest.mark.parametrize("retries", [0, 1])
def test_retry_after_holds_for_this_row_and_for_others(llm, retries):
    times = []
    replies = [error(429, headers={"Retry-After": "0.3"}), verdict("pass")]
    llm.play(*[lambda _, reply=reply: times.append(time.monotonic()) or reply for reply in replies])
    assert score(llm, 2, retries=retries, concurrency=1).summary["scores"]["llm"]["unscored"] == 1 - retries
    assert times[1] - times[0] >= 0.3


def test_a_pause_is_read_in_each_form(monkeypatch):
    monkeypatch.setattr(pacing.time, "time", lambda: 1e9)
    assert pacing.asked_pause({"retry-after": formatdate(1e9 + 30, usegmt=True)}) == 30
    assert pacing.asked_pause({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert [pacing.asked_pause({"retry-after": text}) for text in ("soon", "-1", "nan")] == [None] * 3


def test_a_long_pause_is_kept_without_waiting(llm, clock):
    llm.play(error(429, headers={"Retry-After": "600"}), verdict("pass"))
    with ScorerSet([tg.LLM(**llm.settings(concurrency=1))], Runtime()) as scorer_set:
        assert ask(scorer_set, 3)[1:] == ["llm: unscored: not sent, as the endpoint is failing"] * 2
        assert len(llm.requests) == 1
        clock[0] += 600
        assert ask(scorer_set, 3) == [(1.0,)] * 3


def test_an_outage_costs_few_calls_and_ends(llm, clock):
    llm.play(error(503))
    with ScorerSet([tg.LLM(**llm.settings())], Runtime()) as scorer_set:
        assert ask(scorer_set, 1000)[-1] == "llm: unscored: not sent, as the endpoint is failing"
        assert (spent := len(llm.requests)) <= (8 + 3) * 4
        clock[0] += 30
        ask(scorer_set, 100)
        assert len(llm.requests) == spent + 1
        llm.play()
        clock[0] += 30
        assert ask(scorer_set, 10) == [(1.0,)] * 10


@pytest.mark.parametrize("budget", [0, 1, 7])
def test_the_budget_counts_every_call_for_the_scorers_life(llm, budget):
    llm.play(error(500), says("Hmm."), error(400, "No temperature."), verdict("pass"))
    with ScorerSet([tg.LLM(**llm.settings(max_calls=budget, concurrency=8))], Runtime()) as scorer_set:
        ask(scorer_set, 3)
        assert ask(scorer_set, 20)[-1] == "llm: unscored: the budget of max_calls is spent"
        assert scorer_set.usage["llm"]["calls"] == len(llm.requests) == budget


def test_calls_overlap_up_to_the_limit(llm):
    together, under_way, most = threading.Barrier(3, timeout=60), [], []

    def answer(request):
        under_way.append(request)
        most.append(len(under_way))
        together.wait()
        under_way.pop()
        return verdict("pass")

    llm.play(answer)
    assert score(llm, 12, concurrency=3)["llm"].sum() == 12
    assert max(most) == 3


@pytest.mark.parametrize(("status", "remedy"), [(401, "api_key_env"), (403, "no key"), (404, "/v1"), (307, "redirect")])
def test_what_would_fail_every_row_stops_the_run(llm, status, remedy):
    llm.play(error(status, headers={"Location": f"{llm.url}/elsewhere"}))
    with pytest.raises(tg.ModelError, match=f"HTTP {status}.*{remedy}"):
        score(llm, 200)
    assert len(llm.requests) < 20
    assert {request.path for request in llm.requests} == {"/v1/chat/completions"}


def test_parts_that_the_endpoint_refuses_are_left_out_from_then_on(llm):
    def fussy(request):
        if request.body["messages"][0]["role"] == "system":
            return error(400, "System role not supported")
        for part in {"response_format", "max_tokens", "temperature"} & request.body.keys():
            return error(400, "Unsupported parameter.", param=part)
        return says('Sure.\n```json\n{"reason": "Same city.", "verdict": "Pass"}\n```')

    llm.play(fussy)
    result = score(llm, 3, concurrency=1, retries=0)
    assert (result.reasons["llm"], len(llm.requests)) == (["Same city."] * 3, 4 + 3)
    assert llm.requests[-1].body["max_completion_tokens"] == 1024
    assert "temperature 0" in result.notes[2][0]


def test_one_rows_rejection_changes_no_other_request(llm):
    llm.play(lambda r: error(400, "Blocked: temperature") if r.texts["candidate"] == "Paris 0" else verdict("pass"))
    assert score(llm, 2, concurrency=1).notes[1] == ()
    assert llm.requests[-1].body["temperature"] == 0


def test_a_cut_reply_is_asked_for_again_with_more_room(llm):
    llm.play(says("", "length"), verdict("fail"))
    assert score(llm, max_tokens=50)["llm"].tolist() == [0]
    assert [request.body["max_tokens"] for request in llm.requests] == [50, 200]


LONG = {
    "English": "The council met on Monday and approved the budget. ",
    "Chinese": "委员会决定等审计结束以后再进行表决。",
    "compact JSON": '{"id":1042,"tags":["a","b"],"ok":true},',
    "one long word": "QmFzZTY0IGlzIG5vdCBhIHdvcmQu",
}


@pytest.fixture(scope="module")
def tokens_in():
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download("gpt2", "tokenizer.json"))
    return lambda *texts: sum(len(tokenizer.encode(text).ids) for text in texts)


@pytest.mark.parametrize("kind", LONG)
@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 4095), (4096, 2050), (8000, 4002)])
def test_a_prompt_that_the_endpoint_cut_in_silence_gives_no_verdict(llm, tokens_in, kind, context, kept):
    def ollama(request):
        count = tokens_in(*(message["content"] for message in request.body["messages"]))
        return says("pass", prompt_tokens=count if count <= context else kept)

    llm.play(ollama)
    texts = [LONG[kind] * int(share * context / tokens_in(LONG[kind] * 10) * 10) for share in (0.8, 1.01, 3)]
    result = tg.score(texts, None, llm.spec())
    assert result.notes == [(), *[("llm: unscored: the row is too long for the model",)] * 2]
    assert "OLLAMA_CONTEXT_LENGTH" in result.reasons["llm"][1]


@pytest.mark.parametrize(("counts", "calls"), [((4096, 4102), 2), ((4500, 4500), 1)])
def test_a_whole_prompt_is_scored_and_is_sent_again_only_if_its_count_is_suspect(llm, counts, calls):
    llm.play(says("pass", prompt_tokens=counts[0]), says("fail", prompt_tokens=counts[1]))
    assert tg.score(["word " * 3000], None, llm.spec())["llm"].tolist() == [1]
    assert len(llm.requests) == calls
