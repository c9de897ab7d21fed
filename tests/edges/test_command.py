"""`textgauge score` and `textgauge metrics`."""

import csv
import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import TINY, scored, sentences, write_rows

from textgauge.cli import config

METRIC = ["-m", f"bertscore:model={TINY}"]
TEXTGAUGE = [sys.executable, "-m", "textgauge"]


def lines(name, texts):
    Path(name).write_text("\n".join(texts) + "\n", encoding="utf-8")
    return name


@pytest.fixture
def data(tmp_path):
    candidates, references = ["It rained.", "", "今天下雨了", "No."], ["Rain fell.", "Sun.", "今天下雪了", None]
    ids, topics = ["=1+1", "b", "日", "d"], ["[red]x[/red]", "[red]x[/red]", "\x1b[2J", None]
    return write_rows(tmp_path / "rows.jsonl", candidates, references, id=ids, topic=topics)


def test_every_format_gives_the_pythons_numbers(command, data):
    expected = scored(["It rained.", "", "今天下雨了", "No."], ["Rain fell.", "Sun.", "今天下雪了", None])
    f1 = [*expected["bertscore.f1"][:3], None]
    out = {name: command("score", data, *METRIC, "--format", name).out for name in ("table", "json", "jsonl", "csv")}
    assert json.loads(out["json"])["scores"] == expected.summary["scores"]
    records = [json.loads(line) for line in out["jsonl"].splitlines()]
    assert list(records[0]) == ["id", "bertscore.precision", "bertscore.recall", "bertscore.f1", "notes"]
    assert [record["bertscore.f1"] for record in records] == f1
    cells = list(csv.DictReader(io.StringIO(out["csv"])))
    assert [float(row["bertscore.f1"]) if row["bertscore.f1"] else None for row in cells] == f1
    assert [row["id"] for row in cells] == ["'=1+1", "b", "日", "d"]
    summary = expected.summary["scores"]["bertscore.f1"]
    shown = next(line.split() for line in out["table"].splitlines() if line.startswith("bertscore.f1"))
    assert shown[1:] == [f"{summary['value']:.4f}", f"{summary['low']:.4f}", "to", f"{summary['high']:.4f}", "4", "1"]


def test_slices_are_summarised_and_their_names_stay_text(command, data):
    slices = json.loads(command("score", data, *METRIC, "--by", "Topic", "--format", "json").out)["by"]["topic"]
    assert {label: part["rows"] for label, part in slices.items()} == {"[red]x[/red]": 2, "\x1b[2J": 1, "(none)": 1}
    first = scored("It rained.", "Rain fell.")["bertscore.f1"][0]
    assert slices["[red]x[/red]"]["scores"]["bertscore.f1"]["value"] == pytest.approx(first / 2)
    assert slices["(none)"]["scores"]["bertscore.f1"]["value"] is None
    shown = command("score", data, *METRIC, "--by", "topic").out
    assert "[red]x[/red]" in shown
    assert "\x1b" not in shown


def test_a_slice_named_like_one_of_our_keys_keeps_its_values(command):
    data = write_rows(Path("rows.jsonl"), ["a"], ["a"], notes=["mine"])
    record = json.loads(command("score", data, *METRIC, "--by", "notes", "--format", "jsonl").out)
    assert (record["by.notes"], record["notes"]) == ("mine", [])


def test_warnings_go_to_standard_error_unless_quiet(command, data):
    assert "warning: empty candidate (1 row: id b)" in command("score", data, *METRIC).err
    assert command("score", data, *METRIC, "--quiet").err == ""


def test_several_systems_score_as_they_do_alone_and_share_their_references(command, encoded):
    texts = {name: sentences(500, seed, (12, 25)) for seed, name in enumerate(["a", "b", "ref"])}
    words = [
        "score",
        "-r",
        lines("ref.txt", texts["ref"]),
        "-m",
        f"bertscore:model={TINY},idf=true",
        "--format",
        "json",
    ]
    both = json.loads(command(*words, "-c", lines("a.txt", texts["a"]), "-c", lines("b.txt", texts["b"])).out)
    assert len(encoded) == 1500
    for name in "ab":
        alone = json.loads(command(*words, "-c", f"{name}.txt").out)["scores"]["bertscore.f1"]
        assert both["by"]["system"][name]["scores"]["bertscore.f1"]["value"] == pytest.approx(alone["value"], abs=1e-7)
        assert both["scores"]["bertscore.f1"]["signature"] == alone["signature"]


