import json

import pandas as pd
import pytest

from textgauge.core.errors import InputError

ROWS = [{"candidate": "a", "reference": "b"}, {"candidate": "c", "reference": "d"}]
FIRST, SECOND = map(json.dumps, ROWS)


@pytest.mark.parametrize("name", ["data.json", "data.jsonl", "data.csv"])
@pytest.mark.parametrize(
    "text",
    [
        f"{FIRST}\n{SECOND}",
        f"\n\ufeff{FIRST}\r\n\r\n\ufeff{SECOND}\r\n",
        f"{FIRST}\r{SECOND}\r",
        f"{FIRST}{SECOND}",
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"model": "m", "tags": [{"a": 1}], "results": ROWS}),
        json.dumps({"candidate": ["a", "c"], "reference": ["b", "d"]}),
        *(pd.DataFrame(ROWS).to_json(orient=orient) for orient in ("columns", "index", "split", "table")),
    ],
)
def test_every_shape_gives_the_same_rows(pairs, text, name):
    assert pairs(text, name) == [("a", "b"), ("c", "d")]


def test_a_lone_object_is_one_row(pairs):
    assert pairs('{"candidate": "a", "references": ["b", "c"]}') == [("a", "b", "c")]


def test_numbers_keep_their_spelling(pairs):
    assert pairs('{"candidate": 1.50, "references": [42, 1e3, 2.0, true]}') == [("1.50", "42", "1e3", "2.0", "true")]


def test_other_columns_hold_no_nan(read):
    (row,) = read('{"candidate": "a", "x": NaN, "y": [Infinity, 0.5]}')
    assert row.columns == {"x": None, "y": [None, 0.5]}


def test_lone_surrogates_are_replaced_with_a_warning(read):
    data = read([{"candidate": "a\ud83d", "\udc00": "\ud83d"}])
    assert [(row.candidate, row.columns) for row in data] == [("a\ufffd", {"\ufffd": "\ufffd"})]
    assert data.columns == ("\ufffd",)
    assert "row 1" in data.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{FIRST}\n\n{SECOND[:-4]}", "line 3: this is not valid JSON"),
        (f"{FIRST}\n{SECOND}\n[1]\n", "line 3: a row must be an object"),
        ('["a", "b"]', "row 1: a row must be an object"),
        ('{"candidate": "a", "candidate": "b"}', "'candidate' twice"),
        ('{"candidate": ["a", "b"], "reference": ["c"]}', "'candidate' has 2, 'reference' has 1"),
        (json.dumps({"dev": ROWS, "test": ROWS}), "several lists of rows: 'dev', 'test'"),
        ('{"candidate": ' + "9" * 5000 + "}", "too many digits"),
        (f"// exported\n{FIRST}", "line 1: this is not valid JSON"),
        ("[]", "no rows"),
        ("[{}]", "no column holds the candidate"),
    ],
    ids=lambda value: value[:30],
)
def test_broken_json_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, "data.json")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('```json\n{"mt": "a"}\n```', "code fence"),
        ('// answers\n{"mt": "a"}', "comment"),
        ('{"mt": "a",}', "comma"),
        ('[{"mt": "a"},\n]', "comma"),
        ("{'mt': 'a'}", "json.dumps"),
        ('{"mt": "a,]", "x": }', "Mend the line"),
    ],
)
def test_a_common_slip_is_named(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text, "data.json")


@pytest.mark.parametrize("copies", [1, 2])
def test_an_object_is_a_text_only_when_asked_for(read, pairs, copies):
    rows = [{"got": {"city": "Köln"}, "want": [1, {"a": None}]}] * copies
    with pytest.raises(InputError, match=r"candidate=got\.city, or .* --column candidate=json:got"):
        read(rows, columns={"candidate": "got"})
    columns = {"candidate": "json:got", "references": "json:want"}
    assert pairs(rows, columns=columns) == [('{"city": "Köln"}', '[1, {"a": null}]')] * copies
    assert pairs([*rows, {"got": "{}", "want": None}], columns=columns)[-1] == ("{}",)
