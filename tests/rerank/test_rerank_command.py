import json
from pathlib import Path

import pandas as pd
import pytest

import textgauge as tg

POOL = ["dogs bark", "=the cat sat", "the cat sat down"]
CELL = json.dumps(POOL).replace('"', '""')


def rows_of(done):
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (json.dumps({"candidates": POOL, "references": ["=the cat sat", "x", "y"]}), ()),
        (json.dumps({"candidates": [POOL], "references": ["=the cat sat"]}), ()),
        (json.dumps({"data": [{"Candidates": POOL, "answer": "=the cat sat"}]}), ()),
        (json.dumps({"candidates": POOL, "gold": "=the cat sat", "output": "old", "rerank.index": 7}), ()),
        (json.dumps({"candidates": POOL, "ref": "=the cat sat", "messages": [{"role": "user", "content": "Hi"}]}), ()),
        (json.dumps({"x": {"all": POOL}, "ref": "=the cat sat"}), ("--column", "candidates=x.all")),
        (json.dumps({"candidates": POOL, "ideal": "=the cat sat", "target": "no"}), ("--column", "reference=ideal")),
        (f'candidates,references\n"{CELL}","[""x"", ""=the cat sat""]"\n', ()),
        (f"candidates\treference\n{POOL}\t=the cat sat\n", ()),
        ("\ufeffTitle\r\nCandidate 2;candidate_1;candidate_10;ref\r\n=the cat sat;dogs bark;;=the cat sat\r\n", ()),
        ("a,b,ref\ndogs bark,=the cat sat,=the cat sat\n", ("--column", "candidates=a,b")),
    ],
)
@pytest.mark.parametrize("out", ["best.jsonl", "best.csv"])
def test_any_shape_is_read_and_score_reads_the_output(command, content, flags, out):
    Path("data").write_text(content, encoding="utf-8", newline="")
    done = command("rerank", "data", "-m", "cer", "--out", out, "--format", "jsonl", *flags)
    assert [(row["candidate"], row["rerank.index"]) for row in rows_of(done)] == [("=the cat sat", 1)]
    assert rows_of(command("score", out, "-m", "cer", "--format", "jsonl")) == [{"id": "1", "cer": 0, "notes": []}]


def test_every_column_is_kept(command):
    row = {"ID": "007", "prompt": "Who?", "meta": {"n": [1, 2.5]}, "candidates": POOL, "output": "old"}
    Path("data").write_text(json.dumps(row))
    done = command("rerank", "data", "-m", "chrf")
    (found,) = rows_of(done)
    assert found.items() >= ({"original.output": row.pop("output")} | row).items()
    assert "'output' is called 'original.output'" in done.err


def test_each_text_file_is_a_system(command):
    for name, text in {"a": "one two\nred\n", "b": "one two three\n\n", "ref": "one two three\nred\n"}.items():
        Path(f"{name}.txt").write_text(text)
    words = "rerank -c a.txt -c b.txt -r ref.txt -m wer".split()
    rows = rows_of(command(*words))
    assert [(row["id"], row["rerank.system"], row["references"]) for row in rows] == [
        ("1", "b", ["one two three"]),
        ("2", "a", ["red"]),
    ]
    assert json.loads(command(*words, "--format", "json").out)["chosen"] == {"a": 1, "b": 1}
    assert "lowest wer: 2 against the reference" in command(*words, "--out", "best.jsonl").out


def test_a_teams_settings_for_score_do_not_get_in_the_way(command):
    Path("textgauge.toml").write_text('metrics = "chrf"\nformat = "json"\ncolumns = {candidate = "reply"}')
    Path("data").write_text(json.dumps({"candidates": POOL}))
    assert rows_of(command("rerank", "data"))[0]["rerank.against"] == "consensus"


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"candidate": "a"}, "", "no column holds the candidates"),
        ({"candidates": "a"}, "", "row 1: cannot use 'candidates' as the candidates: it is not a list"),
        ({"candidates": [{"text": "a"}]}, "", "candidates=choices.0.text"),
        ({"candidates": []}, "", "no row has a candidate"),
        ({"candidates": POOL, "candidate_1": "a"}, "", "both 'candidates' and 'candidate_1'"),
        ({"candidates": POOL}, "-m bleu", "one metric"),
        ({"candidates": POOL}, "--out data.jsonl", "also an input"),
        ({"candidates": POOL}, "--out best.pdf", ".jsonl or .csv"),
        ({"candidates": POOL}, "-c data.jsonl", "either a data file"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(command, row, flags, message):
    Path("data.jsonl").write_text(json.dumps(row))
    done = command("rerank", "data.jsonl", "-m", "chrf", "--out", "best.jsonl", *flags.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("data.jsonl", json.dumps(row))]


def test_score_points_to_rerank(command):
    Path("data.jsonl").write_text(json.dumps({"candidates": POOL}))
    assert (
        "use rerank to choose among several a row, or --pass-at 1" in command("score", "data.jsonl", "-m", "chrf").err
    )
    with pytest.raises(tg.InputError, match="use rerank to choose among several a row, or pass_at=1"):
        tg.score(Path("data.jsonl"), metrics="chrf")


def test_python_takes_the_commands_files_and_tables(command):
    record = {"id": "a", "all": POOL, "reference": "the cat sat down"}
    Path("in.jsonl").write_text(json.dumps(record))
    expected = rows_of(command("rerank", "in.jsonl", "--score", "rouge.2", "--column", "candidates=all"))
    for data in (Path("in.jsonl"), [record], pd.DataFrame([record])):
        found = tg.rerank(data, score="rouge.2", fields={"candidates": "all"}, out="best.jsonl")
        assert list(found.records()) == expected == [json.loads(Path("best.jsonl").read_text())]
    for name, text in zip("abc", POOL, strict=True):
        Path(f"{name}.txt").write_text(text)
    assert tg.rerank([Path("a.txt"), Path("b.txt")], Path("c.txt"), "chrf").texts == [POOL[1]]
    with pytest.raises(tg.SettingsError, match="either a data file"):
        tg.rerank([Path("a.txt"), Path("b.txt")], ["a text"], "chrf")