def test_one_metric_can_be_used_twice_under_two_names(command, data):
    again = ["-m", f"bertscore:model={TINY},layer=2,name=deep"]
    scores = json.loads(command("score", data, *METRIC, *again, "--format", "json").out)["scores"]
    assert scores["deep.f1"]["value"] != scores["bertscore.f1"]["value"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-c", "hpy.txt", "-r", "rfe.txt"], "hpy.txt"),
        ([], "nothing to score"),
        (["rows.jsonl", "-r", "rows.jsonl"], "one or the other"),
        (["-c", "lines.txt"], "needs references"),
        (["-c", "rows.jsonl", "-r", "rows.jsonl", "--column", "id=x"], "text files"),
        (["rows.jsonl", "--by", "topik"], "Did you mean 'topic'"),
        (["rows.jsonl", *METRIC, *METRIC], "name=other"),
        (["rows.jsonl", "--column", "candidate"], "KEY=VALUE"),
        (["rows.jsonl", "--precision", "int4"], "Did you mean 'int8'"),
        (["rows.jsonl", "--threads", "0"], "from 1 up"),
        (["rows.jsonl", "--format", "xml"], "xml"),
        (["rows.jsonl", "--out", "rows.jsonl"], "not a textgauge run"),
        (["rows.jsonl", "--by", "topic.typo"], "no column 'topic.typo'"),
        (["rows.jsonl", "-m", "bertscore:model=~nobody-here/x"], "no model folder"),
        (["rows.jsonl", *METRIC, "--cache", "rows.jsonl"], "Cannot make the cache"),
        (["rows.jsonl", "--cache", "c", "--cache-limit", "0"], "above 0"),
        (["rows.jsonl", "--column", "references=a", "--column", "references=b"], "names references twice"),
        (["rows.jsonl", "--tag", "prompt=v2"], "Add --out"),
        (["rows.jsonl", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_what_cannot_run_exits_with_2_and_no_traceback(command, data, words, message):
    Path("lines.txt").write_text("the cat sat\n")
    status, out, err = command("score", *words)
    assert (status, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_the_config_file_gives_defaults_that_flags_override(command, data):
    config = f'metrics = ["bertscore:model={TINY},name=team"]\nformat = "json"\nby = "topic"\n[tags]\nteam = "docs"\n'
    Path("textgauge.toml").write_text(config, encoding="utf-8-sig")
    summary = json.loads(command("score", data, "--out", "run").out)
    assert ("team.f1" in summary["scores"], list(summary["by"])) == (True, ["topic"])
    assert json.loads(Path("run/manifest.json").read_text())["tags"] == {"team": "docs"}
    assert command("score", data, *METRIC, "--format", "csv").out.startswith("id,topic,bertscore.precision")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("treads = 2", "Did you mean 'threads'"),
        ('threads = "two"', "whole number"),
        ("threads = ", "not TOML"),
        ('precision = "int4"', "Did you mean 'int8'"),
        ('format = "jsno"', "Did you mean 'json'"),
        (r'cache = "C:\temp"', "single quotes"),
        (r'cache = "\u0000"', "Name a folder"),
        ("[min]\nchrf = 40\nlang = 'en'", "lang = 'en' under min"),
        pytest.param(f"min{'.a' * 1100} = 1", "table of numbers", id="deep gate"),
        pytest.param(f"tags{'.a' * 1100} = 1", "table of texts", id="deep table"),
        ('metrics = ["bertscore:Trust-Remote-Code=true"]', "--config textgauge.toml"),
    ],
)
def test_a_bad_config_file_is_named(command, data, content, message):
    Path("textgauge.toml").write_text(content)
    status, _, err = command("score", data)
    assert status == 2
    assert "textgauge.toml" in err
    assert message in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_is_read_as_editors_save_it(tmp_path, encoding):
    content = "#É\r\nmetrics = 'chrf'\r\ncache-limit = 0.5\r\ncache = '~nobody-here'\r\n[max-drop]\r\nrouge.l=1e-2"
    (path := tmp_path / "team.toml").write_bytes(content.encode(encoding))
    expected = {"metrics": ["chrf"], "cache_limit": 0.5, "cache": tmp_path / "~nobody-here"}
    assert config.read_config(path) == expected | {"max_drop": ["rouge.l=0.01"]}


def test_gates_do_not_lapse_when_the_config_file_is_a_broken_link(command, data):
    Path("textgauge.toml").symlink_to("moved.toml")
    assert "Cannot read textgauge.toml" in command("score", data, "-m", "exact").err


SCALARS = [*"0|-1|2|0.5|nan|inf|true|1979-05-27|''|'x'|'~x'|'='|'topic'|'exact'|'csv'|'\u202e'".split("|"), "9" * 400]
NAMES = st.sampled_from(["exact", "candidate", "exact.a", "''", "'='"])
VALUES = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: st.builds("[{}]".format, inner) | st.builds("{{{} = {}}}".format, NAMES, inner),
    max_leaves=2,
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(key=st.sampled_from([*config.KEYS, *config.GATES]), value=VALUES)
def test_no_config_file_gives_a_traceback(command, data, key, value):
    Path("textgauge.toml").write_text(f"{key} = {value}", encoding="utf-8")
    assert "Traceback" not in command("score", data, "-m", "exact").err


def test_metrics_lists_settings_ranges_and_directions(command):
    listed = json.loads(command("metrics", "--format", "json").out)["bertscore"]
    assert listed["scores"]["bertscore.f1"] == {"low": -1, "high": 1, "higher_is_better": True}
    assert listed["settings"]["long"]["accepts"] == "window|truncate"
    shown = command("metrics", "bertscore").out
    assert all(word in shown for word in ("bertscore.f1", "higher is better", "idf=<true|false>"))


def test_a_log_gets_lines_of_progress_with_the_time_left(command, tmp_path, monkeypatch):
    monkeypatch.setattr("textgauge.render.progress._SECONDS_BETWEEN_LINES", 0)
    err = command("score", write_rows(tmp_path / "rows.jsonl", sentences(600), sentences(600, 1)), *METRIC).err
    assert " of 600 rows, about 0:00:" in err


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        (["--help"], "numpy"),
        (["score", "--help"], "numpy"),
        (["metrics"], "torch"),
        (["score", "rows.jsonl", *METRIC], "transformers"),
    ],
)
def test_a_command_imports_only_what_it_needs(data, words, absent):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *TEXTGAUGE[1:], *words], cwd=data.parent, capture_output=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert absent not in imported


