"""Working coordinates: the black box's inputs, centred and scaled so that its neurons bend at about unit radius."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgeid.backend import Array
from ridgeid.network import Network
from ridgeid.options import Bound

CORNER_RADIUS = 1e3  # a Gaussian point this many half-widths out is a corner once it is clipped
BOX_HALF_WIDTHS = (0.5, 1.0, 3.0, CORNER_RADIUS)


@dataclass(frozen=True)
class Region:
    """Maps a working point t to the input ``centre + scale * t``. Inputs that the bounds fix have no coordinate."""

    centre: Array
    free: Array
    """Indices of the inputs that may vary."""
    half_widths: Array
    scale: Array

    @classmethod
    def within(cls, inputs: int, bounds: tuple[Bound, Bound] | None) -> "Region":
        if bounds is None:
            return cls(np.zeros(inputs), np.arange(inputs), np.full(inputs, np.inf), np.ones(inputs))
        low, high = (np.broadcast_to(bound, inputs) / 2 for bound in bounds)
        free = np.flatnonzero(low < high)
        return cls(low + high, free, (high - low)[free], (high - low)[free])

    @property
    def dimensions(self) -> int:
        return len(self.free)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.half_widths).all())

    @property
    def limits(self) -> Array:
        """The bounds in working coordinates are ±limits."""
        return self.half_widths / self.scale

    def rescaled(self, factor: Array) -> "Region":
        return replace(self, scale=np.minimum(self.scale * factor, self.half_widths))

    def clip(self, points: Array, margin: Array = 0.0) -> Array:
        return np.clip(points, margin - self.limits, self.limits - margin)

    def sample(self, rng: np.random.Generator, count: int, radius: Array = 1.0) -> Array:
        """Gaussian points of the given radius, clipped to the bounds."""
        return self.clip(rng.standard_normal((count, self.dimensions)) * radius)

    def explore(self, rng: np.random.Generator, count: int, radius: Array = 1.0) -> Array:
        """Like ``sample``, but in a box every other point roams all of it: some neurons act only near corners."""
        points = self.sample(rng, count, radius)
        if self.bounded:
            roaming = rng.random(count) < 1 / 2
            half_widths = rng.choice(BOX_HALF_WIDTHS, (roaming.sum(), 1))
            points[roaming] = self.sample(rng, roaming.sum(), half_widths * self.limits)
        return points

    def corners(self, rng: np.random.Generator, count: int) -> Array:
        """Random corners of the box; every one of them, if the count allows."""
        if count < 2**self.dimensions:
            return rng.choice([-1.0, 1.0], (count, self.dimensions)) * self.limits
        return (2 * (np.arange(count)[:, None] >> np.arange(self.dimensions) & 1) - 1) * self.limits

    def displacements(self, steps: Array) -> Array:
        """Working steps as steps in the inputs."""
        if self.dimensions == len(self.centre):
            return steps * self.scale
        displacements = np.zeros((len(steps), len(self.centre)))
        displacements[:, self.free] = steps * self.scale
        return displacements

    def inputs(self, points: Array) -> Array:
        return self.centre + self.displacements(points)

    def export(self, student: Network, **changes: Any) -> Network:
        """The student, which takes working coordinates, as a network of the inputs."""
        weights, linear = (self.displacements(part / self.scale**2) for part in (student.weights, student.linear))
        biases, offset = student.biases - weights @ self.centre, student.offset - linear @ self.centre
        return replace(student, weights=weights, biases=biases, linear=linear, offset=offset, **changes)
