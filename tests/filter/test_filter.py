import gzip
import io
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_llm import FakeLLM, error, verdict
from support import DATA, ROOT

from textgauge.jobs.filter import batches
from textgauge.storage import filter_output as sorted_rows

FILTER = ["filter", "--policy", "policy.toml", "--out", "kept.jsonl", "--rejected", "rejected.jsonl"]


@pytest.fixture(autouse=True)
def _policy(tmp_path):
    (tmp_path / "policy.toml").write_text('accept = ["exact >= 1"]\nreject = ["token_f1 < 0.1"]\n')


def rows(count):
    texts = ["x y", "x z", "w"]
    return [{"id": f"r{n}", "Output": texts[n % 3], "gold": "x y", "meta": {"n": n}} for n in range(count)]


def save(path, records):
    Path(path).write_text("".join(f"{json.dumps(record)}\n" for record in records))


def read(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n")[:-1]]


def assert_each_once(folder, count):
    assert [row["id"] for row in read(folder / "kept.jsonl")] == [f"r{n}" for n in range(0, count, 3)]
    assert [row["id"] for row in read(folder / "rejected.jsonl")] == [f"r{n}" for n in range(count) if n % 3]
    assert not (folder / "kept.jsonl.progress").exists()


def test_rows_keep_their_columns_and_gain_a_decision(command, tmp_path):
    save("in.jsonl", [row | {"reason": "mine"} for row in rows(3)])
    done = command(*FILTER, "in.jsonl", "--format", "json")
    assert done.status == 0
    assert read("kept.jsonl") == [
        rows(1)[0]
        | {"original.reason": "mine", "exact": 1.0, "token_f1": 1.0, "decision": "accept", "stage": "token_f1"}
        | {"reason": "exact is 1, and the policy accepts exact >= 1", "notes": []}
    ]
    assert [(row["decision"], row["reason"]) for row in read("rejected.jsonl")] == [
        ("undecided", "exact is 0, and the policy accepts only exact >= 1"),
        ("reject", "token_f1 is 0, and the policy rejects token_f1 < 0.1"),
    ]
    summary = json.loads(done.out)
    assert [summary[key] for key in ("rows", "accept", "reject", "undecided", "calls_saved")] == [3, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", "Output;gold;price\r\né;é;007\r\nb;c;\r\n".encode("utf-8-sig")),
        ("in.json", json.dumps([{"Output": "é", "gold": "é", "price": "007"}, {"Output": "b", "gold": "c"}], indent=1)),
        (
            "in.jsonl",
            '{"Output": "é", "gold": "é", "price": "007"}\r\n\r\n{"Output": "b", "gold": "c"}'.encode("utf-16"),
        ),
        (
            "in.jsonl.gz",
            gzip.compress('\ufeff{"Output":"é","gold":"é","price":"007"}\n{"Output":"b","gold":"c"}'.encode()),
        ),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_format_sorts_alike(command, name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert command(*FILTER, name).status == 0
    assert [(row["Output"], row["price"]) for row in read("kept.jsonl")] == [("é", "007")]
    assert [row["Output"] for row in read("rejected.jsonl")] == ["b"]


def test_a_bad_line_is_set_aside_whole_and_the_rest_go_on(command):
    lines = ['{"output": "a", "gold": "a"', "[1]", '{"output": "\\ud800", "gold": "\\ud800"}', '{"output": "a"}']
    Path("in.jsonl").write_text("\n".join(lines))
    done = command(*FILTER, "in.jsonl")
    assert done.status == 0
    assert "2 of 4 rows could not be read" in done.err and "1 of 4 rows could not be scored" in done.err
    assert "such as 4: exact: unscored: no reference" in done.err
    assert [row["output"] for row in read("kept.jsonl")] == ["\ufffd"]
    cut, listed, alone = read("rejected.jsonl")
    assert cut["unreadable"] == lines[0] and "in.jsonl, line 1" in cut["reason"]
    assert listed["stage"] == "input" and alone["decision"] == "undecided"


def test_what_would_lose_data_is_refused_first(command):
    save("in.jsonl", rows(3))
    Path("kept.jsonl").write_text("earlier\n")
    Path("wrong.csv").write_text("x,y\n1,2\n")
    for words, said in [
        ([*FILTER, "in.jsonl"], "kept.jsonl was not written by"),
        ([*FILTER, "absent.jsonl"], "no such file"),
        ([*FILTER, "wrong.csv"], "--column candidate=NAME"),
        ([*FILTER, "./kept.jsonl"], "is also an input"),
        ([*FILTER, "in.jsonl", "--rejected", "./kept.jsonl"], "Name two files"),
        ([*FILTER, "in.jsonl", "--rejected", "no.csv"], "JSON Lines"),
    ]:
        done = command(*words)
        assert (done.status, said in done.err) == (2, True), done.err
    assert Path("kept.jsonl").read_text() == "earlier\n"


def test_no_readable_row_is_an_error_and_no_row_is_not(command):
    save("in.jsonl", [{"text": "a"}] * 2)
    assert command(*FILTER, "in.jsonl").status == 2
    reason = read("rejected.jsonl")[1]["reason"]
    assert reason.startswith("in.jsonl, line 2: no column holds the candidate") and "-c and -r" not in reason
    Path("in.jsonl").write_text("")
    assert command(*FILTER, "in.jsonl").status == 0
    assert read("kept.jsonl") == read("rejected.jsonl") == []


def stop_after(monkeypatch, syncs):
    """Stop between writing a file and noting it, as a kill might."""
    left, sync = iter(range(syncs)), os.fsync

    def fsync(file):
        if next(left, None) is None:
            raise KeyboardInterrupt
        sync(file)

    monkeypatch.setattr(batches, "_MOST_ROWS_AHEAD", 7)
    monkeypatch.setattr(sorted_rows.os, "fsync", fsync)


def test_stopped_at_each_step_it_writes_every_row_once(command, tmp_path, monkeypatch):
    save("in.jsonl", rows(200))
    chance, statuses = random.Random(0), []
    while 0 not in statuses:
        with monkeypatch.context() as patch:
            stop_after(patch, chance.randrange(16))
            done = command(*FILTER, "in.jsonl", "--format", "json")
        statuses.append(done.status)
    assert len(statuses) > 5
    assert_each_once(tmp_path, 200)
    assert json.loads(done.out)["rows"] == 200


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda: save("in.jsonl", [row | {"new": 1} for row in rows(60)]), "differ from then"),
        (lambda: Path("policy.toml").write_text('accept = ["exact > 0"]'), "another policy"),
        (lambda: Path("kept.jsonl").unlink(), "kept.jsonl is not as it left it"),
        (lambda: Path("kept.jsonl.progress").write_text("{"), "cannot be read"),
    ],
)
def test_another_job_starts_again_unless_its_rows_came_down_a_pipe(command, tmp_path, monkeypatch, change, said):
    save("in.jsonl", rows(60))
    with monkeypatch.context() as patch:
        stop_after(patch, 10)
        assert command(*FILTER, "in.jsonl").status == 130
    change()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.jsonl").read_bytes())))
    piped, done = command(*FILTER, "-"), command(*FILTER, "in.jsonl")
    assert piped.status == 2 and said in piped.err and "delete kept.jsonl.progress" in piped.err
    assert done.status == 0 and said in done.err and "starts again" in done.err
    assert_each_once(tmp_path, 60)


