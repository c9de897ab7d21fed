"""The text form of a metric."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

import textgauge as tg
from textgauge.core.spec import format_spec, parse_spec
from textgauge.metrics.registry import parse_metric

AWKWARD = st.text(st.sampled_from(list(',=:"\\ \nab1é')), max_size=12)


@given(st.dictionaries(st.sampled_from(["a", "b_c", "model"]), AWKWARD))
def test_any_value_survives_the_round_trip(settings):
    assert parse_spec(format_spec("name", settings)) == ("name", settings)


@given(st.sampled_from(["model", "layer", "idf", "long", "name", "rev", "pinned"]), AWKWARD)
def test_any_spec_gives_a_metric_or_a_settings_error(key, value):
    with suppress(tg.SettingsError):
        assert isinstance(parse_metric(f"bertscore:{key}={value}"), tg.BERTScore)


def test_a_spec_and_an_object_are_the_same_metric():
    spec = r"BERTScore: model = C:\models\new, IDF=yes, layer=3"
    assert parse_metric(spec) == tg.BERTScore(model=r"C:\models\new", idf=True, layer=3)
