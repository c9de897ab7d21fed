"""From a trained model's outputs to probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from textgauge.core.metric import Floats
from textgauge.metrics.facts.layout import Label, Output, Window
from textgauge.models.claim_reader import Logits

_STRENGTH_OF_PRIOR = 5.0


class Calibration(NamedTuple):
    """The log-odds that a claim is unsupported, as a linear function of the model's own."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> "Calibration":
        return cls(*(float(manifest["calibration"][name]) for name in cls._fields))

    def log_support(self, doubts: Floats) -> Floats:
        """The log of the probability that each claim is supported. A text's is their sum."""
        return np.asarray(-np.logaddexp(0, self.slope * doubts + self.intercept))


def doubts(window: Window, logits: Logits) -> Floats:
    """Each claim's log-odds of being unsupported: the mean of those for the whole claim and for its worst word."""
    label = logits.claims.T
    wrong = np.logaddexp(label[Label.CONTRADICTED], label[Label.UNSUPPORTED])
    fine = np.logaddexp(label[Label.SUPPORTED], label[Label.NO_CLAIM])
    worst = np.array([logits.tokens[words, Output.UNSUPPORTED].max() for words in window.words])
    return np.asarray((wrong - fine + worst) / 2)


def claims_something(logits: Logits) -> list[bool]:
    others = np.logaddexp.reduce(logits.claims[:, : Label.NO_CLAIM], axis=1)
    return [bool(found) for found in others > logits.claims[:, Label.NO_CLAIM]]


def log_loss(calibration: Calibration, rows: Sequence[Floats], faithful: Floats) -> float:
    """Of whole rows, given each one's `doubts`. Faithful rows and the others count as much in all."""
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    right = np.bincount(owners, calibration.log_support(np.concatenate(rows)), len(rows))
    losses = -np.where(faithful, right, np.log(1e-6 - np.expm1(right)))
    return float(np.mean([losses[faithful == side].mean() for side in np.unique(faithful)]))


def fit_calibration(rows: Sequence[Floats], faithful: Floats, prior: Calibration) -> Calibration:
    """With both kinds of row weighted alike, 0.5 is the threshold that gives the best balanced accuracy."""

    def loss(values: Floats) -> float:
        penalty = _STRENGTH_OF_PRIOR * np.sum((values - prior) ** 2) / len(rows)
        return log_loss(Calibration(*values), rows, faithful) + float(penalty)

    fitted = minimize(loss, np.array(prior), method="L-BFGS-B", bounds=[(0, None), (None, None)]).x
    return Calibration(*(round(float(value), 4) for value in fitted))
