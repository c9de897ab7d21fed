"""Scripted endpoints that behave as particular providers do. Each row is scored, with no call that is not needed."""

import asyncio
import threading
import time

import pytest
from fake_llm import HANG, Reply, error, says, verdict

import textgauge as tg
from textgauge.models.llm import pacing

KEY = "0123456789abcdef"


def score(llm, rows, **settings):
    return tg.score([f"Paris {i}" for i in range(rows)], ["Paris"] * rows, llm.spec(**settings))


def google(status, message, *details):
    return Reply(status, [{"error": {"code": status, "message": message, "details": list(details)}}])


@pytest.fixture
def clock(monkeypatch):
    """Pauses pass at once, once the calls that are under way have had a moment to come back."""
    now, sleep = [0.0], asyncio.sleep

    async def skip(seconds):
        end = now[0] + seconds
        await sleep(0.02 if seconds else 0)
        now[0] = max(now[0], end)

    monkeypatch.setattr(pacing, "monotonic", lambda: now[0])
    monkeypatch.setattr(asyncio, "sleep", skip)
    return now


@pytest.mark.parametrize(("a_minute", "hint"), [(10, True), (1, True), (10, False)])
def test_geminis_rate_limit_costs_no_row(llm, clock, monkeypatch, a_minute, hint):
    monkeypatch.setattr("textgauge.models.llm.client.backoff", pacing.backoff)
    clock[0], served, lock = 20.5, [], threading.Lock()

    def gemini(_):
        with lock:
            minute, second = divmod(clock[0], 60)
            if served.count(minute) < a_minute:
                served.append(minute)
                return verdict("pass")
        delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{int(60 - second)}s"}
        return google(429, "Quota exceeded.", {"violations": [{"quotaId": "RequestsPerMinute"}]}, *[delay] * hint)

    llm.play(gemini)
    rows = 4 * a_minute + 2
    assert score(llm, rows)["llm"].tolist() == [1] * rows
    assert len(llm.requests) <= rows + 4 * (4 if hint else 8)


def test_a_days_quota_is_not_waited_for(llm):
    llm.play(google(429, "Quota exceeded.", {"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "26s"}))
    result = score(llm, 50)
    assert (result.summary["scores"]["llm"]["unscored"], result.reasons["llm"][0]) == (50, "Quota exceeded.")
    assert len(llm.requests) <= 4


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (google(400, "Nicht gültig.", {"reason": "API_KEY_INVALID"}), "refuses the key"),
        (google(400, "Please pass a valid API key"), "refuses the key"),
        (error(429, "Check your plan.", code="insufficient_quota"), "no credit"),
        (error(400, "Unsupported value.", param="reasoning_effort"), "another reasoning_effort"),
    ],
)
def test_what_no_retry_can_mend_stops_the_run_at_once(llm, monkeypatch, fault, remedy):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    llm.play(fault)
    with pytest.raises(tg.ModelError, match=remedy):
        score(llm, 200, api_key_env="JUDGE_KEY", reasoning_effort="low")
    assert len(llm.requests) < 20


def test_waiting_in_ollamas_queue_is_no_timeout(llm):
    one_at_a_time = threading.Lock()

    def ollama(_):
        with one_at_a_time:
            time.sleep(0.08)
        return verdict("pass")

    llm.play(ollama)
    # The last in the queue waits for longer than the timeout.
    assert score(llm, 16, concurrency=16, timeout=1, retries=0)["llm"].tolist() == [1] * 16
    assert len(llm.requests) == 16


def test_an_endpoint_that_cannot_keep_up_gets_fewer_calls_at_once(llm):
    together, calls = threading.Barrier(4, timeout=60), threading.Semaphore()

    def busy(_):
        if not calls.acquire(blocking=False):
            return error(500)
        time.sleep(0.01)
        calls.release()
        return verdict("pass")

    llm.play(*[lambda _: (together.wait(), error(503))[1]] * 4, busy)
    assert score(llm, 4, retries=1)["llm"].tolist() == [1] * 4
    llm.play(*[HANG] * 4, busy)
    assert score(llm, 4, retries=1, timeout=1)["llm"].tolist() == [1] * 4


def test_a_call_that_hangs_among_others_still_ends(llm):
    llm.play(lambda request: HANG if request.texts["candidate"] == "Paris 0" else verdict("pass"))
    assert score(llm, 20, timeout=0.5, retries=0).notes[0] == ("llm: unscored: no reply within the timeout of 0.5 s",)


@pytest.mark.parametrize(
    "cut",
    [
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
        says("", "length"),
        says("<think>First,", "length"),
    ],
)
def test_a_reasoning_model_gets_the_cap_that_it_needs_from_then_on(llm, cut):
    llm.play(lambda request: verdict("pass") if request.body["max_tokens"] > 5000 else cut)
    assert score(llm, 3, concurrency=1)["llm"].tolist() == [1] * 3
    assert [request.body["max_tokens"] for request in llm.requests] == [1024, 4096, 16384, 16384, 16384]


@pytest.mark.parametrize(
    "said",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context length is {} tokens.",
        "This model's maximum context length is {} tokens. However, you requested 1024 output tokens.",
        "This model's maximum context length is {} tokens. You requested more (1024 in the completion).",
        "max_tokens=1024 cannot be greater than max_model_len={}.",
    ],
)
@pytest.mark.parametrize(("context", "prompt", "calls"), [(1000, 300, 1 + 3), (4096, 3500, 3 + 3)])
def test_vllm_is_sent_no_cap_where_one_would_run_past_its_context(llm, said, context, prompt, calls):
    def vllm(request):
        cap = request.body.get("max_tokens") or request.body.get("max_completion_tokens", 0)
        return error(400, said.format(context)) if prompt + cap > context else says("pass", prompt_tokens=prompt)

    llm.play(vllm)
    assert score(llm, 3, concurrency=1)["llm"].tolist() == [1] * 3
    assert len(llm.requests) == calls


