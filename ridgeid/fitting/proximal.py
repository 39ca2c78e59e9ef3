"""Accelerated proximal gradient descent on a batch of restarts, each with its own step and momentum.

With v the last move and β the momentum, a step goes from x to shrink(x + βv - s g, s × penalty). Nesterov's g is the
gradient at x + βv. Here it is extrapolated from the last two gradients, which is exact for a quadratic, so one
evaluation a step gives both the next gradient and the objective at a point with exact zeros. A step that raises the
objective is undone. The step s differs by parameter, as the inverse of the Gauss-Newton matrix's damped diagonal.

A neuron at zero is a local minimum under any penalty (the paper's Example 1), so the first rounds run under a lighter
one, and neurons find a use before they are charged for it. Between rounds, finished restarts and idle neurons leave
the batch.
"""

from dataclasses import dataclass, replace

from ridgeid.backend import Array, Backend
from ridgeid.fitting.neurons import cheapest, narrowed, tidied, widened
from ridgeid.fitting.objective import Objective, shrink

ROUND_STEPS = 15
WARM_UP = (0.03, 0.3)  # the share of the penalty in each of the first rounds
SETTLED = 1e-4  # a restart ends when a round lowers its objective by less than this share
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


def descend(xp: Backend, objective: Objective, points: Array, steps: int) -> tuple[Array, Array]:
    """The points reached in at most so many steps, and which of them settled."""
    ends, settled = xp.zeros_like(points), xp.zeros(len(points), dtype=bool)
    still, column = xp.zeros_like(points), xp.ones_like(points[:, :1])
    batch = _Batch(xp.arange(len(points)), points, still, still, FIRST_STEP * column, 0 * column)
    for number, taken in enumerate(range(0, steps, ROUND_STEPS)):
        share = WARM_UP[number] if number < len(WARM_UP) and taken + ROUND_STEPS < steps else 1.0
        _tidy(xp, objective, batch)
        lightened = replace(objective, prices=share * objective.prices)
        before, after = _round(xp, lightened, batch, min(ROUND_STEPS, steps - taken))
        done = (before - after <= SETTLED * after) & (share == 1)
        ends[batch.index], settled[batch.index] = widened(xp, batch.points, ends.shape[1]), done
        batch = batch.select(~done)
        if not len(batch.index):
            break
    return cheapest(xp, objective, ends), settled


def _tidy(xp: Backend, objective: Objective, batch: _Batch) -> None:
    points, factors = tidied(xp, objective, batch.points)
    kept = (points == batch.points) & (points != 0)
    batch.points, batch.moves, batch.gradient_changes = narrowed(
        xp, objective, points * factors, batch.moves * factors * kept, batch.gradient_changes / factors * kept
    )


def _round(xp: Backend, objective: Objective, batch: _Batch, steps: int) -> tuple[Array, Array]:
    """Advance the batch in place. Returns its objectives before and after."""
    reach, pulls = objective.inverse_curvatures(xp, batch.points), objective.pulls(xp, batch.points)
    risks, gradients = objective.evaluate(xp, batch.points)
    first = values = risks + xp.abs(batch.points) @ pulls
    for _ in range(steps):
        momentum, lengths = batch.streaks / (batch.streaks + NESTEROV_DELAY), batch.steps * reach
        ahead = batch.points + momentum * batch.moves - lengths * (gradients + momentum * batch.gradient_changes)
        trial = shrink(xp, ahead, lengths * pulls)
        risks, trial_gradients = objective.evaluate(xp, trial)
        trial_values = risks + xp.abs(trial) @ pulls
        better = (trial_values < values)[:, None]
        trial, trial_gradients = xp.where(better, trial, batch.points), xp.where(better, trial_gradients, gradients)
        batch.moves, batch.gradient_changes = trial - batch.points, trial_gradients - gradients
        batch.points, gradients, values = trial, trial_gradients, xp.where(better[:, 0], trial_values, values)
        batch.steps = batch.steps * xp.where(better, 1 + STEP_GROWTH / (batch.streaks + NESTEROV_DELAY), STEP_CUT)
        batch.streaks = xp.where(better, batch.streaks + 1, batch.streaks * STREAK_KEPT)
    return first, values
