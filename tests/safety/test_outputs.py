"""No command replaces a file that textgauge did not write, or that a person has changed since."""

import json
import os
import shutil
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import DATA

import textgauge as tg
from textgauge.analysis.policy import write_policy
from textgauge.core import outputs
from textgauge.jobs.filter import batches
from textgauge.storage import filter_output

FILTER = "filter rows.jsonl --policy rules.toml"
COMMANDS = {
    "kept.jsonl": f"{FILTER} --out kept.jsonl --rejected other.jsonl",
    "rejected.jsonl": f"{FILTER} --out other.jsonl --rejected rejected.jsonl",
    "piped.jsonl": f"{FILTER} --out - --rejected piped.jsonl",
    "best.csv": "rerank pools.jsonl -m chrf --out best.csv",
    "policy.toml": "calibrate rows.jsonl -m exact --human good --max-error 0.4 --policy-out policy.toml",
    "gates.xml": "score rows.jsonl --min chrf=1 --junit gates.xml",
    "summary.md": "compare run run --markdown summary.md",
    "summary.txt": "score rows.jsonl -m chrf --markdown summary.txt",
    "compared.html": "compare run run --report compared.html",
    "run/page.html": "report run --out run/page.html",
    "why.html": "explain shut open -m chrf --out why.html",
    "sheet.xlsx": "review run --top 2 --out sheet.xlsx",
    "star/items.csv": "export run --out star --format csv",
}
POLICY = {"metrics": ["chrf"], "accept": ["chrf >= 70"], "reject": []}
LLM = '[llm]\nbase_url = "http://127.0.0.1:1/v1"\nmodel = "m"\n'


@pytest.fixture(autouse=True)
def _files(command, tmp_path):
    os.environ.pop("GITHUB_STEP_SUMMARY", None)
    rows = [{"candidate": f"item {n - n % 2}", "reference": f"item {n}", "good": not n % 2} for n in range(60)]
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    Path("pools.jsonl").write_text(json.dumps({"candidates": ["a cat", "a dog"], "reference": "a cat"}))
    Path("rules.toml").write_text('accept = ["exact >= 1"]\n')


@pytest.mark.parametrize(("name", "line"), COMMANDS.items(), ids=COMMANDS)
def test_a_command_replaces_only_what_it_wrote(command, tmp_path, tmp_path_factory, monkeypatch, name, line):
    words, path = line.split(), Path(name)
    if "run" in words:
        assert command("score", "rows.jsonl", "-m", "chrf", "--out", "run").status == 0
    assert command(*words).status == 0
    # As on another machine: a new folder, new times and a new home.
    moved = tmp_path_factory.mktemp("restored")
    monkeypatch.chdir(shutil.copytree(tmp_path, moved / "work", copy_function=shutil.copyfile))
    os.environ["TEXTGAUGE_HOME"] = str(moved / "home")
    assert command(*words).status == 0

    for content in (b"mine\n", b"# mine\n" + path.read_bytes()):
        path.write_bytes(content)
        done = command(*words)
        assert (done.status, done.out, path.read_bytes()) == (2, "", content)
        assert path.name in done.err and "--overwrite" in done.err
    assert command(*words, "--overwrite").status == 0
    assert b"# mine" not in path.read_bytes()


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{FILTER} --out rules.toml --rejected other.jsonl", "rules.toml"),
        (f"{FILTER} --out other.jsonl --rejected link.jsonl", "rows.jsonl"),
        ("score r*s.jsonl -m chrf --markdown rows.jsonl", "rows.jsonl"),
        ("score . -m chrf --markdown rows.jsonl", "rows.jsonl"),
        ("score rows.jsonl -m terms:forbidden_file=page.html --markdown page.html", "page.html"),
        ("score rows.jsonl -m chrf --markdown textgauge.toml", "textgauge.toml"),
        ("explain page.html rules.toml --files -m chrf --out page.html", "page.html"),
    ],
)
def test_an_input_is_never_replaced(command, line, name):
    Path("link.jsonl").symlink_to("rows.jsonl")
    Path("page.html").write_text("words")
    Path("textgauge.toml").write_text("quiet = true")
    before = Path(name).read_bytes()
    done = command(*line.split(), "--overwrite")
    assert (done.status, "is also an input" in done.err, Path(name).read_bytes()) == (2, True, before)


def test_two_outputs_cannot_share_a_file(command):
    done = command("score", "rows.jsonl", "--min", "chrf=1", "--junit", "out.xml", "--markdown", "./out.xml")
    assert (done.status, "Name two files" in done.err) == (2, True)


def test_a_report_carries_its_own_checksum_through_a_checkout_on_windows(command):
    words = COMMANDS["gates.xml"].split()
    assert command(*words).status == 0 and not list(Path().glob(".*"))
    path = Path("gates.xml")
    assert ElementTree.parse(path).getroot().get("tests") == "1"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert command(*words).status == 0
    path.write_bytes(path.read_bytes() + b"<!-- checked by hand -->")
    assert "has been changed" in command(*words).err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_stays_a_pipe():
    os.mkfifo(pipe := Path("pipe.md"))
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_bytes()))
    reader.start()
    outputs.write_output(pipe, b"figures")
    reader.join()
    assert (heard, pipe.is_fifo()) == ([b"figures"], True)


