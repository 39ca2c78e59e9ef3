"""The objective and its gradient, for a batch of networks at once.

A batch of points is one (restarts, parameters) array. A point holds each neuron's weights and amplitude, neuron by
neuron, and then the offset. The neurons' biases are the weights of a last input that is always 1.
"""

from dataclasses import dataclass, replace
from typing import Any

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend
from ridgeid.fitting.options import FitActivation

LEAST_BLOCK_ROWS = 512  # fewer, and a matrix product spends its time reading the weights
CURVATURE_ROWS = 64
DAMPING = 0.1  # of the largest neuron's curvature, so that small neurons take no wild steps
LEAST_CURVATURE = 1e-12
HOMOGENEOUS = ("linear", "relu")
"""Such a neuron stays the same function when its weights grow and its amplitude shrinks by one factor."""


@dataclass(frozen=True)
class Objective:
    """mean((network(x) - y)²) + sum(prices × |neuron|), for networks of any width."""

    x: Array
    y: Array
    prices: Array
    """The penalty on each of a neuron's weights, and last on its amplitude."""
    activation: FitActivation
    biases: bool
    rounding: float = 0.0
    """The width over which ReLU's slope rises from 0 to 1."""

    def on(self, xp: Backend, dtype: Any) -> "Objective":
        x, y, prices = (xp.asarray(array, dtype=dtype) for array in (self.x, self.y, self.prices))
        return replace(self, x=x, y=y, prices=prices)

    def rows(self, which: Array) -> "Objective":
        return replace(self, x=self.x[which], y=self.y[which])

    def neurons(self, points: Array) -> Array:
        """(restarts, neurons, columns + 1): the weights, then the amplitude."""
        return points[:, :-1].reshape(len(points), -1, len(self.prices))

    def pulls(self, xp: Backend, points: Array) -> Array:
        """The penalty on each parameter of a point."""
        return xp.concatenate([xp.tile(self.prices, points.shape[1] // len(self.prices)), 0 * self.prices[:1]])

    def hidden(self, xp: Backend, weights: Array, x: Array) -> tuple[Array, Array]:
        """The neurons' values and slopes, each (restarts, neurons, rows)."""
        z = (weights.reshape(-1, x.shape[1]) @ x.T).reshape(*weights.shape[:2], len(x))
        if self.activation == "linear":
            return z, xp.ones_like(z)
        if self.activation == "relu" and self.rounding:
            slopes = xp.clip(z / self.rounding + 0.5, 0, 1)
            return slopes * (z + self.rounding / 2 * (1 - slopes)), slopes
        activation = ACTIVATIONS[self.activation]
        slopes = activation(xp, z, 1)
        return xp.multiply(z, slopes, out=z) if self.activation == "relu" else activation(xp, z), slopes

    def evaluate(self, xp: Backend, points: Array) -> tuple[Array, Array]:
        """Each point's risk and the risk's gradient, in blocks, so that memory does not grow with rows × restarts."""
        neurons, offsets = self.neurons(points), points[:, -1:]
        weights, amplitudes = xp.ascontiguousarray(neurons[:, :, :-1]), xp.ascontiguousarray(neurons[:, :, -1])
        by_weights, by_amplitudes, by_offsets = (xp.zeros_like(part) for part in (weights, amplitudes, offsets))
        risks = xp.zeros(len(points))
        for rows in xp.blocks(len(self.y), min(amplitudes.size, xp.block_elements // LEAST_BLOCK_ROWS)):
            x, y = self.x[rows], self.y[rows]
            for some in xp.blocks(len(points), amplitudes.shape[1] * len(y)):
                values, slopes = self.hidden(xp, weights[some], x)
                residuals = amplitudes[some, None, :] @ values - y
                if self.biases:
                    residuals += offsets[some, None]
                    by_offsets[some] += residuals.sum(axis=2)
                column = residuals.swapaxes(1, 2)
                risks[some] += (residuals @ column)[:, 0, 0]
                by_amplitudes[some] += (values @ column)[:, :, 0]
                slopes *= residuals
                by_weights[some] += (slopes.reshape(-1, len(y)) @ x).reshape(-1, *weights.shape[1:])
        by_neurons = xp.concatenate([by_weights * amplitudes[:, :, None], by_amplitudes[:, :, None]], axis=2)
        return risks / len(self.y), join(xp, by_neurons, by_offsets) * (2 / len(self.y))

    def values(self, xp: Backend, points: Array) -> Array:
        return self.evaluate(xp, points)[0] + xp.abs(points) @ self.pulls(xp, points)

    def inverse_curvatures(self, xp: Backend, points: Array) -> Array:
        """One over the Gauss-Newton matrix's damped diagonal, for inputs of unit scale, from a few rows."""
        neurons = self.neurons(points)
        values, slopes = self.hidden(xp, neurons[:, :, :-1], self.x[:: max(len(self.y) // CURVATURE_ROWS, 1)])
        inverses = xp.empty_like(neurons)
        for part, curvatures in (
            (slice(-1), neurons[:, :, -1] ** 2 * (slopes * slopes).mean(axis=2)),
            (slice(-1, None), (values * values).mean(axis=2)),
        ):
            damped = curvatures + DAMPING * curvatures.max(axis=1, keepdims=True) + LEAST_CURVATURE
            inverses[:, :, part] = 1 / damped[:, :, None]
        return join(xp, inverses, xp.ones_like(points[:, -1:]))


def join(xp: Backend, neurons: Array, offsets: Array) -> Array:
    return xp.concatenate([neurons.reshape(len(neurons), -1), offsets], axis=1)


def shrink(xp: Backend, values: Array, amounts: Array) -> Array:
    """The l1 norm's proximal map: move towards zero, and stop exactly there."""
    return values - xp.minimum(xp.maximum(values, -amounts), amounts)
