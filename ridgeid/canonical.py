"""One form among the networks that compute the same function, so that two runs can be compared."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from ridgeid.activations import ACTIVATIONS, ActivationName
from ridgeid.backend import Array
from ridgeid.links import LinkName
from ridgeid.network import Network
from ridgeid.student import Student

NOT_ZERO = (1e-9, 1e-2)  # an amplitude counts above its neuron's error, kept within these shares of the largest
MAX_NEURONS_PER_EQUATION = 2.5  # past 2, a box holds many fractional solutions


def flipped(network: Network, flips: Array) -> Network:
    """The same function, with the weights and biases of the marked neurons negated."""
    signs, mirror_sum = np.where(flips, -1.0, 1.0), ACTIVATIONS[network.activation].mirror_sum
    mirrored = replace(network, weights=network.weights * signs[:, None], biases=network.biases * signs)
    moved = network.amplitudes * flips
    if mirror_sum is None:
        linear, offset = network.linear + moved @ network.weights, network.offset + moved @ network.biases
        return replace(mirrored, linear=linear, offset=offset)
    return replace(
        mirrored, amplitudes=network.amplitudes * signs, offset=network.offset + mirror_sum * moved.sum(axis=1)
    )


def resolve_signs(network: Network) -> Network:
    """The same function, with those kinks flipped that come nearest to cancelling the linear term."""
    if ACTIVATIONS[network.activation].mirror_sum is not None or (
        network.neurons > MAX_NEURONS_PER_EQUATION * network.linear.size
    ):
        return network
    effects = (network.amplitudes[:, None] * network.weights.T).reshape(-1, network.neurons)
    size = np.abs(effects).max() + np.finfo(float).tiny
    shares = optimize.lsq_linear(effects / size, -network.linear.ravel() / size, bounds=(0, 1)).x
    return flipped(network, shares > 1 / 2)


def centred(network: Network, link: LinkName) -> Network:
    """Without what softmax hides: the part of the outer layer that all outputs share."""
    if link != "softmax":
        return network
    parts = {name: getattr(network, name) for name in ("amplitudes", "linear", "offset")}
    return replace(network, **{name: part - part.mean(axis=0) for name, part in parts.items()})


def with_unit_relus(network: Network) -> Network:
    """A ReLU has no scale of its own. Other networks stay as they are."""
    if network.activation != "relu":
        return network
    norms = np.linalg.norm(network.weights, axis=1)
    weights, biases = network.weights / norms[:, None], network.biases / norms
    return replace(network, weights=weights, biases=biases, amplitudes=network.amplitudes * norms)


def canonical(student: Student, told: ActivationName | None) -> Student:
    network = centred(student.network, student.network.link)
    network = with_activation(network, told or ("tanh" if network.activation == "sigmoid" else network.activation))
    network = with_unit_relus(network)
    if ACTIVATIONS[network.activation].mirror_sum is not None:
        sizes = np.abs(network.amplitudes)
        leading = (sizes > np.clip(np.nan_to_num(student.errors), *NOT_ZERO) * sizes.max(axis=0)).argmax(axis=0)
        network = flipped(network, network.amplitudes[leading, np.arange(network.neurons)] < 0)
    elif network.linear.any():
        network = flipped(network, _keys(network) < 0)
    return Student(network, student.errors).select(np.argsort(_keys(network)))


def with_activation(network: Network, name: ActivationName) -> Network:
    """The same function in terms of tanh or sigmoid, by tanh(z) = 2 sigmoid(2z) − 1. Others stay as they are."""
    if {network.activation, name} != {"tanh", "sigmoid"}:
        return network
    factor, shift = (2.0, -1.0) if name == "sigmoid" else (0.5, 0.5)
    scaled = {field: getattr(network, field) * factor for field in ("weights", "biases", "amplitudes")}
    return replace(network, **scaled, offset=network.offset + shift * network.amplitudes.sum(axis=1), activation=name)


def _keys(network: Network) -> Array:
    """A number for each neuron, on which two neurons are unlikely to tie."""
    return network.biases + network.weights @ np.cos(np.arange(network.inputs))
