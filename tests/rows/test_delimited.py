import csv

import pytest

from textgauge.core.errors import InputError

CLEAN = [("a b", "c"), ("d", "e")]


@pytest.mark.parametrize(
    "text",
    [
        "candidate,reference\r\na b,c\r\nd,e",
        "candidate,reference\ra b,c\rd,e\r",
        "candidate,reference\r\r\na b,c\r\r\nd,e\r\r\n",
        "candidate;reference\na b;c\nd;e\n",
        "candidate\treference\na b\tc\nd\te\n",
        "candidate|reference\na b|c\nd|e\n",
        "```csv\ncandidate,reference\na b,c\nd,e\n```\n",
        "sep=;\ncandidate;reference\na b;c\nd;e\n",
        "Output\n# exported, with care, today\n\ncandidate,reference\na b,c\nd,e\n",
        '"Unclosed title\ncandidate,reference\na b,c\nd,e\n',
        ",candidate,reference,,\n,a b,c,,\n,,,,\n\n,d,e,,\n",
        " candidate ,reference \na b,c\nd,e\n",
        'candidate, reference\na b, "c"\nd, e\n',
        "\ufeffcandidate,reference\na b,c\n\ufeffcandidate,reference\nd,e\n",
    ],
)
def test_files_as_people_save_them_read_like_the_clean_one(pairs, text):
    assert pairs(text, "data.csv") == CLEAN


def test_skipped_titles_are_reported(read):
    (warning,) = read("Results\nRun: 4\ncandidate,reference\na,b\n").warnings
    assert "skipped 2 title rows" in warning


def test_a_data_row_is_not_taken_for_the_header(read, pairs):
    assert pairs("candidate,note\noutput,target\n") == [("output",)]
    with pytest.raises(InputError, match="'text', 'label'"):
        read("text,label\nresponse,x\n")


def test_words_for_nothing_stay_words_and_blank_cells_are_missing(pairs):
    assert pairs("candidate,reference\nNA,null\nNone,\n,007\n") == [("NA", "null"), ("None",), ("", "007")]


def test_an_empty_answer_in_a_single_column_is_kept(pairs):
    assert pairs('candidate\na\n""\nb\n') == [("a",), ("",), ("b",)]


@pytest.mark.parametrize(
    "text", ['mt\tref\tid\r"a\nb"\tc\t1\r', 'mt,ref\r\n"a\r\nb",c\r\n', 'mt,ref\r"a\nb",c\r', 'mt\tref\n"a\nb"\tc\n']
)
def test_quoted_cells_span_lines(pairs, text):
    assert pairs(text) == [("a\nb", "c")]


@pytest.mark.parametrize(
    "rows",
    [
        [('"Stop', "a"), ("b", "c"), ('now"', "d")],
        [('"Stop," she said', "a"), ('"Go"', "b")],
        [("a", '"never closed'), ("b", "c")],
        [('a 5" nail', "b")],
    ],
)
def test_raw_tsv_keeps_its_quotes_and_its_rows(pairs, rows):
    assert pairs("mt\tref\n" + "".join(f"{a}\t{b}\n" for a, b in rows)) == rows


@pytest.mark.parametrize("cell", ['"[""x"", ""it\'s""]"', '"[\'x\', ""it\'s""]"', '"[\'x\'\n ""it\'s""]"'])
def test_a_list_in_a_cell_is_several_references(read, cell):
    data = read(f"mt,ref\na,{cell}\nb,{cell}\nc,[1]\nd,[sic] so\n")
    assert [row.references for row in data] == [("x", "it's"), ("x", "it's"), ("[1]",), ("[sic] so",)]
    assert len(data.warnings) == 1


def test_a_huge_cell_is_read_and_the_csv_module_is_left_as_it_was(pairs):
    before = csv.field_size_limit()
    assert pairs(f"mt,ref\n{'x' * 500_000},y\n") == [("x" * 500_000, "y")]
    assert csv.field_size_limit() == before


def test_short_rows_are_reported(read):
    assert "line 3" in read("mt,ref\na,b\nc\n").warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mt,ref\na,b\nc, d,e\n", "line 3: the row has 3 cells but the header has 2"),
        ('Title\nmt,ref\n"a\nb",c\n"d,e\nf,g\n', "line 5: a quote"),
        ("mt,ref,ref\na,b,c\n", "'ref' more than once"),
        ("mt,ref\n", "no rows"),
        ("\n\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_broken_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
