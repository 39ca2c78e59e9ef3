"""A walk: straight legs, sampled ever more finely wherever something happens on them. All searches share each batch.

One number gives a position: twice the leg's index, plus the share of that leg.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.hyperplanes.planes import Planes
from ridgeid.hyperplanes.view import View, size

SHORTEST_INTERVAL = 2.0**-40  # positions still tell its middle from its ends
MAX_LEVELS = 80
BEYOND_ENDS = 0.1  # crossings just past a leg's end count too, since a neuron is neither sharp nor exactly known
NEIGHBOURS = np.arange(-4, 4)


@dataclass(frozen=True)
class Legs:
    starts: Array
    directions: Array

    @classmethod
    def between(cls, starts: Array, ends: Array) -> "Legs":
        starts, ends = np.broadcast_arrays(starts, ends)
        return cls(starts, ends - starts)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def span(self) -> float:
        return float(size(self.directions).mean())

    def grid(self, intervals: int) -> Array:
        return (2 * np.arange(len(self))[:, None] + np.linspace(0, 1, intervals + 1)).ravel()

    def points(self, positions: Array) -> Array:
        return self.starts[_leg(positions)] + (positions % 2)[:, None] * self.heading(positions)

    def heading(self, positions: Array) -> Array:
        return self.directions[_leg(positions)]


@dataclass(frozen=True)
class Crossings:
    """Where known hyperplanes meet the legs, in order."""

    planes: Planes
    positions: Array
    rates: Array
    """The change along the leg in the distance from the hyperplane."""

    @classmethod
    def of(cls, planes: Planes, legs: Legs) -> "Crossings":
        rates = legs.directions @ planes.normals.T
        shares = (planes.offsets - legs.starts @ planes.normals.T) / np.where(rates == 0, np.finfo(float).eps, rates)
        leg, plane = np.nonzero(np.abs(shares - 1 / 2) < 1 / 2 + BEYOND_ENDS)
        positions = 2 * leg + shares[leg, plane]
        order = np.argsort(positions)
        return cls(planes[plane[order]], positions[order], rates[leg, plane][order])

    def count_between(self, low: Array, high: Array) -> Array:
        return np.searchsorted(self.positions, high) - np.searchsorted(self.positions, low)

    def explain(self, low: Array, high: Array, slopes: Array, errors: Array, margin: float, steep: bool) -> Array:
        """Whether one of these lies in or near each stretch, with the same (n, K) slopes along the leg.

        A kink is known by the change in slope. A ``steep`` step is known by the slope at its middle.
        """
        if not len(self.positions):
            return np.zeros(len(low), bool)
        near = np.clip(np.add.outer(np.searchsorted(self.positions, low), NEIGHBOURS), 0, len(self.positions) - 1)
        jumps = (self.planes.jumps * self.planes.steepness[:, None] if steep else self.planes.jumps)[near]
        rates, doubts = self.rates[near] if steep else np.abs(self.rates[near]), margin * self.planes.errors[near]
        gaps = np.maximum(low[:, None] - self.positions[near], self.positions[near] - high[:, None])
        alike = size(slopes[:, None] - jumps * rates[..., None]) <= margin * errors[:, None] + doubts * size(jumps)
        return (alike & (gaps * np.abs(rates) <= doubts)).any(axis=1)

    def passed(self, amounts: Array, positions: Array) -> Array:
        """The sum of one amount for each crossing before each position."""
        totals = np.concatenate([np.zeros((1, *amounts.shape[1:])), np.cumsum(amounts, axis=0)])
        return totals[np.searchsorted(self.positions, positions)]


@dataclass(frozen=True)
class Trail:
    """The samples of a walk, in order."""

    positions: Array
    values: Array
    noise: Array

    @property
    def lengths(self) -> Array:
        """Of the intervals between samples; 0 from the end of one leg to the start of the next."""
        return np.where(np.diff(_leg(self.positions)) == 0, np.diff(self.positions), 0.0)


def runs(marked: Array) -> tuple[Array, Array]:
    """The first and the last index of each run of marked entries."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return edges[::2], edges[1::2] - 1


def walk(view: View, legs: Legs, first: Array, choose: Callable[[Trail], Array], most_samples: int) -> Trail:
    """Sample the ``first`` positions, and then those that ``choose`` asks for, until it asks for none."""
    trail = Trail(first, *view.at(legs.points(first)))
    for _ in range(MAX_LEVELS):
        positions = choose(trail)
        if not 0 < len(positions) <= most_samples - len(trail.positions):
            break
        values, noise = view.at(legs.points(positions))
        places = np.searchsorted(trail.positions, positions)
        trail = Trail(
            np.insert(trail.positions, places, positions),
            np.insert(trail.values, places, values, axis=0),
            np.insert(trail.noise, places, noise),
        )
    return trail


def _leg(positions: Array) -> Array:
    return (positions // 2).astype(int)
