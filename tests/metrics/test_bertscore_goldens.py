"""The reference implementation's own numbers."""

import json

import numpy as np
import pytest
from support import DATA, GOLDENS, PARTS, SHORT_PAIRS, scored, table

ARCHITECTURES = json.loads((DATA / "bertscore-architectures.json").read_text(encoding="utf-8"))["cases"]


def name(case):
    return "-".join(str(case[key]) for key in ("model", "layer", "idf", "rescale", "rows") if key in case)


@pytest.mark.parametrize("golden", GOLDENS["cases"], ids=name)
def test_our_encoder_gives_the_reference_values(golden):
    rows = GOLDENS[golden["rows"]]
    candidates, references = ([row[key] for row in rows] for key in ("candidate", "references"))
    result = scored(
        candidates, references, golden["model"], idf=golden["idf"], rescale=golden["rescale"], long="truncate"
    )
    np.testing.assert_allclose(
        table(result), [golden[p] for p in PARTS], rtol=0, atol=1e-4 if golden["rescale"] else 1e-5
    )


@pytest.mark.parametrize("golden", ARCHITECTURES, ids=name)
def test_other_models_give_the_reference_values(golden):
    result = scored(*zip(*SHORT_PAIRS, strict=True), golden["model"], layer=golden["layer"])
    expected = np.array([golden[part] for part in PARTS])
    # bert_score takes any text of two tokens for an empty one, which for T5 is every one-word answer.
    mistaken = expected[0] == 0
    assert mistaken.sum() == (2 if golden["model"] == "t5-small" else 0)
    assert (table(result)[:, mistaken] > 0.3).all()
    np.testing.assert_allclose(table(result)[:, ~mistaken], expected[:, ~mistaken], rtol=0, atol=1e-5)


def test_similar_is_not_correct():
    negation, paraphrase = scored(["It is not safe.", "There is no danger."], ["It is safe."] * 2, None)["bertscore.f1"]
    assert negation > paraphrase
