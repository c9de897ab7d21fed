import csv
import io
import json

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from textgauge.core.errors import InputError
from textgauge.rows import from_sequences

seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
texts = st.text(st.characters(codec="utf-8"))
cells = st.text("ab é,;|\t\n\"'#", min_size=1).filter(str.strip)


@seeded
@given(rows=st.lists(st.tuples(texts, texts), min_size=1), encoding=st.sampled_from(["utf-8", "utf-16"]))
@example(rows=[("<think>", "</think>")], encoding="utf-8")
def test_any_text_survives_jsonl_and_sequences(read, rows, encoding):
    lines = [json.dumps({"candidate": a, "reference": b}, ensure_ascii=False) for a, b in rows]
    data = read("\n".join(lines).encode(encoding), keep_reasoning=True)
    assert [(row.candidate, *row.references) for row in data] == rows
    assert data.fingerprint == from_sequences(*zip(*rows, strict=True), keep_reasoning=True).fingerprint


@seeded
@given(rows=st.lists(st.tuples(cells, cells), min_size=1), delimiter=st.sampled_from(",;|"))
def test_awkward_cells_survive_csv(pairs, rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("candidate", "reference"), *rows])
    assert pairs(file.getvalue()) == rows


@seeded
@given(rows=st.lists(st.tuples(*[st.text('a "', min_size=1).filter(lambda text: "a" in text)] * 2), min_size=1))
def test_raw_tsv_never_loses_a_row(read, rows):
    assert len(read("\n".join(map("\t".join, [("mt", "ref"), *rows])))) == len(rows)


@seeded
@given(
    start=st.sampled_from(
        [b"", b"mt,ref\n", b"mt\tref\n", b'{"mt":', b"\xff\xfe", b"\x1f\x8b", b"PAR1", b"PK\x03\x04"]
    ),
    rest=st.binary(),
)
def test_any_bytes_give_rows_or_an_input_error(read, start, rest):
    try:
        assert len(read(start + rest)) > 0
    except InputError as error:
        assert "data" in str(error)
