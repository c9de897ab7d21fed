"""Other tools' files give the rows that plain JSONL would, with no --column."""

import csv
import io
import json
import struct
import zipfile
from pathlib import Path

import openpyxl
import pytest

import textgauge as tg
from textgauge.core.errors import InputError
from textgauge.rows import from_sequences, read_aligned, read_file
from textgauge.rows.stream_records import EntryStream
from textgauge.rows.values import as_number

DATA = Path(__file__).parents[1] / "data" / "inputs"
WHEN, PASSAGES = "When does the pool open?", "The pool opens at 7 am.\n\nTowels are free."
SEVEN, EIGHT = "At 7 am.", "The pool opens at 8 am."


def texts(row):
    return row.question, row.candidate, row.references, row.source


def keyed(data):
    return [(row.id, row.candidate, *row.references) for row in data]


def as_csv(*rows):
    file = io.StringIO()
    csv.writer(file).writerows([[json.dumps(c) if isinstance(c, dict | list) else c for c in row] for row in rows])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "first", "tool"),
    [
        ("ragas.csv", (WHEN, EIGHT, (EIGHT,), PASSAGES), "Ragas"),
        (
            "ground_truths.csv",
            ("What is the largest US city?", "NYC", ("NYC",), "New York is the largest city"),
            "Ragas",
        ),
        ("deepeval.json", (WHEN, EIGHT, (EIGHT,), PASSAGES), "DeepEval"),
        ("deepeval_latest_test_run.json", (WHEN, SEVEN, (SEVEN,), "The pool opens at 7 am."), "DeepEval"),
        ("azure_eval.json", (WHEN, SEVEN, (SEVEN,), "The pool opens at 7 am."), "Azure"),
        ("promptfoo.json", (WHEN, SEVEN, (SEVEN,), None), "promptfoo"),
        ("langsmith.csv", ("Largest planet?", "Mars", ("Jupiter",), None), "LangSmith"),
        ("passage_objects.jsonl", (WHEN, SEVEN, (SEVEN,), PASSAGES), ""),
        ("empty_contexts.jsonl", (None, EIGHT, (EIGHT,), ""), ""),
    ],
)
def test_an_export_is_read_alike_whole_and_as_a_stream(name, first, tool):
    data = read_file(DATA / name)
    assert texts(next(iter(data))) == first
    assert [entry.row for entry in EntryStream(DATA / name, {}, None, None)] == list(data)
    assert tool in "".join(data.warnings)


@pytest.mark.parametrize(
    ("retrieved", "sources"), [([["got"], None], ["got", None]), ([[], []], ["", ""]), ([None, None], ["ideal"] * 2)]
)
def test_retrieved_passages_are_the_source_if_any_row_records_them(read, retrieved, sources):
    rows = [{"actual_output": "a", "context": ["ideal"], "retrieval_context": one} for one in retrieved]
    assert [row.source for row in read(rows)] == sources


def test_passages_may_be_objects_in_a_cell(read):
    content = as_csv(["output", "contexts"], ["a", repr([{"page_content": "b", "id": 1}])], ["a", [{"price": 1}]])
    assert [row.source for row in read(content)] == ["b", '[{"price": 1}]']


def test_a_failed_langsmith_run_is_an_empty_answer(read):
    common = {"id": "run", "inputs": {"question": "Q", "answer": "gold"}, "reference_outputs": {"label": "gold"}}
    rows = [common | {"example_id": "a", "outputs": None}, common | {"example_id": "b", "outputs": {"label": "x"}}]
    assert keyed(read(rows)) == [("a", "", "gold"), ("b", "x", "gold")]


