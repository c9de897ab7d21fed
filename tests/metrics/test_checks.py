"""terms, regex and json."""

import json
import math
import re
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from numpy.testing import assert_array_equal

import textgauge as tg
from textgauge.metrics.registry import parse_metric


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("30 days", "Within 30\n DAYS.", True),
        ("cat", "concatenate", False),
        ("cat", "a catalogue of one cat", True),
        ("5", "It costs 5.5 or 15 or 2,5", False),
        ("C++", "I like C++.", True),
        ("don't", "Don’t go", True),
        ("caf\u00e9", "cafe\u0301", True),
        ("schön", "schün", False),
        ("STRASSE", "Straße", True),
        ("дождь", "Идёт ДОЖДЬ", True),
        ("退款", "我们会退款给您", True),
        ("GPU", "使用GPU训练", True),
        ("ฝน", "วันนี้ฝนตก", True),
        ("बार", "बारिश", False),
        ("a", "", False),
    ],
)
def test_a_phrase_is_found_as_whole_words_in_any_script(phrase, text, found):
    result = tg.score([text], metrics=[tg.Terms(required=[phrase]), tg.Terms(forbidden=[phrase], name="clean")])
    assert (result["terms"][0], result["clean"][0]) == (found, not found)


def test_case_and_word_edges_are_settings():
    metrics = ["terms:required=Cat,words=false", "terms:required=Cat,words=false,lowercase=false,name=cased"]
    result = tg.score(["concat"], metrics=metrics)
    assert (result["terms"][0], result["cased"][0]) == (1, 0)
    assert result.notes[0] == ("cased: lacks 'Cat'",)


def test_phrases_come_from_columns_by_default():
    columns = {"Required": [["a", "b"], "a|c", '["a", "b"]', 7, None], "forbidden": [None, "", "b", None, ""]}
    result = tg.score(["a b", "a b", "a b", "7", "a"], metrics="terms", columns=columns)
    assert_array_equal(result["terms"], [1, 0, 0, 1, math.nan])
    assert_array_equal(result["terms.required"], [1, 0.5, 1, 1, math.nan])


@pytest.mark.parametrize(
    ("spec", "contents"),
    [("terms:forbidden_file=", ["x\r\n\r\n", "y\r\n1\r\n"]), ("json:schema=", ['{"minimum": 0}', '{"minimum": 2}'])],
)
def test_a_changed_file_changes_the_signature_and_is_not_needed_to_open_a_run(spec, contents, tmp_path):
    file, results = tmp_path / "file", []
    for run, content in enumerate(contents):
        file.write_text(content, encoding="utf-16")
        results.append(tg.score(["1"], metrics=f"{spec}{file}", cache=tmp_path, out=tmp_path / str(run)))
    name = results[0].names[0]
    assert [result[name][0] for result in results] == [1, 0]
    with pytest.raises(tg.SettingsError, match="not be comparable"):
        tg.score(["1"], metrics=results[0].summary["scores"][name]["signature"])
    file.unlink()
    assert tg.load_run(tmp_path / "1").summary == results[1].summary


@given(st.lists(st.text(',=:"\\|a é', min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=3))
def test_any_phrases_survive_the_signature(phrases):
    metric = tg.Terms(required=phrases)
    assert parse_metric(metric.prepare([], None).signature) == metric
    assert metric.required == tuple(map(str.strip, phrases))


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (r"regex:pattern=\d+", [1, 1, 0]),
        (r"regex:pattern=\d+,match=whole", [0, 1, 0]),
        (r"regex:pattern=(?i)ORDER,match=nowhere", [0, 1, 1]),
        (r'regex:pattern="\b[0-9]{1,2}\b"', [1, 0, 0]),
        ("regex:pattern_column=p", [1, 0, math.nan]),
    ],
)
def test_regex(spec, expected):
    result = tg.score(["order 12", "345\n", ""], metrics=spec, columns={"p": ["^o", "^o", None]})
    assert_array_equal(result["regex"], expected)


@pytest.mark.parametrize("metric", [tg.Regex(pattern="(a|aa)+$"), tg.JSON(schema={"pattern": "(a|aa)+$"})])
def test_a_pattern_that_backtracks_cannot_hang_a_run(metric, monkeypatch):
    monkeypatch.setattr("textgauge.metrics.checks.regex.SECONDS", 0.02)
    slow = json.dumps("a" * 80 + "!")
    assert list(map(math.isnan, tg.score([slow, '"a"'], metrics=metric)[metric.kind])) == [True, False]
    with pytest.raises(tg.SettingsError, match="Rewrite it"):
        tg.score([slow] * 1000, metrics=metric)


