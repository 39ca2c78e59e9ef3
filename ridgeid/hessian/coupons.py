"""The coupon collector: rounds of restarts until the span's atoms are all found.

Blind restarts keep finding the same maximizers. Later rounds therefore start from the part of the span that the
atoms found so far do not explain.
"""

import math
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.hessian.packing import Packing, unpacked_size
from ridgeid.hessian.span import Span, Spectrum
from ridgeid.hessian.spm import NEAR_COSINE, Ascent, Maximizers, Restarts, ascend, polish
from ridgeid.job import Job
from ridgeid.pool import Worker, even_shards

RESTARTS_PER_MISSING = 1.0
LEAST_RESTARTS = 32
SHARD_RESTARTS = 256
MAX_ROUNDS = 60
MAX_BARREN_ROUNDS = 3
SAME_COSINE = 1 - 1e-4
DISTANCE_MARGIN = 5.0  # times the distance that the Hessians' errors account for
MAX_DISTANCE = 0.4  # of a random atom's
LEAST_ERROR = 1e-6
SAME_WITHIN_ERRORS = 4.0
LOPSIDED = 10.0  # the condition number above which the search is whitened
WHITENING_FLOOR = 1e-4
RIDGE = 1e-12


@dataclass(frozen=True)
class Frame:
    """The span in the coordinates that the search runs in, in single precision."""

    basis: Array
    complement: Array
    whitening: Array


def collect_directions(job: Job, span: Span, guesses: Array) -> Maximizers:
    """The directions whose atoms lie in the span, as many as its rank if they can be found."""
    rank = span.spectrum.rank
    found = _merge(span, [_polished(job, span, guesses if rank else guesses[:0])])
    frame, restarts, barren, stalled = None, 0, 0, False
    for _ in range(MAX_ROUNDS):
        job.neurons_found = len(found)
        job.advance(len(found) / max(rank, 1))
        if len(found) == rank or barren == MAX_BARREN_ROUNDS:
            break
        frame = frame or job.dispatch(whiten, span.basis, span.complement)
        known = _unit(found.directions @ frame.whitening).astype(np.float32)
        unexplained = job.dispatch(_unexplained, frame.basis, known) if len(found) else None
        # Nearly parallel neurons hide behind one another, so after a barren round no restart is given up.
        ascent = Ascent(frame.complement, unexplained, known[:0] if stalled else known, varied=stalled)
        count = max(math.ceil(RESTARTS_PER_MISSING * (rank - len(found))), LEAST_RESTARTS) * 2**barren
        ends = np.concatenate(list(job.pool.map(ascend, ascent, restart_shards(job, count))))
        ends = ends[distinct(ends, SAME_COSINE if stalled else NEAR_COSINE)]
        merged = _merge(span, [found, _polished(job, span, ends @ np.linalg.inv(frame.whitening))])
        barren = 0 if len(merged) > len(found) else barren + 1
        found, restarts, stalled = merged, restarts + count, stalled or barren > 0
    job.stopped = f"found {len(found):,} of {rank:,} directions in {restarts:,} restarts"
    return found


def restart_shards(job: Job, count: int) -> list[Restarts]:
    return [(job.seed(), shard.stop - shard.start) for shard in even_shards(count, SHARD_RESTARTS)]


def distinct(directions: Array, cosine: float) -> Array:
    """Marks the unit rows that do not lie this close to an earlier one, up to sign."""
    return _first_of_each(np.abs(directions @ directions.T) > cosine)


def _first_of_each(same: Array) -> Array:
    keep = np.ones(len(same), dtype=bool)
    for index in np.flatnonzero(np.tril(same, -1).any(axis=1)):
        keep[index] = not (same[index, :index] & keep[:index]).any()
    return keep


def _unit(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _polished(job: Job, span: Span, starts: Array) -> Maximizers:
    """Those of the polished starts that lie as near the span as the Hessians' errors allow."""
    if not len(starts):
        return Maximizers(starts, np.zeros(0), np.zeros(0))
    shared = span.basis, span.complement, span.spectrum
    shards = [starts[shard] for shard in even_shards(len(starts), SHARD_RESTARTS)]
    return Maximizers.join(list(job.pool.map(_genuine, shared, shards)))


def _genuine(worker: Worker, span: tuple[Array, Array, Spectrum], starts: Array) -> Maximizers:
    xp, (basis, complement, spectrum) = worker.xp, span
    found = polish(xp, complement, starts)
    atoms = Packing.of(xp, starts.shape[1]).atoms(xp.asarray(found.directions))
    values = xp.asarray(spectrum.singular_values[: len(basis)])
    expected = spectrum.error * xp.to_host(xp.linalg.norm(atoms @ xp.asarray(basis).T / values, axis=1))
    random_distance = math.sqrt(len(complement) / basis.shape[1])
    return found[
        found.distances <= np.minimum(DISTANCE_MARGIN * expected + LEAST_ERROR, MAX_DISTANCE * random_distance)
    ]


def _merge(span: Span, parts: list[Maximizers]) -> Maximizers:
    """The best of each group that agrees within its errors, and no more than the rank."""
    found = Maximizers.join(parts)
    found = found[np.argsort(found.distances, kind="stable")]
    reach = SAME_WITHIN_ERRORS * np.minimum.outer(found.errors, found.errors) + LEAST_ERROR
    same = np.abs(found.directions @ found.directions.T) > np.maximum(1 - reach**2 / 2, NEAR_COSINE)
    return found[np.flatnonzero(_first_of_each(same))[: span.spectrum.rank]]


def whiten(xp: Backend, basis: Array, complement: Array) -> Frame:
    """Spread directions that crowd into a few dimensions, as those of trained networks do."""
    dimensions = unpacked_size(basis.shape[1])
    packing = Packing.of(xp, dimensions)
    matrices = packing.unpack(xp.asarray(basis))
    stacked = matrices.reshape(-1, dimensions)
    variances, axes = xp.linalg.eigh(stacked.T @ stacked)
    if len(basis) <= dimensions or float(variances[-1]) < LOPSIDED * float(variances[0]):
        return Frame(basis.astype(np.float32), complement.astype(np.float32), np.eye(dimensions))
    whitening = axes / xp.sqrt(variances + WHITENING_FLOOR * variances[-1])
    frame = xp.linalg.qr(packing.pack(whitening.T @ matrices @ whitening).T, mode="complete")[0].T
    frame = np.ascontiguousarray(xp.to_host(frame), dtype=np.float32)
    return Frame(frame[: len(basis)], frame[len(basis) :], xp.to_host(whitening))


def _unexplained(xp: Backend, basis: Array, known: Array) -> Array:
    """An orthonormal basis of the part of the span that is orthogonal to the known atoms."""
    basis = xp.asarray(basis)
    atoms = Packing.of(xp, known.shape[1]).atoms(xp.asarray(known)).astype(np.float32)
    explained = (atoms @ basis.T).astype(float)
    # Any vectors in general position will do; taking the atoms out of them is far quicker than a complete QR.
    rest = xp.asarray(np.random.default_rng(0).standard_normal((len(basis), len(basis) - len(known))))
    rest -= explained.T @ xp.linalg.solve(explained @ explained.T + RIDGE * xp.eye(len(known)), explained @ rest)
    return xp.to_host(xp.linalg.qr(rest)[0].T.astype(np.float32) @ basis)
