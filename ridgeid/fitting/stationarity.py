"""How far a point is from stationary, by the paper's equation 3."""

import numpy as np
from scipy import optimize

from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.fitting.objective import Objective, shrink
from ridgeid.fitting.problem import Problem

KINK_WIDTH = 1e-4  # a row is on a neuron's kink within this share of its pre-activations' scale
MOST_KINK_ROWS = 300


def stationarity(xp: Backend, problem: Problem, penalty: float, point: Array) -> float:
    """The largest entry of the objective's shortest subgradient in Θ and γ: zero at a stationary point."""
    objective, points = problem.objective(penalty), point[None]
    gradients = xp.to_host(objective.on(xp, float).evaluate(xp, xp.asarray(points))[1])
    neurons, gradients = objective.neurons(points)[0], objective.neurons(gradients)[0]
    gradients = gradients + objective.prices * np.sign(neurons)
    if objective.activation == "relu":
        _use_kinks(objective, neurons, point[-1], gradients)
    least: Array = np.where(neurons == 0, shrink(NUMPY, gradients, objective.prices), gradients)
    priced = problem.units > 0
    return float(np.abs(least[:, priced] / problem.units[priced]).max() * problem.risk_unit)


def _use_kinks(objective: Objective, neurons: Array, offset: float, gradients: Array) -> None:
    """On a kink ReLU's slope is anything from 0 to 1. Choose the slopes that shorten the gradients most, in place."""
    for neuron, gradient in zip(neurons, gradients, strict=True):
        if not (neuron[-1] and neuron[:-1].any()):
            continue
        z, used = objective.x @ neuron[:-1], neuron[:-1] != 0
        rows = np.flatnonzero(np.abs(z) <= KINK_WIDTH * np.sqrt(np.mean(z * z)))
        rows = rows[np.argsort(np.abs(z[rows]))[:MOST_KINK_ROWS]]
        if len(rows):
            x, slopes = objective.x[rows], (z[rows] > 0).astype(float)
            residuals = np.maximum(x @ neurons[:, :-1].T, 0) @ neurons[:, -1] + offset - objective.y[rows]
            effects, excess = x.T * (2 * neuron[-1] * residuals / len(z)), gradient[:-1]
            unit = np.abs(effects).max() or 1.0
            # An unused weight takes up any part of the gradient that is within its price.
            slack = np.diag(objective.prices[:-1])[:, ~used] if len(used) <= MOST_KINK_ROWS else effects[:, :0]
            counted = used | bool(slack.size)
            free = np.ones(slack.shape[1])
            bounds = np.append(-slopes, -free), np.append(1 - slopes, free)
            matrix = np.hstack([effects, slack])[counted] / unit
            changes = optimize.lsq_linear(matrix, -excess[counted] / unit, bounds, method="bvls").x
            excess += effects @ changes[: len(rows)]
