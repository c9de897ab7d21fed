import gzip
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textgauge.rows import read_data, read_file


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"reference": "a b"} | row) + "\n" for row in rows), encoding="utf-8")
    return path


@pytest.fixture
def parts(tmp_path):
    folder = tmp_path / "parts"
    write(folder / "part-10.jsonl", {"candidate": "last"})
    write(folder / "part-2.jsonl", {"candidate": "a b"}, {"candidate": "third"})
    (folder / "part-1.csv.gz").write_bytes(gzip.compress(b"output,gold\nfirst,a b\n"))
    (folder / "_SUCCESS").touch()
    return folder


def test_a_folder_a_pattern_and_a_list_are_the_same_rows(parts, tmp_path):
    data = read_data([parts])
    assert [(row.id, row.candidate) for row in data] == [
        ("part-1.csv.gz:1", "first"),
        ("part-2.jsonl:1", "a b"),
        ("part-2.jsonl:2", "third"),
        ("part-10.jsonl:1", "last"),
    ]
    assert data.warnings == (
        f"{parts}: each id is given as FILE:ID, since the files have ids or row numbers in common.",
    )
    listed = [parts / name for name in ("part-1.csv.gz", "part-2.jsonl", "part-10.jsonl")]
    moved = shutil.copytree(parts, tmp_path / "a [copy]")
    for same in ([parts / "part-*"], [tmp_path / "p*" / "**" / "*.*"], listed, [moved]):
        assert read_data(same).fingerprint == data.fingerprint
    assert [row.candidate for row in read_data(listed[::-1])] == ["last", "a b", "third", "first"]


def test_one_file_is_read_as_ever_even_if_its_name_looks_like_a_pattern(tmp_path):
    path = write(tmp_path / "rows[1].jsonl", {"candidate": "a"})
    assert list(read_data([path])) == list(read_file(path))


@given(
    files=st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=3, unique=True), min_size=2, max_size=3)
)
def test_an_id_names_one_row_and_is_kept_where_it_already_did(tmp_path_factory, files):
    folder = tmp_path_factory.getbasetemp() / "ids"
    paths = [
        write(folder / str(number) / "rows.jsonl", *({"id": key, "candidate": "a"} for key in keys))
        for number, keys in enumerate(files)
    ]
    ids, own = [row.id for row in read_data(paths)], [key for keys in files for key in keys]
    assert len(set(ids)) == len(own)
    assert [key.rpartition(":")[2] for key in ids] == own
    assert (ids == own) == (len(set(own)) == len(own))


def test_the_command_slices_by_file_and_says_what_it_left_out(command, parts):
    (parts / "notes.md").write_text("Not data.")
    (parts / "part-3.jsonl").touch()
    done = command("score", "parts", "-m", "exact", "--by", "file", "--format", "json")
    summary = json.loads(done.out)
    assert {name: part["scores"]["exact"]["value"] for name, part in summary["by"]["file"].items()} == {
        "part-1.csv.gz": 0,
        "part-2.jsonl": 0.5,
        "part-10.jsonl": 0,
    }
    assert f"{Path('parts/notes.md')} in the folder went unread" in done.err
    assert "part-3.jsonl: there are no rows in this file" in done.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["parts/*.parquet"], "none matches it as a pattern"),
        (["."], "has no file that ends in .jsonl"),
        (["parts", "parts/../parts/part-2.jsonl"], "is given twice"),
        (["parts", "absent.jsonl"], "absent.jsonl: there is no such file"),
        (["parts", "more/bad.jsonl"], "bad.jsonl, line 2"),
    ],
)
def test_mistakes_name_the_file(command, parts, tmp_path, words, message):
    write(tmp_path / "more" / "bad.jsonl", {"candidate": "a"}, {"candidate": {"text": "b"}})
    done = command("score", *words, "-m", "exact")
    assert (done.status, done.out) == (2, "")
    assert message in done.err
