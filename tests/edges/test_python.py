"""`import textgauge as tg`."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import Length, scored

import textgauge as tg
from textgauge.models.encoder.bert import Bert


def test_the_public_names_import_neither_torch_nor_transformers():
    program = (
        "import sys; from textgauge import *; BERTScore(); print(sorted({'torch', 'transformers'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_a_result_converts_to_pandas_in_input_order():
    frame = pd.DataFrame({"text": ["aa", None, "c"], "gold": ["b", "b", np.nan]}, index=[9, 3, 5])
    result = tg.score(frame.text, frame.gold, Length(), ids=frame.index)
    notes = [[], ["empty candidate"], ["length: unscored: no reference"]]
    expected = pd.DataFrame({"id": ["9", "3", "5"], "length": [2, 0, np.nan], "notes": notes})
    pd.testing.assert_frame_equal(result.to_pandas(), expected)
    assert ["length", "1.0000"] in [line.split()[:2] for line in repr(result).splitlines()]
    with pytest.raises(KeyError, match="Did you mean 'length'"):
        result["lenght"]


def test_models_stay_loaded_until_they_are_unloaded(monkeypatch):
    scored("a", "b")
    loads, original = [], Bert.__init__
    monkeypatch.setattr(Bert, "__init__", lambda *arguments: loads.append(original(*arguments)))
    scored("c", "d", idf=True)
    assert len(loads) == 0
    tg.unload_models()
    scored("c", "d")
    assert len(loads) == 1


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"pip install 'textgauge\[pandas\]'"):
        tg.score("a", "b", Length()).to_pandas()


def test_tags_are_stored_as_text(tmp_path):
    tg.score("a", "a", "exact", out=tmp_path, tags={"step": 500, "model": tmp_path})
    assert json.loads((tmp_path / "manifest.json").read_text())["tags"] == {"step": "500", "model": str(tmp_path)}


def test_a_reranking_can_be_sent_to_another_process():
    best = tg.rerank([["open", "shut"]], ["shut"], "exact")
    copied = pickle.loads(pickle.dumps(best))
    assert (copied.texts, list(copied.records())) == (["shut"], list(best.records()))


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ("rouge.l", "Name the metric 'rouge'"),
        ("rouge,chrf", "Give each metric on its own"),
        ("rougeL", "Did you mean 'rouge'"),
        (["rouge", "chrf:name=rouge.1"], "Two metrics are called rouge.1"),
    ],
)
def test_a_score_in_place_of_a_metric_is_explained(metrics, message):
    with pytest.raises(tg.SettingsError, match=message):
        tg.score("a", "b", metrics)
