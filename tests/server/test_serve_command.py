import json
import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest


@pytest.fixture(autouse=True)
def _no_token(monkeypatch):
    monkeypatch.delenv("TEXTGAUGE_TOKEN", raising=False)


@pytest.mark.parametrize("module", ["fastapi", "uvicorn", "prometheus_client"])
def test_a_missing_extra_gives_its_install_command(command, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    done = command("serve", "--port", 0)
    assert done.status == 2 and module in done.err and "pip install 'textgauge[serve]'" in done.err


def test_a_port_in_use_is_refused_before_a_model_is_looked_for(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command("serve", "--port", taken.getsockname()[1], "-m", "bertscore:model=./absent")
    assert done.status == 2 and "is in use" in done.err and "Loading" not in done.err


@pytest.mark.parametrize(
    ("token", "words", "cause"),
    [
        (" ", ["--host", "0.0.0.0"], "Put a secret in TEXTGAUGE_TOKEN"),
        ("two words", [], "cannot be sent in a header"),
        ("secret", ["--no-token"], "Keep one"),
        ("", ["--max-body", "nan"], "--max-body is nan"),
        ("", ["-m", "chrf:beta=1", "--policy", "policy.toml"], "Two metrics are called chrf"),
        ("", ["-m", "cider"], "idf_corpus=FILE"),
    ],
)
def test_settings_that_cannot_be_served(command, tmp_path, token, words, cause):
    os.environ["TEXTGAUGE_TOKEN"] = token
    (tmp_path / "policy.toml").write_text('accept = ["chrf > 50"]')
    done = command("serve", "--port", 0, *words)
    assert done.status == 2 and cause in done.err and not done.out


def test_sigterm_finishes_a_request_whose_body_is_still_coming(tmp_path):
    (tmp_path / "policy.toml").write_text('accept = ["chrf > 50"]')
    words = [sys.executable, "-m", "textgauge", "serve", "--port", "0", "--policy", "policy.toml"]
    process = subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        url = process.stdout.readline().removeprefix("Ready at ").strip()
        client = httpx.Client(base_url=url, timeout=120, trust_env=False)

        def body():
            yield b'{"rows": '
            while 'textgauge_queue_requests{queue="gate"} 1' not in client.get("/metrics").text:
                pass
            process.send_signal(signal.SIGTERM)
            while client.get("/ready").is_success:
                pass
            yield json.dumps([{"candidate": "it is shut", "reference": "it is shut"}]).encode() + b"}"

        answer = client.post("/v1/gate", content=body(), headers={"Content-Type": "application/json"})
        assert url.startswith("http://127.0.0.1:") and answer.json()["rows"][0]["decision"] == "accept"
        out, err = process.communicate(timeout=120)
        assert (process.returncode, out) == (0, "") and err.startswith("Loading chrf.\nStopping")
    finally:
        process.kill()
