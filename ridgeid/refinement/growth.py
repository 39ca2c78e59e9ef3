"""New neurons for a student, from its residual on samples. These show neurons that noise hides from the Hessians."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Backend
from ridgeid.canonical import flipped, with_unit_relus
from ridgeid.network import Network
from ridgeid.refinement.outer import fit_outer, inverse_gram, outer_features, separable_weights
from ridgeid.refinement.samples import Samples
from ridgeid.student import select_neurons

CANDIDATES = 96
MAX_SAMPLES = 8192
ASCENT_STEPS = 40
FIRST_STRIDE = 0.3
STRIDE_FACTORS = (0.5, 1.2)  # after a step down, and after a step up
FIRST_NORM = 2.0
MAX_NORM = 12.0
SAME_COSINE = 0.8
POWER_STEPS = 30
SPLIT_RANGE = (0.01, 0.5)  # how far the halves part, in the pre-activation
TWIN_DISTANCE = 0.06
MOST_MERGES = 3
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


def with_split_neuron(xp: Backend, samples: Samples, network: Network, seed: np.random.SeedSequence) -> Network:
    """Training leaves clusters of near twins, which a student first fits as one neuron.

    Parting the halves of a neuron by ±v adds a g″(z) (v·x)² / 2. The v that best explains the residual is the top
    eigenvector of the points' second moments, weighted by the residual and by a g″(z).
    """
    some = samples[:: -(-len(samples) // MAX_SAMPLES)].on(xp)
    points = xp.concatenate([some.points, xp.ones((len(some), 1))], axis=1)
    rows, amplitudes = xp.asarray(np.column_stack([network.weights, network.biases])), xp.asarray(network.amplitudes)
    bends = ACTIVATIONS[network.activation](xp, points @ rows.T, 2)
    pulls = (some.residuals(xp, network) * some.weights) @ amplitudes * bends
    ways, whitener = xp.asarray(np.random.default_rng(seed).standard_normal(rows.shape)), inverse_gram(xp, points)
    shifts = xp.zeros((len(rows), 1))
    for step in range(2 * POWER_STEPS):
        ways /= xp.sqrt(((points @ ways.T) ** 2).mean(axis=0))[:, None] + TINY
        turned = (pulls * (points @ ways.T)).T @ points @ whitener
        if step == POWER_STEPS:  # now that the largest eigenvalue's size is known, seek the largest positive one
            shifts = xp.sqrt(((points @ turned.T) ** 2).mean(axis=0))[:, None]
        ways = turned + shifts * ways
    ways /= xp.sqrt(((points @ ways.T) ** 2).mean(axis=0))[:, None] + TINY
    squares = (points @ ways.T) ** 2 / 2
    sizes = (((bends * squares) ** 2).T @ some.weights**2 * amplitudes.T**2).sum(axis=1) + TINY
    fits = xp.maximum((pulls * squares).sum(axis=0), 0)
    best = int(xp.argmax(fits**2 / sizes))
    parting = np.clip(np.sqrt(float(fits[best] / sizes[best])), *SPLIT_RANGE) * xp.to_host(ways[best])

    twins = select_neurons(network, np.append(np.arange(network.neurons), best))
    sides = np.zeros(twins.neurons)
    sides[[best, -1]] = 1, -1
    weights, biases = twins.weights + np.outer(sides, parting[:-1]), twins.biases + sides * parting[-1]
    return replace(twins, weights=weights, biases=biases, amplitudes=twins.amplitudes / (1 + np.abs(sides)))


def with_twins_merged(network: Network) -> Iterator[Network]:
    """The network with one neuron in place of its two most alike, and likewise for the next pair, if any are close."""
    network = with_unit_relus(network)
    rows = np.column_stack([network.weights, network.biases])
    products, squares = rows @ rows.T, (rows**2).sum(axis=1)
    distances = 1 - 2 * np.abs(products) / np.add.outer(squares, squares)
    pairs = np.argwhere(np.triu(distances < TWIN_DISTANCE**2 / 2, 1))
    for kept, lost in pairs[np.argsort(distances[tuple(pairs.T)])[:MOST_MERGES]]:
        aligned = flipped(network, (np.arange(network.neurons) == lost) & (products[kept, lost] < 0))
        weights, biases, amplitudes = aligned.weights.copy(), aligned.biases.copy(), aligned.amplitudes.copy()
        strengths = np.linalg.norm(amplitudes[:, [kept, lost]], axis=0) + TINY
        for part in (weights, biases):
            part[kept] = np.average(part[[kept, lost]], axis=0, weights=strengths)
        amplitudes[:, kept] += amplitudes[:, lost]
        merged = replace(aligned, weights=weights, biases=biases, amplitudes=amplitudes)
        yield select_neurons(merged, np.arange(network.neurons) != lost)
