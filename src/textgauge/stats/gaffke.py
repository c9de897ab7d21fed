"""Gaffke's test of a mean, for independent values with a known ceiling and any distribution.

Each value gets a random exponential weight, and so does one more value at the ceiling, which stands for what the
sample missed. The p-value is the chance that the weighted sum is positive. For values of two kinds this is the exact
binomial test. Vlassis and Thomas (arXiv:2607.08415) prove that it holds at every sample size.
"""

import numpy as np
from scipy.optimize import brentq

from textgauge.core.metric import Floats

_STEP = 0.025
_NODES = np.arange(_STEP / 2, 10, _STEP)
_EDGE = 1e-12


def p_below_zero(values: Floats, ceiling: float) -> float:
    """The p-value against a true mean of 0 or more. `ceiling` is positive, and no value could have been above it."""
    if not (values < 0).any():
        return 1.0
    terms, counts = np.unique(np.append(values / ceiling, 1), return_counts=True)
    # The chance is an integral of the sum's moment generating function over z, along a vertical line. Through the
    # saddle point the integrand is one smooth peak.
    saddle = brentq(lambda z: counts @ (terms / (1 - terms * z)) - 1 / z, _EDGE, 1 - _EDGE)
    width = (counts @ (terms / (1 - terms * saddle)) ** 2 + saddle**-2) ** -0.5
    z = saddle + 1j * width * np.sinh(_NODES)
    heights = (np.exp(-(np.log(1 - z[:, None] * terms) * counts).sum(axis=1)) / z).real
    return float(np.clip(heights @ np.cosh(_NODES) * width * _STEP / np.pi, 0, 1))
