"""Tanh neurons, seen from far away: the values are level between hyperplanes and step across each.

Where only one neuron is unsaturated the black box is c + a tanh(z), with c and a given by the levels on either side.
So one query there gives z, and D more give the weights.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.planes import MAX_ERROR, Planes
from ridgeid.hyperplanes.view import View, multiple, size
from ridgeid.hyperplanes.walk import BEYOND_ENDS, SHORTEST_INTERVAL, Crossings, Legs, Trail, runs, walk

SAMPLES_PER_STEP = 2  # everywhere, since steps that cancel leave the ends of an interval level
SEPARATION = 32  # an interval with a step in it is cut to this fraction of the steps' spacing
RESOLVED_SHARE = 0.4  # of a rise: below a half, so that two equal steps are told apart
TAIL_SHARE = 0.02
STRAIGHT_RISE = 0.9
SPLITS = (1 / 2, 1 / 4, 3 / 4)
MOVE = 0.5  # of the pre-activation, in a typical step along an axis
SATURATED = 2.5
REREADINGS = 6
SHORTER_STEP = 6.0
CENTRING_STEPS = 40
NEAR_CENTRE = 2.0
VISIBLE = 8.0  # a pre-activation that can still be read well enough to aim by
STEEPEST_TANH = 1 - 1e-15


@dataclass(frozen=True)
class Rises:
    """The steps on a walk that no known neuron explains."""

    unexplained: int
    """How many there are, with those that are too tangled to be listed here."""
    sites: Array
    """(n, D): a point near the middle of each."""
    levels: Array
    """(n, K): halfway up."""
    jumps: Array
    heights: Array
    """(n,): the pre-activation at the site."""
    steepness: Array
    """(n,): a rough guess, from the slope along the leg."""
    noise: Array


class Steps:
    def __init__(self, view: View) -> None:
        self._view = view

    def search(self, legs: Legs, known: Planes, intervals: int, most_samples: int) -> Rises:
        """Known steps are subtracted if they are known exactly. Otherwise they are found again, and recognised."""
        view, crossings, grid = self._view, Crossings.of(known, legs), legs.grid(intervals)
        search = _Search(view, legs, crossings if view.is_exact else Crossings.of(known[:0], legs))
        trail = walk(view, legs, grid[search.is_clear(grid)], search.splits, most_samples)
        low, high, above, heights = search.rises(trail)
        positions, values, noise = trail.positions, trail.values, np.maximum(trail.noise[low], trail.noise[high])
        jumps, middle = (values[high] - values[low]) / 2, above - (-heights[0] < heights[1])
        rates = (heights[1] - heights[0]) / (positions[above] - positions[above - 1])
        steepness = rates / size(legs.heading(positions[middle]))
        sites = legs.points(positions[middle])
        blur = self._blur(sites, noise, jumps, _at_least_typical(steepness))
        errors = blur / (heights[1] - heights[0]) * rates * size(jumps)
        new = ~crossings.explain(
            positions[low], positions[high], jumps * rates[:, None], errors, view.margin, steep=True
        )
        new &= crossings.count_between(positions[low], positions[high]) == 0
        levels, heights = values[low] + jumps, np.where(middle < above, *heights)
        parts = (sites, levels, jumps, heights, steepness, noise)
        return Rises(search.count(trail) if view.is_exact else int(new.sum()), *(part[new] for part in parts))

    def readable(self, rises: Rises, negligible: float) -> Array:
        return np.flatnonzero(
            self._blur(rises.sites, rises.noise, rises.jumps, _at_least_typical(rises.steepness)) < MOVE * MAX_ERROR
        )

    def read(self, rng: np.random.Generator, rises: Rises, chosen: Array) -> Planes:
        view, dimensions = self._view, self._view.dimensions
        sites, levels, jumps, heights = (
            part[chosen] for part in (rises.sites, rises.levels, rises.jumps, rises.heights)
        )
        first_steps = MOVE * np.sqrt(dimensions) / _at_least_typical(rises.steepness)[chosen]
        moved = _preactivations(view.along_axes(sites, first_steps), levels[:, None], jumps[:, None])
        steps = np.repeat(first_steps[:, None], dimensions, axis=1)
        for _ in range(REREADINGS):
            neurons, axes = np.nonzero(np.abs(moved) > SATURATED)
            if not len(neurons):
                break
            steps[neurons, axes] /= SHORTER_STEP
            points = sites[neurons]
            points[np.arange(len(axes)), axes] += steps[neurons, axes]
            moved[neurons, axes] = _preactivations(view.at(points)[0], levels[neurons], jumps[neurons])
        weights = (moved - heights[:, None]) / steps
        steepness = np.linalg.norm(weights, axis=1) + np.finfo(float).tiny
        normals = weights / steepness[:, None]
        errors = (
            self._blur(sites, rises.noise[chosen], jumps, steepness) * np.linalg.norm(1 / steps, axis=1) / steepness
        )
        return Planes.through(sites - (heights / steepness)[:, None] * normals, normals, jumps, steepness, errors)

    def locate(self, planes: Planes, points: Array, windows: Array) -> tuple[Array, Array]:
        """How far along its normal each hyperplane lies from its point, and the error; NaN if not in the window."""
        view = self._view
        ends, noise = view.at(points + np.multiply.outer([-1, 1], windows[:, None] * planes.normals))
        levels, noise = ends.mean(axis=0), noise.max(axis=0)
        allowed = view.margin * (noise + planes.errors * size(planes.jumps))
        whole = (size(ends[1] - levels - planes.jumps) <= allowed) & (2 * allowed < size(planes.jumps))
        todo = np.flatnonzero(whole & (planes.steepness * windows > SATURATED))  # a flatter one could not rise so far
        distances, tried, low, high = np.full(len(points), np.nan), np.zeros(len(points)), -windows, windows.copy()
        for _ in range(CENTRING_STEPS):
            if not len(todo):
                break
            values = view.at(points[todo] + tried[todo, None] * planes.normals[todo])[0]
            heights = _preactivations(values, levels[todo], planes.jumps[todo])
            low[todo], high[todo] = np.where(heights < 0, (tried[todo], high[todo]), (low[todo], tried[todo]))
            aimed = tried[todo] - heights / planes.steepness[todo]
            tried[todo] = np.where(np.abs(heights) < VISIBLE, aimed, (low + high)[todo] / 2)
            centred = np.abs(heights) < NEAR_CENTRE
            distances[todo[centred]], todo = aimed[centred], todo[~centred]
        # A window may hold this step and two more that cancel. Only this one has the right slope.
        blur, found = self._blur(points, noise, planes.jumps, planes.steepness), np.flatnonzero(~np.isnan(distances))
        beside = points[found] + (distances + 1 / planes.steepness)[found, None] * planes.normals[found]
        misses = np.zeros(len(points))
        misses[found] = np.abs(_preactivations(view.at(beside)[0], levels[found], planes.jumps[found]) - 1)
        distances[misses > 2 * view.margin * (blur + planes.errors)] = np.nan
        return distances, np.maximum(blur, misses) / planes.steepness

    def _blur(self, sites: Array, noise: Array, jumps: Array, steepness: Array) -> Array:
        """The error of a pre-activation, from the noise in the values and from the black box's own rounding of it."""
        return 2 * np.hypot(noise / size(jumps), self._view.rounding * steepness * size(sites))


