"""`tg.monitor`, and logs in another encoding."""

import json
from pathlib import Path

import pytest

import textgauge as tg

PLACES = {"baseline": "good", "store": "store"}


def test_python_gives_the_commands_summary(logs):
    logs.write("app.jsonl", logs.rows(300, right=0.4))
    expected = logs("--window", "100", "--by", "topic", "--max-drop", "exact=0.05", store="other")
    result = tg.monitor("app.jsonl", **PLACES, window=100, by="topic", max_drop={"exact": 0.05}, metrics=tg.Exact())
    assert result.summary == expected
    assert result.alerting and result.alerts[0]["message"] in " ".join(repr(result).split())
    assert tg.monitor(["app.jsonl"], **PLACES, metrics="exact").alerts == []
    with pytest.raises(tg.SettingsError, match='began with window="100"'):
        tg.monitor("app.jsonl", **PLACES, metrics="exact", window=50)


def test_alerts_that_a_follower_failed_to_take_are_given_again(logs):
    logs.write("app.jsonl", logs.rows(200, right=0.2))
    with pytest.raises(tg.SettingsError, match="on_result"):
        tg.monitor("app.jsonl", **PLACES, follow=True)
    seen = []

    def fail(result):
        seen.extend(result.alerts)
        raise ConnectionError

    with pytest.raises(ConnectionError):
        tg.monitor("app.jsonl", **PLACES, follow=True, on_result=fail)
    assert seen and tg.monitor("app.jsonl", **PLACES).alerts == seen


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "café"), ("gbk", "咖啡")])
def test_logs_in_another_encoding_are_read_once_it_is_named(logs, encoding, text):
    line = json.dumps({"output": text, "reference": text}, ensure_ascii=False)
    Path("app.jsonl").write_bytes(f"{line}\n{line}".encode(encoding))
    assert "--encoding" in logs.run().err
    assert "cannot follow logs in utf-16" in logs.run("--encoding", "utf-16").err
    assert logs("--encoding", encoding)["unreadable"] == 0
    assert logs.stored("candidate") == [text, text]
