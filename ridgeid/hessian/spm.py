"""The subspace power method: unit vectors u whose atom u uᵀ lies in a given span of symmetric matrices.

The paper's step is u ← u + 2γ P(u uᵀ) u, normalised, where P projects on the span. Many restarts advance as the
columns of one single-precision matrix, and Gauss-Newton steps in double precision finish the survivors.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.hessian.packing import Packing, unpacked_size
from ridgeid.pool import Worker

Restarts = tuple[np.random.SeedSequence, int]  # a seed, and how many starts to draw from it

POWER_STEPS = 6
MAX_STEPS = 120
MOMENTUM = 0.7
NEAR_COSINE = 0.9  # a restart this close to a known maximizer is taken to be heading for it
SETTLED_GRADIENT = 2e-2
RETIREMENT_INTERVAL = 4
MAX_NEWTON_STEPS = 40
MAX_TURN = 0.25
SETTLED_STEP = 0.3  # of the distance from the span
ROUNDING = 1e-12


class Field:
    """The gradient of ‖B pack(u uᵀ)‖² / 4 for an orthonormal basis B, on columns u in single precision."""

    def __init__(self, xp: Backend, basis: Array) -> None:
        self._xp, self._packing = xp, Packing.of(xp, unpacked_size(basis.shape[1]))
        basis, scale = xp.asarray(basis), self._packing.scale.astype(np.float32)
        self._forward, self._backward = basis * scale, (basis / scale).T

    def __call__(self, columns: Array) -> Array:
        packing = self._packing
        products = columns[packing.rows]
        products *= columns[packing.columns]
        projected = self._backward @ (self._forward @ products)
        return self._xp.einsum("ijr,jr->ir", projected[packing.positions], columns)


def _normalised(xp: Backend, columns: Array) -> Array:
    return columns / xp.sqrt((columns * columns).sum(axis=0))


def _starts(xp: Backend, dimensions: int, restarts: Restarts) -> Array:
    seed, count = restarts
    return _normalised(xp, xp.asarray(np.random.default_rng(seed).standard_normal((dimensions, count), np.float32)))


@dataclass(frozen=True)
class PlainAscent:
    """The paper's iteration, on the span's basis or on its complement's."""

    basis: Array
    is_complement: bool
    steps: int
    step_size: float


def ascend_plainly(worker: Worker, ascent: PlainAscent, restarts: Restarts) -> tuple[Array, Array]:
    """Where the restarts end, and the squared distance of each one's atom from the span."""
    xp = worker.xp
    field, columns = Field(xp, ascent.basis), _starts(xp, unpacked_size(ascent.basis.shape[1]), restarts)
    for _ in range(ascent.steps):
        pull = columns - field(columns) if ascent.is_complement else field(columns)
        columns = _normalised(xp, columns + 2 * ascent.step_size * pull)
    inside = (columns * field(columns)).sum(axis=0)
    return xp.to_host(columns.T).astype(float), xp.to_host(inside if ascent.is_complement else 1 - inside)


@dataclass(frozen=True)
class Ascent:
    """One round of the tuned search."""

    complement: Array
    unexplained: Array | None
    """A basis of the part of the span that is orthogonal to the atoms found so far."""
    known: Array
    """Directions that a restart is given up for approaching."""
    varied: bool
    """Whether the restarts take different numbers of power steps, so that they do not all end alike."""


