"""Batches, queues and stopping. A metric that can be held fixes the order of events, so nothing is timed."""

import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from textgauge.analysis.policy import Policy, Rule


@pytest.fixture
def later():
    """Begins a call in another thread."""
    pool = ThreadPoolExecutor(40)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def busy(served, held, later):
    """A server whose worker is in the middle of a batch."""

    def make(chunk=1_000_000, **limits):
        metric = held(chunk=chunk)
        server = served(metric, **limits)
        first = later(server.score, "hold")
        server.until(metric.reached.is_set)
        metric.batches.clear()
        metric.events.clear()
        return server, metric, first

    return make


def lengths(future):
    return [row["length"] for row in future.result().json()["rows"]]


def connect(server, body, length=None):
    client = socket.create_connection((server.base_url.host, server.base_url.port))
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length or len(body)}"
    client.sendall(f"POST /v1/score HTTP/1.1\r\n{headers}\r\n\r\n{body}".encode())
    return client


def test_waiting_requests_share_a_batch(busy, later):
    server, metric, _ = busy()
    asked = [later(server.score, "a" * size) for size in range(1, 13)]
    server.until(lambda: server.waiting() == 12)
    metric.go.set()
    assert list(map(lengths, asked)) == [[size] for size in range(1, 13)]
    assert list(map(len, metric.batches)) == [12]
    assert server.sample("textgauge_batch_rows_sum", metric="length") == 13


def test_a_large_request_goes_in_overlapping_batches_and_lets_a_small_one_by(busy, later):
    server, metric, _ = busy(chunk=800)
    texts = ["b" * (10 + number % 7) for number in range(100)]
    large = later(server.score, *texts)
    server.until(lambda: server.waiting() == 1)
    small = later(server.score, "small")
    server.until(lambda: server.waiting() == 2)
    metric.go.set()
    assert lengths(large) == list(map(len, texts)) and lengths(small) == [5]
    assert "small" in metric.batches[0] and max(map(len, metric.batches)) <= 10
    assert metric.events == ["start", *["start", "wait"] * (len(metric.batches) - 1), "wait"]


def test_a_bad_request_spares_its_batch(busy, later):
    server, metric, _ = busy()
    good, mixed, fatal = (
        later(server.score, *texts) for texts in (["good"], ["ab", "fails at once", "abc"], ["breaks the model"])
    )
    server.until(lambda: server.waiting() == 3)
    metric.go.set()
    assert lengths(good) == [4] and lengths(mixed) == [2, None, 3] and len(metric.batches[0]) == 5
    assert "it cannot be read" in mixed.result().json()["rows"][1]["notes"][0]
    assert (fatal.result().status_code, fatal.result().json()) == (500, {"error": "The model broke. Use another."})
    assert server.score("exits").status_code == 500
    assert server.score("after").json()["rows"][0]["length"] == 5


def test_any_mixture_of_requests_gets_its_own_rows_back(served, held, later):
    server, generator = served(held(chunk=400), "exact"), random.Random(0)
    texts = ["fails at once", *("c" * size for size in range(40))]
    requests = [generator.choices(texts, k=generator.randint(1, 30)) for _ in range(40)]
    for some, future in [(some, later(server.score, *some)) for some in requests]:
        assert lengths(future) == [None if text == texts[0] else len(text) for text in some]
    assert server.sample("textgauge_queue_characters", queue="score") == 0


def test_the_request_of_a_client_that_left_is_skipped(busy):
    server, metric, _ = busy()
    with connect(server, json.dumps({"rows": [{"candidate": "gone", "reference": "x"}]})):
        server.until(lambda: server.waiting() == 1)
    server.until(server.scorer_set._batcher._waiting[0].left.is_set)
    metric.go.set()
    server.until(lambda: server.sample("textgauge_requests_total", route="/v1/score", status="499"))
    assert metric.batches == [] and server.sample("textgauge_queue_requests", queue="score") == 0


@pytest.mark.parametrize(("limits", "size"), [({"requests": 3}, 1), ({"size": 1000}, 900)])
def test_a_full_queue_refuses_before_the_body_comes_and_answers_what_it_took(busy, later, limits, size):
    server, metric, first = busy(**limits)
    taken = [later(server.score, "a" * size) for _ in range(2)]
    server.until(lambda: server.waiting() == 2)
    with connect(server, "", length=500) as client:
        assert client.recv(12) == b"HTTP/1.1 429"
    refused = server.score("a" * size)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1") and server.get("/ready").is_success
    metric.go.set()
    assert list(map(lengths, [first, *taken])) == [[4], [size], [size]] and server.score("a").is_success


def test_a_body_that_never_comes_gives_up_its_place(served, monkeypatch):
    monkeypatch.setattr("textgauge.server.exchange.BODY_SECONDS", 0.05)
    server = served()
    with connect(server, "{", length=500) as client:
        assert client.recv(12) == b"HTTP/1.1 408"
    assert server.sample("textgauge_queue_requests", queue="score") == 0


def test_a_slow_llm_that_fills_the_gate_holds_up_no_score(served, held, later):
    local, llm = held(), held("llm", metric_cost=3)
    server = served(local, policy=Policy(metrics=(local,), accept=(Rule("length", ">", 9),), llm=llm), requests=1)
    gated = later(server.score, "hold", "long enough to pass", route="gate")
    server.until(local.reached.is_set)
    local.go.set()
    server.until(llm.reached.is_set)
    assert server.score("a", route="gate").status_code == 429
    assert server.score("abc").json()["rows"] == [{"id": "1", "length": 3, "notes": []}]
    assert server.score("a", metrics=["llm"]).status_code == 422
    llm.go.set()
    assert [row["stage"] for row in gated.result().json()["rows"]] == ["llm", "length"] and llm.batches == [["hold"]]


def test_requests_ask_an_llm_side_by_side_and_a_chunk_at_a_time(served, held, later):
    llm = held("llm", metric_cost=3, chunk=10)
    server = served(llm)
    slow = later(server.score, "hold", *["abcd"] * 6)
    server.until(llm.reached.is_set)
    assert server.score("abc").json()["rows"][0]["llm"] == 3
    llm.go.set()
    assert [row["llm"] for row in slow.result().json()["rows"]] == [4] * 7
    assert list(map(len, llm.batches)) == [2, 1, 2, 2, 1]


def test_it_is_not_ready_while_loading_or_draining_and_finishes_what_it_took(served, held, later):
    metric = held()
    server = served(metric, load=False)

    def require_unready(why):
        assert server.get("/health").is_success and server.sample("textgauge_ready") == 0
        for refused in server.get("/ready"), server.score("a"):
            assert refused.status_code == 503 and refused.headers["retry-after"] and why in refused.json()["error"]

    require_unready("loading")
    server.load()
    assert server.get("/ready").is_success and server.sample("textgauge_ready") == 1
    first = later(server.score, "hold")
    server.until(metric.reached.is_set)
    second = later(server.score, "second")
    server.until(lambda: server.waiting() == 1)
    stopped = later(server.loaded.close)
    server.until(lambda: not server.get("/ready").is_success)
    require_unready("stopping")
    metric.go.set()
    assert (lengths(first), lengths(second), stopped.result()) == ([4], [6], None)
