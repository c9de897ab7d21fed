import csv
import re
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textgauge as tg
from textgauge.rows import read_file

CONVERTED = ["=1+1", "-x", "+49 30", "@a", " =A1", "007", "1e5", "1.50", "1,5", "3/4", "12:30 PM", "March 3", "SEPT2"]
CONVERTED += ["50%", "$5", "(5)", "true", "#N/A", "12345678901234567890"]
PLAIN = ["q17", "42", "-5", "'tis", "It costs 5 dollars.", "doc-3", "1-terse", "# Title"]
AWKWARD = ["'=x", "''", "'007", " ", "a\r\nb\rc\n", "\x00\x1b", "_x000D_", "{U+0041}", '["a", "b"]', "[]", "a\n\ufeffb"]
LONG = ["=" * 70_000, "😀" * 20_000, "a" * 32_000 + "007", "a" * 32_000 + " ", "a" * 31_998 + "\r\r"]


def written(path, texts):
    """Each text in every field of a row. Gives the rows that were scored."""
    references = [[text, "other"][: 1 + row % 2] for row, text in enumerate(texts)]
    fields = {"ids": texts, "questions": texts, "sources": texts, "columns": {"=note": texts}}
    scored = tg.score(texts, references, "regex:pattern=a", **fields)
    tg.review(scored, path, top=0, random=len(texts))
    return sorted(scored.rows, key=lambda row: row.id)


def read_back(path):
    data = read_file(path)
    assert not any("differs" in warning for warning in data.warnings)
    return sorted((replace(row, columns={"=note": row.columns["=note"]}) for row in data), key=lambda row: row.id)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_texts_come_back_unchanged(tmp_path, suffix):
    path = tmp_path / f"sheet.{suffix}"
    rows = written(path, CONVERTED + PLAIN + AWKWARD + LONG)
    if suffix == "xlsx":
        book = openpyxl.load_workbook(path)
        cells = [cell for row in book.active for cell in row]
        assert {cell.data_type for cell in cells} <= {"s", "n"}
        assert {*CONVERTED, *PLAIN} <= {cell.value for cell in cells}
        assert max(len(str(cell.value).encode("utf-16-le")) // 2 for cell in cells) <= 32_767
        book.save(path)
    assert read_back(path) == rows


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@settings(max_examples=15)
@given(
    st.lists(st.text("'=-0e1 \t\n\r\",;[]{}U+_x\x85\u2028", min_size=1) | st.text(min_size=1), min_size=1, unique=True)
)
def test_any_text_comes_back(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("sheet") / f"sheet.{suffix}"
    assert written(path, texts) == read_back(path)


def test_csv_guards_what_a_spreadsheet_would_convert_and_nothing_else(tmp_path):
    written(path := tmp_path / "sheet.csv", CONVERTED + PLAIN)
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert {row["candidate"] for row in csv.DictReader(file)} == {*PLAIN, *(f"'{text}" for text in CONVERTED)}


def test_empty_and_missing_references_stay_apart(tmp_path):
    scored = tg.score(["a", "", "c"], ["", None, "c"], "wer")
    tg.review(scored, tmp_path / "s.csv", top=3, random=0)
    found = {row.id: (row.candidate, row.references) for row in read_file(tmp_path / "s.csv")}
    assert found == {"1": ("a", ("",)), "2": ("", ()), "3": ("c", ("c",))}


@pytest.mark.parametrize(("text", "lost"), [("“Café” für 5 €", False), ("Łódź", True)])
def test_characters_that_a_code_page_lost_are_reported(tmp_path, text, lost):
    written(path := tmp_path / "sheet.csv", [text])
    path.write_bytes(path.read_text(encoding="utf-8-sig").encode("cp1252", errors="replace"))
    warnings = read_file(path, encoding="cp1252").warnings
    assert any(re.search("line 2: a text or an id differs", warning) for warning in warnings) == lost


def test_other_files_keep_their_apostrophes(tmp_path):
    (path := tmp_path / "data.csv").write_text("candidate,candidate [part 2]\n'=x {U+0041},b\n")
    assert [row.candidate for row in read_file(path)] == ["'=x {U+0041}"]


def test_a_list_of_passages_stays_a_list(tmp_path):
    tg.review(tg.score(["a"], ["a"], "wer", sources=[["One.", "Two."]]), tmp_path / "s.csv")
    assert [list(row.passages) for row in read_file(tmp_path / "s.csv")] == [["One.", "Two."]]
