"""`textgauge metrics`."""

import json


def test_the_list_is_short_and_has_every_metric(command):
    lines, every = command("metrics").out.splitlines(), json.loads(command("metrics", "--format", "json").out)
    assert set(every) <= {line.split()[0] for line in lines if line.strip()}
    assert len(lines) < 4 * len(every)
    assert any(line.split()[:5] == ["perplexity", "from", "1", "lower", "is"] for line in lines)


def test_a_name_gives_that_metric_in_full(command):
    shown = command("metrics", "BERTScore.f1").out
    assert all(words in shown for words in ("bertscore.recall", "-1 to 1", "higher is better", "idf=<true|false>"))
    assert "perplexity" not in shown
    assert list(json.loads(command("metrics", "terms", "json", "--format", "json").out)) == ["terms", "json"]


def test_an_unknown_name_is_refused(command):
    refused = command("metrics", "term")
    assert (refused.status, "Did you mean 'terms'" in refused.err) == (2, True)
