"""The promptfoo assertion: called directly, through a server, and by promptfoo itself where that is installed."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sacrebleu
import yaml
from fake_llm import FakeLLM
from support import ROOT

from textgauge.integrations import _promptfoo, get_assert

REFERENCE = "the cat sat on the mat"


def graded(output="the cat sat", variables=None, **config):
    variables = {"reference": REFERENCE} if variables is None else variables
    result = get_assert(output, {"vars": variables, "prompt": "Where is it?", "test": {}, "config": config})
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result["score"] == result["pass"]
    return result


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives the replies in `.replies`, and keeps what it was `.asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Authorization"], body))
            status, reply = server.replies.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setattr(_promptfoo, "_WAITS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.asked, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_it_passes_only_within_every_limit():
    value = sacrebleu.sentence_chrf("the cat sat", [REFERENCE]).score
    passed = graded(min={"chrf": value - 1}, max={"wer": 0.5})
    assert (passed["pass"], passed["named_scores"]) == (True, pytest.approx({"chrf": value, "wer": 0.5}))
    assert not graded(min={"chrf": value + 1}, max={"wer": 0.5})["pass"]
    failed = graded(min={"chrf": value - 1}, max={"wer": 0.4})
    assert (failed["pass"], failed["reason"]) == (False, "wer is 0.5, which misses the maximum of 0.4")


def test_an_unscored_row_never_passes():
    unscored = graded(variables={"rating": None}, metrics=["column:name=rating"], min={"rating": 0})
    assert (unscored["pass"], unscored["named_scores"]) == (False, {})
    assert "rating is unscored" in unscored["reason"]
    lacking = graded(variables={}, max={"wer": 100})
    assert (lacking["pass"], "wer needs references" in lacking["reason"]) == (False, True)


def test_an_llms_reason_is_told_and_is_no_score():
    with FakeLLM() as llm:
        result = graded(REFERENCE, metrics=[llm.spec()], min={"llm": 1})
    assert (result["pass"], result["named_scores"]) == (True, {"llm": 1})
    assert result["reason"].startswith("llm is 1, which meets the minimum of 1; ")


def test_variables_are_columns_and_an_object_is_its_json():
    variables = {"output": "not this", "ideal": '{"a": 1}', "must": "a"}
    config = {"metrics": ["json", "terms:required_column=must"], "fields": {"reference": "ideal"}}
    assert graded({"a": 1}, variables, min={"json": 1, "terms": 1}, **config)["pass"]
    assert not graded(None, variables, min={"json": 1}, **config)["pass"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, "sets no limit"),
        ({"minimum": {"chrf": 1}}, "Did you mean 'min'"),
        ({"min": 0.5}, "min: {chrf: 40}"),
        ({"min": {"chrf": "high"}}, "min: {chrf: 40}"),
        ({"min": {"rouge": 0}}, "rouge.l"),
        ({"min": {"chrf": 0}, "metrics": 3}, "[judge, chrf]"),
        ({"min": {"chrf": 0}, "fields": ["a"]}, "{references: ideal}"),
        ({"min": {"chrf": 0}, "server": "localhost"}, "http://"),
        ({"min": {"chrf": 0}, "server": "localhost", "device": "cpu"}, "the server decides"),
    ],
)
def test_a_bad_config_fails_with_its_remedy(config, words):
    result = graded(**config)
    assert (result["pass"], words in result["reason"]) == (False, True), result


def test_a_running_server_gives_the_same_grades(monkeypatch):
    monkeypatch.setenv("TEXTGAUGE_TOKEN", "a-token-made-up-for-this-test")
    words = [sys.executable, "-m", "textgauge", "serve", "-m", "chrf", "-m", "wer", "--port", "0", "--quiet"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            for limits in ({"min": {"chrf": 10}, "max": {"wer": 0.5}}, {"min": {"chrf": 90}}):
                assert graded(server=url, **limits) == graded(**limits)
            unscored = graded(variables={}, max={"wer": 100}, server=url)
            assert (unscored["pass"], "reference" in unscored["reason"]) == (False, True)
            monkeypatch.delenv("TEXTGAUGE_TOKEN")
            assert "answered 401" in graded(min={"chrf": 0}, server=url)["reason"]
        finally:
            process.terminate()


def test_a_busy_server_is_asked_again_with_the_token_and_through_no_proxy(scripted, monkeypatch):
    monkeypatch.setenv("TEXTGAUGE_TOKEN", "sec\nret")
    assert "cannot be sent in a header" in graded(min={"mine": 0.5}, server=scripted.url)["reason"]
    # As a proxy, it would be asked for the whole URL.
    for name, value in {"TEXTGAUGE_TOKEN": "secret\n", "http_proxy": scripted.url, "no_proxy": "none"}.items():
        monkeypatch.setenv(name, value)
    scripted.replies += [(429, {}), (503, {}), (200, {"rows": [{"id": "1", "mine": 0.9, "notes": []}]})]
    variables = {"expected": "a", "input": "b", "output": "c", "topic": "d"}
    assert graded("text", variables, min={"mine": 0.5}, server=scripted.url)["pass"]
    row = {"candidate": "text", "references": ["a"], "question": "Where is it?", "topic": "d"}
    assert scripted.asked == [("/v1/score", "Bearer secret", {"rows": [row], "metrics": ["mine"]})] * 3


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([(429, "full")] * 3, "429"),
        ([(422, {"error": "no such metric"})], "no such"),
        ([(200, "hi")], "gave no scores"),
    ],
)
def test_a_server_that_gives_no_scores_is_a_failure(scripted, replies, words):
    scripted.replies += replies
    result = graded(max={"wer": 100}, server=scripted.url)
    assert (result["pass"], words in result["reason"], scripted.replies) == (False, True, [])


@pytest.mark.skipif(not shutil.which("promptfoo"), reason="needs promptfoo, from npm")
def test_promptfoo_runs_the_example(tmp_path, scripted):
    folder = shutil.copytree(ROOT / "examples/promptfoo", tmp_path / "example")
    config = yaml.safe_load((folder / "promptfooconfig.yaml").read_text())
    (assertion,) = config["defaultTest"]["assert"]
    served = assertion | {"config": {"min": {"mine": 0.5}, "server": scripted.url}}
    scripted.replies.append((200, {"rows": [{"id": "1", "mine": None, "notes": ["mine: unscored: too long"]}]}))
    config["tests"] += [{"vars": {"draft": "a"}}, {"vars": {"draft": "a", "reference": "a"}, "assert": [served]}]
    (folder / "promptfooconfig.yaml").write_text(yaml.safe_dump(config))
    environment = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")}
    # With its telemetry off, promptfoo still reports that it is off. As its proxy, our server refuses that.
    environment |= {"https_proxy": scripted.url, "PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run(
        ["promptfoo", "eval", "--no-cache", "--no-share", "--output", "results.json"],
        cwd=folder,
        env=environment | {"PROMPTFOO_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 100, done.stdout + done.stderr
    results = sorted(
        json.loads((folder / "results.json").read_text())["results"]["results"], key=lambda r: r["testIdx"]
    )
    assert [result["success"] for result in results] == [True, False, False, False]
    first = config["tests"][0]["vars"]
    expected = sacrebleu.sentence_chrf(first["draft"], [first["reference"]]).score
    assert results[0]["namedScores"] == pytest.approx({"chrf": expected})
    for result, words in zip(results[1:], ["misses the minimum", "needs references", "too long"], strict=True):
        assert words in result["gradingResult"]["reason"]
