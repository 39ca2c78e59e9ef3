"""The published method of Fornasier, Klock, Mondelli and Rauchensteiner, with the settings of their section 5.

It assumes f(x) = Σ g(⟨w_k, x⟩ + τ_k) with unit weights and small shifts, a known width, and exact answers.
"""

import math
from collections.abc import Iterator

import numpy as np

from ridgeid.activations import ACTIVATIONS, ActivationName
from ridgeid.backend import Array, Backend
from ridgeid.hessian.collection import capacity
from ridgeid.hessian.coupons import distinct, restart_shards
from ridgeid.hessian.sheet import Sheet
from ridgeid.hessian.span import unweighted_span
from ridgeid.hessian.spm import PlainAscent, ascend_plainly
from ridgeid.hessian.stencil import Simplex, contrasts, slice_pairs
from ridgeid.job import Job, NotIdentifiableError
from ridgeid.network import Network
from ridgeid.oracle import Oracle
from ridgeid.probe import Survey, survey
from ridgeid.refinement.descent import descend_on_shifts
from ridgeid.region import Region
from ridgeid.result import Choices
from ridgeid.student import Student

RESTARTS_PER_NEURON_LOG = 5
SAME_COSINE = 0.999
MONOTONE_REACH = {"tanh": 0.658, "sigmoid": 1.317}  # g'' falls on this interval about zero
BISECTIONS = 50
DIFFERENCE_OFFSETS = np.arange(-2.0, 3.0)
SECOND_DIFFERENCE = np.array([0, 1, -2, 1, 0])
THIRD_DIFFERENCE = np.array([-1, 2, 0, -2, 1]) / 2


def hessian_count(job_hessians: int | None, inputs: int, neurons: int) -> int:
    return job_hessians or max(math.ceil(neurons * math.log(inputs)), neurons)


def restart_count(neurons: int) -> int:
    """5 m log m, which is zero for one neuron."""
    return math.ceil(RESTARTS_PER_NEURON_LOG * neurons * max(math.log(neurons), 1))


def paper_survey(job: Job, region: Region) -> Survey:
    """The paper takes its inputs as they are. Noise and spread are measured for the verdict alone."""
    return survey(Oracle(job.gate, region, "identity"), job.rng())


def paper_route(job: Job, found: Survey) -> Iterator[Student]:
    """Algorithm 1."""
    neurons, inputs = job.options.neurons or 0, found.region.dimensions
    if job.gate.outputs > 1 or neurons > capacity(inputs):
        raise NotIdentifiableError(
            f'method="paper" needs one output and at most {capacity(inputs):,} neurons for {inputs} inputs; '
            'try method="auto"'
        )
    weights = _weights(job, found, neurons)
    with job.stage("signs and shifts"):
        job.best = Student.unrated(signs_and_shifts(job, found.oracle, weights))
    with job.stage("refinement"):
        network = descend_on_shifts(job, found, job.best.network)
    yield Student.unrated(network)


def _weights(job: Job, found: Survey, neurons: int) -> Array:
    """Algorithm 2: the weights, up to sign."""
    settings, inputs = job.options.paper, found.region.dimensions
    with job.stage("hessians"):
        simplex, pairs = Simplex.draw(job.rng(), inputs, settings.difference_step), slice_pairs(inputs)
        sheet, count = Sheet(found, simplex, pairs, central=True), hessian_count(settings.hessians, inputs, neurons)
        job.choices = Choices(1, found.relative_noise, 1.0, simplex.step, "central", inputs)
        job.expect(sheet.cost(count, pairs.shape[1]))
        sheet.add_centres(found.region.sample(job.rng(), count))
    with job.stage("span"):
        job.singular_values, basis, complement = job.dispatch(unweighted_span, sheet.stencils, inputs, neurons)
    with job.stage("directions"):
        smaller = min(basis, complement, key=len).astype(np.float32)
        ascent = PlainAscent(smaller, len(complement) < len(basis), settings.power_steps, settings.power_step_size)
        shards = restart_shards(job, settings.restarts or restart_count(neurons))
        directions, distances = np.zeros((0, inputs)), np.zeros(0)
        for done, (ends, ends_distances) in enumerate(job.pool.map(ascend_plainly, ascent, shards), start=1):
            directions, distances = np.concatenate([directions, ends]), np.concatenate([distances, ends_distances])
            order = np.argsort(distances)
            kept = order[distinct(directions[order], SAME_COSINE)][:neurons]
            directions, distances, job.neurons_found = directions[kept], distances[kept], len(kept)
            job.advance(done / len(shards))
        job.stopped = f"kept the best {len(directions):,} maximizers of {sum(size for _, size in shards):,} restarts"
    weights = simplex.weights(directions @ contrasts(inputs))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def signs_and_shifts(job: Job, oracle: Oracle, weights: Array) -> Network:
    """Algorithm 3: second and third derivatives at the origin along each weight."""
    step = job.options.paper.difference_step
    lines = oracle.scores(step * DIFFERENCE_OFFSETS[:, None] * weights[:, None])[:, :, 0]
    derivatives = lines @ SECOND_DIFFERENCE / step**2, lines @ THIRD_DIFFERENCE / step**3
    return job.dispatch(_invert_derivatives, weights, *derivatives, job.options.activation or "tanh")


def _invert_derivatives(xp: Backend, weights: Array, second: Array, third: Array, name: ActivationName) -> Network:
    cosines, activation = xp.asarray(weights) @ xp.asarray(weights).T, ACTIVATIONS[name]
    curvatures, twists = xp.linalg.solve(cosines**2, xp.asarray(second)), xp.linalg.solve(cosines**3, xp.asarray(third))
    shifts, width = xp.zeros(len(weights)), MONOTONE_REACH[name]
    for _ in range(BISECTIONS):
        width /= 2
        shifts += width * xp.sign(activation(xp, shifts, 2) - curvatures)
    signs = xp.to_host(xp.where(twists * activation(xp, xp.zeros(1), 3) < 0, -1.0, 1.0))
    return Network(weights * signs[:, None], xp.to_host(shifts), activation=name)
