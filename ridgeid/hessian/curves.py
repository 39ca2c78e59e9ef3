"""Norms, shifts, amplitudes, signs and the activation, from the Hessians' coefficients and no new query.

Neuron k's coefficient at centre x is a s² g''(s ⟨u, x⟩ + b): one curve in ⟨u, x⟩, times one amplitude per output. The
curves are fitted all at once, from a grid and then by damped Gauss-Newton steps with the height projected out.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.activations import ACTIVATIONS, Activation, ActivationName
from ridgeid.backend import Array, Backend
from ridgeid.hessian.lift import Expansion
from ridgeid.links import LinkName, weigh
from ridgeid.network import Network
from ridgeid.student import Student

SMOOTH_ACTIVATIONS: tuple[ActivationName, ...] = ("tanh", "softplus", "gelu", "silu")
GRID_SLOPES = np.geomspace(0.2, 64, 14)  # the pre-activation's standard deviation over the centres
GRID_PEAKS = np.array([[-2.5, -1.2, -0.66], [-0.3, 0, 0.3], [0.66, 1.2, 2.5]])  # its value at the largest sample
COARSE_SAMPLES = 48
VOTERS = 12
VOTING_STEPS = 10
OUTPUT_SWEEPS = 6
COARSE_STEPS = 40
FINE_STEPS = 25
WARM_ENOUGH = 0.02  # a start that fits this well needs no grid
NAMED_RIGHTLY = 5e-3  # an activation that fits most curves this well needs no new vote
FIRST_DAMPING = 1e-3
DAMPING_FACTOR = 8.0
SETTLED = 1e-2  # a step that promises less than this share of the misfit is not taken
MAX_PEAK = 12.0  # further out a curve is an exponential, whose shift and height cannot be told apart
TINY = 1e-100


@dataclass(frozen=True)
class Lines:
    """Where the curves were sampled."""

    directions: Array
    """(m, D), of unit length on the slice."""
    errors: Array
    centres: Array
    step: float
    link: LinkName


@dataclass(frozen=True)
class Samples:
    """(m, n) each. Positions count from the largest sample, in standard deviations; values are weighted."""

    positions: Array
    weights: Array
    values: Array

    def __getitem__(self, index: Array) -> "Samples":
        return Samples(self.positions[index], self.weights[index], self.values[index])


@dataclass(frozen=True)
class Curves:
    """(m,) each: ``height * g''(slope * position + peak)``."""

    slopes: Array
    peaks: Array
    heights: Array
    misfits: Array
    """Sums of squares."""
    variances: Array
    """Of slope, of peak, and their covariance, per unit of noise: (3, m)."""


def fit_neurons(
    xp: Backend, expansion: Expansion, lines: Lines, last: Network | None, told: ActivationName | None
) -> Student:
    """The neurons along these lines. Those of the ``last`` student serve as starting points."""
    directions, centres = lines.directions, lines.centres
    shares, heights, weights = _split_outputs(xp, expansion, lines.link)
    positions = xp.asarray(directions) @ xp.asarray(centres).T
    neurons = xp.arange(len(positions))
    origins = positions[neurons, xp.abs(heights * xp.sqrt(weights)).argmax(axis=1)]
    units = positions.std(axis=1)
    samples = Samples((positions - origins[:, None]) / units[:, None], weights, heights * weights)
    coarse = _most_telling(xp, samples)
    slopes, peaks, misfits = xp.ones(len(neurons)), xp.zeros(len(neurons)), xp.full(len(neurons), np.inf)
    sizes, name = _dot(xp, samples.values, samples.values), told
    if last is not None:
        norms, biases = _nearest(xp, last, directions)
        slopes, peaks = norms * units, biases + norms * origins
        misfits = _linearise(xp, ACTIVATIONS[last.activation], samples, slopes, peaks)[1]
        name = name or (last.activation if float(xp.mean(misfits < NAMED_RIGHTLY**2 * sizes)) > 1 / 2 else None)
    name = name or _vote(xp, coarse)
    activation = ACTIVATIONS[name]
    if last is not None and last.activation != name:
        misfits = xp.full(len(neurons), np.inf)
    unsure = xp.flatnonzero(misfits > WARM_ENOUGH**2 * sizes)
    if len(unsure):
        rough = _fit_from_grid(xp, activation, coarse[unsure], COARSE_STEPS)
        better = _linearise(xp, activation, samples[unsure], rough.slopes, rough.peaks)[1] < misfits[unsure]
        slopes[unsure[better]], peaks[unsure[better]] = rough.slopes[better], rough.peaks[better]
    curves = _descend(xp, activation, samples, slopes, peaks, FINE_STEPS)

    norms, levers = curves.slopes / units, origins / units
    biases, rows = curves.peaks - norms * origins, norms[:, None] * xp.asarray(directions)
    squared_lengths = (rows**2).sum(axis=1)
    of_slope, of_peak, of_both = curves.variances
    variances = of_slope * (squared_lengths / curves.slopes**2 + levers**2) + of_peak - 2 * levers * of_both
    errors = xp.sqrt(xp.abs(variances) * curves.misfits / (len(centres) - 3) / (squared_lengths + biases**2))
    amplitudes = shares * curves.heights / (norms * lines.step) ** 2
    errors = xp.hypot(errors, xp.asarray(lines.errors))
    usable = xp.isfinite(errors) & xp.isfinite(amplitudes).all(axis=0)
    rows, biases, amplitudes = (xp.to_host(part) for part in (rows[usable], biases[usable], amplitudes[:, usable]))
    return Student(Network(rows, biases, amplitudes, activation=name), xp.to_host(errors[usable]))


def _nearest(xp: Backend, network: Network, directions: Array) -> tuple[Array, Array]:
    """For each direction, the multiple of it that the most parallel neuron has, and that neuron's bias on that side."""
    weights, directions = xp.asarray(network.weights), xp.asarray(directions)
    norms, products = xp.linalg.norm(weights, axis=1), directions @ weights.T
    matches = (xp.abs(products) / norms).argmax(axis=1)
    sides = xp.sign(products[xp.arange(len(matches)), matches])
    return norms[matches] / xp.linalg.norm(directions, axis=1), sides * xp.asarray(network.biases)[matches]


