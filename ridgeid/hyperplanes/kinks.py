"""ReLU neurons, and smooth ones like them seen from far away: the values are linear between hyperplanes.

The gradients of two neighbouring pieces differ by a wᵀ. Each piece lies between two kinks, so D queries read a neuron.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.planes import MAX_ERROR, Planes, dot
from ridgeid.hyperplanes.view import View, multiple, size
from ridgeid.hyperplanes.walk import SHORTEST_INTERVAL, Crossings, Legs, Trail, runs, walk

WORTH_SPLITTING = 4.0  # halving an interval halves a kink's trace, which must stay clear of the noise
NARROW = 1 / 24  # of the pieces on either side: an interval that is unlikely to hold a second kink
LARGEST_WEIGHT = 3.5  # over a neuron's root-mean-square weight
STEP_SHARES = (0.06, 0.3)  # of the way to the next hyperplane: safe with exact answers, and bold with noisy ones
SHORT_PIECE = 12.0  # times shorter than most
LOCATING_POINTS = np.array([-2, -1, 1, 2])
LOCATING_NOISE = np.sqrt(10)  # of the gap between two lines, each extended from two of those points


@dataclass(frozen=True)
class Corners:
    """The linear pieces of a walk, and the kinks between them that no known neuron explains."""

    unexplained: int
    """How many there are, with those that lie too close to a known one to be listed here."""
    sites: Array
    """(pieces, D): their middles."""
    steps: Array
    errors: Array
    """(pieces,): to expect in their gradients."""
    before: Array
    """(n,): the piece before each kink."""
    turns: Array
    """(n, K): the change in slope along the leg."""


class Kinks:
    def __init__(self, view: View) -> None:
        self._view = view

    def search(self, legs: Legs, known: Planes, intervals: int, most_samples: int) -> Corners:
        view, crossings = self._view, Crossings.of(known, legs)
        trail = walk(
            view,
            legs,
            legs.grid(intervals),
            lambda trail: self._splits(trail, crossings, view.bend_width / legs.span),
            most_samples,
        )
        first, last = _pieces(self._bends(trail))
        start, end = trail.positions[first], trail.positions[last]
        slopes = (trail.values[last] - trail.values[first]) / (end - start)[:, None]
        noise = np.maximum(trail.noise[first], trail.noise[last])
        turns, turn_errors = np.diff(slopes, axis=0), 2 * _with_next(np.hypot, noise / (end - start))
        real = (start[1:] // 2 == start[:-1] // 2) & (size(turns) > view.margin * turn_errors)
        real &= ~crossings.explain(end[:-1], start[1:], turns, turn_errors, view.margin, steep=False)
        sharers = crossings.count_between(end[:-1], start[1:])
        before = np.flatnonzero(real & (sharers == 0))
        unexplained = int(np.sum(real & (sharers <= view.is_exact)))

        sites, reach = legs.points((start + end) / 2), np.minimum((end - start) / 2, len(legs) / max(len(start), 1))
        steps = STEP_SHARES[not view.is_exact] * reach * np.linalg.norm(legs.heading(start), axis=1) / LARGEST_WEIGHT
        steps = np.minimum(steps, view.room(sites))
        return Corners(unexplained, sites, steps, view.slope_error(noise, steps), before, turns[before])

    def readable(self, corners: Corners, negligible: float) -> Array:
        """A kink between short pieces is left for a better crossing, unless its error is ``negligible`` anyway."""
        errors = _with_next(np.hypot, corners.errors)[corners.before] / size(corners.turns)
        roomy = _with_next(np.minimum, corners.steps)[corners.before] * SHORT_PIECE > np.median(corners.steps)
        return np.flatnonzero((errors < MAX_ERROR) & (roomy | (errors < negligible)))

    def read(self, rng: np.random.Generator, corners: Corners, chosen: Array) -> Planes:
        pieces = np.union1d(corners.before[chosen], corners.before[chosen] + 1)
        sites = corners.sites[pieces]
        gradients = self._view.gradients(rng, sites, corners.steps[pieces])
        before = np.searchsorted(pieces, corners.before[chosen])
        changes, way = gradients.slopes[before + 1] - gradients.slopes[before], sites[before + 1] - sites[before]
        normals = dot(changes, corners.turns[chosen, None])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + np.finfo(float).tiny
        jumps = (changes * normals[..., None]).sum(axis=1)
        # The second site lies as far past the hyperplane as its value lies off the first piece.
        off_piece = np.diff(gradients.values, axis=0)[before] - (gradients.slopes[before] * way[..., None]).sum(axis=1)
        share = multiple(off_piece, jumps * dot(normals, way)[:, None])
        errors = _with_next(np.hypot, gradients.errors)[before] / (size(jumps) + np.finfo(float).eps)
        planes = Planes.through(sites[before + 1] - share[:, None] * way, normals, jumps, np.ones(len(jumps)), errors)
        return planes[(share > 0) & (share < 1)]

    def locate(self, planes: Planes, points: Array, windows: Array) -> tuple[Array, Array]:
        """How far along its normal each hyperplane lies from its point, and the error; NaN if not in the window."""
        view, strength = self._view, size(planes.jumps)
        values, noise = view.at(points + np.multiply.outer(LOCATING_POINTS, windows[:, None] * planes.normals))
        far_left, left, right, far_right = values
        jumps, noise = (far_right - right - left + far_left) / windows[:, None], noise.max(axis=0)
        distances = multiple(2 * (left - right) + far_right - far_left, planes.jumps)
        allowed = view.margin * (2 * noise / windows + planes.errors * strength)
        found = (size(jumps - planes.jumps) <= allowed) & (2 * allowed < strength) & (np.abs(distances) < windows)
        return np.where(found, distances, np.nan), LOCATING_NOISE * noise / strength

    def _bends(self, trail: Trail) -> Array:
        """How far each sample lies off the line through its neighbours, in margins; infinite at the ends of legs."""
        lengths, values, noise = trail.lengths, trail.values, trail.noise
        inner = (lengths[:-1] > 0) & (lengths[1:] > 0)
        share = lengths[:-1] / np.where(inner, lengths[:-1] + lengths[1:], 1)
        misses = size(values[1:-1] - values[:-2] - share[:, None] * (values[2:] - values[:-2]))
        allowed = self._view.margin * np.sqrt(
            noise[1:-1] ** 2 + (share * noise[2:]) ** 2 + ((1 - share) * noise[:-2]) ** 2
        )
        return np.pad(np.where(inner, misses / allowed, np.inf), 1, constant_values=np.inf)

    def _splits(self, trail: Trail, known: Crossings, shortest: float) -> Array:
        """The middles of the intervals that may hold several kinks."""
        bends, lengths, positions = self._bends(trail), trail.lengths, trail.positions
        wanted = (_with_next(np.minimum, bends) > 1) & (lengths > max(shortest, SHORTEST_INTERVAL))
        wanted &= _with_next(np.maximum, np.where(np.isinf(bends), 0, bends)) > WORTH_SPLITTING
        first, last = _pieces(bends)
        lone, flanks = first[1:] == last[:-1] + 1, _with_next(np.minimum, positions[last] - positions[first])
        intervals = last[:-1][lone]
        narrow = lengths[intervals] < NARROW * flanks[lone]
        wanted[intervals[narrow | (known.count_between(positions[intervals], positions[intervals + 1]) > 0)]] = False
        return (positions[:-1] + lengths / 2)[wanted]


def _pieces(bends: Array) -> tuple[Array, Array]:
    """The first and the last sample of each linear piece."""
    first, last = runs(bends <= 1)
    return first - 1, last + 1


def _with_next(combine: np.ufunc, values: Array) -> Array:
    return combine(values[:-1], values[1:])
