"""Brings a student down to the noise, or to well within the tolerance, spending samples only if it is not there yet."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array
from ridgeid.canonical import resolve_signs
from ridgeid.job import Job, log
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.refinement.gauss_newton import AT_NOISE, Fit, gauss_newton
from ridgeid.refinement.growth import with_new_neurons, with_split_neuron, with_twins_merged
from ridgeid.refinement.outer import fit_affine, fit_outer, unique_shares
from ridgeid.refinement.samples import Samples, aim, count_bending, sample_points, squared_residuals
from ridgeid.refinement.systems import is_dense, parameter_count
from ridgeid.student import Student, select_neurons
from ridgeid.verdict import most_queries

AFFINE_SAMPLES_PER_INPUT = 2
SAMPLES_PER_PARAMETER = 3.0
LEAST_SAMPLES_PER_PARAMETER = 1.2
LEAST_SAMPLES = 512
GOOD_ENOUGH = 0.2  # of the tolerance
NEAR_NOISE = 5.0
LOOSEST_NEURON = 5.0  # tolerances: what is let pass in a neuron of a large network whose outputs are right
SEARCH_SAMPLES = 2048
UNEXPECTED = 6.0  # times the residual that the neurons' errors account for
SMALL_PARAMETERS = 800
STRAY_LINEAR = 0.05
DENSE_STEPS = 150
ITERATIVE_STEPS = 15
DOUBTFUL_ERROR = 0.03
IDLE_SHARE = 1e-4  # of the spread
GROWTH_ROUNDS = 12
GROWTH_STEPS = 30
GROWTH_GAIN = 1.25
GROWTH_TRIALS = 2
MOST_NEW_NEURONS = 8
PRUNING_TRIALS = 4
MOST_SUSPECTS = 16
GROWN_SUSPECTS = 2
CHANCE_GAIN = 10.0  # times the loss that so many more parameters remove from pure noise


class Refiner:
    def __init__(self, job: Job, survey: Survey) -> None:
        self._job, self._survey, self._tolerance = job, survey, job.options.effective_tolerance
        self.samples = Samples.of(survey, self._tolerance, survey.points, survey.scores)
        self._best: Student | None = None
        self._has_grown = False
        self.wants_samples = False
        """Whether the last fit reached the noise. If it is rejected all the same, it had too few samples."""

    def complete(self, student: Student) -> Student:
        """The student with an offset, and with a linear term where no choice of signs does without one."""
        self._top_up(AFFINE_SAMPLES_PER_INPUT * (student.network.inputs + 1))
        return replace(student, network=self._affine(student.network))

    def is_precise(self, student: Student) -> bool:
        """Whether refining would only spend queries."""
        network = student.network
        if is_small(network):
            return bool(np.all(student.errors <= GOOD_ENOUGH * self._tolerance)) and self._within_tolerance(network)
        return bool(np.all(student.errors <= LOOSEST_NEURON * self._tolerance)) and self._within_tolerance(network, 1)

    def refine(self, student: Student, may_grow: bool) -> Student:
        """The best student so far. ``may_grow`` lets the residual on samples add neurons."""
        job, network = self._job, student.network
        if self.wants_samples:
            self._top_up(len(self.samples) + min(len(self.samples), self._spare_queries(network)))
        self._sample_for(network)
        fit = self._fit(network)
        if not self._near_noise(fit) and not network.linear.any():
            with_linear_term = job.dispatch(fit_affine, self.samples, fit.student.network, force_linear=True)
            fit = self._better(fit, self._fit(with_linear_term))
        if self._best and self._best.network.neurons <= network.neurons + MOST_NEW_NEURONS:
            fit = self._no_worse_than(self._best.network, fit)
        if may_grow and fit.misfit > AT_NOISE:
            fit, self._has_grown = self._grown(fit), True
        if self._best:
            fit = self._no_worse_than(self._best.network, fit)
        if self._near_noise(fit):
            fit = self._without_linear_term(self._pruned(fit))
        job.stopped, self._best, self.wants_samples = fit.stopped, fit.student, fit.misfit <= AT_NOISE
        return fit.student

    def lacks_neurons(self, student: Student) -> bool:
        """Whether the residual is more than the errors of the student's neurons and the noise account for."""
        network = student.network
        self._top_up(min(SEARCH_SAMPLES, len(self.samples) + self._spare_queries(network)))
        shifts = student.errors * np.hypot(np.linalg.norm(network.weights, axis=1), network.biases)
        expected = np.sum(
            ((network.amplitudes**2 @ shifts**2) * self.samples.weights**2 + 1) * (self.samples.weights > 0)
        )
        return bool(self.losses(network).sum() > UNEXPECTED**2 * expected) and not self._within_tolerance(network)

    def worst_points(self, network: Network, count: int) -> Array:
        self._top_up(len(self.samples) + SEARCH_SAMPLES)
        return self.samples.points[np.argsort(-self.losses(network))[:count]]

    def excess_losses(self, network: Network) -> Array:
        """The loss at each sample after the best affine correction, or 0 where that is within the tolerance."""
        losses = self.losses(self._job.dispatch(fit_affine, self.samples, network, force_linear=True))
        return np.where(
            losses > ((self._tolerance * self.samples.spread * self.samples.weights) ** 2).sum(axis=1), losses, 0
        )

    def add_if_affordable(self, points: Array, network: Network) -> None:
        if len(points := points[: self._spare_queries(network) // 2]):
            self._add(points)

    def _near_noise(self, fit: Fit) -> bool:
        return fit.misfit <= NEAR_NOISE or self._within_tolerance(fit.student.network, 1)

    def losses(self, network: Network) -> Array:
        """The squared weighted residual at each sample."""
        return self._job.dispatch(squared_residuals, self.samples, network)

    def _within_tolerance(self, network: Network, share: float = GOOD_ENOUGH) -> bool:
        allowed = share * self._tolerance * self.samples.spread * self.samples.weights
        return bool(self.losses(network).sum() <= np.sum(allowed**2))

    def _spare_queries(self, network: Network) -> int:
        """How many can be spent with enough left for the verdict."""
        return int(np.clip(self._job.gate.remaining - most_queries(self._survey.region, network), 0, 2**53))

    def _sample_for(self, network: Network) -> None:
        outputs = np.clip(network.outputs - (self.samples.link == "softmax"), 1, 2)
        per_output = (network.neurons + 1) * (network.inputs + 2) / outputs
        self._top_up(math.ceil(LEAST_SAMPLES_PER_PARAMETER * per_output))
        wanted = max(math.ceil(SAMPLES_PER_PARAMETER * per_output), LEAST_SAMPLES)
        self._top_up(min(wanted, len(self.samples) + self._spare_queries(network)))
        self._cover(network)

    def _top_up(self, count: int) -> None:
        if count > len(self.samples):
            self._job.expect(count - len(self.samples))
            self._add(sample_points(self._survey.region, self._job.rng(), count - len(self.samples)))

    def _cover(self, network: Network) -> None:
        """Add samples for the neurons that few of them tell about."""
        region, rng = self._survey.region, self._job.rng()
        bending = self._job.dispatch(count_bending, self.samples.points, network)
        lacking = np.maximum(math.ceil(SAMPLES_PER_PARAMETER * (network.inputs + 2)) - bending, 0)
        neurons = rng.permutation(np.repeat(np.arange(network.neurons), lacking))[: self._spare_queries(network)]
        if len(neurons):
            self._add(
                self._job.gate.settle(aim(region, rng, sample_points(region, rng, len(neurons)), network, neurons))
            )

    def _add(self, points: Array) -> None:
        self.samples += Samples.of(self._survey, self._tolerance, points, self._survey.oracle.scores(points))

    def _affine(self, network: Network) -> Network:
        if ACTIVATIONS[network.activation].mirror_sum is not None or not network.neurons:
            return self._job.dispatch(fit_affine, self.samples, network)
        network = self._job.dispatch(fit_affine, self.samples, network, force_linear=True)
        signed = resolve_signs(network)
        return self._job.dispatch(fit_affine, self.samples, signed) if _has_stray_linear_term(signed) else network

    def _fit(self, network: Network, dense_steps: int = DENSE_STEPS) -> Fit:
        steps = dense_steps if is_dense(self.samples, network) else ITERATIVE_STEPS
        fit = self._job.dispatch(gauss_newton, self.samples, network, self._job.seed(), steps)
        log.debug("%s on %d samples: misfit %.3g, %s", network, len(self.samples), fit.misfit, fit.stopped)
        return fit

    def _no_worse_than(self, earlier: Network, fit: Fit) -> Fit:
        return self._fit(earlier) if not self._near_noise(fit) and self.losses(earlier).sum() < fit.loss else fit

    def _better(self, simple: Fit, rich: Fit) -> Fit:
        """The fit with fewer parameters, unless the other gains more than chance would."""
        extra = parameter_count(rich.student.network) - parameter_count(simple.student.network)
        return rich if simple.loss - rich.loss > CHANCE_GAIN * extra * max(rich.misfit, 1) ** 2 else simple

    def _grown(self, fit: Fit) -> Fit:
        """With more neurons, for as long as they pay."""
        job, best, failures, count = self._job, fit, 0, 1
        for _ in range(GROWTH_ROUNDS):
            network = fit.student.network
            if fit.misfit <= AT_NOISE or self._within_tolerance(network) or failures == GROWTH_TRIALS:
                break
            before, in_valley = fit.misfit, self.samples.is_close(fit.loss)
            fit = self._refit(job.dispatch(with_new_neurons, self.samples, network, count, job.seed()))
            if in_valley and network.neurons and network.activation != "relu" and fit.misfit > AT_NOISE:
                split = self._refit(job.dispatch(with_split_neuron, self.samples, network, job.seed()))
                if (before / split.misfit) ** count > before / fit.misfit:
                    fit, count = split, 0
            # Where many neurons are missing, a few more gain little.
            decisive = in_valley or self._near_noise(fit) or count == MOST_NEW_NEURONS
            best, failures = (fit, 0) if fit.misfit < best.misfit / GROWTH_GAIN else (best, failures + decisive)
            count = 1 if self._near_noise(fit) else min(max(2 * count, 1), MOST_NEW_NEURONS)
        return self._fit(best.student.network)

    def _refit(self, grown: Network) -> Fit:
        self._sample_for(grown)
        return self._fit(grown, GROWTH_STEPS)

    def _pruned(self, fit: Fit) -> Fit:
        """Without the neurons that the samples neither pin down nor need, or cannot tell from a twin."""
        while fit.student.network.neurons:
            trials = (self._fit(rest) for rest in islice(self._smaller_networks(fit), PRUNING_TRIALS))
            if (smaller := next((trial for trial in trials if self._better(trial, fit) is trial), None)) is None:
                break
            fit = smaller
        return fit

    def _smaller_networks(self, fit: Fit) -> Iterator[Network]:
        """Networks of one neuron fewer that may fit as well, the likeliest first."""
        network = fit.student.network
        worth = self._job.dispatch(unique_shares, self.samples, network)
        suspects = [k for k in np.argsort(worth) if worth[k] < IDLE_SHARE or fit.student.errors[k] > DOUBTFUL_ERROR]
        if self._has_grown:  # two new neurons may share the work of one, and are then the least well known
            suspects += [k for k in np.argsort(-fit.student.errors)[:GROWN_SUSPECTS] if k not in suspects]
        without = (select_neurons(network, np.arange(network.neurons) != suspect) for suspect in suspects)
        for rest in islice(chain(with_twins_merged(network), without), MOST_SUSPECTS):
            rest = self._job.dispatch(fit_outer, self.samples, rest)
            # No move of other hyperplanes makes up for a ReLU that is needed.
            if rest.activation != "relu" or self.losses(rest).sum() <= UNEXPECTED**4 * fit.loss:
                yield rest

    def _without_linear_term(self, fit: Fit) -> Fit:
        network = fit.student.network
        if not network.linear.any() or not network.neurons:
            return fit
        signed = resolve_signs(network)
        return self._better(self._fit(replace(signed, linear=None)), fit) if _has_stray_linear_term(signed) else fit


def is_small(network: Network) -> bool:
    """Whether refining it takes next to no time or queries."""
    return parameter_count(network) <= SMALL_PARAMETERS


def _has_stray_linear_term(network: Network) -> bool:
    """Whether the linear term is far less than that of a flipped neuron, and so may be error alone."""
    flips = np.linalg.norm(network.amplitudes, axis=0) * np.linalg.norm(network.weights, axis=1)
    return bool(np.linalg.norm(network.linear) < STRAY_LINEAR * np.median(flips))
