"""The outer layer, which is linear in the samples: amplitudes, linear term and offset."""

from dataclasses import replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend
from ridgeid.canonical import centred
from ridgeid.links import weigh
from ridgeid.network import Network
from ridgeid.refinement.samples import Samples

LINEAR_GAIN = 20.0  # a linear term must cut the residual by this factor to be believed
MAX_SWEEPS = 40
SETTLED = 1e-6  # of the loss
RIDGE = 1e-13


def fit_affine(xp: Backend, samples: Samples, network: Network, force_linear: bool = False) -> Network:
    """The network with its offset refitted, and with a linear term if the samples call for one."""
    network, samples = replace(centred(network, samples.link), linear=None, offset=None), samples.on(xp)
    misses = samples.scores - network.scores(xp, samples.points)
    features = xp.concatenate([xp.ones((len(samples), 1)), samples.points], axis=1)
    constant, constant_loss = _least_squares(xp, samples, features[:, :1], misses)
    evidence = constant_loss * max(1 - features.shape[1] / len(samples), 0) / LINEAR_GAIN**2
    if force_linear or evidence > samples.equations:
        affine, affine_loss = _least_squares(xp, samples, features, misses)
        if force_linear or evidence > affine_loss:
            return centred(replace(network, offset=affine[:, 0], linear=affine[:, 1:]), samples.link)
    return replace(network, offset=constant[:, 0])


def fit_outer(xp: Backend, samples: Samples, network: Network) -> Network:
    samples = samples.on(xp)
    misses = samples.scores - network.scores(xp, samples.points)
    step = _least_squares(xp, samples, outer_features(xp, samples.points, network), misses)[0]
    return centred(with_outer_step(network, step), samples.link)


def unique_shares(xp: Backend, samples: Samples, network: Network) -> Array:
    """(m,): the size of what each neuron does that the rest of the outer layer could not, relative to the spread."""
    samples = samples.on(xp)
    by_sample = separable_weights(xp, samples.weights)[0]
    inverse = inverse_gram(xp, outer_features(xp, samples.points, network) * by_sample[:, None])
    sizes = xp.abs(xp.asarray(network.amplitudes) / samples.spread[:, None]).max(axis=0)
    return xp.to_host(sizes / xp.sqrt(xp.abs(xp.diag(inverse))[: network.neurons] * (by_sample**2).sum()))


def outer_features(xp: Backend, points: Array, network: Network) -> Array:
    """(n, features): the neurons, a constant and, if the network has a linear term, the points."""
    hidden = ACTIVATIONS[network.activation](xp, points @ xp.asarray(network.weights).T + xp.asarray(network.biases))
    return xp.concatenate([hidden, xp.ones((len(points), 1)), points[:, : None if network.linear.any() else 0]], axis=1)


def with_outer_step(network: Network, step: Array) -> Network:
    """The network with (K, features) added to its outer layer."""
    amplitudes, offset, linear = np.split(step, [network.neurons, network.neurons + 1], axis=1)
    return replace(
        network,
        amplitudes=network.amplitudes + amplitudes,
        offset=network.offset + offset[:, 0],
        linear=network.linear + linear if linear.size else None,
    )


def separable_weights(xp: Backend, weights: Array) -> tuple[Array, Array]:
    """A factor for each sample and one for each output, whose products are near these (n, K) weights."""
    by_output = xp.sqrt((weights**2).mean(axis=0))
    by_output = xp.where(by_output > 0, by_output, 1)
    return xp.sqrt(((weights / by_output) ** 2).mean(axis=1)), by_output


def inverse_gram(xp: Backend, columns: Array) -> Array:
    gram = columns.T @ columns
    return xp.linalg.inv(gram + RIDGE * xp.diag(xp.diag(gram) + 1))


def _least_squares(xp: Backend, samples: Samples, features: Array, misses: Array) -> tuple[Array, float]:
    """(K, features) coefficients and their loss. One matrix serves all outputs; sweeps make up for their weights."""
    by_sample, by_output = separable_weights(xp, samples.weights)
    inverse = inverse_gram(xp, features * by_sample[:, None])
    coefficients = direction = xp.zeros((len(inverse), misses.shape[1]))
    residuals, fit_before = weigh(xp, samples.link, misses, samples.weights), np.inf
    for _ in range(MAX_SWEEPS):  # conjugate gradients
        gradient = features.T @ (residuals * samples.weights)
        descent = inverse @ gradient / by_output**2
        fit = float((gradient * descent).sum())
        if fit <= SETTLED * max(float((residuals**2).sum()), 1):
            break
        direction, fit_before = descent + fit / fit_before * direction, fit
        change = weigh(xp, samples.link, features @ direction, samples.weights)
        length = float((change * residuals).sum()) / (float((change**2).sum()) + np.finfo(float).tiny)
        coefficients, residuals = coefficients + length * direction, residuals - length * change
    return xp.to_host(coefficients.T), float((residuals**2).sum())