def test_an_empty_file_a_link_and_a_files_permissions_are_no_obstacle_and_are_kept():
    (real := Path("real.csv")).touch(0o600)
    (link := Path("link.csv")).symlink_to(real)
    for content in (b"first", b"second"):
        outputs.write_output(link, content)
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"second", 0o600)


def test_a_file_that_is_changed_during_the_work_is_kept():
    outputs.write_output(path := Path("out.csv"), b"ours")
    with pytest.raises(tg.StorageError, match="has been changed"):
        outputs.write_output(path, lambda _: path.write_text("theirs"))
    assert path.read_text() == "theirs"


def test_files_have_no_name_until_all_are_whole_and_what_a_kill_left_is_removed():
    (folder := Path("star")).mkdir()
    seen = []
    writers = {folder / name: lambda _: seen.extend(folder.iterdir()) for name in ("a.csv", "b.csv")}
    (leftover := folder / ".a.csv.0123abcd.partial").touch()
    outputs.write_outputs(writers, record=folder / ".record")
    assert seen == [leftover, leftover]
    assert sorted(path.name for path in folder.iterdir()) == [".record", "a.csv", "b.csv"]


def test_python_keeps_to_the_same_rule():
    explanation = tg.explain("shut", "open", "chrf")
    Path("page.html").write_text("mine")
    with pytest.raises(tg.StorageError, match="overwrite=True"):
        explanation.save("page.html")
    explanation.save("page.html", overwrite=True)
    explanation.save("page.html")


def test_a_policy_keeps_what_a_person_added_below_it_and_is_not_replaced_for_a_change_above():
    write_policy(path := Path("policy.toml"), POLICY, "Calibrated against 'good'.")
    path.write_text(f"{path.read_text()}# ask before raising it\n{LLM}")
    write_policy(path, POLICY | {"accept": ["chrf >= 80"]}, "Calibrated against 'good'.")
    assert ">= 80" in path.read_text() and path.read_text().endswith(f"# ask before raising it\n{LLM}")
    path.write_text(path.read_text().replace("reject = []", 'reject = ["chrf < 5"]'))
    with pytest.raises(tg.StorageError, match="has been changed"):
        write_policy(path, POLICY, "Again.")
    write_policy(path, POLICY, "Again.", overwrite=True)
    assert "chrf < 5" not in path.read_text() and path.read_text().endswith(LLM)


def test_a_policy_without_a_checksum_is_replaced_if_its_lines_are_those_of_its_comment():
    text, path = (DATA / "policy-v1.toml").read_text(), Path("policy.toml")
    for change in [('["contains >= 0.5"]', '["contains >= 0.9"]'), ('rev=1"', 'rev=1", "terms:forbidden=password"')]:
        path.write_text(text.replace(*change))
        with pytest.raises(tg.StorageError, match="has been changed"):
            write_policy(path, POLICY, "Again.")
    path.write_text(text + LLM)
    write_policy(path, POLICY, "Again.")
    assert "chrf >= 70" in path.read_text() and path.read_text().endswith(LLM)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda text: text + '{"candidate": "it', 0),
        (lambda text: text + text.splitlines(keepends=True)[0], 2),
        (lambda text: text.replace("item", "ITEM", 1), 2),
    ],
    ids=["half a line from a kill", "a row added", "a row edited"],
)
def test_a_stopped_filter_is_not_cut_back_over_a_persons_change(command, monkeypatch, change, status):
    words, kept, append = COMMANDS["kept.jsonl"].split(), Path("kept.jsonl"), filter_output.FilterOutputs.append

    def stop_late(self, records, progress):
        append(self, records, progress)
        if progress["totals"].get("rows", 0) > 50:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(batches, "_MOST_ROWS_AHEAD", 4)
        patch.setattr(filter_output.FilterOutputs, "append", stop_late)
        assert command(*words).status == 130
    kept.write_text(changed := change(kept.read_text()))
    assert command(*words).status == status
    assert kept.read_text() == changed if status else len(list(map(json.loads, kept.read_text().splitlines()))) == 30


@pytest.mark.parametrize("line", [COMMANDS["sheet.xlsx"], COMMANDS["star/items.csv"], "export run --out star"])
def test_a_full_disk_is_said_plainly_and_leaves_nothing(command, line):
    resource = pytest.importorskip("resource")
    assert command("score", "rows.jsonl", "-m", "chrf", "--out", "run").status == 0
    before, limits = set(Path().rglob("*")), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        done = command(*line.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, done.err.startswith("error: Cannot write"), done.err.count("\n")) == (2, True, 1)
    assert set(Path().rglob("*")) - before <= {Path("star")}


def test_explain_does_not_score_the_names_of_files(command):
    done = command("explain", "rows.jsonl", "pools.jsonl", "-m", "chrf")
    assert (done.status, done.out, "add --files" in done.err) == (2, "", True)