def test_it_goes_on_once_a_bad_input_is_mended(command, tmp_path):
    lines = ["id,output,gold", *(f"{row['id']},{row['Output']},x y" for row in rows(90))]
    Path("in.csv").write_text("\n".join([*lines[:81], "r80,too,many,cells", *lines[82:]]))
    done = command(*FILTER, "in.csv")
    assert done.status == 2 and "only the first 80 rows" in done.err
    Path("in.csv").write_text("\n".join(lines))
    assert command(*FILTER, "in.csv")[::2] == (0, "")
    assert_each_once(tmp_path, 90)


def test_progress_of_format_1_resumes(command, tmp_path):
    shutil.copytree(DATA / "filter-v1", tmp_path, dirs_exist_ok=True)
    before = len(read("kept.jsonl"))
    save("in.jsonl", rows(30))
    assert before and command(*FILTER, "in.jsonl").status == 0
    assert_each_once(tmp_path, 30)


def test_a_pipe_is_decided_as_it_comes_and_a_kill_loses_nothing(command, tmp_path):
    lines = [f"{json.dumps(row)}\n".encode() for row in rows(3000)]
    words, note = [sys.executable, "-m", "textgauge", *FILTER, "-"], tmp_path / "kept.jsonl.progress"
    for decided, sent in [(1, 1), (400, 1500), (1600, 2999)]:
        with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE) as process:
            process.stdin.write(b"".join(lines[:sent]))
            process.stdin.flush()
            while not note.exists() or json.loads(note.read_bytes())["progress"]["totals"].get("rows", 0) < decided:
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.005)
            if decided == 1:
                save("in.jsonl", rows(1))
                for other in ("--out", "--rejected"):
                    assert "Another process" in command(*FILTER, "in.jsonl", other, "other.jsonl").err
            process.kill()
    subprocess.run(words, cwd=tmp_path, input=b"".join(lines), check=True)
    assert_each_once(tmp_path, 3000)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_said_plainly_and_standard_output_can_take_the_rows(command):
    save("in.jsonl", rows(3))
    done = command(*FILTER, "in.jsonl", "--rejected", "/dev/full")
    assert done.status == 2 and "No space left" in done.err
    done = command(*FILTER, "in.jsonl", "--out", "-")
    assert json.loads(done.out)["id"] == "r0" and "Kept 1 of 3" in done.err


