"""Every row exactly once, whatever happens to the files and to the monitor."""

import bz2
import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from textgauge.jobs.monitor import job, scoring
from textgauge.rows import limits
from textgauge.storage.monitor import open_store

LOG = Path("app.jsonl")


def rename(to="app.jsonl.1"):
    LOG.rename(to)


def copytruncate():
    shutil.copy(LOG, "app.jsonl.1")
    os.truncate(LOG, 0)


def compress():
    Path("app.jsonl-20260302.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    LOG.unlink()


@pytest.mark.parametrize("rotate", [rename, copytruncate, compress, lambda: rename("app.old.jsonl")])
def test_rows_written_just_before_a_rotation_are_found(logs, rotate):
    ids = logs.write(LOG, first := logs.rows(30))
    logs()
    ids += logs.write(LOG, logs.rows(3))
    rotate()
    ids += logs.write(LOG, logs.rows(50))
    logs.write("app-other.jsonl", logs.rows(5))
    logs.write("app-chosen.jsonl", [*first[:20], *first[25:]])
    assert (logs()["rows"], logs()["rows"]) == (53, 0)
    assert sorted(logs.stored()) == sorted(ids)


def test_another_log_in_the_same_inode_with_the_same_size_and_time_is_read(logs):
    ids = logs.write(LOG, logs.rows(20, right=1))
    logs()
    before = LOG.stat()
    ids += logs.write(LOG, logs.rows(20, right=1), "w")
    os.utime(LOG, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert LOG.stat().st_size == before.st_size
    logs()
    assert logs.stored() == ids


def test_copies_that_are_still_being_made_add_nothing(logs):
    ids = logs.write(LOG, logs.rows(60))
    logs()
    ids += logs.write(LOG, logs.rows(5))
    packed = gzip.compress(LOG.read_bytes())
    Path("app.jsonl.1").write_bytes(LOG.read_bytes()[:1000])
    Path("app.jsonl.2.gz").write_bytes(packed[:200])
    LOG.write_bytes(b"")
    assert logs()["rows"] == 0
    Path("app.jsonl.2.gz").write_bytes(packed)
    logs()
    assert logs.stored() == ids


def test_equal_lines_and_logs_that_begin_alike_all_count(logs):
    ping = {"id": "ping", "output": "yes", "reference": "yes"}
    ids = logs.write(LOG, [ping, *logs.rows(2), ping, ping])
    logs()
    rename()
    ids += logs.write(LOG, [ping])
    logs()
    ids += logs.write(LOG, logs.rows(2))
    logs()
    assert logs.stored() == ids


def test_a_log_emptied_while_it_is_read_yields_no_pieces(logs, monkeypatch):
    ids, score = logs.write(LOG, logs.rows(2100)), scoring.WatchedMetrics.score

    def rotating(*arguments):
        if len(ids) == 2100:
            copytruncate()
            ids.extend(logs.write(LOG, logs.rows(2100, note="longer")))
        return score(*arguments)

    monkeypatch.setattr(scoring.WatchedMetrics, "score", rotating)
    assert logs()["unreadable"] == logs()["unreadable"] == 0
    assert sorted(logs.stored()) == sorted(ids)


def test_half_a_line_waits_and_a_whole_one_needs_no_line_break(logs):
    text = "\ufeff" + "\r\n".join(json.dumps(row, ensure_ascii=False) for row in logs.rows(3, note="é")) + "\r\n"
    content, seen = text.encode(), []
    for end in (content.rindex(b"\xa9"), -2, None):
        LOG.write_bytes(content[:end])
        seen.append(logs())
    assert [summary["rows"] for summary in seen] == [2, 1, 0]
    assert "half a line" in seen[0]["warnings"][0]


def test_zeros_before_a_line_are_passed_over_and_bad_lines_are_counted(logs, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 200)
    LOG.write_bytes(b"\0" * 5000)
    ids = logs.write(LOG, logs.rows(2))
    with LOG.open("ab") as file:
        file.write(b'Traceback\n\n{"output": "\xff"}\n{"output": "\\ud800"' + b" " * 3000 + b'}\n{"x": "\\ud800"}\n')
    ids += ["3", "4", "5", "6", *logs.write(LOG, logs.rows(1))]
    assert logs()["unreadable"] == 4
    assert logs.stored() == ids
    assert json.loads(logs.stored("columns")[-1])["monitor"]["log"] == "app.jsonl:8"


def test_folders_and_patterns_find_logs_and_not_the_store(logs):
    ids = logs.write("all/a.jsonl", logs.rows(3)) + logs.write("all/b/b.log.1", logs.rows(3))
    Path("all/notes.txt").write_text("not a log\n")
    Path("all/c.jsonl.bz2").write_bytes(bz2.compress(b"{}\n"))
    summary = logs(logs=["all", "all/*.jsonl"], store="all/store")
    assert summary["rows"] == len(ids)
    assert any("plain or gzipped" in warning for warning in summary["warnings"])
    assert logs(logs=["all/**/*.json*", "all"], store="all/store")["rows"] == 0


def test_a_trickle_of_rows_makes_one_chunk(logs):
    for _ in range(3):
        logs.write(LOG, logs.rows(2))
        logs()
    assert len(list(Path("store/rows").iterdir())) == 1


def test_a_second_monitor_is_refused_and_a_reader_is_not(logs):
    logs.write(LOG, logs.rows(3))
    logs()
    with open_store(Path("store"), to_write=True):
        assert "Another process is writing the monitor store" in logs.run().err
        assert logs.command("export", "store", "--out", "tables").status == 0


def test_following_waits_for_a_log_and_prints_a_line_for_each_piece_of_news(logs, monkeypatch):
    steps = [lambda: LOG.write_text("Listening on port 8000\n"), lambda: logs.write(LOG, logs.rows(199))]
    steps += [rename, lambda: logs.write(LOG, logs.rows(200, right=0.3))]

    def sleep(_):
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    monkeypatch.setattr(job.time, "sleep", sleep)
    done = logs.run("--follow")
    assert done.status == 130
    assert [(s["rows"], len(s["alerts"])) for s in map(json.loads, done.out.splitlines())] == [(200, 0), (200, 1)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_random_points_it_stores_each_row_once_and_loses_no_alert(logs, hook):
    rows = [row for right in (0.9, 0.2, 0.9, 0.9, 0.9, 0.2) for row in logs.rows(100, right)]
    ids = logs.write("whole.txt", rows)
    flags = ["--window", "50", "--by", "topic", "--webhook", hook.url]
    killer = [sys.executable, Path(__file__).with_name("killer.py"), "0", "28"]
    done = subprocess.run([*killer, *flags], capture_output=True, text=True, check=True)
    assert int(done.stderr.split()[-1]) >= 15
    assert logs.stored() == ids

    logs(*flags[:4], logs=["whole.txt"], store="calm")
    with (
        closing(sqlite3.connect("store/monitor.sqlite")) as killed,
        closing(sqlite3.connect("calm/monitor.sqlite")) as calm,
    ):
        counted = [
            {tuple(series): json.loads(sample)[::3] for *series, sample, _ in database.execute("SELECT * FROM samples")}
            for database in (killed, calm)
        ]
        assert counted[0] == counted[1]
        raised = {number for (number,) in killed.execute("SELECT id FROM alerts")}
    assert len(raised) >= 4
    assert {alert["id"] for post in hook.taken for alert in post["alerts"]} == raised
    assert all(f"Alert {n}:" in done.stdout for n in raised)
