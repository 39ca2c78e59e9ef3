"""Plain input-output samples, and where to take them."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeid.backend import Array, Backend
from ridgeid.links import LinkName, weigh
from ridgeid.network import Network
from ridgeid.probe import Survey
from ridgeid.region import Region

RADII = (1 / 3, 1.0, 1.0, 2.0, 4.0)
NEGLIGIBLE = 1e-3  # of the tolerance: errors below this need not be told apart
CLOSE = 3e-3  # of the spread
BEND_WIDTH = 2.0  # in the pre-activation
AIMING_STEPS = 6
MAX_AIMING_STEP = 1.0


@dataclass(frozen=True)
class Samples:
    link: LinkName
    points: Array
    scores: Array
    weights: Array
    """(n, K): 1 / the error that counts as none, or 0 for a score that cannot be read."""
    spread: Array

    @classmethod
    def of(cls, survey: Survey, tolerance: float, points: Array, scores: Array) -> "Samples":
        spread, weights = np.maximum(survey.spread, survey.noise.typical), survey.noise.weights(scores)
        floor = NEGLIGIBLE * tolerance * (spread.mean() if survey.oracle.link == "softmax" else spread)
        return cls(survey.oracle.link, points, scores, weights / np.hypot(1, floor * weights), spread)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Array) -> "Samples":
        return replace(self, points=self.points[index], scores=self.scores[index], weights=self.weights[index])

    def __add__(self, other: "Samples") -> "Samples":
        points, scores = np.concatenate([self.points, other.points]), np.concatenate([self.scores, other.scores])
        return replace(self, points=points, scores=scores, weights=np.concatenate([self.weights, other.weights]))

    @property
    def equations(self) -> int:
        return max(int((self.weights > 0).sum()) - len(self) * (self.link == "softmax"), 1)

    def is_close(self, loss: float) -> bool:
        """Whether so small a loss leaves only details to mend, such as near twins."""
        return loss < CLOSE**2 * float(((self.spread * self.weights) ** 2).sum())

    def on(self, xp: Backend) -> "Samples":
        return Samples(self.link, *map(xp.asarray, (self.points, self.scores, self.weights, self.spread)))

    def residuals(self, xp: Backend, network: Network) -> Array:
        """(n, K), weighted. The samples must be ``on(xp)``."""
        return weigh(xp, self.link, self.scores - network.scores(xp, self.points), self.weights)


def squared_residuals(xp: Backend, samples: Samples, network: Network) -> Array:
    """(n,), summed over the outputs."""
    return xp.to_host((samples.on(xp).residuals(xp, network) ** 2).sum(axis=1))


def sample_points(region: Region, rng: np.random.Generator, count: int) -> Array:
    return region.explore(rng, count, rng.choice(RADII, (count, 1)))


def count_bending(xp: Backend, points: Array, network: Network) -> Array:
    """(m,): how many of the points tell about each neuron: those in its bend, or on a ReLU's less visited side."""
    points, weights, biases = map(xp.asarray, (points, network.weights, network.biases))
    is_relu, counts = network.activation == "relu", xp.zeros(network.neurons, dtype=int)
    for block in xp.blocks(len(points), network.neurons // 8):
        preactivations = points[block] @ weights.T + biases
        counts += (preactivations > 0 if is_relu else xp.abs(preactivations) < BEND_WIDTH).sum(axis=0)
    return xp.to_host(xp.minimum(counts, len(points) - counts) if is_relu else counts)


def aim(region: Region, rng: np.random.Generator, points: Array, network: Network, neurons: Array) -> Array:
    """Move each point towards the hyperplane of its neuron, as far as the bounds allow."""
    weights, targets = network.weights[neurons], rng.standard_normal(len(neurons)) - network.biases[neurons]
    if network.activation == "relu":  # only the far side tells
        depths = np.abs(targets + network.biases[neurons])
        targets = -np.copysign(depths, network.biases[neurons]) - network.biases[neurons]
    for _ in range(AIMING_STEPS):
        gaps = targets - np.einsum("nd,nd->n", weights, points)
        open_ways = weights * (np.sign(gaps)[:, None] * np.sign(weights) * points < region.limits)
        lengths = np.linalg.norm(open_ways, axis=1) + np.finfo(float).eps
        reach = np.maximum(np.abs(points).max(axis=1), MAX_AIMING_STEP)
        points = region.clip(points + open_ways * (np.clip(gaps / lengths, -reach, reach) / lengths)[:, None])
    return points
