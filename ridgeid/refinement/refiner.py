"""Brings a student down to the noise, or to well within the tolerance, spending samples only if it is not there yet."""

import math
from dataclasses import replace

import numpy as np

from ridgeid.backend import Array
from ridgeid.canonical import resolve_signs
from ridgeid.job import Job, _trace
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.gauss_newton import Fit, gauss_newton
from ridgeid.refinement.outer import fit_affine, fit_outer, unique_shares
from ridgeid.refinement.samples import Samples, sample_points, squared_residuals
from ridgeid.refinement.systems import MAX_DENSE_PARAMETERS, parameter_count
from ridgeid.student import Student, select_neurons
from ridgeid.verdict import most_queries

AFFINE_SAMPLES_PER_INPUT = 2
SAMPLES_PER_PARAMETER = 3.0
LEAST_SAMPLES_PER_PARAMETER = 1.2
LEAST_SAMPLES = 512
GOOD_ENOUGH = 0.2  # of the tolerance
AT_NOISE = 1.6
DENSE_STEPS = 150
ITERATIVE_STEPS = 15
DOUBTFUL_ERROR = 0.03
IDLE_SHARE = 1e-4  # of the spread
PRUNING_TRIALS = 3
CHANCE_GAIN = 4.0  # times the loss that so many more parameters remove from pure noise


class Refiner:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey, self._tolerance = job, survey, job.options.effective_tolerance
        self.samples = Samples.of(survey, self._tolerance, survey.points, survey.scores)

    def complete(self, student: Student) -> Student:
        """The student with an offset, and with a linear term where no choice of signs does without one."""
        self._top_up(student.network, AFFINE_SAMPLES_PER_INPUT * (student.network.inputs + 1))
        return replace(student, network=self._affine(student.network))

    def refine(self, student: Student) -> Student:
        job = self._job
        if self._within_tolerance(student.network) and np.all(student.errors <= GOOD_ENOUGH * self._tolerance):
            job.stopped = "nothing was left to refine"
            return student
        network = student.network
        per_output = (network.neurons + 1) * (network.inputs + 2) / min(network.outputs, 2)
        affordable = len(self.samples) + job.gate.remaining - most_queries(self._survey.region, network.neurons)
        count = min(max(SAMPLES_PER_PARAMETER * per_output, LEAST_SAMPLES), affordable)
        self._top_up(network, math.ceil(max(count, LEAST_SAMPLES_PER_PARAMETER * per_output)))
        fit = self._fit(network)
        if not self.settled(fit):
            fit = self._better(
                fit, self._fit(job.dispatch(fit_affine, self.samples, fit.student.network, force_linear=True))
            )
        fit = self._without_linear_term(self._pruned(fit))
        job.stopped = fit.stopped
        return fit.student

    def settled(self, fit: Fit) -> bool:
        return fit.misfit <= AT_NOISE or self._within_tolerance(fit.student.network)

    def losses(self, network: Network) -> Array:
        """The squared weighted residual at each sample."""
        return self._job.dispatch(squared_residuals, self.samples, network)

    def _within_tolerance(self, network: Network) -> bool:
        allowed = GOOD_ENOUGH * self._tolerance * self.samples.spread * self.samples.weights
        return bool(self.losses(network).sum() <= np.sum(allowed**2))

    def _top_up(self, network: Network, count: int) -> None:
        if count > len(self.samples):
            self._job.expect(count - len(self.samples))
            points = sample_points(self._survey.region, self._job.rng(), network, count - len(self.samples))
            self.samples += Samples.of(self._survey, self._tolerance, points, self._survey.oracle.scores(points))

    def _affine(self, network: Network) -> Network:
        network = self._job.dispatch(fit_affine, self.samples, network)
        if network.linear.any() and network.neurons:
            signed = self._job.dispatch(fit_affine, self.samples, resolve_signs(network))
            return network if signed.linear.any() else signed
        return network

    def _fit(self, network: Network) -> Fit:
        steps = DENSE_STEPS if parameter_count(network) <= MAX_DENSE_PARAMETERS else ITERATIVE_STEPS
        fit = self._job.dispatch(gauss_newton, self.samples, network, self._job.seed(), steps)
        _trace(
            "  fit",
            network.neurons,
            network.linear.any(),
            len(self.samples),
            f"misfit {fit.misfit:.3g} err {fit.student.errors.max(initial=0):.1e}",
            fit.stopped,
        )
        return fit

    def _better(self, simple: Fit, rich: Fit) -> Fit:
        """The fit with fewer parameters, unless the other gains more than chance would."""
        extra = parameter_count(rich.student.network) - parameter_count(simple.student.network)
        return rich if simple.loss - rich.loss > CHANCE_GAIN * extra * max(rich.misfit, 1) ** 2 else simple

    def _pruned(self, fit: Fit) -> Fit:
        """Without the neurons that the samples neither pin down nor need."""
        failures = 0
        while failures < PRUNING_TRIALS and fit.student.network.neurons:
            network = fit.student.network
            worth = self._job.dispatch(unique_shares, self.samples, network)
            suspects = [k for k in np.argsort(worth) if worth[k] < IDLE_SHARE or fit.student.errors[k] > DOUBTFUL_ERROR]
            if len(suspects) <= failures:
                break
            rest = select_neurons(network, np.arange(network.neurons) != suspects[failures])
            smaller = self._fit(self._job.dispatch(fit_outer, self.samples, rest))
            fit, failures = (smaller, 0) if self._better(smaller, fit) is smaller else (fit, failures + 1)
        return fit

    def _without_linear_term(self, fit: Fit) -> Fit:
        network = fit.student.network
        if not network.linear.any() or not network.neurons:
            return fit
        signed = resolve_signs(network)
        if (
            np.linalg.norm(signed.linear)
            > DOUBTFUL_ERROR * np.abs(network.amplitudes[:, :, None] * network.weights).mean()
        ):
            return fit
        return self._better(self._fit(replace(signed, linear=None)), fit)
