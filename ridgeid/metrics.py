"""The paper's three measures of a student against a known teacher. The solver never sees them."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ridgeid.backend import Array
from ridgeid.canonical import with_activation, with_unit_relus
from ridgeid.gate import batch_rows
from ridgeid.network import Network
from ridgeid.options import Bound


@dataclass(frozen=True)
class Score:
    uniform_error: float
    """max |f − f̂| / m over Gaussian inputs, or uniform ones inside the bounds."""
    weight_error: float | None
    """max ‖w_k − ŵ_k‖ under the best matching and signs; None if the widths differ."""
    shift_error: float | None
    """‖τ − τ̂‖ / √m likewise."""


def score(
    teacher: Network, student: Network, points: int = 10_000, seed: int = 0, bounds: tuple[Bound, Bound] | None = None
) -> Score:
    rng, worst, size = np.random.default_rng(seed), 0.0, batch_rows(teacher.inputs)
    for start in range(0, points, size):
        shape = (min(size, points - start), teacher.inputs)
        inputs = rng.standard_normal(shape) if bounds is None else rng.uniform(*bounds, shape)
        worst = max(worst, float(np.abs(teacher(inputs) - student(inputs)).max()))
    uniform_error = worst / max(teacher.neurons, 1)
    if student.neurons != teacher.neurons or not teacher.neurons:
        return Score(uniform_error, None, None)
    gaps = neuron_gaps(teacher, student)
    return Score(
        uniform_error, float(np.linalg.norm(gaps[:, :-1], axis=1).max()), float(np.sqrt(np.mean(gaps[:, -1] ** 2)))
    )


def neuron_gaps(teacher: Network, student: Network) -> Array:
    """(m, D + 1): each teacher neuron's weights and bias less those of its match, in networks of equal width."""
    true_rows, rows = neuron_rows(teacher), neuron_rows(with_activation(student, teacher.activation))
    products = true_rows @ rows.T / np.outer(*(np.linalg.norm(part, axis=1) for part in (true_rows, rows)))
    order = optimize.linear_sum_assignment(np.abs(products), maximize=True)
    return true_rows - np.sign(products[order])[:, None] * rows[order[1]]


def neuron_rows(network: Network) -> Array:
    """(m, D + 1) weights and biases."""
    network = with_unit_relus(network)
    return np.column_stack([network.weights, network.biases])
