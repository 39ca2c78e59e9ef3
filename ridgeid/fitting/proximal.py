"""Accelerated proximal gradient descent on a batch of restarts, each with its own step and momentum.

With v the last move and β the momentum, a step goes from x to shrink(x + βv - s g, s × penalty). Nesterov's g is the
gradient at x + βv. Here it is extrapolated from the last two gradients, which is exact for a quadratic, so one
evaluation a step gives both the next gradient and the objective at a point with exact zeros. A step that raises the
objective is undone. The step s differs by parameter, as the inverse of the Gauss-Newton matrix's damped diagonal.

A neuron at zero is a local minimum under any penalty (the paper's Example 1). So every other restart warms up under a
lighter one, and its neurons find a use before they are charged for it; the rest stay clear of the opposite trap, a
neuron that is not worth its price. Between rounds, twin neurons are merged, and finished restarts and idle neurons
leave the batch. With many rows, most steps are taken on a sample of them.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.fitting.neurons import cheapest, merged, narrowed, tidied, widened
from ridgeid.fitting.objective import Objective, shrink

ROUND_STEPS = 15
WARM_UP = (0.03, 0.3)  # the share of the penalty in each of the first rounds
SETTLED = 1e-4  # a restart ends when a round lowers its objective by less than this share
NEGLIGIBLE = 1e-6  # an objective, for a target of unit scale
SAMPLE_RATIO, LEAST_SAMPLE, SAMPLE_PER_PARAMETER = 6, 2000, 4
MOST_MERGED = 1024  # neurons, since every pair is compared
FIRST_STEP = 0.25
STEP_GROWTH, STEP_CUT = 0.3, 0.6
STREAK_KEPT = 0.6  # after a step that failed
NESTEROV_DELAY = 3  # the momentum after k good steps is k / (k + 3)


@dataclass
class _Batch:
    """The restarts that are still running; every field has one row for each."""

    index: Array
    points: Array
    moves: Array
    gradient_changes: Array
    steps: Array
    streaks: Array

    def select(self, which: Array) -> "_Batch":
        return _Batch(**{name: array[which] for name, array in vars(self).items()})


def descend(xp: Backend, objective: Objective, points: Array, steps: int, *, fresh: bool = True) -> tuple[Array, Array]:
    """The points reached in at most so many steps on all rows, and which settled. Only ``fresh`` ones warm up."""
    rows, parameters = len(objective.y), points.shape[1]
    if rows // SAMPLE_RATIO >= max(LEAST_SAMPLE, SAMPLE_PER_PARAMETER * parameters):
        sample = xp.asarray(np.random.default_rng(rows).choice(rows, rows // SAMPLE_RATIO, replace=False))
        points, fresh = descend(xp, objective.rows(sample), points, steps, fresh=fresh)[0], False
    ends, settled = xp.zeros_like(points), xp.zeros(len(points), dtype=bool)
    still, column = xp.zeros_like(points), xp.ones_like(points[:, :1])
    batch = _Batch(xp.arange(len(points)), points, still, still, FIRST_STEP * column, 0 * column)
    for number, taken in enumerate(range(0, steps, ROUND_STEPS)):
        shares = xp.ones_like(batch.steps)
        if fresh and number < len(WARM_UP) and taken + ROUND_STEPS < steps:
            shares[batch.index % 2 == 0] = WARM_UP[number]
        if (
            objective.activation == "relu"
            and number
            and objective.neurons(batch.points).shape[1] <= min(rows, MOST_MERGED)
        ):
            _merge(xp, objective, batch)
        _tidy(xp, objective, batch)
        before, after = _round(xp, objective, batch, shares, min(ROUND_STEPS, steps - taken))
        done = (before - after <= SETTLED * (after + NEGLIGIBLE)) & (shares[:, 0] == 1)
        ends[batch.index], settled[batch.index] = widened(xp, batch.points, parameters), done
        batch = batch.select(~done)
        if not len(batch.index):
            break
    return cheapest(xp, objective, ends), settled


def _merge(xp: Backend, objective: Objective, batch: _Batch) -> None:
    """Where that lowers the objective. The points must be the batch's own, since they are written to."""
    candidates = merged(xp, objective, batch.points)
    changed = xp.flatnonzero((candidates != batch.points).any(axis=1))
    if len(changed):
        before, after = (objective.values(xp, points[changed]) for points in (batch.points, candidates))
        batch.points[changed[after < before]] = candidates[changed[after < before]]


def _tidy(xp: Backend, objective: Objective, batch: _Batch) -> None:
    points, factors = tidied(xp, objective, batch.points)
    kept = (points == batch.points) & (points != 0)
    batch.points, batch.moves, batch.gradient_changes = narrowed(
        xp, objective, points * factors, batch.moves * factors * kept, batch.gradient_changes / factors * kept
    )


def _round(xp: Backend, objective: Objective, batch: _Batch, shares: Array, steps: int) -> tuple[Array, Array]:
    """Advance the batch in place, each restart under its share of the penalty. Returns objectives before and after."""
    reach, pulls = objective.inverse_curvatures(xp, batch.points), objective.pulls(xp, batch.points)
    risks, gradients = objective.evaluate(xp, batch.points)
    first = values = risks + xp.abs(batch.points) @ pulls * shares[:, 0]
    for _ in range(steps):
        momentum, lengths = batch.streaks / (batch.streaks + NESTEROV_DELAY), batch.steps * reach
        ahead = batch.points + momentum * batch.moves - lengths * (gradients + momentum * batch.gradient_changes)
        trial = shrink(xp, ahead, lengths * shares * pulls)
        risks, trial_gradients = objective.evaluate(xp, trial)
        trial_values = risks + xp.abs(trial) @ pulls * shares[:, 0]
        better = (trial_values < values)[:, None]
        trial, trial_gradients = xp.where(better, trial, batch.points), xp.where(better, trial_gradients, gradients)
        batch.moves, batch.gradient_changes = trial - batch.points, trial_gradients - gradients
        batch.points, gradients, values = trial, trial_gradients, xp.where(better[:, 0], trial_values, values)
        batch.steps = batch.steps * xp.where(better, 1 + STEP_GROWTH / (batch.streaks + NESTEROV_DELAY), STEP_CUT)
        batch.streaks = xp.where(better, batch.streaks + 1, batch.streaks * STREAK_KEPT)
    return first, values
