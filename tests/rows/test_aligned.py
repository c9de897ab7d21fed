import gzip

import pytest

from textgauge.core.errors import InputError
from textgauge.core.rows import Row
from textgauge.rows import read_aligned, read_lines


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a\n\n b \n\n", ["a", "", " b ", ""]),
        ("a\r\nb", ["a", "b"]),
        ("a\r\rb\r", ["a", "", "b"]),
        ("a\rb\nc\u2028d\x85e\x0cf\n", ["a\rb", "c\u2028d\x85e\x0cf"]),
        ("\ufeffa\n\ufeffb\n", ["a", "b"]),
        ("", []),
    ],
)
def test_every_line_is_kept(write, text, lines):
    assert list(read_lines(write(text))) == lines


def test_lines_of_each_file_make_a_row(write):
    references = [write("x\n\n", "ref1"), write(gzip.compress(b"\n\n"), "ref2.gz")]
    assert list(read_aligned([write("a\n\n", "hyp")], references, write("s\nt\n", "src"))) == [
        Row(id="1", candidate="a", references=("x",), source="s"),
        Row(id="2", candidate="", references=("",), source="t"),
    ]


def test_systems_are_interleaved(write):
    data = read_aligned([write("a\nb\n", "base.txt"), write("c\nd\n", "new.txt")])
    assert [(row.id, row.candidate, row.columns["system"]) for row in data] == [
        ("1", "a", "base"),
        ("1", "c", "new"),
        ("2", "b", "base"),
        ("2", "d", "new"),
    ]
    assert (data.systems, data.warnings) == (("base", "new"), ())


@pytest.mark.parametrize(
    ("names", "systems"),
    [
        (["hyp.a", "hyp.b"], ("hyp.a", "hyp.b")),
        (["x/hyp.txt", "y/hyp.txt"], ("x/hyp.txt", "y/hyp.txt")),
        (["hyp.txt", "hyp.txt"], ("hyp", "hyp (2)")),
    ],
)
def test_systems_get_distinct_names(write, names, systems):
    assert read_aligned([write("a\n", name) for name in names]).systems == systems


def test_unequal_files_are_named_with_their_counts(write):
    with pytest.raises(InputError, match=r"hyp has 2 lines but .*ref has 4"):
        read_aligned([write("a\nb\n", "hyp")], [write("a\nb\nc\nd\n", "ref")])


def test_a_name_is_never_taken_as_text(tmp_path):
    with pytest.raises(InputError, match=r"hpy\.txt: there is no such file"):
        read_aligned([tmp_path / "hpy.txt"], [tmp_path / "rfe.txt"])


def test_standard_input_serves_one_file_only():
    with pytest.raises(InputError, match="only once"):
        read_aligned(["-"], ["-"])
