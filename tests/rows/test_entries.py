import copy
import gzip
import json
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rows.logs_support import archive, chat, completion, expired, export, harness, header, printed, request, sample

from textgauge.core.errors import InputError
from textgauge.rows import limits
from textgauge.rows.formats.bytes_and_lines import bounded_lines
from textgauge.rows.origin import Origin
from textgauge.rows.stream_records import EntryReader, EntryStream

LOGS = [
    completion("a"),
    expired("a"),
    export(chat(wrap=list), chat(), {"gen_ai.completion.0.content": "a", "n": 1}),
    printed(chat(wrap=list), failed=True),
    harness(),
    header() | {"samples": [sample(1)]},
]


@pytest.fixture
def stream(write):
    return lambda content, name="data.jsonl": list(EntryStream(write(content, name), {}, None, None))


def reader(**columns):
    return EntryReader(Origin("log"), columns)


@pytest.mark.parametrize("log", LOGS, ids=range(len(LOGS)))
@pytest.mark.parametrize("indent", [None, 2])
def test_a_stream_gives_the_rows_of_the_file_and_records_that_read_the_same(stream, read, log, indent):
    text = f"{json.dumps(log, indent=indent)}\n" * 2
    entries, rows = stream(text), list(read(text))
    assert [entry.row for entry in entries] == rows == list(read([entry.record for entry in entries]))
    assert [entry.number for entry in entries] == list(range(1, len(rows) + 1))
    assert [bool(entry.problem) for entry in entries] == [row.columns.get("status") == "failed" for row in rows]


def test_one_record_gives_one_entry_whatever_it_holds():
    read = reader().of_record
    entries = [read(export(chat())), read(export()), read(export(chat(), chat())), read("text"), read({"mt": "a"})]
    assert [(entry.number, entry.row and entry.row.candidate) for entry in entries] == [
        *enumerate(["Nine.", None, None, None, "a"], 1)
    ]
    assert "holds 2 answers" in entries[2].problem


def test_a_status_of_the_users_own_is_no_problem():
    assert not reader().of_record({"candidate": "a", "status": "failed"}).problem


def test_a_record_from_python_may_hold_tuples_and_arrays():
    row = reader().of_record({"candidate": "a", "references": ("b", "c"), "source": np.array(["d", "e"])}).row
    assert (row.references, row.source) == (("b", "c"), "d\n\ne")


def test_a_misspelt_path_is_not_passed_as_an_empty_answer():
    read = reader(candidate="a.txet")
    assert "no value at 'a.txet'" in read.of_record({"a": {"text": "b"}}).problem
    assert "matches no column" in read.of_record({"b": 1}).problem


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bad_line_does_not_stop_the_rest(stream, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_ROW_CHARACTERS", 400_000)
    bad = [b'ut": "a"}', b'{"mt": "\xff"}', b"[1]", b'{"mt": {}}', b"[" * 99 + b"]" * 99, b"x" * 1_500_000]
    entries = stream(pack(b"".join(line + '\n{"mt": "é"}\n\n'.encode() for line in bad)))
    assert [entry.row and entry.row.candidate for entry in entries] == [None, "é"] * len(bad)
    causes = ["line 1: this is not valid", "line 4: byte 0xFF", "an object", "json:mt", "nested", "line 16: the row is"]
    assert all(cause in entry.problem for cause, entry in zip(causes, entries[::2], strict=True))


def test_a_pipe_gives_a_row_before_the_next_is_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = os.open(tmp_path / "pipe", os.O_RDWR)
    entries = iter(EntryStream(tmp_path / "pipe", {}, None, None))
    for text in ("a", "é"):
        os.write(writer, f'{{"mt": "{text}"}}\n'.encode())
        assert next(entries).row.candidate == text
    os.close(writer)
    assert not list(entries)


@pytest.mark.parametrize(
    ("content", "name"), [("mt,ref\na,b\n", "data.csv"), ('[\n{"mt": "a", "ref": "b"}\n]', "x.jsonl")]
)
def test_other_formats_are_streams_too(stream, content, name):
    assert [entry.record for entry in stream(content, name)] == [{"mt": "a", "ref": "b"}]


@given(st.lists(st.text("ab\n", max_size=9)))
def test_lines_within_the_limit_are_whole_however_the_text_arrives(pieces):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_ROW_CHARACTERS", 4)
        assert [line[:5] for line in bounded_lines(pieces)] == [line[:5] for line in "".join(pieces).splitlines()]


_ODD = st.recursive(
    st.sampled_from(
        [None, True, 0, -1, 10**400, 1e308, float("nan"), "", "\ud800", "[", "1", "a_b+/cdefgh=", "0001-01-01T00+05"]
    )
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "type", "parts", "\udc80"]), inner)
    ),
    max_leaves=3,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged_logs(draw):
    log = copy.deepcopy(draw(st.sampled_from([*LOGS, request("a", messages=[{"role": "user", "content": "a"}])])))
    for _ in range(draw(st.integers(1, 2))):
        places = list(_places(log))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        parent[key] = copy.deepcopy(draw(_ODD))
    return log


@settings(suppress_health_check=list(HealthCheck))
@given(damaged_logs().map(json.dumps) | st.text('{}[]":,mt1\\ud8 '))
def test_any_line_gives_entries_that_can_be_written(line):
    for entry in reader().of_line(line, 1):
        assert entry.row or entry.problem
        texts = entry.row and (entry.row.id, entry.row.candidate, entry.row.question, entry.row.columns)
        json.dumps([entry.record, entry.problem, texts], ensure_ascii=False, allow_nan=False).encode()


@settings(suppress_health_check=list(HealthCheck))
@given(place=st.integers(4, 10**4), byte=st.integers(0, 255))
def test_a_damaged_archive_gives_its_rows_or_an_error(read, place, byte):
    content = bytearray(archive([("header.json", header()), ("samples/1_epoch_1.json", sample(1))]))
    content[place % len(content)] = byte
    with suppress(InputError):
        assert [row.candidate for row in read(bytes(content))] == ["At nine."]


GOLD_ONLY = {"question": "Capital?", "answer": "Paris", "context": "It is Paris."}


@pytest.mark.parametrize("more", [{}, {"reference": "Paris"}])
@pytest.mark.parametrize("place", [0, 1])
def test_the_gold_answer_of_a_record_without_output_is_not_its_candidate(stream, more, place):
    records = [GOLD_ONLY | more | {"output": "Lyon"}]
    records.insert(place, GOLD_ONLY | more)
    entries = stream(records)
    assert (entries[place].row, entries[1 - place].row.candidate) == (None, "Lyon")
    assert "has no 'output'" in entries[place].problem


def test_answer_is_the_candidate_only_where_that_is_known(stream):
    assert [entry.row.candidate for entry in stream([GOLD_ONLY] * 2)] == ["Paris"] * 2
    assert "--column candidate=answer" in reader().of_record(GOLD_ONLY).problem
    assert reader(candidate="answer").of_record(GOLD_ONLY).row.candidate == "Paris"
    assert reader().of_record(GOLD_ONLY | {"ground_truth": "Rome"}).row.candidate == "Paris"
