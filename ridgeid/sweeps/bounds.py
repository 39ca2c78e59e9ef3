"""The terms that the paper's Figure 2 compares, with its constants C set to 1, as it does."""

import math

import numpy as np

from ridgeid.backend import Array


def shift_bound(residuals: Array, accuracy: float) -> float:
    """Equation 21, from the (m, D) weight residuals and the accuracy ε of the numerical derivatives."""
    neurons, inputs = residuals.shape
    worst = float(np.linalg.norm(residuals, axis=1).max())
    return math.sqrt(neurons) * accuracy + math.pow(neurons**2 * math.log(neurons) / inputs, 3 / 4) * worst


def descent_bound(residuals: Array) -> float:
    """Δ_{W,1} of equations 12 and 13."""
    neurons, inputs = residuals.shape
    overlaps = np.abs(residuals @ residuals.T)
    np.fill_diagonal(overlaps, 0)
    size = np.linalg.norm(residuals) + math.sqrt(overlaps.sum() / inputs) + summed_residual(residuals)
    return float(math.sqrt(neurons) * math.log(neurons) ** (3 / 4) / inputs ** (1 / 4) * size)


def summed_residual(residuals: Array) -> float:
    return float(np.linalg.norm(residuals.sum(axis=0)))
