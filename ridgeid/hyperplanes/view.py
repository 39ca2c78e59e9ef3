"""The black box at the scale of the walks, whose points have entries of about one.

Values are scores in units of each output's typical noise, so that outputs of any size count alike.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import Array
from ridgeid.noise import Noise
from ridgeid.oracle import Oracle

UNREADABLE_NOISE = 1e30
EXACT_MARGIN = 30.0  # rounding errors have long tails, and double precision can spare the digits
NOISY_MARGIN = 5.0
GRADIENT_TRIALS = 3
SHORTER_STEP = 5.0
LINEARITY_CHECKS = 2


def size(values: Array) -> Array:
    """The root mean square over the last axis: of the outputs, or of a point's entries."""
    return np.sqrt(np.mean(values**2, axis=-1))


def multiple(values: Array, of: Array) -> Array:
    """The multiple of one vector of outputs that comes nearest to another."""
    return (values * of).sum(axis=-1) / ((of**2).sum(axis=-1) + np.finfo(float).tiny)


@dataclass(frozen=True)
class Gradients:
    values: Array
    slopes: Array
    """(sites, D, K)"""
    errors: Array
    """(sites,): the error of the slope along a point's entries; infinite where no step stayed in one linear piece."""


@dataclass(frozen=True)
class View:
    oracle: Oracle
    noise: Noise
    is_exact: bool
    rounding: float
    """The relative precision of the black box's arithmetic."""
    bend_width: float = 0.0
    """How far from its hyperplane a typical smooth neuron still curves."""
    drift: Gradients | None = None
    """A linear term, which is left out of the values."""

    @property
    def dimensions(self) -> int:
        return self.oracle.region.dimensions

    @property
    def margin(self) -> float:
        """How many times its expected error a difference must be, to count."""
        return EXACT_MARGIN if self.is_exact else NOISY_MARGIN

    def room(self, points: Array) -> Array:
        """How far every entry of each point can move inside the bounds."""
        return (self.oracle.region.limits - np.abs(points)).min(axis=-1)

    def at(self, points: Array) -> tuple[Array, Array]:
        """(..., K) values and their (...) noise."""
        values, noise = self._whitened(self.oracle.scores(points))
        if self.drift:
            values = values - np.einsum("...d,dk->...k", points, self.drift.slopes[0])
        return values, noise * np.maximum(size(points), 1)

    def along_axes(self, sites: Array, steps: Array) -> Array:
        """(sites, D, K) values, one step from each site along each axis."""
        axes = np.arange(self.dimensions)
        values = self._whitened(self.oracle.along_axes(sites, axes, np.repeat(steps[:, None], len(axes), axis=1)))[0]
        if self.drift:
            slopes = self.drift.slopes[0]
            values -= np.einsum("nd,dk->nk", sites, slopes)[:, None] + steps[:, None, None] * slopes
        return values

    def gradients(self, rng: np.random.Generator, sites: Array, steps: Array) -> Gradients:
        """The slopes of the linear pieces around the sites. A step that leaves its piece is shortened."""
        values, noise = self.at(sites)
        slopes, errors = np.zeros((len(sites), self.dimensions, values.shape[1])), np.full(len(sites), np.inf)
        for _ in range(GRADIENT_TRIALS):
            if not len(todo := np.flatnonzero(np.isinf(errors))):
                break
            changes = self.along_axes(sites[todo], steps[todo]) - values[todo, None]
            mixes = rng.uniform(-1, 1, (len(todo), LINEARITY_CHECKS, self.dimensions)) * min(
                2 / self.dimensions**0.5, 1
            )
            checks = self.at(sites[todo, None] + steps[todo, None, None] * mixes)[0] - values[todo, None]
            expected = noise[todo, None] * np.sqrt(1 + (mixes**2).sum(axis=2) + (1 - mixes.sum(axis=2)) ** 2)
            linear = (size(checks - np.einsum("ncd,ndk->nck", mixes, changes)) <= self.margin * expected).all(axis=1)
            slopes[todo] = changes / steps[todo, None, None]
            errors[todo[linear]] = self.slope_error(noise, steps)[todo[linear]]
            steps = steps / SHORTER_STEP
        return Gradients(values, slopes, errors)

    def slope_error(self, noise: Array, steps: Array) -> Array:
        return noise * np.sqrt(2 * self.dimensions) / steps

    def _whitened(self, scores: Array) -> tuple[Array, Array]:
        noise = self.noise
        levels = np.where(noise.readable(scores) == scores, noise.level(scores) / noise.typical, UNREADABLE_NOISE)
        if noise.link == "softmax":
            scores = scores - scores.mean(axis=-1, keepdims=True)
        return scores / noise.typical, size(levels)
