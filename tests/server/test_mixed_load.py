"""Large requests and slow clients beside small ones. Nothing is timed: the large one is still unfinished."""

import json
import random
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import textgauge as tg

HEAD = "POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"


def sent(server, text):
    client = socket.create_connection((server.base_url.host, server.base_url.port), timeout=60)
    client.sendall(text.encode())
    return client


def words(count, seed):
    return " ".join(random.Random(seed).choices([f"w{number}" for number in range(500)], k=count))


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="A process cannot be paused here.")
def test_large_requests_score_as_offline_and_a_long_row_holds_up_nobody(served):
    server = served("ter", "chrf")
    pairs = [(words(20, seed), words(20, seed // 2)) for seed in range(150)]
    rows = [{"candidate": candidate, "reference": reference} for candidate, reference in pairs]
    long = {"candidate": words(5000, 1), "reference": words(5000, 2)}
    body = json.dumps({"rows": [long], "metrics": ["ter"]})
    server.scorer_set.start_process()
    (child,) = server.scorer_set._processes._idle
    child.send_signal(signal.SIGSTOP)  # So the long row is never finished.
    with sent(server, f"{HEAD}Content-Length: {len(body)}\r\n\r\n{body}"):
        server.until(lambda: child in server.scorer_set._processes.busy)
        assert server.score("x").json()["rows"][0] == {"id": "1", "ter": 0, "chrf": 100, "notes": []}
        answered = server.ask("score", rows=[*rows, {"candidate": "alone"}], metrics=["chrf"]).json()["rows"]
        assert child in server.scorer_set._processes.busy
    expected = tg.score(*zip(*pairs, strict=True), "chrf")["chrf"]
    assert [row["chrf"] for row in answered[:-1]] == pytest.approx(list(expected)) and answered[-1]["chrf"] is None
    server.until(lambda: child.poll() is not None)


def test_a_metric_without_a_model_does_not_wait_for_one(served, held):
    model = held(metric_cost=1)
    server = served(model, "chrf")
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(server.score, "hold")
        server.until(model.reached.is_set)
        assert server.score("x", metrics=["chrf"]).json()["rows"][0]["chrf"] == 100 and not slow.done()
        model.go.set()


def test_bodies_that_are_arriving_take_no_place_in_the_queue(served):
    server = served(requests=2, size=1000)
    with ExitStack() as stack:
        for size in [1] * 10 + [999] * 3:
            stack.enter_context(sent(server, f"{HEAD}Content-Length: 1000\r\n\r\n{' ' * size}"))
        server.until(lambda: server.sample("textgauge_queue_requests", queue="score") == 13)
        assert server.score("a" * 500).is_success


@pytest.mark.parametrize("text", ["", "P", "GET /health HTTP/1.1\r\nHost: localhost\r\n"])
def test_a_connection_whose_headers_never_come_is_closed(served, monkeypatch, text):
    monkeypatch.setattr("textgauge.server.lifecycle.HEADER_SECONDS", 0.05)
    with sent(served(), text) as client:
        assert client.recv(1) == b""
