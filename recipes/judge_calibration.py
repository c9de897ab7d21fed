"""Make a judge as sure of itself as it should be on kinds of answer that it has never seen.

A second judge, trained without some sets, scores those sets. The factor that calibrates it there is applied to the
first, in place. No verdict changes at the threshold of 0.5.
"""

import argparse
import gzip
import json
import random
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logit

import textgauge as tg
from textgauge.jobs.train.learner import rescaled
from textgauge.metrics.judge.layout import TASK
from textgauge.models.loading.tuned import open_model, save_tuned

LEFT_OUT, _ROWS_OF_EACH = ("evouna_nq", "physics_solutions", "gaokao_zh"), 1000


def fitted_factor(data: Path, without: str) -> float:
    rows = []
    for name in LEFT_OUT:
        with gzip.open(data / name / "train.jsonl.gz", "rt", encoding="utf-8") as file:
            rows += random.Random(0).sample([json.loads(line) for line in file], _ROWS_OF_EACH)
    candidates, references, questions, labels = (
        [row[key] for row in rows] for key in ("candidate", "references", "question", "human")
    )
    logits = logit(tg.score(candidates, references, tg.Judge(model=without), questions=questions)["judge"])
    by_model = np.isfinite(logits)
    logits, labels = logits[by_model], np.array(labels)[by_model]
    return minimize_scalar(lambda k: np.mean(np.logaddexp(0, k * logits) - labels * k * logits), bounds=(0.1, 2)).x


def rescale(folder: Path, factor: float) -> None:
    model = open_model(str(folder), TASK)
    record = {key: value for key, value in model.manifest.items() if key != "checksum"}
    record["calibration"] = round(factor, 2)
    save_tuned(folder, TASK, model.base, rescaled(model.tensors, factor, 0), model.head.activation, record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds each set's train.jsonl.gz")
    parser.add_argument("without", help=f"a judge trained without {', '.join(LEFT_OUT)}")
    parser.add_argument("model", type=Path, help="the judge to calibrate")
    given = parser.parse_args()
    rescale(given.model, fitted_factor(given.data, given.without))


if __name__ == "__main__":
    main()