def test_standard_input_and_output_are_utf8_in_any_locale():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [*TEXTGAUGE, "score", "-", "-m", "exact", "--format", "csv"]
    done = subprocess.run(words, input="id,candidate,reference\n日,é,é\n".encode(), env=ascii_only, capture_output=True)
    assert done.stdout.decode().splitlines()[1] == "日,1.0,"


# The first is printed by us, the second by Rich and the third by Typer.
@pytest.mark.parametrize("words", ["score rows.jsonl -m exact --format jsonl -q", "explain a b -m exact", "--help"])
def test_a_closed_pipe_is_quiet_and_is_no_failed_gate(data, words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*TEXTGAUGE, *words.split()], cwd=data.parent, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        ("-q > /dev/full", 2, "error: Cannot use the output: No space left on device."),
        ("2> /dev/full", 2, ""),
        (">&- 2>&-", 0, ""),
    ],
)
def test_a_full_or_closed_stream_is_no_failed_gate(data, ending, status, said):
    line = f"{shlex.join([*TEXTGAUGE, 'score', str(data), '-m', 'exact'])} {ending}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert done.returncode == status
    assert done.stderr.startswith(said)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("words", ["score rows.jsonl", "compare rows.jsonl rows.jsonl"])
def test_a_report_that_finds_the_disk_full_does_not_cost_the_figures(command, data, words):
    status, out, err = command(*words.split(), "-m", "exact", "--markdown", "/dev/full", "--format", "json")
    assert status == 2
    assert "Cannot write /dev/full: No space left" in err
    assert "version" in json.loads(out)


@pytest.mark.parametrize(
    "words",
    [
        "score rows.jsonl -m bertscore:model=./absent --markdown locked/a.md",
        "compare rows.jsonl rows.jsonl -m bertscore:model=./absent --report locked/a.html",
        "calibrate rows.jsonl --human topic --max-error 0.1 --policy-out locked/a.toml",
        "explain a b -m bertscore:model=./absent --out locked/a.html",
        "rerank rows.jsonl --out locked/a.csv",
        "review absent --out locked/a.csv",
    ],
)
def test_a_place_that_cannot_be_written_is_refused_before_any_work(command, data, words, monkeypatch):
    # No folder's mode would stop root.
    monkeypatch.setattr("textgauge.core.outputs.TemporaryFile", Mock(side_effect=OSError(30, "Read-only file system")))
    status, _, err = command(*words.split())
    assert (status, err.partition(": Read-only")[0]) == (2, f"error: Cannot write {words.split()[-1]}")