def _split_outputs(xp: Backend, expansion: Expansion, link: LinkName) -> tuple[Array, Array, Array]:
    """Each neuron's (n, K) coefficients as a product: (K, m) shares, (m, n) heights, and the heights' weights."""
    coefficients, weights = xp.asarray(expansion.coefficients), xp.asarray(expansion.weights)
    centres, outputs, neurons = coefficients.shape
    if outputs == 1:
        return xp.ones((1, neurons)), xp.ascontiguousarray(coefficients[:, 0].T), xp.tile(weights.T, (neurons, 1))
    weighted = weigh(xp, link, coefficients, weights)
    loudest = (weighted**2).sum(axis=1).argmax(axis=0)
    shares = (weighted[loudest, :, xp.arange(neurons)] / xp.where(weights > 0, weights, 1)[loudest]).T
    for sweep in range(OUTPUT_SWEEPS + 1):
        shares = shares / (xp.linalg.norm(shares, axis=0) + TINY)
        patterns = weigh(xp, link, xp.broadcast_to(shares, (centres, outputs, neurons)), weights)
        precision = (patterns**2).sum(axis=1)
        heights = (patterns * weighted).sum(axis=1) / (precision + TINY)
        if sweep < OUTPUT_SWEEPS:
            levers = heights[:, None] * weights[:, :, None]
            misses = weighted - patterns * heights[:, None]
            shares = shares + (levers * misses).sum(axis=0) / ((levers**2).sum(axis=0) + TINY)
    return shares, xp.ascontiguousarray(heights.T), xp.ascontiguousarray(xp.sqrt(precision).T)


def _most_telling(xp: Backend, samples: Samples) -> Samples:
    """Samples at even ranks of size, so that a steep neuron keeps its few large ones."""
    neurons, count = samples.values.shape
    ranks = np.arange(min(count, COARSE_SAMPLES))
    ranks += ((count - len(ranks)) * (ranks / len(ranks)) ** 3).astype(int)
    return samples[xp.arange(neurons)[:, None], xp.argsort(-xp.abs(samples.values), axis=1)[:, xp.asarray(ranks)]]


def _vote(xp: Backend, samples: Samples) -> ActivationName:
    """The activation that fits the strongest neurons best."""
    voters = samples[xp.argsort(-(samples.values**2).sum(axis=1))[:VOTERS]]
    misfits = {name: _fit_from_grid(xp, ACTIVATIONS[name], voters, VOTING_STEPS).misfits for name in SMOOTH_ACTIVATIONS}
    return min(misfits, key=lambda name: float(xp.log(misfits[name] + TINY).sum()))


