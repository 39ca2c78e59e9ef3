"""The data of the fit paper's section 4, with our own choices for what it leaves open."""

import math
from dataclasses import dataclass

import numpy as np

TRAINING_ROWS, TEST_ROWS = 500, 300
ACTIVE_NEURONS, INPUTS_EACH = 3, 2
NOISE = 0.03  # the paper's ratios for random linear networks imply a best risk near 1e-3
PENALTY_CONSTANT = 0.01


@dataclass(frozen=True)
class Data:
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray


def outputs(first: np.ndarray, second: np.ndarray, activation: str, x: np.ndarray) -> np.ndarray:
    hidden = x @ first.T
    return (np.maximum(hidden, 0) if activation == "relu" else hidden) @ second


def draw(activation: str, inputs: int, seed: int, rows: int = TRAINING_ROWS) -> Data:
    """A sparse target that meets Assumptions 1 and 2: orthogonal active rows, and both l1 norms at sqrt(log n)."""
    rng, first = np.random.default_rng(seed), np.zeros((ACTIVE_NEURONS, inputs))
    used = rng.permutation(inputs)[: ACTIVE_NEURONS * INPUTS_EACH].reshape(ACTIVE_NEURONS, INPUTS_EACH)
    np.put_along_axis(first, used, rng.choice([-1, 1], used.shape) * rng.uniform(0.5, 1, used.shape), axis=1)
    second = rng.choice([-1, 1], ACTIVE_NEURONS) * rng.uniform(0.5, 1, ACTIVE_NEURONS)
    first, second = (layer * math.sqrt(math.log(rows)) / np.abs(layer).sum() for layer in (first, second))
    x = rng.standard_normal((rows + TEST_ROWS, inputs))
    y = outputs(first, second, activation, x) + NOISE * rng.standard_normal(len(x))
    return Data(x[:rows], y[:rows], x[rows:], y[rows:])


def penalty(inputs: int, neurons: int, power: float = 0.5) -> float:
    """Of the order of log(np) / n^power."""
    return PENALTY_CONSTANT * math.log(TRAINING_ROWS * neurons * (inputs + 1)) / TRAINING_ROWS**power
