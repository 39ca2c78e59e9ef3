"""Finite-difference Hessians on a regular simplex.

Let v_0 … v_D be the vertices of a regular simplex about the origin, and F_ij = f(x + v_i + v_j) for i ≤ j. For a
quadratic f, F_ij is v_iᵀ H v_j plus terms that depend on i or on j alone, so projecting the constant vector out of
F's rows and columns leaves the Hessian. That takes (D + 1)(D + 2)/2 points, the fewest that can fix a quadratic, and
no point is shared among entries as on the usual stencil: the noise in the Hessian is white.

The first d + 1 vertices give the Hessian on a slice of d dimensions. A slice grows without repeating a query, and
pairs of an old and a new vertex give the cross terms that lift it. The mirror image of the stencil has the opposite
first-order error, so the mean of the two is a central difference.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, linalg

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend
from ridgeid.gate import batch_rows
from ridgeid.hessian.packing import Packing, packed_size
from ridgeid.links import invert_link
from ridgeid.network import Network
from ridgeid.oracle import Oracle
from ridgeid.pool import even_shards

TAYLOR_REACH = 0.15  # of a pre-activation; further out the student is evaluated instead
TAYLOR_ERROR = 1e-10  # relative to the Hessian's own term


@dataclass(frozen=True)
class Simplex:
    """The rows of a cosine transform less its constant column, shuffled: no vertex leans on any one input."""

    order: Array
    signs: Array
    step: float

    @classmethod
    def draw(cls, rng: np.random.Generator, dimensions: int, step: float) -> "Simplex":
        return cls(rng.permutation(dimensions + 1), rng.choice([-1.0, 1.0], dimensions), step)

    @property
    def reach(self) -> float:
        """How far a stencil strays from its centre along any axis."""
        return 2 * self.step * math.sqrt(2 / len(self.order))

    def vertices(self, indices: Array) -> Array:
        angles = np.outer(self.order[indices] + 1 / 2, np.arange(1, len(self.order))) * np.pi / len(self.order)
        return self.reach / 2 * np.cos(angles) * self.signs

    def coordinates(self, weights: Array) -> Array:
        """(m, D + 1): each weight's product with each vertex of the unit simplex."""
        return fft.idct(np.pad(weights * self.signs, ((0, 0), (1, 0))), norm="ortho")[:, self.order]

    def weights(self, coordinates: Array) -> Array:
        """The inverse of ``coordinates``, blind to a constant added to a row."""
        return fft.dct(coordinates[:, np.argsort(self.order)], norm="ortho")[:, 1:] * self.signs


def contrasts(dimensions: int) -> Array:
    """(d, d + 1): the orthonormal basis of a slice, in the coordinates of its vertices."""
    return linalg.helmert(dimensions + 1)


def slice_pairs(dimensions: int) -> Array:
    """(2, pairs): the vertices that each point of a slice's stencil adds up."""
    return np.array(np.tril_indices(dimensions + 1))


@dataclass(frozen=True)
class StencilBatch:
    """Each centre plus each pair of steps, in the black box's own units."""

    centres: Array
    steps: Array
    pairs: Array

    def __len__(self) -> int:
        return len(self.centres) * int(self.pairs.shape[1])

    def points(self, xp: Backend) -> Array:
        centres, steps, pairs = map(xp.asarray, (self.centres, self.steps, self.pairs))
        return (centres[:, None] + (steps[pairs[0]] + steps[pairs[1]])).reshape(len(self), -1)


def query_stencils(oracle: Oracle, simplex: Simplex, centres: Array, pairs: Array, side: int) -> Array:
    """(n, K, pairs) scores at ``centres + side * (v_i + v_j)``."""
    limit, inputs = batch_rows(len(oracle.region.centre)), oracle.region.inputs(centres)
    centres_per_batch = max(limit // pairs.shape[1], 1)
    parts = []
    for start in range(0, pairs.shape[1], limit):
        used, renumbered = np.unique(pairs[:, start : start + limit], return_inverse=True)
        parts.append((oracle.region.displacements(side * simplex.vertices(used)), renumbered.reshape(2, -1)))
    batches = [
        StencilBatch(inputs[shard], *part) for shard in even_shards(len(centres), centres_per_batch) for part in parts
    ]
    scores = invert_link(oracle.link, oracle.gate.ask_batches(batches))
    return scores.reshape(len(centres), pairs.shape[1], -1).transpose(0, 2, 1)


@dataclass(frozen=True)
class Stencils:
    """The scores on the same pairs of vertices about many centres, averaged over the sides."""

    simplex: Simplex
    centres: Array
    pairs: Array
    central: bool
    scores: Array
    """(n, K, pairs)."""
    weights: Array
    """(n, K): 1 / the noise in those scores, or 0 where they cannot be read."""

    def at(self, centres: list[int] | slice) -> "Stencils":
        return replace(self, centres=self.centres[centres], scores=self.scores[centres], weights=self.weights[centres])

    def corrected(self, xp: Backend, student: Network | None) -> Array:
        """The scores on the device, less what the student holds beyond its quadratic part.

        A good student has nearly the teacher's finite-difference error, so what remains is nearly exact.
        """
        scores = xp.asarray(self.scores)
        scores = scores - scores[:, :, :1]  # large constants would cost digits later
        if student is None or not student.neurons:
            return scores
        activation, amplitudes = ACTIVATIONS[student.activation], xp.asarray(student.amplitudes)
        preactivations = xp.asarray(self.centres) @ xp.asarray(student.weights).T + xp.asarray(student.biases)
        vertex_moves = xp.asarray(self.simplex.step * self.simplex.coordinates(student.weights))
        first, second = xp.asarray(self.pairs)
        moves = vertex_moves.take(first, axis=1) + vertex_moves.take(second, axis=1)

        def taylor_term(order: int, power: Array) -> Array:
            coefficients = activation(xp, preactivations, order)[:, None] * (amplitudes / math.factorial(order))
            return (coefficients.reshape(-1, student.neurons) @ power).reshape(scores.shape)

        reach, power = float(xp.abs(moves).max()), moves * moves
        if reach < TAYLOR_REACH:
            for order in range(3, 2 + math.ceil(math.log(TAYLOR_ERROR) / math.log(max(reach / 2, TAYLOR_ERROR)))):
                power *= moves
                if order % 2 == 0 or not self.central:
                    scores -= taylor_term(order, power)
            return scores
        sides = (1, -1) if self.central else (1,)
        for centre, at_centre in enumerate(preactivations):
            for block in xp.blocks(student.neurons, moves.shape[1]):
                for side in sides:
                    hidden = activation(xp, at_centre[block, None] + side * moves[block])
                    scores[centre] -= amplitudes[:, block] @ hidden / len(sides)
        return scores + taylor_term(2, power)


def hessians(xp: Backend, scores: Array, dimensions: int) -> Array:
    """(n, K, pairs) scores on a slice's stencil to packed Hessians, times the squared step."""
    pair_positions, packing = Packing.of(xp, dimensions + 1).positions, Packing.of(xp, dimensions)
    basis = xp.asarray(contrasts(dimensions))
    rows = scores.reshape(-1, scores.shape[2])
    packed = xp.empty((len(rows), packed_size(dimensions)))
    for block in xp.blocks(len(rows), (dimensions + 1) ** 2):
        packed[block] = packing.pack(basis @ rows[block].take(pair_positions, axis=1) @ basis.T)
    return packed.reshape(*scores.shape[:2], -1)