def _fit_from_grid(xp: Backend, activation: Activation, samples: Samples, steps: int) -> Curves:
    """The best of one descent from each band of the grid: a curve with two lobes has a local minimum for each."""
    slopes, peaks = xp.asarray(GRID_SLOPES), xp.asarray(GRID_PEAKS)
    (neurons, count), bands = samples.values.shape, len(GRID_PEAKS)
    best = xp.zeros((neurons, bands), dtype=int)
    for block in xp.blocks(neurons, count * slopes.size * peaks.size):
        part = samples[block, None, None, None]
        shapes = activation(xp, slopes[:, None] * part.positions + peaks[:, :, None, None], 2) * part.weights
        explained = _dot(xp, shapes, part.values) ** 2 / (_dot(xp, shapes, shapes) + TINY)
        best[block] = explained.reshape(-1, bands, peaks.shape[1] * len(slopes)).argmax(axis=2)
    starts = slopes[best % len(slopes)].ravel(), peaks[xp.arange(bands), best // len(slopes)].ravel()
    curves = _descend(xp, activation, samples[xp.repeat(xp.arange(neurons), bands)], *starts, steps)
    kept = bands * xp.arange(neurons) + curves.misfits.reshape(neurons, bands).argmin(axis=1)
    return Curves(
        curves.slopes[kept], curves.peaks[kept], curves.heights[kept], curves.misfits[kept], curves.variances[:, kept]
    )


def _dot(xp: Backend, first: Array, second: Array) -> Array:
    return xp.einsum("...n,...n->...", first, second)


def _descend(xp: Backend, activation: Activation, samples: Samples, slopes: Array, peaks: Array, steps: int) -> Curves:
    state = _linearise(xp, activation, samples, slopes, peaks)
    slopes, peaks, damping = slopes.copy(), peaks.copy(), xp.full(len(slopes), FIRST_DAMPING)
    for _ in range(steps):
        _, misfits, along_slope, along_peak, of_slope, of_peak, of_both = state
        of_slope, of_peak = of_slope * (1 + damping), of_peak * (1 + damping)
        determinant = _determinant(xp, of_slope, of_peak, of_both)
        slope_steps = (of_peak * along_slope - of_both * along_peak) / determinant
        peak_steps = (of_slope * along_peak - of_both * along_slope) / determinant
        promised = slope_steps * along_slope + peak_steps * along_peak
        active = xp.flatnonzero(promised > SETTLED / samples.values.shape[1] * misfits)
        if not len(active):
            break
        new_slopes = xp.clip(slopes + slope_steps, slopes / 2, slopes * 2)[active]
        new_peaks = xp.clip(peaks + xp.clip(peak_steps, -1, 1), -MAX_PEAK, MAX_PEAK)[active]
        trial = _linearise(xp, activation, samples[active], new_slopes, new_peaks)
        better = trial[1] < misfits[active]
        damping[active] *= xp.where(
            better, DAMPING_FACTOR**-2, DAMPING_FACTOR / xp.sqrt(xp.minimum(damping[active], 1))
        )
        moved = active[better]
        slopes[moved], peaks[moved], state[:, moved] = new_slopes[better], new_peaks[better], trial[:, better]
    heights, misfits, _, _, of_slope, of_peak, of_both = state
    variances = xp.stack([of_peak, of_slope, -of_both]) / _determinant(xp, of_slope, of_peak, of_both)
    return Curves(slopes, peaks, heights, misfits, variances)


def _determinant(xp: Backend, first: Array, second: Array, both: Array) -> Array:
    return xp.maximum(first * second - both**2, xp.finfo(float).eps * first * second) + TINY


def _linearise(xp: Backend, activation: Activation, samples: Samples, slopes: Array, peaks: Array) -> Array:
    """(7, m): the best height, its misfit, and the normal equations in slope and peak (two sides, three entries)."""
    state = xp.empty((7, len(slopes)))
    for block in xp.blocks(*samples.values.shape):
        part = samples[block]
        preactivations = slopes[block, None] * part.positions + peaks[block, None]
        shape = activation(xp, preactivations, 2) * part.weights
        size = _dot(xp, shape, shape) + TINY
        heights = _dot(xp, shape, part.values) / size
        misses = part.values - heights[:, None] * shape
        by_peak = activation(xp, preactivations, 3) * part.weights * heights[:, None]
        by_slope = by_peak * part.positions
        for column in (by_peak, by_slope):
            column -= shape * (_dot(xp, column, shape) / size)[:, None]
        pairs = [(misses, misses), (by_slope, misses), (by_peak, misses)]
        pairs += [(by_slope, by_slope), (by_peak, by_peak), (by_slope, by_peak)]
        state[:, block] = xp.stack([heights, *(_dot(xp, *pair) for pair in pairs)])
    return state
