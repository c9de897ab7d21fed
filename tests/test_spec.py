"""The text form of a metric."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textgauge as tg
from textgauge.core.metric import Scorer
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec, parse_spec
from textgauge.metrics.registry import BUILT_IN, metric_class, parse_metric

AWKWARD = st.text(st.sampled_from(list(',=:"|\\ \n\b\0\udcffabn1é')), max_size=12)
VALUES = {
    bool: st.booleans(),
    int: st.integers(-1, 12),
    float: st.floats(0, 1),
    str: AWKWARD | st.just("http://127.0.0.1/v1//chat/completions/"),
    tuple: st.lists(AWKWARD, max_size=3),
}
KINDS = st.sampled_from(list(BUILT_IN))


@given(st.dictionaries(st.sampled_from(["a", "b_c", "model"]), AWKWARD))
def test_any_value_survives_the_round_trip(keys):
    assert parse_spec(format_spec("name", keys)) == ("name", keys)


@settings(max_examples=200)
@given(KINDS, st.data())
def test_any_metric_comes_back_from_its_signature(kind, data):
    metric, accepted = metric_class(kind), {}
    for key, setting in settings_of(metric).items():
        value = data.draw(st.sampled_from(setting.words) if setting.words else VALUES[setting.kind])
        with suppress(tg.SettingsError):
            metric(**accepted, **{key: value})
            accepted[key] = value
    original = metric(**accepted | {"name": None})
    assert parse_metric(_Unprepared(original).signature) == original


class _Unprepared(Scorer):
    start = None


@given(KINDS, st.data(), AWKWARD | st.sampled_from(["nan", "1e999", "9" * 400, "-1", "none"]))
def test_any_spec_gives_a_metric_or_a_settings_error(kind, data, value):
    key = data.draw(st.sampled_from([*settings_of(metric_class(kind)), "rev", "pinned", ""]))
    with suppress(tg.SettingsError):
        assert parse_metric(f"{kind}:{key}={value}").kind == kind


def test_a_spec_and_an_object_are_the_same_metric():
    spec = r"BERTScore: model = C:\models\new, IDF=yes, layer=3"
    assert parse_metric(spec) == tg.BERTScore(model=r"C:\models\new", idf=True, layer=3)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ('regex:pattern= "abc', "Cannot read"),
        ("llm:base_url=http://127.0.0.1/v1?key=SECRET,api_key=SECRET,model", "Cannot read 'model'"),
        ('llm:base_url="http://127.0.0.1/v1?key=SECRET', "Cannot read"),
        ("column:name=caf\udce9", "not valid Unicode"),
        ("terms:required_file=a\0", "null character"),
        ("judge:threshold=nan", "cannot take threshold"),
        ("facts:shortlist=0", "whole number from 1 up"),
    ],
)
def test_a_bad_spec_is_refused_without_repeating_a_secret(spec, words):
    with pytest.raises(tg.SettingsError, match=words) as refused:
        parse_metric(spec)
    assert "SECRET" not in str(refused.value)


@pytest.mark.parametrize("start", ["terms:required_file", "json:schema", "cider:idf_corpus"])
def test_a_file_may_be_in_the_home_folder(start, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "file.txt").write_text('{"title": "x"}')
    assert tg.score(*['{"title": "x"}'] * 2, f"{start}=~/file.txt").notes == [()]
    with pytest.raises(tg.TextgaugeError, match="~nobody-at-all"):
        tg.score("{}", "{}", f"{start}=~nobody-at-all/file.txt")


@pytest.mark.parametrize("path", [r"D:\temp\bert", r"models\new, tuned", r"\\nas\team\roberta", r"C:\Users\bert"])
def test_a_quoted_windows_path_keeps_its_backslashes(path):
    assert (
        parse_spec(f'bertscore:model="{path}"')[1]
        == parse_spec(format_spec("b", {"model": path}))[1]
        == {"model": path}
    )