def with_llm(llm, **more):
    lines = [f"{key} = {json.dumps(value)}" for key, value in llm.settings(retries=0, concurrency=1, **more).items()]
    Path("policy.toml").write_text("\n".join([Path("policy.toml").read_text(), "[llm]", *lines]))


def test_the_llm_settles_only_open_rows_and_its_failures_keep_them_out(command):
    texts = ["x y", "w", "x good", "x bad", "x broken", "x late"]
    save("in.jsonl", [*({"output": text, "gold": "x y"} for text in texts), {"output": "x alone"}])
    replies = {"x good": verdict("pass", "Same."), "x bad": verdict("fail", "Differs."), "x broken": error(500)}
    with FakeLLM(lambda request: replies[request.texts["candidate"]]) as llm:
        with_llm(llm, max_calls=3)
        summary = json.loads(command(*FILTER, "in.jsonl", "--format", "json").out)
    assert [(row["output"], row["stage"]) for row in read("kept.jsonl")] == [("x y", "token_f1"), ("x good", "llm")]
    _, bad, broken, late, alone = read("rejected.jsonl")
    assert (bad["decision"], bad["reason"], bad["llm"]) == ("reject", "Differs.", 0)
    assert [row["decision"] for row in (broken, late, alone)] == ["undecided"] * 3
    assert "500" in broken["reason"] and "max_calls" in late["reason"]
    assert [summary[key] for key in ("escalated", "share_escalated", "calls_saved")] == [4, 4 / 7, 2]
    assert summary["usage"]["llm"]["calls"] == len(llm.requests) == 3


def test_a_policy_whose_endpoint_was_wrong_can_be_mended(command):
    save("in.jsonl", rows(3))
    with FakeLLM(error(404), verdict("pass")) as llm:
        with_llm(llm)
        assert command(*FILTER, "in.jsonl").status == 2
        Path("policy.toml").write_text(Path("policy.toml").read_text().replace('"fake"', '"other"'))
        assert command(*FILTER, "in.jsonl")[::2] == (0, "")
    assert len(read("kept.jsonl")) == 2


def test_a_restart_has_only_what_is_left_of_the_budget(command, monkeypatch):
    save("in.jsonl", [{"output": f"x {n}", "gold": "x y"} for n in range(30)])
    with FakeLLM(verdict("pass")) as llm:
        with_llm(llm, max_calls=20)
        with monkeypatch.context() as patch:
            stop_after(patch, 7)
            assert command(*FILTER, "in.jsonl").status == 130
        assert command(*FILTER, "in.jsonl").status == 0
    assert (len(read("kept.jsonl")), len(read("rejected.jsonl"))) == (20, 10)


def test_a_failed_request_never_passes(command):
    Path("policy.toml").write_text('metrics = ["terms:forbidden=sorry"]\naccept = ["terms >= 1"]')
    failed = {"id": "b1", "custom_id": "lost", "response": None, "error": {"code": "expired", "message": "Too late."}}
    Path("in.jsonl").write_text(f"{json.dumps(failed)}\n{(ROOT / 'examples/logs/batch_output.jsonl').read_text()}")
    assert command(*FILTER, "in.jsonl").status == 0
    assert read("kept.jsonl") and "failed" not in {row["status"] for row in read("kept.jsonl")}
    assert "Too late." in read("rejected.jsonl")[0]["reason"]