class _Search:
    """Bisects the intervals whose ends differ by more than the known steps between them."""

    def __init__(self, view: View, legs: Legs, known: Crossings) -> None:
        self._view, self._legs, self._known = view, legs, known
        planes = known.planes
        tails = np.log(2 * size(planes.jumps)) / 2 / planes.steepness
        reach = np.minimum((tails + view.margin * planes.errors) / np.abs(known.rates), BEYOND_ENDS)
        self._entries, self._exits = np.sort(known.positions - reach), np.sort(known.positions + reach)

    def is_clear(self, positions: Array) -> Array:
        """Whether every known neuron is saturated there."""
        return np.searchsorted(self._entries, positions) == np.searchsorted(self._exits, positions)

    def splits(self, trail: Trail) -> Array:
        lengths, shares = trail.lengths, self._shares(trail)
        wide = lengths * self._legs.span > self._view.bend_width
        spacing = len(self._legs) / max(np.sum(wide & (shares > TAIL_SHARE)), np.sum(shares > 0) / SEPARATION, 1)
        shared = self._known.count_between(trail.positions[:-1], trail.positions[1:]) > 0
        crowded = (shares > 0) & (shared | (lengths > spacing / SEPARATION))
        wanted = wide & (crowded | (lengths > spacing / SAMPLES_PER_STEP)) | (shares > RESOLVED_SHARE)
        wanted &= lengths > SHORTEST_INTERVAL
        options = trail.positions[:-1][wanted, None] + lengths[wanted, None] * SPLITS
        clear = self.is_clear(options)
        return options[np.arange(len(options)), clear.argmax(axis=1)][clear.any(axis=1)]

    def count(self, trail: Trail) -> int:
        return len(runs(self._shares(trail) > 0)[0])

    def rises(self, trail: Trail) -> tuple[Array, Array, Array, Array]:
        """For each lone step, the samples at its foot, at its top and just past its middle.

        Last come the (2, n) pre-activations at the samples on either side of the middle.
        """
        shares, found = self._shares(trail), []
        for low, last in zip(*runs(shares > 0), strict=True):
            rise = trail.values[low : last + 2]
            straight = size(rise[-1] - rise[0]) > STRAIGHT_RISE * size(np.diff(rise, axis=0)).sum()
            if straight and shares[low : last + 1].max() <= RESOLVED_SHARE:
                heights = _preactivations(rise, (rise[0] + rise[-1]) / 2, (rise[-1] - rise[0]) / 2)
                above = int(np.argmax(heights > 0))
                found.append((low, last + 1, low + above, heights[above - 1], heights[above]))
        columns = np.reshape(found, (-1, 5)).T
        low, high, above_middle = columns[:3].astype(int)
        return low, high, above_middle, columns[3:]

    def _shares(self, trail: Trail) -> Array:
        """Each interval's part in the unexplained change over its run of such intervals; 0 where there is none."""
        view, known, planes = self._view, self._known, self._known.planes
        explained = known.passed(2 * np.sign(known.rates)[:, None] * planes.jumps, trail.positions)
        doubts = np.diff(known.passed((size(planes.jumps) * planes.errors) ** 2, trail.positions))
        drift = view.drift.errors[0] * trail.lengths if view.drift else 0.0
        allowed = view.margin * np.sqrt(trail.noise[1:] ** 2 + trail.noise[:-1] ** 2 + doubts + drift**2)
        changes = size(np.diff(trail.values - explained, axis=0))
        live = (changes > allowed) & (trail.lengths > 0)
        run = np.cumsum(~live)
        return np.divide(changes, np.bincount(run, changes * live)[run], out=np.zeros_like(changes), where=live)


def _preactivations(values: Array, levels: Array, jumps: Array) -> Array:
    return np.arctanh(np.clip(multiple(values - levels, jumps), -STEEPEST_TANH, STEEPEST_TANH))


def _at_least_typical(steepness: Array) -> Array:
    """A leg that grazes a hyperplane makes its neuron look flat."""
    return np.maximum(steepness, np.median(steepness)) if len(steepness) else steepness
