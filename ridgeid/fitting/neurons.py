"""Changes to a batch of networks that keep their functions, or nearly, and lower their penalties.

Gradients find these only slowly, since the risk is flat along them.
"""

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend
from ridgeid.fitting.objective import HOMOGENEOUS, Objective, join

PARALLEL = 0.95  # a cosine
TINY = 1e-30


def active(objective: Objective, points: Array) -> Array:
    """(restarts, neurons): whether a neuron has a say in its network's function."""
    neurons = objective.neurons(points) != 0
    if objective.activation in ("sigmoid", "softplus") and not objective.biases:
        return neurons[:, :, -1]  # with no weights it is a constant, which no offset can stand in for
    return neurons[:, :, -1] & neurons[:, :, : -1 - objective.biases].any(axis=2)


def tidied(xp: Backend, objective: Objective, points: Array) -> tuple[Array, Array]:
    """The points with idle neurons at zero, and the factors that then bring each neuron to its cheapest scale.

    Linear neurons are merged into the first, which costs 2 sqrt(|γᵀΘ|₁) and so never more than they do apart.
    """
    neurons, offsets, alive = objective.neurons(points), points[:, -1:], active(objective, points)[:, :, None]
    if objective.biases and objective.activation != "linear":
        constants = ACTIVATIONS[objective.activation](xp, neurons[:, :, -2:-1]) * neurons[:, :, -1:]
        offsets = offsets + (constants * ~alive).sum(axis=1)
    neurons = neurons * alive
    if objective.activation == "linear" and neurons.shape[1] > 1:
        slopes = (neurons[:, :, :-1] * neurons[:, :, -1:]).sum(axis=1)
        neurons = xp.zeros_like(neurons)
        neurons[:, 0, :-1], neurons[:, 0, -1] = slopes, slopes.any(axis=1)
    factors = xp.ones_like(neurons)
    if objective.activation in HOMOGENEOUS:
        costs = xp.abs(neurons) * objective.prices
        first, second = costs[:, :, :-1].sum(axis=2, keepdims=True), costs[:, :, -1:]
        priced = (first > 0) & (second > 0)
        growth = xp.sqrt(xp.where(priced, second, 1) / xp.where(priced, first, 1))
        factors[:, :, :-1], factors[:, :, -1:] = growth, 1 / growth
    return join(xp, neurons, offsets), join(xp, factors, xp.ones_like(offsets))


def cheapest(xp: Backend, objective: Objective, points: Array) -> Array:
    points, factors = tidied(xp, objective, points)
    return points * factors


def merged(xp: Backend, objective: Objective, points: Array) -> Array:
    """The points with each group of nearly parallel ReLU neurons of one sign made one. The functions barely change."""
    neurons = objective.neurons(points)
    weights, amplitudes, places = neurons[:, :, :-1], neurons[:, :, -1:], xp.arange(neurons.shape[1])
    directions = weights / (xp.sqrt((weights * weights).sum(axis=2, keepdims=True)) + TINY)
    alike = (directions @ directions.swapaxes(1, 2) > PARALLEL) & (amplitudes * amplitudes.swapaxes(1, 2) > 0)
    leaders = (alike | (places == places[:, None])).argmax(axis=2)
    members = (leaders[:, None, :] == places[:, None]).astype(points.dtype)
    totals = members @ amplitudes
    averages = members @ (amplitudes * weights) / xp.where(totals == 0, 1, totals)
    alone = members.sum(axis=2, keepdims=True) * (leaders == places)[:, :, None] == 1
    return join(xp, xp.where(alone, neurons, xp.concatenate([averages, totals], axis=2)), points[:, -1:])


def narrowed(xp: Backend, objective: Objective, points: Array, *companions: Array) -> list[Array]:
    """Tidied points and arrays of their shape, cut to the most active neurons that any of the points has."""
    alive = active(objective, points)
    width = max(int(alive.sum(axis=1).max()), 1)
    if width == alive.shape[1]:
        return [points, *companions]
    order = xp.argsort(xp.arange(alive.shape[1]) + alive.shape[1] * ~alive, axis=1)[:, :width]
    restarts = xp.arange(len(points))[:, None]
    return [join(xp, objective.neurons(each)[restarts, order], each[:, -1:]) for each in (points, *companions)]


def widened(xp: Backend, points: Array, parameters: int) -> Array:
    """The points with zero neurons added, up to so many parameters."""
    padding = xp.zeros((len(points), parameters - points.shape[1]), dtype=points.dtype)
    return xp.concatenate([points[:, :-1], padding, points[:, -1:]], axis=1)
