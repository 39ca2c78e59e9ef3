"""The black box's noise, measured with no reference to any fit, so that a misfit cannot pass as noise.

Along a very short line any smooth function is a cubic, and what a cubic leaves over is noise. Rounded answers do not
move at all along too short a line, so a line is lengthened until no two of its answers are the same.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from ridgeid.backend import Array
from ridgeid.links import LEAST_PROBABILITY, LinkName, invert_link, magnifications
from ridgeid.oracle import Oracle

LINE_POINTS = 10
LINE_DEGREE = 3
LINE_LENGTHS = (1e-4, 8e-4, 6e-3, 4e-2, 0.25)
LINE_POSITIONS = np.sin(np.linspace(-1.3, 1.2, LINE_POINTS)) / 2  # uneven, or rounding errors would repeat
RESOLVED_SHARE = 0.6
UNREADABLE = 0.05  # a score this noisy comes from a saturated output, and tells only that it is saturated
OUTLIER_VARIANCE = 200.0  # times the median: a line that crosses a kink
REWEIGHTINGS = 12
TRUSTED_BEYOND = 30.0


@dataclass(frozen=True)
class Lines:
    """The mean score and its noise variance, (lines, K) each; NaN variance where the answers never told apart."""

    scores: Array
    variances: Array
    precision: np.finfo


@dataclass(frozen=True)
class Noise:
    """Noise before the link, and noise after it, which grows in the scores as the outputs saturate."""

    link: LinkName
    in_scores: Array
    """(K,) standard deviations."""
    typical: Array
    """(K,) the level where the outputs are far from saturating."""
    near_zero: float = 0.0
    near_one: float = 0.0
    """In outputs near 0 and near 1. Floating point keeps far more of the first."""

    def level(self, scores: Array) -> Array:
        """The standard deviation of each of these (..., K) scores."""
        below, above = magnifications(self.link, scores)
        return np.hypot(self.in_scores, np.hypot(self.near_zero * below, self.near_one * above))

    def weights(self, scores: Array) -> Array:
        """1 / level, or 0 for a score that cannot be read."""
        return np.where(self.readable(scores) == scores, 1 / self.level(scores), 0.0)

    def readable(self, scores: Array) -> Array:
        """The scores, clipped to the range in which the outputs still show them."""
        if self.link == "identity":
            return scores
        low, high = np.maximum(-np.log([self.near_zero / UNREADABLE, self.near_one / UNREADABLE]), 1.0)
        return np.clip(scores, -low, high)


def measure_lines(oracle: Oracle, rng: np.random.Generator, sites: Array) -> Lines:
    """Measure the noise at each of the working points ``sites``."""
    directions = rng.uniform(-1, 1, sites.shape)
    positions = np.vander(LINE_POSITIONS, LINE_DEGREE + 1)
    beyond_cubic = np.linalg.qr(positions, mode="complete")[0][:, LINE_DEGREE + 1 :].T
    means = variances = np.array(np.nan)
    for length in LINE_LENGTHS:
        middles = oracle.region.clip(sites, margin=length / 2)
        outputs = oracle.outputs(middles[:, None] + length * LINE_POSITIONS[:, None] * directions[:, None])
        scores = invert_link(oracle.link, outputs)
        distinct = (np.diff(np.sort(scores, axis=1), axis=1) > 0).all(axis=1)
        measured = np.mean((beyond_cubic @ (scores - scores[:, :1])) ** 2, axis=1)
        means = np.where(np.isnan(variances), scores.mean(axis=1), means)
        variances = np.where(np.isnan(variances) & distinct, measured, variances)
        if np.mean(~np.isnan(variances)) >= RESOLVED_SHARE:
            break
    with np.errstate(over="ignore"):
        single = (outputs.astype(np.float32) == outputs).all() and (outputs % 1).any()
    return Lines(means, variances, np.finfo(np.float32 if single else float))


def typical_variance(variances: Array) -> float:
    """The mean of the measured variances, outliers apart; 0 if none was measured."""
    measured = variances[~np.isnan(variances)]
    return float(measured[measured <= OUTLIER_VARIANCE * np.median(measured)].mean()) if measured.size else 0.0


def fit_noise(link: LinkName, lines: Lines) -> Noise:
    """The noise model that explains the lines, never below the rounding of the answers' type."""
    rounding = float(lines.precision.eps) / 8
    if link == "identity":
        floor = np.maximum(rounding * np.sqrt(np.mean(lines.scores**2, axis=0)), LEAST_PROBABILITY)
        levels = np.maximum(np.sqrt([typical_variance(column) for column in lines.variances.T]), floor)
        return Noise(link, levels, levels)
    measured = lines.variances < UNREADABLE**2  # the rest lie where the outputs saturate
    measured = measured if measured.any() else ~np.isnan(lines.variances)
    variances, ones = lines.variances[measured], np.ones(lines.scores.shape[1])
    floors = np.array([rounding, max(float(lines.precision.tiny), LEAST_PROBABILITY), rounding]) ** 2
    parts, typical = floors, floors.sum()
    if len(variances):
        shapes = np.column_stack([np.ones(len(variances)), *magnifications(link, lines.scores[measured])]) ** 2
        parts = _variance_parts(shapes, variances, floors)
        # Outputs are trusted to keep their precision twice as many decades towards 0 as were measured.
        deepest = shapes[:, 1].max()
        parts[1] = max(parts[1], parts[0] / deepest / max(deepest, TRUSTED_BEYOND**2))
        parts[2], typical = parts[1:].max(), np.quantile(shapes @ parts, 1 / 4)
    in_scores, near_zero, near_one = map(float, np.sqrt(parts))
    return Noise(link, in_scores * ones, np.sqrt(typical) * ones, near_zero, near_one)


def _variance_parts(shapes: Array, variances: Array, floors: Array) -> Array:
    """The multiples of the shapes' columns that add up to the variances."""
    parts = np.maximum(
        1 / np.median(shapes / np.maximum(variances, floors[0])[:, None], axis=0).clip(1 / UNREADABLE) / 3, floors
    )
    for _ in range(REWEIGHTINGS):
        # A measured variance scatters in proportion to its expected value.
        expected = np.maximum(shapes @ parts, variances / OUTLIER_VARIANCE)
        design = shapes / expected[:, None]
        sizes = design.max(axis=0) + np.finfo(float).tiny
        parts = np.maximum(optimize.nnls(design / sizes, variances / expected)[0] / sizes, floors)
    return parts
