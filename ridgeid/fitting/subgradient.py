"""The paper's solvers on a batch of restarts: SGD and Adam, with sign(β) as the l1 norm's subgradient."""

import itertools
from collections.abc import Iterator

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.fitting.objective import Objective
from ridgeid.fitting.options import FitOptions

LEARNING_RATES = {"sgd": 0.02, "adam": 0.005}
MEAN_DECAY, SQUARE_DECAY, ADAM_EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba's, and PyTorch's
LAST_SHARE = 0.1  # of the steps
SETTLED = 1e-3  # a restart counts as settled if its last steps changed the objective by less than this share


def train(
    xp: Backend, objective: Objective, points: Array, options: FitOptions, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The points after all the steps, and which of them settled."""
    earlier, path = points, iterate(xp, objective, points, options, rng)
    for step in range(1, options.steps + 1):
        points = next(path)
        if step <= (1 - LAST_SHARE) * options.steps:
            earlier = points
    before, after = objective.values(xp, earlier), objective.values(xp, points)
    return points, xp.abs(before - after) <= SETTLED * after


def iterate(
    xp: Backend,
    objective: Objective,
    points: Array,
    options: FitOptions,
    rng: np.random.Generator,
    trainable: Array = 1,
) -> Iterator[Array]:
    """The points after each step, without end. Where ``trainable`` is 0 they stay. Restarts share their batches."""
    rate, pulls = options.learning_rate or LEARNING_RATES[options.solver], objective.pulls(xp, points)
    means, squares, rows = xp.zeros_like(points), xp.zeros_like(points), len(objective.y)
    size, unseen = min(options.batch_size or rows, rows), xp.arange(0)
    for step in itertools.count(1):
        batch = objective
        if size < rows:
            if not len(unseen):
                unseen = xp.asarray(rng.permutation(rows))
            batch, unseen = objective.rows(unseen[:size]), unseen[size:]
        direction = batch.evaluate(xp, points)[1] + pulls * xp.sign(points)
        if options.solver == "adam":
            means += (1 - MEAN_DECAY) * (direction - means)
            squares += (1 - SQUARE_DECAY) * (direction * direction - squares)
            direction = means / (1 - MEAN_DECAY**step) / (xp.sqrt(squares / (1 - SQUARE_DECAY**step)) + ADAM_EPSILON)
        points = points - rate * trainable * direction
        yield points