def test_promptfoos_providers_are_systems_and_only_their_errors_are_failures(read):
    test = {"assert": [{"type": "equals", "value": "Nine"}, {"type": "javascript", "value": "true"}]}
    common = {"testIdx": 0, "testCase": test, "prompt": {"raw": "When?", "label": "p"}, "success": False}
    results = [
        common | {"provider": {"id": "a"}, "response": {"output": "Ten"}, "error": "Expected Nine", "failureReason": 1},
        common | {"provider": {"id": "b"}, "error": "Timed out", "failureReason": 2},
    ]
    data = read([{"results": {"results": results}}])
    assert keyed(data) == keyed(read(results)) == [("0", "Ten", "Nine"), ("0", "", "Nine")]
    assert [(row.columns["system"], row.columns["status"]) for row in data] == [("a", "ok"), ("b", "failed")]


def test_an_object_around_a_text_is_never_scored_unasked(pairs):
    mars, header = {"answer": "Mars"}, ["output", "reference", "input"]
    assert pairs(as_csv(header, [mars, "Mars", "Q"], [mars, mars, {"question": "Q"}])) == [("Mars", "Mars")] * 2
    assert pairs(as_csv(header, [{"total": 5}, {"total": 6}, "Q"])) == [('{"total": 5}', '{"total": 6}')]
    either = as_csv(header, [mars, mars, "Q"])
    with pytest.raises(InputError, match=r"line 2: .*candidate=output\.answer.*candidate=json:output"):
        pairs(either)
    assert pairs(either, columns={"candidate": "output.answer"}) == [("Mars", "Mars")]
    assert pairs(either, columns={"candidate": "json:output"}) == [(json.dumps(mars),) * 2]
    named = {"candidate": "outputs", "references": "reference_outputs"}
    assert keyed(read_file(DATA / "langsmith.csv", columns=named)) == [("a1", "Mars", "Jupiter")]


@pytest.mark.parametrize(
    ("candidates", "references", "rows"),
    [
        ("outputs_a.jsonl", "outputs_b.jsonl", [("1", "Mars", "Jupiter"), ("2", "Seine", "Nile")]),
        ("wmt.hyp.sgm", "wmt.ref.sgm", [("d1/1", "xxx", "good morning"), ("d1/2", "qqq", "thank you")]),
        ("kaldi.hyp", "kaldi.ref", [("utt1", *["feed the hens"] * 2), ("utt2", *["shut the gate"] * 2)]),
        (
            "sclite.hyp.trn",
            "sclite.ref.trn",
            [("spk1-001", "feed the pens", "feed the hens"), ("spk1-002", "shut a gate", "shut the gate")],
        ),
        ("squad_predictions.json", "squad_dev.json", [("q1", *["in 1932"] * 2), ("q2", *["the mayor"] * 2)]),
        ("coco_results.json", "coco_annotations.json", [("7", *["a dog on a sofa"] * 2, "a pet lying down")]),
    ],
)
def test_files_of_candidates_and_references_are_read_by_their_content(write, candidates, references, rows):
    paths = DATA / candidates, DATA / references
    assert keyed(read_aligned(paths[:1], paths[1:])) == keyed(from_sequences(*paths)) == rows
    if candidates.endswith(".json"):
        assert keyed(read_file(paths[0], join=paths[1])) == rows
    else:
        saved = [write(path.read_text().replace("\n", "\r\n").encode("utf-16"), path.name + ".txt") for path in paths]
        assert keyed(read_aligned(saved[:1], saved[1:])) == rows


def test_an_id_without_a_candidate_is_an_empty_answer(write):
    data = read_aligned([write("u3 c\nu2\nu9 z\n", "hyp")], [write("u1 a\nu2 b\nu3 c\n", "ref")])
    assert keyed(data) == [("u1", "", "a"), ("u2", "", "b"), ("u3", "c", "c"), ("u9", "z")]


def test_rows_without_ids_are_matched_by_their_questions(write):
    shuffled = write("\n".join(reversed((DATA / "outputs_b.jsonl").read_text().splitlines())), "b.jsonl")
    data = read_aligned([DATA / "outputs_a.jsonl"], [shuffled])
    assert [texts(row)[:3] for row in data] == [
        ("Name the longest river.", "Seine", ("Nile",)),
        ("Name the largest planet.", "Mars", ("Jupiter",)),
    ]


