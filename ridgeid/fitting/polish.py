"""Bringing the best restart to rest in double precision.

Written as β = u - v with u, v ≥ 0, the l1 norm is linear, so L-BFGS-B applies and its bounds give exact zeros.
A ReLU network's minimum lies on kinks, where line searches stall, so the kink is rounded, less and less.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ridgeid.backend import Array, Backend
from ridgeid.fitting.neurons import active, cheapest, narrowed, widened
from ridgeid.fitting.objective import Objective, join
from ridgeid.fitting.problem import Problem
from ridgeid.fitting.proximal import SETTLED, descend

ROUNDINGS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)  # of the largest weight
PASS_WORK = 1e10  # multiplications; with many rows few steps are needed, since single kinks hardly matter
LEAST_PASS_STEPS, MOST_PASS_STEPS = 30, 500
RESTING = 1e-13  # a pass ends when a step lowers the objective by less than this share
MEMORY = 20
DUST = 1e-12  # of the largest parameter; a step that ends on a bound can miss it by rounding
MOST_REPEATS = 3
WORTH_REPEATING = 1e-6  # of the objective
PRUNING_CANDIDATES = 4


@dataclass(frozen=True)
class Rest:
    """A point with its objective, in the solver's units."""

    point: Array
    value: float
    risk: float


def finish(xp: Backend, problem: Problem, penalty: float, point: Array) -> tuple[Rest, float]:
    """The point to return, and for τ what the last descent gained. What SGD or Adam reached stays as it is."""
    objective, steps = problem.objective(penalty).on(xp, float), problem.options.steps
    rest = _measure(xp, objective, point)
    if problem.options.solver != "proximal":
        return rest, rest.value - _polish(xp, objective, rest, steps).value
    rest = _pruned(xp, objective, rest, steps)
    rest = _polish(xp, objective, rest, steps)
    zero = np.zeros_like(point)
    zero[-1] = problem.y.mean() if objective.biases else 0
    rest = min(_measure(xp, objective, zero), rest, key=lambda each: each.value)
    for _ in range(MOST_REPEATS):
        before, rest = rest.value, _polish(xp, objective, rest, steps)
        if before - rest.value <= WORTH_REPEATING * rest.value:
            break
    return rest, before - rest.value


def _measure(xp: Backend, objective: Objective, point: Array) -> Rest:
    points = xp.asarray(point[None])
    risk = float(objective.evaluate(xp, points)[0][0])
    return Rest(point, risk + float(xp.abs(points[0]) @ objective.pulls(xp, points)), risk)


def _pruned(xp: Backend, objective: Objective, rest: Rest, steps: int) -> Rest:
    """Drop one of the weakest neurons and descend again, for as long as that pays."""
    single = objective.on(xp, np.float32)
    while True:
        points = xp.asarray(rest.point[None], dtype=np.float32)
        alive, neurons = xp.flatnonzero(active(single, points)[0]), single.neurons(points)
        if len(alive) < 2 or not single.prices.any():
            return rest
        weakest = alive[xp.argsort(xp.abs(neurons[0, alive]) @ single.prices)[:PRUNING_CANDIDATES]]
        kept = xp.arange(neurons.shape[1]) != weakest[:, None]
        starts = join(xp, neurons * kept[:, :, None], xp.tile(points[:, -1:], (len(weakest), 1)))
        ends = descend(xp, single, starts, steps, fresh=False)[0]
        best = _measure(xp, objective, xp.to_host(ends[int(single.values(xp, ends).argmin())]).astype(float))
        if not best.value < (1 - SETTLED) * rest.value:
            return rest
        rest = best


def _polish(xp: Backend, objective: Objective, best: Rest, steps: int) -> Rest:
    """A point nearby that is no worse, and stationary if the steps suffice."""
    points = narrowed(xp, objective, cheapest(xp, objective, xp.asarray(best.point[None])))[0]
    affordable = np.clip(PASS_WORK / len(objective.y) / points.size, LEAST_PASS_STEPS, MOST_PASS_STEPS)
    for rounding in ROUNDINGS if objective.activation == "relu" else [0.0] * len(ROUNDINGS):
        width = rounding * float(xp.abs(objective.neurons(points)[:, :, :-1]).max())
        points = _pass(xp, replace(objective, rounding=width), points, min(int(affordable), steps))
        points = narrowed(xp, objective, cheapest(xp, objective, points))[0]
        rest = _measure(xp, objective, xp.to_host(points)[0])
        if rest.value <= best.value:
            best = replace(rest, point=xp.to_host(widened(xp, points, len(best.point)))[0])
    return best


def _pass(xp: Backend, objective: Objective, points: Array, steps: int) -> Array:
    start, level = xp.to_host(points)[0], float(objective.values(xp, points)[0])
    size = len(start)
    if not level or not start[:-1].any():
        return points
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
    halves[halves < DUST * halves.max()] = 0
    return xp.asarray(((halves[:size] - halves[size:]) * scales)[None])
