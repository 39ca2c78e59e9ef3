"""Restarts, in shards whose sizes and seeds depend on the problem alone, never on the workers."""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import NUMPY, Array
from ridgeid.errors import InvalidArgumentError
from ridgeid.fitting import proximal, subgradient
from ridgeid.fitting.cost import step_work
from ridgeid.fitting.neurons import active
from ridgeid.fitting.objective import join
from ridgeid.fitting.options import FitOptions
from ridgeid.fitting.problem import Problem
from ridgeid.pool import Worker

LEAST_RESTARTS, MOST_RESTARTS = 8, 100  # by default
DEFAULT_WORK = 200e6  # multiplications in one step of all the restarts
SHARD_WORK = 50e6
LEAST_SHARD, MOST_SHARD = 4, 250


@dataclass(frozen=True)
class Shard:
    penalty: float
    restarts: int
    stream: tuple[int, ...]
    """Names its random numbers."""


@dataclass(frozen=True)
class Ends:
    """Where the restarts of a shard ended, in the solver's units. One that diverged has an infinite value."""

    points: Array
    values: Array
    risks: Array
    neurons: Array
    settled: Array


def restart_count(rows: int, inputs: int, options: FitOptions) -> int:
    return options.restarts or int(
        np.clip(DEFAULT_WORK / step_work(rows, inputs, options), LEAST_RESTARTS, MOST_RESTARTS)
    )


def plan(problem: Problem, penalty: float, restarts: int, *stream: int) -> list[Shard]:
    largest = np.clip(SHARD_WORK / step_work(len(problem.y), problem.inputs, problem.options), LEAST_SHARD, MOST_SHARD)
    parts = np.array_split(np.arange(restarts), math.ceil(restarts / largest))
    return [Shard(penalty, len(part), (*stream, index)) for index, part in enumerate(parts)]


def run_shard(worker: Worker, problem: Problem, shard: Shard) -> Ends:
    xp, options = worker.xp, problem.options
    rng = np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=shard.stream))
    objective = problem.objective(shard.penalty).on(xp, np.float32)
    points = xp.asarray(starts(problem, shard.restarts, rng), dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        if options.solver == "proximal":
            points, settled = proximal.descend(xp, objective, points, options.steps)
        else:
            points, settled = subgradient.train(xp, objective, points, options, rng)
        risks = objective.evaluate(xp, points)[0]
        values = risks + xp.abs(points) @ objective.pulls(xp, points)
    values = np.nan_to_num(xp.to_host(values), nan=np.inf, posinf=np.inf)
    neurons = xp.to_host(active(objective, points).sum(axis=1))
    return Ends(xp.to_host(points).astype(float), values, xp.to_host(risks), neurons, xp.to_host(settled))


def starts(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Small starts are PyTorch's default: uniform within one over the root of the layer's input count."""
    options = problem.options
    shape = (count, options.neurons, len(problem.units))
    if options.start == "small":
        neurons = rng.uniform(-1, 1, shape) / math.sqrt(problem.inputs)
        neurons[:, :, -1] *= math.sqrt(problem.inputs / options.neurons)
    else:
        neurons = rng.standard_normal(shape)
    if options.start == "scaled-gaussian":
        for layer in (neurons[:, :, :-1], neurons[:, :, -1:]):
            layer *= np.minimum(math.sqrt(math.log(problem.rows)) / np.abs(layer).sum(axis=(1, 2), keepdims=True), 1)
    return join(NUMPY, neurons, np.zeros((count, 1)))


def all_diverged(options: FitOptions) -> InvalidArgumentError:
    problem = f"is too large for these data: every restart of {options.solver} diverged; lower it, or standardize"
    return InvalidArgumentError("learning_rate", problem)
