"""The span of the Hessians, and the number of neurons that it shows.

Each Hessian is divided by its expected error, which has two parts: the black box's noise, and the truncation error of
whatever the student does not yet explain. A singular value well above 1 then stands for a neuron. As the student
improves the second part shrinks, and weaker neurons come into view.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.hessian.packing import Packing, packed_size
from ridgeid.hessian.stencil import Stencils, contrasts, hessians
from ridgeid.job import Job
from ridgeid.links import LinkName, weigh
from ridgeid.network import Network
from ridgeid.pool import Worker, even_shards

QUIET_ROW = 0.1  # of the typical Hessian: third derivatives do not vanish with the second
RESIDUAL_TRUNCATION = 2.0  # an error in a neuron is rougher than the neuron
GRAM_RESOLUTION = 3e-8  # the square root of the rounding in a Gram matrix
RANK_MARGIN = 1.5
NOISE_DOUBT = 4.0  # rounding errors differ from place to place
TRUNCATION_DOUBT = 30.0  # steep neurons have a larger error than typical ones
LIFTED_PER_NEURON = 6
CLEAR_GAP = 3.0
SHARD_HESSIANS = 640  # each shard forms the powers of the student's steps anew


@dataclass(frozen=True)
class Evidence:
    """The stencils on a slice, and what is needed to read them."""

    stencils: Stencils
    dimensions: int
    link: LinkName
    truncation: float
    """The finite-difference error of a typical neuron, relative to its Hessian."""
    student: Network | None


@dataclass(frozen=True)
class Hessians:
    packed: Array
    """(n, K, entries), times the squared step."""
    weights: Array
    """(n, K): 1 / the expected norm of each Hessian's error."""
    rows: int
    """How many independent ones could be read."""
    misfit: float
    """The share of the Hessians that the student leaves unexplained."""
    truncation_share: float
    """The truncation error over the noise, for a typical Hessian."""


def _read(worker: Worker, _shared: None, evidence: Evidence) -> list[Array]:
    return [worker.xp.to_host(part) for part in _sized_hessians(worker.xp, evidence)]


def _sized_hessians(xp: Backend, evidence: Evidence) -> tuple[Array, Array, Array]:
    """The Hessians, their squared norms over the noise, and those of what the student leaves of them."""
    packed = hessians(xp, evidence.stencils.corrected(xp, evidence.student), evidence.dimensions)

    def squares(rows: Array) -> Array:
        return (weigh(xp, evidence.link, rows, _precision(xp, evidence)) ** 2).sum(axis=2)

    whole = squares(packed)
    if evidence.student is None:
        return packed, whole, whole
    return packed, whole, RESIDUAL_TRUNCATION**2 * squares(packed - _student_hessians(xp, evidence, evidence.student))


def _precision(xp: Backend, evidence: Evidence) -> Array:
    return xp.asarray(evidence.stencils.weights) / math.sqrt(2 * packed_size(evidence.dimensions))


def _weighted(xp: Backend, evidence: Evidence, packed: Array, whole: Array, unexplained: Array) -> Hessians:
    precision, link = _precision(xp, evidence), evidence.link

    def sizes(squares: Array) -> Array:
        """(n, K) norms, evened out into a factor for each centre and one for each output."""
        tiny = xp.finfo(float).tiny
        by_output = squares.sum(axis=0) / ((precision**2).sum(axis=0) + tiny)
        by_output = xp.full_like(by_output, float(by_output.mean())) if link == "softmax" else by_output
        by_centre = squares.sum(axis=1) / (precision**2 @ by_output + tiny)
        return xp.sqrt((by_centre[:, None] + QUIET_ROW**2 * xp.median(by_centre)) * by_output + tiny)

    shares = evidence.truncation * sizes(unexplained) * precision
    misfit = float(xp.median(sizes(unexplained) / sizes(whole)))
    per_centre = (evidence.stencils.weights > 0).sum(axis=1)
    rows = int(np.maximum(per_centre - (link == "softmax"), 0).sum())
    return Hessians(packed, precision / xp.sqrt(1 + shares**2), rows, misfit, float(xp.sqrt((shares**2).mean())))


def slice_weights(evidence: Evidence, network: Network) -> Array:
    """(m, d): the network's weights on the slice."""
    coordinates = evidence.stencils.simplex.coordinates(network.weights)
    return coordinates[:, : evidence.dimensions + 1] @ contrasts(evidence.dimensions).T


def _student_hessians(xp: Backend, evidence: Evidence, student: Network) -> Array:
    stencils = evidence.stencils
    preactivations = xp.asarray(stencils.centres) @ xp.asarray(student.weights).T + xp.asarray(student.biases)
    coefficients = ACTIVATIONS[student.activation](xp, preactivations, 2)[:, None] * xp.asarray(student.amplitudes)
    moves = xp.asarray(stencils.simplex.step * slice_weights(evidence, student))
    packed = coefficients.reshape(-1, student.neurons) @ Packing.of(xp, evidence.dimensions).atoms(moves)
    return packed.reshape(*coefficients.shape[:2], -1)


