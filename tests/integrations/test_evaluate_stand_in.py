"""`textgauge.compat.evaluate`, against the values of bert_score and BLEURT and the behaviour of evaluate itself."""

import inspect
import json

import evaluate as real
import numpy as np
import pytest
from datasets import Features, Value
from support import DATA, GOLDENS, PARTS, TINY

import textgauge as tg
from textgauge.compat import bert_score, evaluate

SMALL = {"model_type": TINY, "num_layers": 2}


class Peer(real.Metric):
    """evaluate's own gathering of rows, around the same scorer."""

    def _info(self):
        texts = Features({"predictions": Value("string"), "references": Value("string")})
        return real.MetricInfo(description="", citation="", inputs_description="", features=texts)

    def _compute(self, predictions, references, **settings):
        scores, hashcode = bert_score.score(predictions, references, return_hash=True, **settings)
        return {part: values.tolist() for part, values in zip(PARTS, scores, strict=True)} | {"hashcode": hashcode}


@pytest.mark.parametrize("idf", [False, True])
def test_it_gives_the_values_of_bert_score(idf):
    wanted = {"model": "distilbert-base-uncased", "idf": idf, "rescale": False}
    case = next(case for case in GOLDENS["cases"] if wanted.items() <= case.items())
    predictions, references = ([row[key] for row in GOLDENS[case["rows"]]] for key in ("candidate", "references"))
    found = evaluate.load("bertscore").compute(
        predictions=predictions, references=references, model_type=case["model"], idf=idf
    )
    assert list(found) == [*PARTS, "hashcode"]
    np.testing.assert_allclose([found[part] for part in PARTS], [case[part] for part in PARTS], rtol=0, atol=1e-5)
    assert found["hashcode"].startswith(f"distilbert-base-uncased_L5_{'idf' if idf else 'no-idf'}_version=0.3.12")
    assert json.loads(json.dumps(found)) == found


def test_rows_are_gathered_and_forgotten_as_evaluate_does_it(tmp_path):
    def use(module):
        module.add(prediction="the cat sat", reference="a cat sat down")
        module.add_batch(predictions=np.array(["it rains", "go home"]), references=("rain falls", "go away"))
        module.add(predictions="tea is hot", references="vans need fuel")
        first = module.compute(predictions=["yes"], references=["no"], idf=True, **SMALL)
        module.add(prediction="again", reference="once more")
        return first, module.compute(**SMALL)

    ours = use(evaluate.load("bertscore", keep_in_memory=True))
    assert ours == use(Peer(cache_dir=str(tmp_path)))
    assert [len(result["f1"]) for result in ours] == [5, 1]


def test_load_takes_the_arguments_of_evaluates():
    def named(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert named(evaluate.load) == named(real.load)
    with pytest.warns(tg.TextgaugeWarning, match="load ignores lang, as"):
        evaluate.load("bertscore", lang="de", seed=1)


def test_an_error_loses_no_row_and_doubles_none():
    module = evaluate.load("bertscore")
    module.add(prediction="a cat", reference=["a dog", "a cat"])
    with pytest.raises(tg.InputError, match="2 predictions but 1 references"):
        module.add_batch(predictions=["a", "b"], references=["a"])
    with pytest.raises(tg.InputError, match="needs both"):
        module.compute(predictions=["a"])
    with pytest.raises(tg.SettingsError, match="lang"):
        module.compute(predictions=["b"], references=["b"])
    assert module.compute(**SMALL)["f1"] == pytest.approx([1])
    with pytest.raises(tg.InputError, match="nothing to score"):
        module.compute(**SMALL)


def test_bleurt_gives_googles_scores(monkeypatch):
    folder = DATA / "bleurt/bleurt-tiny"
    rows = [json.loads(line) for line in (folder / "expected.jsonl").read_bytes().splitlines()]
    found = evaluate.load("bleurt", str(folder)).compute(
        predictions=[row["candidate"] for row in rows], references=[row["reference"] for row in rows]
    )
    assert found == {"scores": pytest.approx([row["score"] for row in rows], abs=5e-5)}
    monkeypatch.setattr(evaluate, "BleurtScorer", loaded := [].append)
    evaluate.load("bleurt", module_type="metric")
    assert loaded.__self__ == ["bleurt-base-128"]


@pytest.mark.parametrize(
    ("arguments", "words"), [(("rouge",), "tg.score"), (("bertscore", None, None, 1, 2), "Gather")]
)
def test_what_it_cannot_stand_in_for_is_refused(arguments, words):
    with pytest.raises(tg.SettingsError, match=words):
        evaluate.load(*arguments)
