"""Run folders: resuming, refusing, and opening what an earlier release stored."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from filelock import FileLock
from support import DATA, TINY, Length, sentences, write_rows

import textgauge as tg
from textgauge.storage import run

TEXTS = sentences(200), sentences(200, 1)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes_and_gives_the_same_result(command, tmp_path, stop):
    data = write_rows(tmp_path / "rows.jsonl", sentences(3600), sentences(600, 1) * 6)
    words = ["score", str(data), "-m", f"bertscore:model={TINY},idf=true", "--format", "jsonl", "--threads", "1"]
    process = subprocess.Popen(
        [sys.executable, "-m", "textgauge", *words, "--out", "run"],
        stderr=subprocess.PIPE,
        # A shell's background jobs, and so their children, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(tmp_path.glob("run/rows/*[0-9].parquet"))) < 3 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(stop)
    said = process.communicate()[1].decode()
    if stop == signal.SIGINT:
        # A slow machine has time to print its progress first.
        said = [line for line in said.splitlines() if not line.startswith("Scored ")]
        assert (process.returncode, said) == (130, ["Stopped. Run the same command to resume."])
    with pytest.raises(tg.StorageError, match="unfinished"):
        tg.load_run("run")
    resumed = command(*words, "--out", "run")
    assert "Resuming" in resumed.err
    assert resumed.out == command(*words).out
    assert [json.loads(line) for line in resumed.out.splitlines()] == list(tg.load_run("run").records())


def test_a_full_disk_keeps_the_finished_rows(tmp_path, monkeypatch):
    original = run.write_table

    def fill_up(path, table):
        original(path, table)
        if int(table["id"][0].as_py()) > 100:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(tg.StorageError, match=r"No space left.*same command to resume"):
        patch.setattr(run, "write_table", fill_up)
        tg.score(*TEXTS, Length(), out=tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    Length.seen.clear()
    resumed = tg.score(*TEXTS, Length(), out=tmp_path)
    assert 100 < int(Length.seen[0]) < 130
    assert resumed.summary == tg.score(*TEXTS, Length()).summary


@pytest.mark.parametrize("damage", [lambda b: b[:-20], lambda b: b[:60] + bytes(40) + b[100:], lambda b: b""])
def test_a_damaged_chunk_is_scored_again(tmp_path, damage):
    first = tg.score(*TEXTS, Length(), out=tmp_path)
    chunk = sorted(tmp_path.glob("rows/*"))[3]
    chunk.write_bytes(damage(chunk.read_bytes()))
    Length.seen.clear()
    assert list(tg.score(*TEXTS, Length(), out=tmp_path).records()) == list(first.records())
    assert int(Length.seen[0]) == int(chunk.stem) + 1
    assert pq.read_table(tmp_path / "rows")["candidate"].to_pylist() == TEXTS[0]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-20])])
def test_a_stored_run_is_read_by_column_as_it_was_scored_or_else_refused(tmp_path, damage):
    references, topics = [None, *TEXTS[1][1:]], [{"n": i % 3} for i in range(200)]
    scored = tg.score(TEXTS[0], references, "wer", columns={"topic": topics}, by="topic.n", out=tmp_path)
    stored = tg.load_run(tmp_path, by="topic.n")
    assert (stored.summary, list(stored.records())) == (scored.summary, list(scored.records()))
    assert list(stored.rows) == list(scored.rows)
    assert stored.rows.take([199, 0]) == {place: list(scored.rows)[place] for place in (0, 199)}
    damage(sorted(tmp_path.glob("rows/*"))[-1])
    with pytest.raises(tg.StorageError, match="unfinished or damaged"):
        tg.load_run(tmp_path)


def test_a_finished_run_is_neither_scored_nor_written_again(tmp_path):
    first = tg.score(*TEXTS, Length(), out=tmp_path, tags={"commit": "a1"})
    before = files(tmp_path)
    Length.seen.clear()
    assert tg.score(*TEXTS, Length(), out=tmp_path).summary == first.summary
    assert (Length.seen, files(tmp_path)) == ([], before)
    assert json.loads(before[tmp_path / "manifest.json"])["tags"] == {"commit": "a1"}


def test_other_input_or_settings_are_refused_and_nothing_is_touched(tmp_path):
    tg.score(*TEXTS, Length(), out=tmp_path)
    before = files(tmp_path)
    with pytest.raises(tg.StorageError, match="other input"):
        tg.score([*TEXTS[0][:-1], "changed"], TEXTS[1], Length(), out=tmp_path)
    with pytest.raises(tg.StorageError, match=r"(?s)other settings.*extra=0.*extra=1"):
        tg.score(*TEXTS, Length(extra=1), out=tmp_path)
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("thesis.txt", "mine", "not a textgauge run"),
        ("manifest.json", '{"name": "an app"}', "not a textgauge run"),
        ("manifest.json", '{"format": "textg', "Cannot read"),
        ("manifest.json", '{"format": "textgauge-run", "version": 99}', "Upgrade textgauge"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_as_it_is(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(tg.StorageError, match=message):
        tg.score(*TEXTS, Length(), out=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, content)]


def test_two_writers_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(tg.StorageError, match="Another process"):
        tg.score(*TEXTS, Length(), out=tmp_path)


def test_a_run_of_format_1_opens_whole_and_resumes(command, tmp_path, encoded):
    stored = tg.load_run(DATA / "run-v1", by="topic")
    assert stored.ids == ["a", "b", "c", "d"]
    assert stored.notes == [(), ("empty candidate",), ("bertscore: unscored: no reference",), ()]
    assert stored.summary["by"]["topic"]["weather"]["rows"] == 2
    words = ["score", DATA / "stored-rows.jsonl", "-m", f"bertscore:model={TINY}", "--format", "jsonl"]
    resumed = command(*words, "--out", shutil.copytree(DATA / "run-v1", tmp_path / "run"))
    assert (resumed.status, encoded) == (0, [])
    fresh = [json.loads(line)["bertscore.f1"] for line in command(*words).out.splitlines()]
    np.testing.assert_allclose(stored["bertscore.f1"], np.array(fresh, dtype=float), atol=1e-5)


def test_a_run_records_the_commit_that_it_began_at(tmp_path, monkeypatch):
    def commit_of(name):
        tg.score(["a"], ["a"], "exact", out=name)
        return json.loads(Path(name, "manifest.json").read_text())["commit"]

    def git(*words):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *settings, *words], text=True).strip()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.delenv("GITHUB_SHA", raising=False)
    monkeypatch.delenv("CI_COMMIT_SHA", raising=False)
    assert commit_of("outside") is None
    monkeypatch.setenv("GITHUB_SHA", "a" * 40)
    assert commit_of("ci") == "a" * 40
    git("init", "-q")
    git("commit", "--allow-empty", "-m", "one")
    assert commit_of("first") == (first := git("rev-parse", "HEAD"))
    git("commit", "--allow-empty", "-m", "two")
    assert (commit_of("first"), commit_of("second")) == (first, git("rev-parse", "HEAD"))
