import datetime
import gzip
import io
import os
import sys

import openpyxl
import pandas as pd
import pytest

from textgauge.core.errors import InputError
from textgauge.rows import read_file

FRAME = pd.DataFrame({"candidate": ['Café, "open"', "two\nlines"], "reference": ["b", None], "domain": ["x", "y"]})
WRITERS = {
    "csv": lambda file: FRAME.to_csv(file, index=False),
    "tsv": lambda file: FRAME.to_csv(file, index=False, sep="\t", lineterminator="\r\n"),
    "json": lambda file: FRAME.to_json(file, orient="records"),
    "jsonl": lambda file: FRAME.to_json(file, orient="records", lines=True),
    "xlsx": lambda file: FRAME.to_excel(file, index=False, engine="openpyxl"),
    "parquet": lambda file: FRAME.set_axis([7, 3]).to_parquet(file),
}


def saved(kind):
    file = io.BytesIO()
    WRITERS[kind](file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_rows_from_a_file_or_standard_input(read, monkeypatch, kind, pack):
    data = read(pack(saved(kind)), f"data.{kind}")
    assert [(row.id, row.candidate, row.references, row.columns) for row in data] == [
        ("1", 'Café, "open"', ("b",), {"domain": "x"}),
        ("2", "two\nlines", (), {"domain": "y"}),
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(saved(kind)))))
    assert read_file("-").fingerprint == data.fingerprint == read(saved("csv")).fingerprint


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX pipes")
@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_pipe_is_read(kind):
    source, sink = os.pipe()
    with os.fdopen(sink, "wb") as pipe:
        pipe.write(gzip.compress(saved(kind)))
    with os.fdopen(source, "rb"):
        assert len(read_file(f"/dev/fd/{source}")) == 2


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "gzip"])
def test_a_file_that_was_cut_short_is_refused(read, kind):
    content = gzip.compress(saved("csv")) if kind == "gzip" else saved(kind)
    with pytest.raises(InputError, match="cut short"):
        read(content[:-12])


def test_what_is_not_a_data_file_is_named(read, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_file(tmp_path / "absent.csv")
    with pytest.raises(InputError, match=r"folder|cannot open"):
        read_file(tmp_path)
    with pytest.raises(InputError, match="lock file"):
        read(b"\x04user" + b" " * 160, "~$book.xlsx")
    with pytest.raises(InputError, match="password"):
        read(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000), "book.xlsx")


def test_cells_become_the_text_that_the_sheet_shows(read):
    day = datetime.date(2024, 2, 1)
    rows = [["Results"], [], [None, "mt", "ref", "day", "ok"], [None, 42, day, day, True], [None, 0.1 + 0.2, True]]
    assert [(row.candidate, row.references, row.columns) for row in read(workbook(only=rows))] == [
        ("42", ("2024-02-01",), {"day": "2024-02-01", "ok": True}),
        ("0.3", ("true",), {"day": None, "ok": None}),
    ]


def test_the_first_sheet_with_candidates_is_read_unless_another_is_named(read, pairs):
    content = workbook(notes=[["About this file"]], dev=[["mt"], ["a"]], test=[["mt"], ["b"]])
    assert pairs(content) == [("a",)]
    assert "read the sheet 'dev'" in read(content).warnings[0]
    assert pairs(content, sheet="Test") == [("b",)]
    with pytest.raises(InputError, match="'notes', 'dev', 'test'"):
        read(content, sheet="train")


def test_a_workbook_with_no_known_column_is_described_by_its_widest_header(read):
    content = workbook(Notes=[["About"], ["text"]], Answers=[["#", "Bot", "Wanted"], [1, "a", "b"]])
    with pytest.raises(InputError, match=r"(?s)columns are '#', 'Bot', 'Wanted'.*sheet 'Answers'.*--sheet"):
        read(content)


def test_parquet_keeps_lists_and_gives_other_columns_as_json_values(read):
    frame = pd.DataFrame(
        {"mt": ["a"], "ref": [["b", "c"]], "at": [pd.Timestamp("2024-02-01 10:00")], "x": [float("inf")]}
    )
    (row,) = read(frame.to_parquet())
    assert (row.references, row.columns) == (("b", "c"), {"at": "2024-02-01T10:00:00", "x": None})
