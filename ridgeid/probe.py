"""The first look at a black box: its outputs, its noise, and the scale of each input.

The second difference over a distance R grows like R² while the neurons are nearly polynomial, and like R or not at
all once they saturate. The radius at which its growth slows is where they bend, whatever the inputs' units.
"""

from dataclasses import dataclass, replace

import numpy as np

from ridgeid.backend import Array
from ridgeid.job import Job, NotIdentifiableError
from ridgeid.links import fitting_links
from ridgeid.noise import Noise, fit_noise, measure_lines
from ridgeid.oracle import Oracle
from ridgeid.region import Region

NOISE_LINES = 24
LINKED_NOISE_LINES = 48  # saturation adds a second part to the noise model
CHORDS = 32
CANDIDATES = 6
SLOWED_GROWTH = 1.3  # the exponent that counts as saturating: between a kink's 1 and a parabola's 2
BENDS_PER_RADIUS = 1.7  # gives pre-activations a standard deviation near 2
TYPICAL_NORM = 2.0  # of a weight in working coordinates, in consequence
MAX_DOUBLINGS = 40
CLEAR_OF_NOISE = 15.0
FIRST_SITES = 3  # for every one of many inputs; those that look dull get all the sites
MANY_INPUTS = 64
SENSITIVITY_SITES = 10
SAME_RADIUS = 1.5
FEW_STRETCHED = 0.2  # a share of the inputs too small to change the radius
DULL_INPUT = 1 / 8  # of the liveliest inputs' effect
MAX_STRETCH = 1e4
SCALING_ROUNDS = 4
EXACT_NOISE = 1e-12  # of the spread
MAX_NOISE = 1e-2  # of the spread
SCALE_STEPS_PER_DOUBLING = 8  # scales are rounded, so that the queries do not hang on the last bits of arithmetic


@dataclass(frozen=True)
class Survey:
    """The black box in its working coordinates, and what the probe learnt of it."""

    oracle: Oracle
    noise: Noise
    points: Array
    scores: Array
    """(n, K) at the probe's ``points``, which are of unit radius."""
    bend: float
    """The size of the nonlinear part at unit radius, in units of the noise."""
    is_relu: bool = False

    @property
    def region(self) -> Region:
        return self.oracle.region

    @property
    def spread(self) -> Array:
        """(K,) standard deviations of the scores."""
        return self.noise.readable(self.scores).std(axis=0)

    @property
    def relative_noise(self) -> float:
        """Noise over spread, for the typical output that varies at all."""
        varying = self.spread > 0
        return float(np.median(self.noise.typical[varying] / self.spread[varying])) if varying.any() else 0.0

    @property
    def is_exact(self) -> bool:
        return self.relative_noise <= EXACT_NOISE

    def clear_points(self, rng: np.random.Generator, count: int) -> Array:
        """Points all over the region. Behind a link, each is tried first, to pass over those that saturate it."""
        if self.oracle.link == "identity" or not count:
            return self.region.explore(rng, count)
        points = self.region.explore(rng, CANDIDATES * count)
        clarity = np.minimum(CLEAR_OF_NOISE * self.noise.typical * self.noise.weights(self.oracle.scores(points)), 1)
        return points[np.argsort(-np.round(clarity.mean(axis=1), 1) - rng.random(len(points)) / 2)[:count]]


def probe(job: Job, region: Region) -> Survey:
    """Find working coordinates in which the black box bends at unit radius."""
    oracle, rng = Oracle(job.gate, region, job.options.link), job.rng()
    _check_outputs(oracle, oracle.outputs(region.sample(rng, CHORDS)))
    noise = _measure_noise(oracle, rng)
    for scaling in range(SCALING_ROUNDS):
        radius = _bending_radius(oracle, noise, rng)
        oracle = replace(oracle, region=oracle.region.rescaled(radius))
        if not 1 / CLEAR_OF_NOISE < radius < CLEAR_OF_NOISE:
            noise = _measure_noise(oracle, rng)
        if scaling and 1 / SAME_RADIUS < radius < SAME_RADIUS:
            break
        stretched = _stretch_dull_inputs(oracle, noise, rng)
        if stretched is None:
            break
        oracle, stretched_share = replace(oracle, region=stretched), np.mean(stretched.scale > oracle.region.scale)
        if stretched_share < FEW_STRETCHED:
            break
    found = survey(oracle, rng)
    if found.relative_noise > MAX_NOISE:
        raise NotIdentifiableError(
            f"the noise in the answers is {found.relative_noise:.1%} of their spread, and above {MAX_NOISE:.0%} no "
            "network can be verified; average repeated answers, or ask the black box for more digits"
        )
    return found


def survey(oracle: Oracle, rng: np.random.Generator) -> Survey:
    """Measure noise and spread in the oracle's coordinates as they stand."""
    noise = _measure_noise(oracle, rng)
    points = _chords(oracle.region, rng.standard_normal((2, CHORDS, oracle.region.dimensions)))
    scores = oracle.scores(points)
    bend = _rms(_second_differences(noise, scores) / noise.typical)
    return Survey(oracle, noise, np.concatenate(points), np.concatenate(scores), bend)


