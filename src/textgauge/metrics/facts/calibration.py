"""From a trained model's outputs to probabilities."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from textgauge.core.metric import Floats
from textgauge.metrics.facts.layout import Label, Output, Window
from textgauge.models.claim_reader import Logits

_STRENGTH_OF_PRIOR = 5.0


class ClaimCalibration(NamedTuple):
    """The log-odds that a claim is unsupported, as a linear function of its `claim_features`."""

    slope: float = 1.0
    unseen: float = 0.0
    """The weight of the chance that the evidence was in a part of the source that the model was not shown."""
    intercept: float = 0.0

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> "ClaimCalibration":
        return cls(*(float(manifest["calibration"][name]) for name in cls._fields))

    def log_support(self, features: Floats) -> Floats:
        """The log of the probability that each claim is supported. A text's is their sum."""
        doubt, unseen = features.T
        return np.asarray(-np.logaddexp(0, self.slope * doubt + self.unseen * unseen + self.intercept))


NO_CLAIMS = np.zeros((0, 2))
"""The features of a text that claims nothing."""


def claim_features(window: Window, logits: Logits) -> Floats:
    """For each claim of a window, the model's doubt and how much unseen text could excuse it [claim, 2].

    The doubt is the mean of two log-odds of being unsupported: the whole claim's, and its worst word's. Unseen text
    can excuse a claim that is not mentioned, but not one that is contradicted.
    """
    label = logits.claims.T
    wrong = np.logaddexp(label[Label.CONTRADICTED], label[Label.UNSUPPORTED])
    fine = np.logaddexp(label[Label.SUPPORTED], label[Label.NO_CLAIM])
    worst = np.array([logits.tokens[words, Output.UNSUPPORTED].max() for words in window.words])
    not_mentioned = np.exp(label[Label.UNSUPPORTED] - wrong)
    return np.column_stack([(wrong - fine + worst) / 2, window.share_unseen * not_mentioned])


def claims_something(logits: Logits) -> list[bool]:
    """For each sentence of a window, whether it is more likely a claim than small talk."""
    others = np.logaddexp.reduce(logits.claims[:, : Label.NO_CLAIM], axis=1)
    return [bool(found) for found in others > logits.claims[:, Label.NO_CLAIM]]


def log_loss(calibration: ClaimCalibration, rows: Sequence[Floats], faithful: Floats) -> float:
    """The log loss of whole rows, given each one's features. Faithful rows and the others count as much in all."""
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    right = np.bincount(owners, calibration.log_support(np.concatenate(rows)), len(rows))
    losses = -np.where(faithful, right, np.log(1e-6 - np.expm1(right)))
    return float(np.mean([losses[faithful == side].mean() for side in np.unique(faithful)]))


def fit_calibration(rows: Sequence[Floats], faithful: Floats, prior: ClaimCalibration) -> ClaimCalibration:
    """With both kinds of row weighted alike, 0.5 is the threshold that gives the best balanced accuracy."""
    from scipy.optimize import minimize

    def loss(values: Floats) -> float:
        penalty = _STRENGTH_OF_PRIOR * np.sum((values - prior) ** 2) / len(rows)
        return log_loss(ClaimCalibration(*values), rows, faithful) + float(penalty)

    # More doubt never raises the probability of support, and unseen text never lowers it.
    fitted = minimize(loss, np.array(prior), method="L-BFGS-B", bounds=[(0, None), (None, 0), (None, None)]).x
    return ClaimCalibration(*(round(float(value), 4) for value in fitted))
