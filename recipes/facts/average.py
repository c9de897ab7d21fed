"""Average trained fact checkers' weights, which keeps what each learnt (Wortsman et al., 2022), and calibrate them."""

import argparse
import json
from contextlib import closing
from pathlib import Path

import numpy as np

from textgauge.core.runtime import Runtime
from textgauge.metrics.facts.calibration import NO_CLAIMS, ClaimCalibration, claim_features, fit_calibration, log_loss
from textgauge.metrics.facts.layout import Pair, lay_out
from textgauge.metrics.facts.tokens import Vocabulary
from textgauge.metrics.facts.trained import TASK
from textgauge.models.claim_reader import ClaimReader, Heads
from textgauge.models.loading.tuned import Tuned, open_model, save_tuned


def features_of(model: Tuned, pairs: list[Pair]) -> list[np.ndarray]:
    windows = {pair: found for pair, (_, found) in zip(pairs, lay_out(Vocabulary(model.tokenizer), pairs), strict=True)}
    with closing(ClaimReader(model, Heads.of(model.tensors, model.head), Runtime(precision="fast"))) as reader:
        logits = iter(reader.start([window.input for some in windows.values() for window in some])())
    found = {pair: [claim_features(window, next(logits)) for window in some] for pair, some in windows.items()}
    return [np.concatenate([NO_CLAIMS, *found[pair]]) for pair in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="folders, each trained on from the one before")
    parser.add_argument("--validation", type=Path, required=True, help="the rows to calibrate on")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    models = [open_model(name, TASK) for name in given.models]
    first = models[0]
    tensors = {name: sum(model.tensors[name] for model in models) / len(models) for name in first.tensors}

    def save(calibration: ClaimCalibration, **record: object) -> None:
        record |= {"averaged": [model.manifest["checksum"] for model in models], "calibration": calibration._asdict()}
        save_tuned(given.out, TASK, first.base, tensors, first.head.activation, record)

    given.out.mkdir(parents=True, exist_ok=True)
    save(ClaimCalibration())
    rows = list(map(json.loads, given.validation.read_text(encoding="utf-8").splitlines()))
    pairs = [Pair(row["candidate"], row["source"], row["question"] or "") for row in rows]
    features, faithful = features_of(open_model(str(given.out), TASK), pairs), np.array([row["human"] for row in rows])
    calibration = fit_calibration(features, faithful, ClaimCalibration())
    save(calibration, error=round(log_loss(calibration, features, faithful), 4))


if __name__ == "__main__":
    main()
