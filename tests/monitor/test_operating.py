"""Webhooks that refuse, logs that are emptied, and texts that expire."""

import json
import shutil
import time
from pathlib import Path

import pytest

from textgauge.jobs.monitor import retention
from textgauge.jobs.monitor.webhook import Webhook
from textgauge.storage.monitor import open_store

LOG = Path("app.jsonl")


def test_a_webhook_that_refuses_extra_fields_gets_the_text_alone(logs, hook):
    hook.statuses = [400]
    logs.write(LOG, logs.rows(200, right=0.3))
    (alert,) = logs("--webhook", hook.url)["alerts"]
    logs("--webhook", hook.url)
    assert hook.taken == [{"text": alert["message"]}]


def test_a_lasting_refusal_is_not_tried_again_until_the_next_start(logs, hook):
    hook.statuses = [404, 404]
    logs.write(LOG, logs.rows(200, right=0.3))
    assert "Check its address" in logs.run("--webhook", hook.url).err
    with open_store(Path("store"), to_write=True) as store:
        following, warnings = Webhook(hook.url), []
        for _ in range(3):
            following.send(store, warnings.append)
    assert (len(warnings), hook.statuses, hook.taken) == (1, [], [])
    logs("--webhook", hook.url)
    assert len(hook.taken) == 1


@pytest.mark.parametrize("in_place", [True, False])
def test_only_a_log_that_was_emptied_in_place_may_have_lost_lines(logs, in_place):
    ids = logs.write(LOG, logs.rows(20))
    logs()
    (shutil.copy if in_place else shutil.move)(LOG, "app.jsonl.1")
    ids += logs.write(LOG, logs.rows(30), "w")
    assert sum("copytruncate" in warning for warning in logs()["warnings"]) == in_place
    ids += logs.write(LOG, logs.rows(1))
    assert logs()["warnings"] == [] and logs.stored() == ids


def test_old_texts_go_and_their_scores_stay(logs, monkeypatch):
    logs.write(LOG, logs.rows(20, question="private", note="private"))
    logs("--by", "topic", "--keep", "7")
    scores, now = logs.stored("exact"), time.time()
    assert logs.stored("question") == ["private"] * 20
    with monkeypatch.context() as patch:
        patch.setattr(retention.time, "time", lambda: now + 8 * 86_400)
        logs("--keep", "7")
    logs.write(LOG, logs.rows(5, question="new"))
    assert logs("--keep", "7")["total_rows"] == 25
    assert logs.stored("question") == [None] * 20 + ["new"] * 5 and logs.stored("exact")[:20] == scores
    assert set(logs.stored("candidate")[:20]) == {""}
    assert {key for text in logs.stored("columns")[:20] for key in json.loads(text)} == {"topic", "monitor"}
    assert logs.command("report", "store", "--out", "page.html").status == 0
    assert "removed the texts of the first 20 rows" in Path("page.html").read_text(encoding="utf-8")
    logs("--keep", "0")
    assert logs.stored("question") == [None] * 25
    assert "--keep is -1" in logs.run("--keep", "-1").err
