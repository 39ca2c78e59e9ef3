"""Levenberg-Marquardt on all the parameters. The damping is a multiple of the loss, so it vanishes as the fit closes."""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.links import weigh
from ridgeid.network import Network
from ridgeid.refinement.samples import Samples
from ridgeid.refinement.systems import System, linearise, parameter_count
from ridgeid.student import Student

FIRST_DAMPING = 1e-1
LEAST_DAMPING = 1e-7
DAMPING_FACTOR = 6.0
MAX_RETRIES = 8
CHORD_STEPS = 3
CONVERGED = 0.03  # of the loss that fitting pure noise would remove
DENSE_PROBES = 6


@dataclass(frozen=True)
class Fit:
    student: Student
    loss: float
    """The sum of squared weighted residuals."""
    misfit: float
    """The residual to expect on average, in units of the noise."""
    stopped: str


def gauss_newton(xp: Backend, samples: Samples, network: Network, seed: np.random.SeedSequence, max_steps: int) -> Fit:
    parameters, equations = parameter_count(network), samples.equations
    samples, damping = samples.on(xp), FIRST_DAMPING
    residuals = samples.residuals(xp, network)
    loss, stopped = _loss(residuals), f"still improving after {max_steps} Gauss-Newton steps"
    for step in range(1, max_steps + 1):
        system, before = linearise(xp, samples, network), loss
        for _ in range(MAX_RETRIES):
            trial, trial_residuals = _step(system, residuals, damping * loss + np.finfo(float).eps)
            if _loss(trial_residuals) < loss:
                network, residuals, loss = trial, trial_residuals, _loss(trial_residuals)
                damping = max(damping / DAMPING_FACTOR, LEAST_DAMPING)
                break
            if loss < equations and not system.cheap_solves:
                break
            damping *= DAMPING_FACTOR
        if before - loss <= CONVERGED * min(parameters / equations, 1) * loss:
            stopped = f"converged in {step} Gauss-Newton steps"
            break
    variance = loss / max(equations - parameters, 1)
    errors = _errors(system, np.random.default_rng(seed), variance)
    return Fit(Student(network, errors), loss, math.sqrt(variance), stopped)


def _loss(residuals: Array) -> float:
    return float((residuals**2).sum())


def _step(system: System, residuals: Array, damping: float) -> tuple[Network, Array]:
    """A damped step. Where solving again is cheap, further steps with the same matrix follow a curved valley."""
    step, best = 0.0, None
    for _ in range(CHORD_STEPS if system.cheap_solves else 1):
        step = step + system.solve(residuals, damping)
        network = system.moved(step)
        residuals = system.samples.residuals(system.xp, network)
        if best is not None and not _loss(residuals) < _loss(best[1]):
            break
        best = network, residuals
    assert best is not None
    return best


def _errors(system: System, rng: np.random.Generator, variance: float) -> Array:
    """How far each neuron would move if the residuals were drawn again, relative to its size."""
    xp, samples, squares = system.xp, system.samples, []
    for _ in range(DENSE_PROBES if system.cheap_solves else 1):
        noise = xp.asarray(rng.standard_normal(samples.scores.shape)) / xp.where(
            samples.weights > 0, samples.weights, 1
        )
        step = system.solve(weigh(xp, samples.link, noise, samples.weights), variance + np.finfo(float).eps)
        squares.append(xp.to_host((system.split(step)[0] ** 2).sum(axis=1)))
    sizes = xp.to_host((system.rows**2).sum(axis=1)) + np.finfo(float).tiny
    return np.sqrt(variance * np.mean(squares, axis=0) / sizes)
