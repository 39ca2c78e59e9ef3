"""The check of a student against the black box, on fresh queries that serve nothing else.

Each output is judged on its own, at each of several radii: a check only far out would miss a bump at the origin, and
one only near it would miss a neuron that lies far off. In a box, the whole interior and the corners are checked too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from ridgeid.backend import NUMPY, Array
from ridgeid.job import Job
from ridgeid.network import Network
from ridgeid.noise import LINE_POINTS, measure_lines, typical_variance
from ridgeid.probe import MAX_NOISE, Survey
from ridgeid.region import Region

RADII = (1 / 64, 1 / 6, 1 / 2, 1.0, 3.0, 12.0)
FITTED_RADIUS = 3.0  # past this the allowance grows with the radius, as the effect of a weight error does
REMOTE_BIAS = 10.0
PAST_REMOTE = 3.0
FARTHEST = 1e4
LEAST_POINTS = 96
BOX_POINTS = 1024  # a neuron may act in one corner among hundreds
EVERY_CORNER_INPUTS = 12
NOISE_LINES = 32
NOISE_MULTIPLE = 2.5
LINKED_SPREAD = 2.0  # an error in a score is at most a quarter of itself in a probability, whose spread is at most 1/2


@dataclass(frozen=True)
class Verdict:
    verified: bool
    residual: float
    """The worst root-mean-square residual over the spread."""
    within_tolerance: bool
    """False where it took the noise's allowance to pass."""
    place: str
    """Where the check failed."""


def describe_region(region: Region, student: Network) -> str:
    if region.bounded:
        return "the box of the bounds: near its centre, throughout its interior and at its corners"
    least, *_, most = np.median(region.scale) * np.array(_radii(region, student))
    scaled = "" if np.ptp(region.scale) == 0 else " in a typical input, scaled for each"
    return f"Gaussian inputs with standard deviations from {least:.2g} to {most:.2g}{scaled}"


def most_queries(region: Region, student: Network) -> int:
    """What to keep in reserve for one check."""
    rungs = [len(points) for _, _, points in _rungs(region, student, np.random.default_rng(0))]
    return sum(rungs) + len(rungs) * NOISE_LINES * LINE_POINTS


def verify(job: Job, survey: Survey, student: Network) -> Verdict:
    rng, noise, tolerance = job.rng(), survey.noise, job.options.effective_tolerance
    worst, within_tolerance = 0.0, True
    for place, leeway, points in _rungs(survey.region, student, rng):
        observed = noise.readable(survey.oracle.scores(points))
        predicted = student.scores(NUMPY, points)
        if noise.link == "softmax":
            predicted = special.log_softmax(predicted, axis=1)
        residuals, levels = noise.readable(predicted) - observed, noise.level(observed)
        spread = np.maximum(np.maximum(survey.spread, observed.std(axis=0) / leeway), noise.typical)
        allowed = tolerance * leeway * (spread if noise.link == "identity" else np.minimum(spread, LINKED_SPREAD))
        worst = max(worst, _worst_rms(residuals / spread * np.minimum(noise.typical / levels, 1)) / leeway)
        if _worst_rms(residuals / allowed) <= 1:
            continue
        within_tolerance = False
        growth, misses = 1.0, residuals / levels
        if _worst_rms(residuals / np.maximum(allowed, NOISE_MULTIPLE * leeway * levels)) > 1:
            growth = _noise_growth(survey, rng, points, (misses**2).sum(axis=1))
        if np.median(growth * noise.typical / spread) <= MAX_NOISE:
            allowed = np.maximum(allowed, NOISE_MULTIPLE * growth * leeway * levels)
        if not _worst_rms(residuals / allowed) <= 1:
            job.stopped = f"the residual is too large {place}"
            return Verdict(False, worst, False, place)
    job.stopped = "every check passed"
    return Verdict(True, worst, within_tolerance, "")


def _noise_growth(survey: Survey, rng: np.random.Generator, points: Array, losses: Array) -> float:
    """How much noisier the black box is at these points than the probe found it.

    Rounding errors differ widely from place to place, so noise is measured more often where the residual is large.
    Dividing by the chance of each draw takes that choice out of the mean again.
    """
    chances = 1 + (losses / losses.mean() if np.isfinite(losses.mean()) else np.ones(len(points)))
    drawn = rng.choice(len(points), NOISE_LINES, p=chances / chances.sum())
    lines = measure_lines(survey.oracle, rng, points[drawn])
    ratios = lines.variances / survey.noise.level(lines.scores) ** 2 * (chances.mean() / chances[drawn, None])
    return max(float(np.sqrt(typical_variance(ratios))), 1.0)


def _worst_rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2, axis=0)).max())


def _radii(region: Region, student: Network) -> tuple[float, ...]:
    """The ladder goes on to the inputs' own unit, and past any neuron that is flat all around the origin.

    Such a neuron shows that there may be more, further out still.
    """
    remote = np.abs(student.biases) > REMOTE_BIAS
    distances = np.abs(student.biases[remote]) / np.linalg.norm(student.weights[remote], axis=1)
    reach = max(min(PAST_REMOTE * distances.max(initial=0), FARTHEST), 1 / np.median(region.scale))
    return (*RADII, float(f"{reach:.1g}")) if reach > RADII[-1] and not region.bounded else RADII


def _rungs(region: Region, student: Network, rng: np.random.Generator) -> Iterator[tuple[str, float, Array]]:
    """Where to check, how much to widen the allowance there, and the points; the likeliest to fail first."""
    count, unit = max(LEAST_POINTS, student.neurons), float(np.median(region.scale))
    if region.bounded:
        shape = (max(count, BOX_POINTS), region.dimensions)
        corners = max(shape[0], 2**region.dimensions) if region.dimensions <= EVERY_CORNER_INPUTS else shape[0]
        yield "inside the bounds", 1.0, rng.uniform(-1, 1, shape) * region.limits
        yield "at the corners of the bounds", 1.0, region.corners(rng, corners)
    for radius in sorted(_radii(region, student), key=lambda radius: abs(np.log(radius))):
        if radius < region.limits.max():
            place = f"at radius {radius * unit:.2g}"
            yield place, max(radius / FITTED_RADIUS, 1.0), region.sample(rng, count, radius)
