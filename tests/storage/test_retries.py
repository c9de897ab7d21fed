"""Resuming a run asks an LLM again about the rows that got no verdict, and about no others."""

import pyarrow.parquet as pq
from fake_llm import FakeLLM, error, verdict

import textgauge as tg


def test_failed_calls_are_made_again_and_stored(tmp_path):
    candidates = [f"{i} {'word ' * 200}" for i in range(30)]

    def score(**settings):
        metrics = [llm.spec(retries=0, concurrency=1, **settings), "exact"]
        return tg.score(candidates, ["word"] * 30, metrics, out=tmp_path)

    with FakeLLM() as llm:
        llm.play(lambda request: error(400) if request.texts["candidate"].startswith("7") else verdict("pass"))
        assert score(max_calls=25).summary["scores"]["llm"]["unscored"] == 6
        llm.play(verdict("fail"))
        resumed = score()
        assert resumed.summary["usage"]["llm"]["calls"] == 6
        assert score().summary.get("usage", {}).get("llm", {}).get("calls", 0) == 0
    expected = [float(i != 7 and i < 25) for i in range(30)]
    assert len(list(tmp_path.glob("rows/*"))) > 2
    assert resumed["llm"].tolist() == pq.read_table(tmp_path / "rows")["llm"].to_pylist() == expected
    stored = tg.load_run(tmp_path)
    assert (list(stored.records()), stored.summary["warnings"]) == (list(resumed.records()), [])
