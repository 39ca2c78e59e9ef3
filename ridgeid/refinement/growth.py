"""New neurons for a student, from its residual on samples. These show neurons that noise hides from the Hessians."""

from dataclasses import replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Backend
from ridgeid.network import Network
from ridgeid.refinement.outer import fit_outer, inverse_gram, outer_features, separable_weights
from ridgeid.refinement.samples import Samples

CANDIDATES = 96
MAX_SAMPLES = 8192
ASCENT_STEPS = 40
FIRST_STRIDE = 0.3
STRIDE_FACTORS = (0.5, 1.2)  # after a step down, and after a step up
FIRST_NORM = 2.0
MAX_NORM = 12.0
SAME_COSINE = 0.8
TINY = 1e-100


def with_new_neurons(
    xp: Backend, samples: Samples, network: Network, count: int, seed: np.random.SeedSequence
) -> Network:
    """Many candidates climb the share of the residual that each explains; the best that differ are added."""
    rng, some = np.random.default_rng(seed), samples[:: -(-len(samples) // MAX_SAMPLES)].on(xp)
    activation, scale = ACTIVATIONS[network.activation], separable_weights(xp, some.weights)[0][:, None]
    residuals, points = some.residuals(xp, network), xp.concatenate([some.points, xp.ones((len(some), 1))], axis=1)
    # A candidate is judged by what it adds to the present neurons and to any affine function.
    present = (
        xp.concatenate([outer_features(xp, some.points, replace(network, linear=None)), some.points], axis=1) * scale
    )
    projector = inverse_gram(xp, present) @ present.T

    losses = xp.to_host((residuals**2).sum(axis=1)) + TINY
    anchors = xp.to_host(some.points)[rng.choice(len(some), CANDIDATES, p=losses / losses.sum())]
    weights = rng.standard_normal(anchors.shape) * FIRST_NORM / np.sqrt(network.inputs)
    rows = xp.asarray(np.column_stack([weights, -(weights * anchors).sum(axis=1) * rng.random(CANDIDATES)]))
    best_rows, best_gains, strides = rows, xp.zeros(CANDIDATES), xp.full(CANDIDATES, FIRST_STRIDE)
    ascents = xp.zeros_like(rows)
    for _ in range(ASCENT_STEPS):
        preactivations = points @ rows.T
        novel = activation(xp, preactivations) * scale
        novel -= present @ (projector @ novel)
        amplitudes = residuals.T @ novel / ((novel**2).sum(axis=0) + TINY)
        gains = (amplitudes * (residuals.T @ novel)).sum(axis=0)
        pulls = residuals @ amplitudes - novel * (amplitudes**2).sum(axis=0)
        pulls -= present @ (projector @ pulls)
        slopes = (pulls * scale * activation(xp, preactivations, 1)).T @ points
        better = (gains > best_gains) & (xp.linalg.norm(rows, axis=1) < MAX_NORM)
        best_rows, best_gains = xp.where(better[:, None], rows, best_rows), xp.where(better, gains, best_gains)
        ascents = xp.where(better[:, None], slopes / (xp.linalg.norm(slopes, axis=1, keepdims=True) + TINY), ascents)
        strides *= xp.where(better, STRIDE_FACTORS[1], STRIDE_FACTORS[0])
        rows = best_rows + FIRST_NORM * strides[:, None] * ascents

    ranked = xp.to_host(best_rows[xp.argsort(-best_gains)])
    units = ranked / np.linalg.norm(ranked, axis=1, keepdims=True)
    new = ranked[~np.tril(np.abs(units @ units.T) > SAME_COSINE, -1).any(axis=1)][:count]
    weights, biases = np.vstack([network.weights, new[:, :-1]]), np.append(network.biases, new[:, -1])
    amplitudes = np.pad(network.amplitudes, ((0, 0), (0, len(new))))
    return fit_outer(xp, samples, replace(network, weights=weights, biases=biases, amplitudes=amplitudes))