@pytest.mark.parametrize(
    ("text", "bare", "fenced"),
    [
        (' {"a": "```"}\n', 1, 1),
        ("null", 1, 1),
        ('```json\n{"a": "```"}\n```', 0, 1),
        ("Sure:\n```python\nx = 1\n```\nThen:\n```JSON\r\n[1]\r\n```\nAnything else?", 0, 1),
        ('```{"a": 1}```', 0, 1),
        ("```json\n[1]", 0, 1),
        ("```json\n[1] and [2]\n```", 0, 0),
        ('```json\n{"a": 1}\n```\nAnd the second:\n```json\n{"a": 2,}\n```', 0, 0),
        ('```json\n{"a": 1}\n```\n```\n[{"a": 2}\n```', 0, 0),
        ('```json\n{"a": 1}\n```\n```json\n{"a": "cut sho', 0, 0),
        ('```json\n{"a": 1}\n```\n```json\na: 2\n```', 0, 0),
        ('```json\n{a: 1}\n```\nSorry, I meant:\n```json\n{"a": 1}\n```', 0, 0),
        ('```json\n{"a": 1}\n```\n```json\n{"a": 2}\n```\n{name} is yours to fill in.', 0, 1),
        ('In a ```json fence:\n```json\n{"a": 1}\n```\nIt logs:\n```\n[INFO] done\n```', 0, 1),
        *((text, 0, 0) for text in ("", "[NaN]", "-Infinity", "{'a': 1}", "[1,]", "It is [1]")),
        pytest.param("[" * 100_000, 0, 0, id="deep"),
        pytest.param("``` " * 200_000, 0, 0, id="fences"),
    ],
)
def test_what_parses(text, bare, fenced):
    result = tg.score([text], metrics=["json", "json:fences=false,name=bare"])
    assert (result["bare"][0], result["json"][0]) == (bare, fenced)


@pytest.mark.parametrize(
    ("candidate", "reference", "share"),
    [
        ('{"b": [1.0], "a": null}', '{"a": null, "b": [1]}', 1),
        ('{"a": true, "b": 0}', '{"a": 1, "b": 0}', 0.5),
        ('{"a": "1"}', '{"a": 1}', 0),
        ("{}", '{"a": null}', 0),
        ('{"a": []}', '{"a": {}}', 0),
        ('{"0": 1}', "[1]", 0),
        ("[1, 2]", "[2, 1]", 0),
        ('{"a": {"b": 1, "c": 2}, "extra": 1, "more": 2}', '{"a": {"b": 1, "c": 2}}', 0.5),
        ("[1, 2]", ["[0]", "[1, 2]", "words"], 1),
        ("words", "[1]", 0),
    ],
)
def test_fields_are_compared_as_json_values(candidate, reference, share):
    result = tg.score([candidate], [reference], "json")
    assert (result["json.fields"][0], result["json"][0]) == (share, share == 1)


def test_each_step_has_its_score():
    schema = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer", "minimum": 0}}}
    candidates = ['{"n": 1, "why": "x"}', '{"n": 2}', '{"n": -1}', "no", "{}"]
    result = tg.score(candidates, ['{"n": 1, "why": "y"}'] * 4 + ["words"], tg.JSON(schema=schema, fields="n"))
    assert_array_equal(
        [result[name] for name in ("json", "json.parses", "json.schema", "json.fields")],
        [[1, 0, 0, 0, math.nan], [1, 1, 1, 0, math.nan], [1, 1, 0, 0, math.nan], [1, 0, 0, 0, math.nan]],
    )


def test_references_in_prose_are_not_compared_and_the_run_says_so():
    with pytest.warns(tg.TextgaugeWarning, match="no fields were compared"):
        assert tg.score(["[1]"], ["One."], "json").names == ("json",)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.text("a", max_size=1),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("0a"), inner),
    max_leaves=3,
)


@given(_VALUES, _VALUES)
def test_json_passes_exactly_where_the_canonical_texts_are_equal(a, b):
    result = tg.score([json.dumps(a, indent=1)] * 2, [json.dumps(b), json.dumps(a, sort_keys=True)], "json")
    assert list(result["json"]) == [json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True), 1]