def ascend(worker: Worker, ascent: Ascent, restarts: Restarts) -> Array:
    """Descend the distance from the span with momentum, and return the restarts that head for nothing known."""
    xp = worker.xp
    off_span, entries = ascent.complement.shape
    columns = _starts(xp, unpacked_size(entries), restarts)
    if ascent.unexplained is not None:
        field = Field(xp, ascent.unexplained)
        for step in range(POWER_STEPS):
            going = slice(columns.shape[1] * (step + 1) // (POWER_STEPS + 1) if ascent.varied else 0, None)
            columns[:, going] = _normalised(xp, _normalised(xp, field(columns[:, going])) + columns[:, going] / 2)
    field, known = Field(xp, ascent.complement), xp.asarray(ascent.known)
    rate = entries / max(off_span, 1)  # the curvature at a maximizer is about its reciprocal
    velocity, settled = xp.zeros_like(columns), []
    for step in range(1, MAX_STEPS + 1):
        gradient = field(columns)
        gradient -= columns * (gradient * columns).sum(axis=0)
        gradient *= rate
        velocity = MOMENTUM * velocity - gradient
        columns = _normalised(xp, columns + velocity)
        if step % RETIREMENT_INTERVAL:
            continue
        novel = ~(xp.abs(known @ columns) > NEAR_COSINE).any(axis=0)
        moving = (gradient * gradient + velocity * velocity).sum(axis=0) > SETTLED_GRADIENT**2
        settled.append(columns[:, novel & ~moving])
        columns, velocity = (xp.ascontiguousarray(part[:, novel & moving]) for part in (columns, velocity))
        if not columns.shape[1]:
            break
    return xp.to_host(xp.concatenate([*settled, columns], axis=1).T).astype(float)


@dataclass(frozen=True)
class Maximizers:
    directions: Array
    distances: Array
    """Of each atom from the span."""
    errors: Array
    """The error in each direction that this distance implies."""

    def __len__(self) -> int:
        return len(self.directions)

    def __getitem__(self, index: Array) -> "Maximizers":
        return Maximizers(self.directions[index], self.distances[index], self.errors[index])

    @classmethod
    def join(cls, parts: list["Maximizers"]) -> "Maximizers":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__annotations__))


def polish(xp: Backend, complement: Array, starts: Array, max_steps: int = MAX_NEWTON_STEPS) -> Maximizers:
    """Gauss-Newton on the sphere for the equations uᵀ C u = 0, one for each matrix C of the complement."""
    count, dimensions = starts.shape
    equations = len(complement)
    stacked = Packing.of(xp, dimensions).unpack(xp.asarray(complement)).reshape(-1, dimensions).T
    directions = xp.asarray(starts / np.linalg.norm(starts, axis=1, keepdims=True))
    distances, normal = xp.zeros(count), xp.zeros((count, dimensions, dimensions))
    active = xp.arange(count)
    for _ in range(max_steps):
        current = directions[active]
        for block in xp.blocks(len(active), equations * dimensions // 16):
            jacobians = (current[block] @ stacked).reshape(len(current[block]), equations, dimensions)
            normal[active[block]] = jacobians.transpose(0, 2, 1) @ jacobians
        # With J = C u the residuals are J u, so JᵀJ holds the gradient and the distance too.
        pulls = (normal[active] @ current[:, :, None])[:, :, 0]
        squares = (pulls * current).sum(axis=1, keepdims=True)
        # JᵀJ on the tangent space, and 1 along u, is an update of rank two.
        lever = current[:, :, None] * (pulls - (squares + 1) / 2 * current)[:, None, :]
        normal[active] += ROUNDING * xp.eye(dimensions) - lever - lever.transpose(0, 2, 1)
        steps = -xp.linalg.solve(normal[active], (pulls - squares * current)[:, :, None])[:, :, 0] / 2
        lengths = xp.linalg.norm(steps, axis=1)
        moved = current + steps * (MAX_TURN / xp.maximum(lengths, MAX_TURN))[:, None]
        directions[active] = moved / xp.linalg.norm(moved, axis=1, keepdims=True)
        atoms = Packing.of(xp, dimensions).atoms(directions[active])
        distances[active] = xp.linalg.norm(atoms @ xp.asarray(complement).T, axis=1)
        active = active[lengths > SETTLED_STEP * distances[active] + ROUNDING]
        if not len(active):
            break
    variances = xp.trace(xp.linalg.inv(normal), axis1=1, axis2=2) - 1
    errors = distances / 2 * xp.sqrt(xp.abs(variances) / max(equations - dimensions + 1, 1))
    return Maximizers(*map(xp.to_host, (directions, distances, errors)))