def _check_outputs(oracle: Oracle, outputs: Array) -> None:
    if not (outputs % 1).any() and 1 < len(np.unique(outputs)) <= len(outputs) / 3:
        raise NotIdentifiableError("the outputs look like class labels; ask the black box for scores or probabilities")
    links = fitting_links(outputs)
    if oracle.link not in links:
        problem = "do not sum to one" if "sigmoid" in links else "leave the range from 0 to 1"
        raise NotIdentifiableError(f'the outputs {problem}, so the link is not {oracle.link}; try link="{links[-1]}"')


def _measure_noise(oracle: Oracle, rng: np.random.Generator) -> Noise:
    count = NOISE_LINES if oracle.link == "identity" else LINKED_NOISE_LINES
    return fit_noise(oracle.link, measure_lines(oracle, rng, oracle.region.sample(rng, count)))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _chords(region: Region, ends: Array) -> Array:
    """(3, n, D): two ends and the middle."""
    first, second = region.clip(ends)
    return np.stack([first, second, (first + second) / 2])


def _second_differences(noise: Noise, scores: Array) -> Array:
    first, second, middle = noise.readable(scores)
    return (first + second - 2 * middle) / 2


def _bending_radius(oracle: Oracle, noise: Noise, rng: np.random.Generator) -> float:
    """Walk in doublings from unit radius to where the second differences stop growing like a power above 1."""
    ends = rng.standard_normal((2, CHORDS, oracle.region.dimensions))
    widest = oracle.region.limits.max()

    def log_bend(doublings: int) -> float:
        """-inf if it is lost in the noise, which grows with the answers."""
        scores = oracle.scores(_chords(oracle.region, ends * 2.0**doublings))
        rounding = np.abs(scores).max(axis=0) * np.finfo(float).eps
        differences = _second_differences(noise, scores)
        levels = np.maximum(noise.level(noise.readable(scores)).max(axis=0), rounding)
        clear = _rms(differences / levels) > CLEAR_OF_NOISE
        return float(np.log2(_rms(differences / noise.typical))) if clear else -np.inf

    bends = {-1: log_bend(-1), 0: log_bend(0)}

    def slowed(doublings: int) -> bool:
        return bool(bends[doublings] > -np.inf and bends[doublings] - bends[doublings - 1] < SLOWED_GROWTH)

    doublings = 0
    if slowed(0):
        while slowed(doublings) and doublings > -MAX_DOUBLINGS:
            doublings -= 1
            bends[doublings - 1] = log_bend(doublings - 1)
        if slowed(doublings) or bends[doublings - 1] == -np.inf:
            return 1.0  # ReLU without biases looks the same at every radius
        doublings += 1
    while not slowed(doublings):
        if 2.0**doublings >= widest:
            return float(widest)
        if doublings == MAX_DOUBLINGS:
            return 1.0
        doublings += 1
        bends[doublings] = log_bend(doublings)
    growth = bends[doublings] - bends[doublings - 1]
    earlier = bends[doublings - 1] - bends.get(doublings - 2, -np.inf)
    overshoot = (SLOWED_GROWTH - growth) / (earlier - growth) if SLOWED_GROWTH <= earlier < np.inf else 0.0
    return float(_rounded(BENDS_PER_RADIUS * 2.0 ** (doublings - 1 / 2 - overshoot)))


def _stretch_dull_inputs(oracle: Oracle, noise: Noise, rng: np.random.Generator) -> Region | None:
    """A region in which inputs in large units count as much as the rest, or None if they already do."""
    region = oracle.region
    stretchable = region.limits > 1
    if not stretchable.any() or region.dimensions == 1:
        return None
    all_sites = region.clip(region.sample(rng, SENSITIVITY_SITES), margin=1 / 2)
    bases = noise.readable(oracle.scores(all_sites))

    def effects(axes: Array, lengths: Array, count: int = SENSITIVITY_SITES) -> Array:
        """How much a step along each axis varies in its effect from site to site, in units of the noise."""
        moved = oracle.along_axes(all_sites[:count], axes, np.tile(lengths[axes] / 2, (count, 1)))
        changes = noise.readable(moved) - bases[:count, None]
        return np.sqrt(np.mean(changes.var(axis=0, ddof=1) / noise.typical**2, axis=1))

    stretch = np.ones(region.dimensions)
    effect = effects(
        np.arange(region.dimensions), stretch, FIRST_SITES if region.dimensions > MANY_INPUTS else SENSITIVITY_SITES
    )
    lively = np.quantile(effect, 0.9, method="higher")
    if lively < CLEAR_OF_NOISE**2:
        return None
    if region.dimensions > MANY_INPUTS and len(dull := np.flatnonzero(effect < DULL_INPUT * lively)):
        effect[dull] = np.maximum(effect[dull], effects(dull, stretch))
    for _ in range(SCALING_ROUNDS):
        dull = np.flatnonzero((effect < DULL_INPUT * lively) & (stretch < region.limits))
        if not len(dull):
            break
        stretch[dull] *= _rounded(lively / 2 / np.maximum(effect[dull], max(CLEAR_OF_NOISE, lively / MAX_STRETCH)))
        stretch = np.minimum(stretch, region.limits)
        effect[dull] = effects(dull, stretch)
    stretch[effect < CLEAR_OF_NOISE] = 1  # inputs that the black box ignores
    return region.rescaled(stretch) if (stretch > 1).any() else None


def _rounded(factor: Array) -> Array:
    return 2 ** (np.round(np.log2(factor) * SCALE_STEPS_PER_DOUBLING) / SCALE_STEPS_PER_DOUBLING)
