"""Bringing one point to rest in double precision, and measuring how far a point is from rest.

Written as β = u - v with u, v ≥ 0, the l1 norm is linear, so L-BFGS-B applies and its bounds give exact zeros.
A ReLU network's minimum lies on kinks, where line searches stall, so the kink is rounded, less and less.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.fitting.neurons import cheapest, narrowed, widened
from ridgeid.fitting.objective import Objective, shrink
from ridgeid.fitting.problem import Problem
from ridgeid.pool import Worker

ROUNDINGS = (1e-2, 1e-3, 1e-4, 1e-5, 0.0)
KINK_WIDTH = 1e-4  # a row is on a neuron's kink within this share of its pre-activations' scale
MOST_KINK_ROWS = 300
PASS_STEPS = 250
RESTING = 1e-13  # a pass ends when a step lowers the objective by less than this share
MEMORY = 20


@dataclass(frozen=True)
class Rest:
    """A point with its objective, in the solver's units."""

    point: Array
    value: float
    risk: float


def polish(worker: Worker, shared: tuple[Problem, float], start: Array) -> Rest:
    """A point near ``start`` that is no worse, and stationary if the steps suffice."""
    xp, (problem, penalty) = worker.xp, shared
    host = problem.objective(penalty)
    objective, best = host.on(xp, float), measure(worker, shared, start)
    point = start
    roundings = ROUNDINGS if host.activation == "relu" else (0.0,) * len(ROUNDINGS)
    for rounding in roundings:
        (points,) = narrowed(NUMPY, host, cheapest(NUMPY, host, point[None]))
        scale = np.abs(host.neurons(points)[0, :, :-1]).max()
        point = _pass(
            xp, replace(objective, rounding=rounding * scale), points[0], min(PASS_STEPS, problem.options.steps)
        )
        whole = widened(NUMPY, narrowed(NUMPY, host, cheapest(NUMPY, host, point[None]))[0], len(start))[0]
        best = min(_measure(xp, objective, whole), best, key=lambda rest: rest.value)
    return best


def measure(worker: Worker, shared: tuple[Problem, float], point: Array) -> Rest:
    problem, penalty = shared
    return _measure(worker.xp, problem.objective(penalty).on(worker.xp, float), point)


def _measure(xp: Backend, objective: Objective, point: Array) -> Rest:
    points = xp.asarray(point[None])
    risk = float(objective.evaluate(xp, points)[0][0])
    return Rest(point, risk + float(xp.abs(points[0]) @ objective.pulls(xp, points)), risk)


def _pass(xp: Backend, objective: Objective, start: Array, steps: int) -> Array:
    points = xp.asarray(start[None])
    size, level = len(start), float(objective.values(xp, points)[0])
    if not level or not start[:-1].any():
        return np.append(start[:-1], float(objective.y.mean()) if level and objective.biases else start[-1])
    scales = np.sqrt(xp.to_host(objective.inverse_curvatures(xp, points))[0] * level)
    pulls = np.tile(xp.to_host(objective.pulls(xp, points)) * scales, 2)

    def value_and_gradient(halves: Array) -> tuple[float, Array]:
        risks, gradients = objective.evaluate(xp, xp.asarray(((halves[:size] - halves[size:]) * scales)[None]))
        gradient = xp.to_host(gradients)[0] * scales
        return (float(risks[0]) + pulls @ halves) / level, (np.append(gradient, -gradient) + pulls) / level

    halves = optimize.fmin_l_bfgs_b(
        value_and_gradient,
        np.maximum(np.append(start / scales, -start / scales), 0),
        bounds=[(0, None)] * (2 * size),
        m=MEMORY,
        factr=RESTING / np.finfo(float).eps,
        pgtol=0,
        maxfun=steps,
    )[0]
    return (halves[:size] - halves[size:]) * scales


def stationarity(worker: Worker, shared: tuple[Problem, float], point: Array) -> float:
    """The largest entry of the objective's shortest subgradient in Θ and γ: zero at a stationary point."""
    problem, penalty = shared
    objective, points = problem.objective(penalty), point[None]
    gradients = worker.xp.to_host(objective.on(worker.xp, float).evaluate(worker.xp, worker.xp.asarray(points))[1])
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
