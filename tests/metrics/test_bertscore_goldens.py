"""The reference implementation's own numbers."""

import json

import numpy as np
import pytest
import torch
from support import DATA, GOLDENS, PARTS, SHORT_PAIRS, scored, table

from textgauge.models.encoder.bert import Bert

ARCHITECTURES = json.loads((DATA / "bertscore-architectures.json").read_text(encoding="utf-8"))["cases"]


def name(case):
    return f"{case['model']}-{case['layer']}"


@pytest.fixture
def encoded_once(monkeypatch):
    """One model's cases differ only in what follows the encoder, so they need not all pay for it."""
    states, original = {}, Bert.__call__

    def remembering(self, texts, every_layer=False):
        if new := [ids for ids in texts if ids.tobytes() not in states]:
            found = original(self, new, every_layer).split([len(ids) for ids in new])
            states.update(zip((ids.tobytes() for ids in new), found, strict=True))
        return torch.cat([states[ids.tobytes()] for ids in texts])

    monkeypatch.setattr(Bert, "__call__", remembering)


@pytest.mark.parametrize("golden", {case["model"]: case for case in GOLDENS["cases"]}.values(), ids=name)
def test_our_encoder_gives_the_reference_values(golden, encoded_once):
    for case in (case for case in GOLDENS["cases"] if case["model"] == golden["model"]):
        texts = ([row[key] for row in GOLDENS[case["rows"]]] for key in ("candidate", "references"))
        settings = {key: case[key] for key in ("model", "idf", "rescale")}
        np.testing.assert_allclose(
            table(scored(*texts, **settings, long="truncate")),
            [case[part] for part in PARTS],
            rtol=0,
            atol=1e-4 if case["rescale"] else 1e-5,
            err_msg=f"{settings} on {case['rows']}",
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