def test_reasoning_effort_is_sent_and_signed_only_if_it_is_given(llm):
    plain, low = (score(llm, 1, **more).summary["scores"]["llm"] for more in ({}, {"reasoning_effort": "low"}))
    assert [request.body.get("reasoning_effort") for request in llm.requests] == [None, "low"]
    assert low["signature"].replace(",reasoning_effort=low", "") == plain["signature"] != low["signature"]


@pytest.mark.parametrize(("key", "header"), [(KEY, "api-key"), (f"eyJ{KEY}", "authorization")])
def test_azures_address_is_taken_as_its_portal_gives_it(llm, monkeypatch, key, header):
    monkeypatch.setenv("JUDGE_KEY", key)
    path = "/openai/deployments/judge/chat/completions?api-version=2025-01-01-preview"
    result = score(llm, 1, base_url=llm.url.removesuffix("/v1") + path, api_key_env="JUDGE_KEY")
    tg.score("Paris", "Paris", result.summary["scores"]["llm"]["signature"])
    assert [request.path for request in llm.requests] == [path] * 2
    assert [name for name, value in llm.requests[0].headers.items() if key in value] == [header]
    with pytest.raises(tg.SettingsError, match="api_key_env"):
        score(llm, 1, base_url=f"{llm.url}?api-version=1&key={KEY}")


def test_more_headers_are_sent_and_never_kept(llm, monkeypatch):
    monkeypatch.setenv("JUDGE_HEADERS", f"X-Team: search\r\nGateway-Auth: Bearer {KEY}\n")
    llm.play(verdict("pass", f"You sent {KEY}."))
    result = score(llm, 1, headers_env="JUDGE_HEADERS")
    assert {"x-team": "search", "gateway-auth": f"Bearer {KEY}"}.items() <= llm.requests[0].headers.items()
    assert KEY not in str([result.summary, result.reasons])
    monkeypatch.setenv("JUDGE_HEADERS", KEY)
    for variable in ("JUDGE_HEADERS", f"X-Key: {KEY}"):
        with pytest.raises(tg.SettingsError, match="for each header") as refused:
            score(llm, 1, headers_env=variable)
        assert KEY not in str(refused.value)