def test_wmts_xml_holds_sources_references_and_systems(write):
    def part(tag, text, **attributes):
        named = "".join(f' {key}="{value}"' for key, value in attributes.items())
        return f'<{tag}{named}><p><seg id="1">{text}</seg></p></{tag}>\n'

    parts = part("src", "A &amp; B") + part("ref", "r1") + part("ref", "r2")
    parts += part("hyp", "x", system="X") + part("hyp", "y", system="Y")
    suite = f'<doc id="t" testsuite="s">{part("src", "probe")}</doc>'
    path = write(f'<?xml version="1.0"?>\n<dataset><doc id="d" domain="news">{parts}</doc>{suite}</dataset>', "t.xml")
    data = read_aligned([path], [path])
    assert keyed(data) == keyed(read_file(path)) == [("d/1", "x", "r1", "r2"), ("d/1", "y", "r1", "r2")]
    assert data.systems == ("X", "Y")
    (row,) = read_aligned([write("mine\n\n", "hyp")], [path], path)
    assert (texts(row), row.columns) == ((None, "mine", ("r1", "r2"), "A & B"), {"doc": "d", "domain": "news"})


@pytest.mark.parametrize(
    "lines",
    [
        ["42", "7", "1985", "3", "12000"],
        ["5 apples", "10kg of rice", "1st place", "2024-01-05 was cold", "Q1 was good"],
        ["Dune (1965)", "Emma (1815)", "Ulysses (1922)", "Beloved (1987)", "Kim (1901)"],
        ["v1.2", "utf8", "x86_64", "py311", "sha256"],
        ["GPT-4 is a model", "GPT-4 is large", "GPT-4 is old"],
        ['{"action": "move", "target": "x"}', '{"answer": "x"}'],
        ["<b>bold</b>", "<doc> is a tag"],
    ],
)
def test_plain_texts_are_not_taken_for_another_format(write, lines):
    path = write("\n".join(lines), "texts.txt")
    assert [(row.candidate, *row.references) for row in read_aligned([path], [path])] == [(x, x) for x in lines]


@pytest.mark.parametrize(("candidates", "references"), [("a\n\n\n", "x\n"), ("a", "x\n \n"), ("a\n\n", "x\n\n\n")])
def test_blank_lines_at_the_end_are_no_rows(write, candidates, references):
    assert keyed(read_aligned([write(candidates, "hyp")], [write(references, "ref")])) == [("1", "a", "x")]