def test_a_remote_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(tg.SettingsError, match="nothing is fetched"):
            tg.score(["1"], metrics=tg.JSON(schema={"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/a.json"}))
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("terms", "no phrases to look for"),
        ("terms:required=|", "cannot take required"),
        ("terms:required_file=absent.txt", "absent.txt"),
        ("terms:required_column=object", "row 1, column 'object': it holds an object"),
        ("regex", "either pattern or pattern_column"),
        ("regex:pattern=(", "not a regular expression"),
        ("regex:pattern_column=open", "row 1, column 'open': '(' is not a regular expression"),
        ("json:schema=absent.json", "absent.json"),
        ("json:schema={", "schema is not JSON"),
        ('json:schema={"type": "text"}', "not a JSON Schema: at $.type"),
        ('json:schema={"$ref": "#"}', "without end"),
        ("json:fields=total", "no reference is JSON with any of the fields total"),
    ],
)
def test_bad_settings_are_refused(spec, words):
    with pytest.raises(tg.TextgaugeError, match=re.escape(words)):
        tg.score(["1"], ['{"sum": 1}'], spec, columns={"object": [{"a": 1}], "open": ["("]})


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "(" * 40 + "a" + ")+" * 40, "(?x)([)]{9999}) {9999,}"])
def test_a_pattern_too_large_to_compile_is_refused(pattern):
    with pytest.raises(tg.SettingsError, match="Use smaller counts"):
        tg.score("a", None, tg.Regex(pattern=pattern))


def test_counts_side_by_side_are_not_too_large():
    assert tg.score("a" * 400, None, tg.Regex(pattern=r"(\w{100})" * 4 + "b{0,999999999}"))["regex"][0] == 1


@pytest.mark.parametrize(
    "schema",
    [{"patternProperties": {"(": {}}}, {"$ref": "#/x/0", "x": 1}, {"$schema": "urn://[x"}, {"enum": {1, 2}}],
)
def test_a_schema_that_cannot_be_applied_is_refused(schema):
    with pytest.raises(tg.SettingsError, match="The schema"):
        tg.score('{"a": 1}', None, tg.JSON(schema=schema))


@pytest.mark.parametrize("other", [{}, {"additionalProperties": False}, {"unevaluatedProperties": False}])
@pytest.mark.parametrize("draft", ["2019-09", "2020-12"])
def test_pattern_properties_has_a_time_limit(other, draft, monkeypatch):
    monkeypatch.setattr("textgauge.metrics.checks.regex.SECONDS", 0.02)
    schema = {
        "$schema": f"https://json-schema.org/draft/{draft}/schema",
        **other,
        "patternProperties": {"(a|aa)+$": {}},
    }
    result = tg.score([json.dumps({"a" * 80 + "!": 1}), '{"aa": 1}'], metrics=tg.JSON(schema=schema))
    assert list(map(math.isnan, result["json"])) == [True, False]


@pytest.mark.parametrize("keyword", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize("rule", [False, {"type": "string"}, {"$ref": "#"}])
def test_pattern_properties_agrees_with_jsonschema(keyword, rule):
    patterns = {"patternProperties": {"^x": {"type": ["integer", "object"]}, r"\.$": {"$ref": "#"}}}
    schemas = [
        {**patterns, "properties": {"patternProperties": {"minimum": 1}}, keyword: rule},
        {"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": patterns}, keyword: rule},
    ]
    keys, leaves = ["x1", "y", "y.", "patternProperties", "(", ""], [0, 2, "s", {"x": 1}, {"x": "s"}, {"z": 1}]
    values = [{a: leaf, b: 1} for a in keys for b in ("x", "y.") for leaf in leaves]
    for schema in schemas:
        found = tg.score(list(map(json.dumps, values)), metrics=tg.JSON(schema=schema))["json"].tolist()
        assert found == list(map(Draft202012Validator(schema).is_valid, values))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2024-02-29", "2023-02-29"),
        ("date-time", "2024-05-01T09:30:00.5+02:00", "2024-05-01 09:30"),
        ("time", "23:59:60Z", "25:00:00Z"),
        ("email", "ann@example.org", "ask ann @ home"),
        ("uri", "https://example.org/a?b=c", "example.org"),
        ("uuid", "123e4567-e89b-12d3-a456-426614174000", "123"),
        ("ipv4", "192.0.2.1", "192.0.2.256"),
    ],
)
def test_a_schemas_format_is_checked(name, good, bad):
    texts, schema = list(map(json.dumps, (good, bad, 5))), {"format": name}
    assert tg.score(texts, metrics=tg.JSON(schema=schema))["json"].tolist() == [1, 0, 1]
    assert tg.score(texts, metrics=tg.JSON(schema=schema, formats=False))["json"].tolist() == [1, 1, 1]


def test_a_key_with_two_values_is_not_json():
    assert tg.score(['{"n": "x", "n": 1}', '{"n": 1, "n": 1}'], metrics="json")["json"].tolist() == [0, 1]


def test_a_key_with_half_a_surrogate_pair_can_be_stored(tmp_path):
    metric = tg.JSON(schema={"additionalProperties": {"type": "string"}})
    assert tg.score(r'{"\ud83d": 1}', '{"a": "b"}', metric, out=tmp_path)["json"][0] == 0
