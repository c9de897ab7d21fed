"""Texts and keys go only where the user sent them."""

from pathlib import Path

import pytest
from fake_llm import FakeLLM, error, verdict

import textgauge as tg
from textgauge.models.llm.endpoint import Endpoint

KEY = "sk-0123456789abcdef"


@pytest.fixture
def rows(command):
    Path("rows.csv").write_text("candidate,reference\nParis,Paris\nRome,Paris\n")
    return "rows.csv"


def test_nothing_is_taken_from_the_environment_unasked(llm, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}\nAuthorization: {KEY}")
    with FakeLLM() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(tg.SettingsError, match="has no default"):
            tg.score("a", "a", "llm:model=fake")
        tg.score("a", "a", llm.spec())
    assert (KEY in str(llm.requests[0]), other.requests) == (False, [])


def test_only_openai_gets_its_key_unasked(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    urls = ["https://api.openai.com/v1", "http://api.openai.com/v1", "https://api.openai.com.invalid/v1"]
    assert [Endpoint.of(url, "m", None).key for url in urls] == [KEY, None, None]


def test_no_proxy_is_used_for_this_machine():
    hosts = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0", "localhost.invalid"]
    assert [Endpoint(f"http://{host}/v1", "m", None).is_local for host in hosts] == [True] * 4 + [False]


def test_a_proxy_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setenv("https_proxy", f"ftp://me:{KEY}@127.0.0.1")
    with pytest.raises(tg.SettingsError, match="HTTPS_PROXY") as refused:
        tg.score("a", "a", "llm:base_url=https://llm.invalid/v1,model=m,max_calls=0")
    assert KEY not in str(refused.value)


def test_a_named_key_is_sent_and_never_kept(llm, command, rows, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", f"{KEY}\n")
    words = ["score", rows, "-m", llm.spec(api_key_env="JUDGE_KEY"), "--format", "jsonl"]
    llm.play(verdict("pass", f"You sent {KEY}."), error(400, f"You sent {KEY}."))
    printed = [command(*words, "--out", "run", "--cache", "cache")]
    assert printed[0].out.count("You sent [key].") == 2
    for status in (401, 404):
        llm.play(error(status, f"You sent {KEY}."))
        printed.append(command(*words))
    assert [done.status for done in printed] == [0, 2, 2]
    assert llm.requests[0].headers["authorization"] == f"Bearer {KEY}"
    kept = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert KEY not in str([printed, kept, tg.load_run("run").reasons])


def test_a_key_in_the_wrong_place_is_not_repeated(llm, command, rows):
    urls = [llm.url.replace("//", f"//me:{KEY}@"), f"{llm.url}?key={KEY}"]
    for settings in [*({"base_url": url} for url in urls), {"api_key_env": KEY}, {"api_key": KEY}]:
        done = command("score", rows, "-m", llm.spec(**settings))
        assert (done.status, KEY in done.err, "api_key_env" in done.err) == (2, False, True)
    assert llm.requests == []


def test_a_file_found_in_the_folder_cannot_name_an_endpoint(llm, command, rows):
    Path("textgauge.toml").write_text(f'metrics = ["{llm.spec().replace("base_url", "Base-URL")}"]')
    assert "--config textgauge.toml" in command("score", rows).err
    assert llm.requests == []
    assert command("score", rows, "--config", "textgauge.toml").status == 0


def test_a_stored_run_cannot_name_an_endpoint(llm, command, rows):
    command("score", rows, "-m", llm.spec(), "--out", "run")
    llm.requests.clear()
    for words in (
        ["compare", "run", rows],
        ["compare", "run", rows, "-m", "llm"],
        ["explain", "--run", "run", "--id", "1", "-m", "llm", "-m", "exact"],
    ):
        done = command(*words)
        assert (done.status, llm.url in done.err) == (2, True)
    assert (command("compare", "run", "run").status, llm.requests) == (0, [])
    assert "usage of llm: calls 1," in command("compare", "run", rows, "-m", f"llm:base_url={llm.url},max_calls=1").out