FIVE = "".join(f"utt{number} a\n" for number in range(5))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"total": 5}\n', "no column holds the candidate.*rename it to .txt"),
        ("a.jsonl", '{"gold": "a", "mine": "b"}\n', "no column holds the candidate"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n", "this kind of .srt file is not read"),
        ("a.sgm", "<tstset>\n<seg id=1>a\n<seg id=2>b</seg>", "line 2: a <seg> is not closed"),
        ("a", "a\n" * 5, "Kaldi transcript.*not every line of"),
        ("a", FIVE.replace("utt", "seg"), "no id in common"),
        ("a", FIVE + "utt1 b\n", "'utt1' occurs again"),
    ],
)
def test_files_that_cannot_be_matched_are_refused_by_name(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_aligned([write(content, name)], [write(FIVE, "ref")])


def test_the_name_of_a_file_is_not_scored_as_a_text(write):
    for name in ("a.txt", str(write("a", "hyp.en"))):
        with pytest.raises(InputError, match=r"looks like the name of a file.*Path"):
            tg.score(name, "b.txt", "exact")
    assert keyed(from_sequences(["a.txt"], ["b.txt"])) == [("1", "a.txt", "b.txt")]
    assert keyed(from_sequences("It is in a.txt", "3.5")) == [("1", "It is in a.txt", "3.5")]


def test_an_error_cell_is_never_taken_for_an_empty_one(tmp_path):
    with pytest.raises(InputError, match=r"row 5: cannot use 'reference' .* #N/A"):
        read_file(DATA / "cells.xlsx")
    book = openpyxl.Workbook()
    for row in [["candidate", "reference", "rating"], ["a", 0.155, "#DIV/0!"], ["b", 0.5, "#N/A"], ["c", 1, "=1+1"]]:
        book.active.append(row)
    book.active.append([None, None, "#DIV/0!"])
    book.active["B2"].number_format = "0.0%"
    book.active["B3"].number_format = '0.0"%"'
    book.save(tmp_path / "book.xlsx")
    rows = list(read_file(tmp_path / "book.xlsx"))
    assert [row.references for row in rows] == [("15.5%",), ("0.5",), ("1",)]
    for row in rows:
        with pytest.raises(ValueError, match="is a spreadsheet's error"):
            as_number(row.columns["rating"])


def test_error_cells_and_percentages_of_an_xls_sheet():
    with pytest.raises(InputError, match=r"row 3: cannot use 'reference' .* #N/A"):
        read_file(DATA / "cells.xls", sheet="bad")
    rows = list(read_file(DATA / "cells.xls", sheet="rated"))
    assert [(row.references, row.columns["rating"]) for row in rows] == [
        (("15.5%",), "#DIV/0!"),
        (("0.5",), "#N/A"),
        (("25%",), None),
    ]


def test_an_xls_file_that_holds_part_of_an_archive_is_read(read):
    end_of_archive = b"PK\x05\x06" + struct.pack("<4H2LH", 0, 0, 1, 1, 46, 0, 0)
    content = (DATA / "cells.xls").read_bytes() + end_of_archive.rjust(512, b"\0")
    assert [row.candidate for row in read(content, "book.xls", sheet="rated")] == ["a", "b", "c"]


def test_an_xls_file_whose_streams_share_a_sector_is_read(read):
    content = bytearray((DATA / "cells.xls").read_bytes())
    (directory,) = struct.unpack_from("<i", content, 48)
    # The root entry's first sector and size now point into the workbook's own stream.
    struct.pack_into("<ii", content, 512 * (directory + 1) + 116, 0, 64)
    rows = read(bytes(content), "book.xls", sheet="rated")
    assert [row.references for row in rows] == [("15.5%",), ("0.5",), ("25%",)]


def test_a_text_that_was_written_as_a_percentage_stays_a_text(read):
    book, saved, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [["candidate", "reference"], ["a", 0.25], ["b", 0.5]]:
        book.active.append(row)
    book.active["B2"].number_format = book.active["B3"].number_format = "0%"
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(changed, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b' t="n"><v>0.25<', b"><v>n/a<"))
    assert [row.references for row in read(changed.getvalue(), "book.xlsx")] == [("n/a",), ("50%",)]


def test_error_cells_and_percentages_of_an_opendocument_sheet(tmp_path):
    cells = [
        ['office:value-type="string"><text:p>candidate', 'office:value-type="string"><text:p>rating'],
        [
            'office:value-type="percentage" office:value="0.15"><text:p>15%',
            'office:value-type="string" office:string-value="" calcext:value-type="error"><text:p>#DIV/0!',
        ],
    ]
    rows = ["".join(f"<table:table-cell {cell}</text:p></table:table-cell>" for cell in row) for row in cells]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        book.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    (row,) = read_file(tmp_path / "book.ods")
    assert (row.candidate, row.columns) == ("15%", {"rating": "#DIV/0!"})


def test_a_nearly_empty_sheet_is_refused_before_it_fills_memory():
    with pytest.raises(InputError, match="nearly all are empty"):
        read_file(DATA / "near.xlsx")
