"""Logistic regression on a few inputs."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from textgauge.core.metric import Floats


def fit_logistic(inputs: Floats, labels: Floats, prior: Floats | None = None, strength: float = 1.0) -> Floats:
    """Each input's weight, then the intercept. A penalty draws them towards `prior`, or else towards 0."""
    design = np.column_stack([inputs, np.ones(len(labels))])
    centre = np.zeros(design.shape[1]) if prior is None else prior

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits, away = design @ weights, weights - centre
        value = (np.logaddexp(0, logits) - labels * logits).sum() + strength * away @ away / 2
        return value, design.T @ (expit(logits) - labels) + strength * away

    return np.asarray(minimize(loss, centre, jac=True, method="L-BFGS-B").x)
