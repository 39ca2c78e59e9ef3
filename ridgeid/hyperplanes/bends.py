"""What a kink looks like close up, which names the activation and gives the norm of the weights.

At a distance d before its hyperplane, a neuron of steepness s and jump J lies J g(−s d) / s off its linear piece.
"""

from dataclasses import replace

import numpy as np

from ridgeid.activations import ACTIVATIONS, ActivationName
from ridgeid.backend import NUMPY, Array
from ridgeid.hyperplanes.planes import Planes
from ridgeid.hyperplanes.view import View, multiple, size

SMOOTH_KINKS: tuple[ActivationName, ...] = ("softplus", "gelu", "silu")
DISTANCES = 2.5 ** -np.arange(1.0, 11.0)  # in windows
TRIED_STEEPNESS = np.geomspace(1, 3e4, 64)  # per window
NEWTON_STEPS = 6
LONGEST_STEP = 0.2  # in the logarithm of the steepness
SMOOTH_GAIN = 2.0  # a smooth activation must cut the loss by this factor, or the kinks are ReLU's


def with_steepness(
    view: View, planes: Planes, windows: Array, activation: ActivationName | None
) -> tuple[Planes, ActivationName]:
    """The planes with their steepness under the activation that fits best, if none is given.

    Those that it does not fit are left out: two neurons that are nearly parallel pass every other check as one.
    """
    distances = np.concatenate([[2.0, 1.0], DISTANCES])
    values, noise = view.at(planes.anchors - np.multiply.outer(distances, windows[:, None] * planes.normals))
    piece = values[1] + np.multiply.outer(DISTANCES - 1, values[0] - values[1])
    heights = (multiple(values[2:] - piece, planes.jumps) / windows).T
    scatter = 2 * noise.max(axis=0) / size(planes.jumps) / windows
    fits = {name: _fit(name, heights, scatter) for name in ([activation] if activation else SMOOTH_KINKS)}
    best = min(fits, key=lambda name: np.log1p(fits[name][2]).sum())
    steepness, errors, losses = fits[best]
    if not activation and np.median(((heights / scatter[:, None]) ** 2).mean(axis=1) / (losses + 1)) < SMOOTH_GAIN:
        return planes, "relu"
    errors = errors * np.sqrt(np.maximum(losses, 1))
    return replace(planes, steepness=steepness / windows, steepness_errors=errors)[losses < view.margin**2], best


def _fit(name: ActivationName, heights: Array, scatter: Array) -> tuple[Array, Array, Array]:
    """Each neuron's steepness per window, its relative error, and the loss in units of the scatter."""
    activation = ACTIVATIONS[name]

    def curves(steepness: Array) -> Array:
        return activation(NUMPY, -steepness[:, None] * DISTANCES) / steepness[:, None]

    steepness = TRIED_STEEPNESS[((heights[:, None] - curves(TRIED_STEEPNESS)) ** 2).sum(axis=2).argmin(axis=1)]
    for _ in range(NEWTON_STEPS):
        slopes = -DISTANCES * activation(NUMPY, -steepness[:, None] * DISTANCES, 1) - curves(steepness)
        steepness = steepness * np.exp(
            np.clip(multiple(heights - curves(steepness), slopes), -LONGEST_STEP, LONGEST_STEP)
        )
    return steepness, scatter / np.linalg.norm(slopes, axis=1), (size(heights - curves(steepness)) / scatter) ** 2
