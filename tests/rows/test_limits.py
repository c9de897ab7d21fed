import gzip
import zipfile

import openpyxl
import pytest

from textgauge.core.errors import InputError
from textgauge.rows import from_sequences, limits, read_aligned, read_file


def test_a_text_may_reach_the_limit_but_not_pass_it(read, write):
    longest = "x" * 1_000_000
    assert from_sequences(longest).characters == read([{"candidate": longest}]).characters == 1_000_000
    with pytest.raises(InputError, match=r"references\[0\].*1,000,001 characters"):
        from_sequences("a", longest + "x")
    with pytest.raises(InputError, match=r"line 2.*1,000,001 characters"):
        read(f"mt\n{longest}x\n")
    with pytest.raises(InputError, match=r"line 1.*1,000,001 characters"):
        read_aligned([write(longest + "x")])


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [
        ("data.jsonl.gz", b'{"candidate": "', b"x"),
        ("data.gz", b'{"candidate": "a"}\n{"candidate": "', b"x"),
        ("data.csv.gz", b"", b"x"),
        ("data.csv.gz", b'mt\n"', b"x" * 999 + b"\n"),
    ],
    ids=range(4),
)
def test_an_endless_row_is_refused_before_its_end(read, name, start, filler):
    # Reading on would meet the damage at the end, and report that instead.
    content = gzip.compress(start) + gzip.compress(filler * (1_000_000 // len(filler))) * 40 + b"damage"
    with pytest.raises(InputError, match="limit of 16,000,000 characters"):
        read(content, name)


def test_the_row_limit_holds_for_sequences():
    with pytest.raises(InputError, match="row 1: the row is longer"):
        from_sequences("a", ["x" * 1_000_000] * 17)


@pytest.mark.parametrize("rows", [1, 2])
def test_nesting_is_limited(read, rows):
    def nested(levels):
        return ('{"candidate": "a", "x": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}\n") * rows

    assert len(read(nested(64))) == rows
    for levels in (65, 100_000):
        with pytest.raises(InputError, match="limit of 64 levels"):
            read(nested(levels))


def test_only_documents_have_a_size_limit(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 30)
    assert len(read([{"candidate": "a"}] * 5, "data.json")) == 5
    with pytest.raises(InputError, match="JSONL"):
        read('[{"candidate": "a"}, {"candidate": "b"}]')


def test_a_document_of_too_many_values_is_refused_before_its_end(read):
    content = gzip.compress(b"[") + gzip.compress(b"{}," * 300_000) * 40 + b"damage"
    with pytest.raises(InputError, match="limit of 5,000,000 values"):
        read(content, "data.json.gz")


def test_a_far_cell_is_refused_only_if_it_holds_a_value(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["candidate"])
    book.active.append(["a"])
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "book.xlsx")
    assert len(read_file(tmp_path / "book.xlsx")) == 1
    book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="50,000,000 cells"):
        read_file(tmp_path / "book.xlsx")


def test_a_text_that_a_workbook_stores_once_counts_for_each_cell(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>a</t></si><si><t>{'x' * 10_000}</t></si></sst>")
        book.writestr("xl/worksheets/sheet1.xml", '<c r="A1" t="s" s="1"><v>1</v></c>' * 11)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100_000)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_file(tmp_path / "book.xlsx")
