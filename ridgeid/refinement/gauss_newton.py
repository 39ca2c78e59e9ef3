"""Levenberg-Marquardt on all the parameters. The damping is a multiple of the loss, and vanishes with it."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.canonical import centred
from ridgeid.links import weigh
from ridgeid.messages import counted
from ridgeid.network import Network
from ridgeid.refinement.outer import fit_outer
from ridgeid.refinement.samples import Samples
from ridgeid.refinement.systems import System, linearise, parameter_count
from ridgeid.student import Student

FIRST_DAMPING = 1e-2
LIGHT_DAMPING = 1e-5
LEAST_DAMPING = 1e-7
DAMPING_FACTOR = 6.0
MAX_RETRIES = 8
CHORD_STEPS = 8
AT_NOISE = 1.6
ENOUGH = {True: 1e-3, False: 0.5}  # the misfit to stop at, by whether a solve is cheap
CONVERGED = 0.03  # of the loss that fitting pure noise would remove
DENSE_PROBES = 6
FREE_WORK = 2e10  # equations times parameters squared, over all the steps along a valley
MOST_STEPS = 1000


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
    samples, damping, least_gain = samples.on(xp), FIRST_DAMPING, CONVERGED * min(parameters / equations, 1)
    residuals = samples.residuals(xp, network)
    loss, valley_steps = _loss(residuals), min(FREE_WORK / (equations * parameters**2), MOST_STEPS)
    for step in itertools.count(1):
        system, before, settled = linearise(xp, samples, network), loss, False
        # Near twins make a narrow, curved valley. Far from a solution, following one only leads astray.
        in_valley = system.cheap_solves and loss > AT_NOISE**2 * equations and samples.is_close(loss)
        for _ in range(MAX_RETRIES):
            trial, trial_residuals, settled = _step(system, residuals, damping * loss + np.finfo(float).eps, least_gain)
            if in_valley:
                trial = fit_outer(xp, samples, trial)
                trial_residuals = samples.residuals(xp, trial)
            if _loss(trial_residuals) < loss:
                network, residuals, loss = trial, trial_residuals, _loss(trial_residuals)
                damping = max(damping / DAMPING_FACTOR, LEAST_DAMPING)
                break
            if loss < equations:
                break
            damping *= DAMPING_FACTOR
        at_noise = settled and loss < AT_NOISE**2 * (equations - parameters) and damping * before < AT_NOISE**2 * loss
        held_back = in_valley and loss < before and damping > LIGHT_DAMPING
        stalled = before - loss <= least_gain * loss and not held_back
        if stalled or at_noise or loss < ENOUGH[system.cheap_solves] ** 2 * equations:
            stopped = f"converged in {counted(step, 'Gauss-Newton step')}"
            break
        if step >= max(max_steps, valley_steps * in_valley):
            stopped = f"still improving after {step} Gauss-Newton steps"
            break
    variance = loss / max(equations - parameters, 1)
    errors = _errors(system, np.random.default_rng(seed), variance)
    return Fit(Student(centred(network, samples.link), errors), loss, math.sqrt(variance), stopped)


def _loss(residuals: Array) -> float:
    return float((residuals**2).sum())


def _step(system: System, residuals: Array, damping: float, least_gain: float) -> tuple[Network, Array, bool]:
    """A damped step, and whether the matrix has no more to give.

    Where solving again is cheap, further steps with the same matrix converge as well, and follow a curved valley.
    """
    step = system.solve(residuals, damping)
    network = system.moved(step)
    residuals = system.samples.residuals(system.xp, network)
    for _ in range(CHORD_STEPS if system.cheap_solves else 0):
        step = step + system.solve(residuals, damping)
        further = system.moved(step)
        further_residuals = system.samples.residuals(system.xp, further)
        gain = 1 - _loss(further_residuals) / (_loss(residuals) + np.finfo(float).tiny)
        if gain > 0:
            network, residuals = further, further_residuals
        if not gain > least_gain:
            return network, residuals, bool(abs(gain) <= least_gain)
    return network, residuals, False


def _errors(system: System, rng: np.random.Generator, variance: float) -> Array:
    """How far each neuron would move if the residuals were drawn again, relative to its size."""
    xp, samples, squares = system.xp, system.samples, []
    for _ in range(DENSE_PROBES if system.cheap_solves else 1):
        noise = xp.asarray(rng.standard_normal(samples.scores.shape)) / xp.where(
            samples.weights > 0, samples.weights, 1
        )
        step = system.solve(weigh(xp, samples.link, noise, samples.weights), variance + np.finfo(float).eps)
        squares.append((system.hidden_moves(step)[0] ** 2).sum(axis=1))
    sizes = xp.to_host((system.rows**2).sum(axis=1)) + np.finfo(float).tiny
    return np.sqrt(variance * np.mean(squares, axis=0) / sizes)