@dataclass(frozen=True)
class Spectrum:
    singular_values: Array
    """In units of the expected error of one Hessian."""
    rows: int
    """How many independent Hessians could be read."""
    rank: int
    misfit: float
    truncation_share: float

    @property
    def error(self) -> float:
        """The error of one Hessian, as the singular values past the rank show it."""
        return math.sqrt(np.sum(self.singular_values[self.rank :] ** 2) / max(self.rows - self.rank, 1))


@dataclass(frozen=True)
class Span:
    spectrum: Spectrum
    basis: Array
    """(rank, entries), orthonormal, strongest first."""
    complement: Array
    hessians: Hessians


def measure_spectrum(xp: Backend, evidence: Evidence) -> Spectrum:
    """The singular values alone, which is several times quicker than the span."""
    found = _weighted(xp, evidence, *_sized_hessians(xp, evidence))
    matrix = _matrix(xp, weigh(xp, evidence.link, found.packed, found.weights))
    return _spectrum(xp, found, xp.sqrt(xp.abs(xp.linalg.eigvalsh(matrix @ matrix.T)[::-1])))


def find_span(job: Job, evidence: Evidence) -> Span:
    """The student's error is taken off in shards; the decomposition is one task."""
    stencils = evidence.stencils
    shards = even_shards(len(stencils.centres), math.ceil(SHARD_HESSIANS / stencils.scores.shape[1]))
    parts = job.pool.map(_read, None, [replace(evidence, stencils=stencils.at(shard)) for shard in shards])
    found = _weighted(NUMPY, evidence, *map(np.concatenate, zip(*parts, strict=True)))
    return Span(*job.dispatch(_decompose, found, evidence.link), found)


def _decompose(xp: Backend, found: Hessians, link: LinkName) -> tuple[Spectrum, Array, Array]:
    values, rows = _principal_rows(xp, _matrix(xp, weigh(xp, link, *map(xp.asarray, (found.packed, found.weights)))))
    spectrum = _spectrum(xp, found, values)
    return spectrum, *_frame(xp, rows, spectrum.rank)


def unweighted_span(xp: Backend, stencils: Stencils, dimensions: int, rank: int) -> tuple[Array, Array, Array]:
    """The singular values, a basis of the leading ``rank`` dimensions, and one of their complement."""
    values, rows = _principal_rows(xp, _matrix(xp, hessians(xp, stencils.corrected(xp, None), dimensions)))
    return xp.to_host(values), *_frame(xp, rows, rank)


def _principal_rows(xp: Backend, matrix: Array) -> tuple[Array, Array]:
    """The singular values and the right singular vectors times them, largest first."""
    # The Gram matrix only chooses combinations of the rows, so its rounding cannot lead out of their span.
    rows = xp.linalg.eigh(matrix @ matrix.T)[1].T @ matrix
    values = xp.linalg.norm(rows, axis=1)
    order = xp.argsort(-values)
    return values[order], rows[order]


def _frame(xp: Backend, rows: Array, rank: int) -> tuple[Array, Array]:
    frame = np.ascontiguousarray(xp.to_host(xp.linalg.qr(rows[: max(rank, 1)].T, mode="complete")[0].T))
    return frame[:rank], frame[rank:]


def _matrix(xp: Backend, packed: Array) -> Array:
    """The Hessians as rows, or as few rows with the same singular values."""
    matrix = packed.reshape(-1, packed.shape[2])
    return xp.linalg.qr(matrix, mode="r") if len(matrix) > matrix.shape[1] else matrix


def _spectrum(xp: Backend, found: Hessians, singular_values: Array) -> Spectrum:
    rows = found.rows
    values = xp.to_host(singular_values)[: max(rows, 1)]
    noise_edge = 1 + math.sqrt(rows / found.packed.shape[2])
    threshold = max(RANK_MARGIN * noise_edge, GRAM_RESOLUTION * values[0])
    rank = _rank(values, threshold, doubt=min(NOISE_DOUBT + found.truncation_share, TRUNCATION_DOUBT))
    return Spectrum(values, rows, rank, found.misfit, found.truncation_share)


def _rank(values: Array, threshold: float, doubt: float) -> int:
    """Where the values cross the threshold, or the widest clear gap that ends within ``doubt`` times it.

    An underestimated error lifts only a few values for each neuron, so a gap with many large ones past it is no end.
    """
    above = int(np.sum(values > threshold))
    credible = (values[1:] < doubt * threshold) & (above <= LIFTED_PER_NEURON * np.arange(1, len(values)))
    gaps = np.where(credible, values[:-1] / np.maximum(values[1:], threshold), 0)
    return int(gaps.argmax()) + 1 if len(gaps) and gaps.max() > CLEAR_GAP else above
