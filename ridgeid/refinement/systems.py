"""The damped normal equations of a student on samples: factorised when small, by conjugate gradients when large.

A step is one vector: the hidden rows (w, b), then for each output its coefficients on the features (g, 1, x). The
features include x only if the student has a linear term.
"""

from dataclasses import replace

import numpy as np

from ridgeid.activations import ACTIVATIONS
from ridgeid.backend import Array, Backend
from ridgeid.links import weigh
from ridgeid.network import Network
from ridgeid.refinement.outer import outer_features, separable_weights, with_outer_step
from ridgeid.refinement.samples import Samples

MAX_DENSE_WORK = 1.5e10  # equations times parameters squared
JACOBIAN_BLOCK = 2**22
DENSE_JITTER = 1e-14
SINGLE_JITTER = 1e-10
GRAM_SAMPLES_PER_FEATURE = 12
MAX_CONJUGATE_STEPS = 300
STALL_WINDOW = 8
STALLED = 2e-3  # of what is left of the loss, over that many steps
REDUCED_ENOUGH = 1e-4  # the linear model holds no further


def parameter_count(network: Network) -> int:
    return network.neurons * (network.inputs + 1) + network.outputs * _feature_count(network)


def _feature_count(network: Network) -> int:
    return network.neurons + 1 + network.inputs * bool(network.linear.any())


class System:
    """The Jacobian as an operator."""

    dtype: type = np.float64
    cheap_solves = True

    def __init__(self, xp: Backend, samples: Samples, network: Network) -> None:
        self.xp, self.samples, self.network = xp, samples, network
        count, neurons = len(samples), network.neurons
        self.rows = xp.asarray(np.column_stack([network.weights, network.biases]))
        self.amplitudes = xp.asarray(network.amplitudes).astype(self.dtype)
        points = xp.concatenate([samples.points, xp.ones((count, 1))], axis=1)
        self.points = points.astype(self.dtype)
        self.slopes = xp.empty((count, neurons), dtype=self.dtype)
        self.features = xp.empty((count, _feature_count(network)), dtype=self.dtype)
        for block in xp.blocks(count, neurons // 4):
            self.features[block] = outer_features(xp, samples.points[block], network)
            self.slopes[block] = ACTIVATIONS[network.activation](xp, points[block] @ self.rows.T, 1)
        # Damping treats a change of one in a weight like a change of one spread in an output.
        self.stiffness = self.join(xp.ones_like(self.rows), xp.repeat(samples.spread**-2, self.features.shape[1]))

    def solve(self, residuals: Array, damping: float) -> Array:
        raise NotImplementedError

    def split(self, step: Array) -> tuple[Array, Array]:
        return step[: self.rows.size].reshape(self.rows.shape), step[self.rows.size :].reshape(self.network.outputs, -1)

    def join(self, hidden: Array, outer: Array) -> Array:
        return self.xp.concatenate([hidden.ravel(), outer.ravel()]).astype(float)

    def hidden_moves(self, step: Array) -> tuple[Array, Array]:
        """The changes of the hidden rows, and apart from them the stretches of ReLUs, which only scale an amplitude."""
        hidden = self.split(step)[0]
        stretches = (hidden * self.rows).sum(axis=1) / (self.rows**2).sum(axis=1) * (self.network.activation == "relu")
        return self.xp.to_host(hidden - stretches[:, None] * self.rows), self.xp.to_host(stretches)

    def moved(self, step: Array) -> Network:
        hidden, stretches = self.hidden_moves(step)
        network = with_outer_step(self.network, self.xp.to_host(self.split(step)[1]))
        weights, biases = network.weights + hidden[:, :-1], network.biases + hidden[:, -1]
        amplitudes = network.amplitudes + stretches * self.network.amplitudes
        return replace(network, weights=weights, biases=biases, amplitudes=amplitudes)

    def apply(self, step: Array) -> Array:
        """The change in the weighted scores."""
        hidden, outer = self.split(step.astype(self.dtype))
        change = self.features @ outer.T
        for block in self._blocks():
            moves = self.points[block] @ hidden.T
            moves *= self.slopes[block]
            change[block] += moves @ self.amplitudes.T
        return weigh(self.xp, self.samples.link, change.astype(float), self.samples.weights)

    def gradient(self, residuals: Array) -> Array:
        """The transpose of ``apply``, on residuals that ``weigh`` has made."""
        pulls = residuals * self.samples.weights
        size = float(self.xp.abs(pulls).max()) + np.finfo(float).tiny
        pulls, hidden = (pulls / size).astype(self.dtype), self.xp.zeros_like(self.rows)
        for block in self._blocks():
            if self.network.outputs == 1:
                hidden += self.amplitudes.T * (self.slopes[block].T @ (self.points[block] * pulls[block]))
            else:
                hidden += (pulls[block] @ self.amplitudes * self.slopes[block]).T @ self.points[block]
        return size * self.join(hidden, pulls.T @ self.features)

    def _blocks(self) -> list[slice]:
        return self.xp.blocks(len(self.samples), self.network.neurons // 8)


class DenseSystem(System):
    def __init__(self, xp: Backend, samples: Samples, network: Network) -> None:
        super().__init__(xp, samples, network)
        size, outputs = len(self.stiffness), network.outputs
        self._normal, self._factor, self._damping = xp.zeros((size, size)), None, -1.0
        rows = max(JACOBIAN_BLOCK // (size * outputs), 1)
        for start in range(0, len(samples), rows):
            block = slice(start, start + rows)
            hidden = (self.slopes[block, None] * self.amplitudes)[..., None] * self.points[block, None, None]
            outer = xp.eye(outputs)[:, :, None] * self.features[block, None, None]
            jacobian = xp.concatenate([part.reshape(len(part), outputs, -1) for part in (hidden, outer)], axis=2)
            jacobian = weigh(xp, samples.link, jacobian, samples.weights[block]).reshape(-1, size)
            self._normal += jacobian.T @ jacobian

    def solve(self, residuals: Array, damping: float) -> Array:
        xp = self.xp
        if damping != self._damping:
            ridge = damping * self.stiffness + DENSE_JITTER * np.sqrt(len(self._normal)) * xp.diag(self._normal)
            self._factor, self._damping = xp.linalg.cholesky(self._normal + xp.diag(ridge)), damping
        half = xp.solve_triangular(self._factor, self.gradient(residuals), lower=True, check_finite=False)
        return xp.solve_triangular(self._factor, half, lower=True, trans="T", check_finite=False)


class IterativeSystem(System):
    """Conjugate gradients in single precision; the residuals, in double, put the digits back.

    The preconditioner adds two parts. Each neuron's norm and bias and all the outer coefficients imitate one another
    closely, and are solved for together. A turn of the weights is taken to act independently of where the point lies
    in the neuron's hyperplane, which makes that block a Kronecker product.
    """

    dtype = np.float32
    cheap_solves = False

    def __init__(self, xp: Backend, samples: Samples, network: Network) -> None:
        super().__init__(xp, samples, network)
        by_sample, self._by_output = separable_weights(xp, samples.weights)
        amplitudes = xp.asarray(network.amplitudes)
        amplitudes = weigh(xp, samples.link, amplitudes[None], self._by_output[None])[0]
        self._amplitudes, self._overlaps = amplitudes / self._by_output[:, None], amplitudes.T @ amplitudes
        taken = slice(None, None, max(len(samples) // (GRAM_SAMPLES_PER_FEATURE * 3 * network.neurons), 1))
        scale = by_sample[taken, None] * np.sqrt(len(samples) / len(by_sample[taken]))
        points, slopes = self.points[taken].astype(float), self.slopes[taken] * scale
        columns = xp.concatenate([slopes * (points @ self.rows.T), slopes, self.features[taken] * scale], axis=1)
        self._gram = columns.T @ columns
        presence = slopes**2
        self._middles = presence.T @ points / (presence.sum(axis=0)[:, None] + np.finfo(float).tiny)
        self._variances = presence.sum(axis=1) @ points[:, :-1] ** 2 / presence.sum()

    def solve(self, residuals: Array, damping: float) -> Array:
        precondition, ridge = _Preconditioner(self, damping), damping * self.stiffness
        step, losses = self.xp.zeros_like(ridge), [float((residuals**2).sum())]
        direction, fit_before = self.xp.zeros_like(ridge), 1.0
        for _ in range(MAX_CONJUGATE_STEPS):
            gradient = self.gradient(residuals) - ridge * step
            descent = precondition(gradient)
            fit = float(gradient @ descent)
            if fit <= 0:
                break
            direction, fit_before = descent + fit / fit_before * direction, fit
            change = self.apply(direction)
            length = fit / float((change**2).sum() + direction @ (ridge * direction))
            step, residuals = step + length * direction, residuals - length * change
            losses.append(losses[-1] - length * fit)
            stalled = len(losses) > STALL_WINDOW and losses[-STALL_WINDOW - 1] - losses[-1] < STALLED * losses[-1]
            if stalled or losses[-1] < REDUCED_ENOUGH * losses[0]:
                break

        return step


class _Preconditioner:
    def __init__(self, system: IterativeSystem, damping: float) -> None:
        xp, gram, neurons = system.xp, system._gram, system.network.neurons
        self._system, own, outer = system, slice(2 * neurons), slice(2 * neurons, None)

        def inverse(matrix: Array, ridge: Array) -> Array:
            return xp.linalg.inv(matrix + xp.diag(ridge + SINGLE_JITTER * xp.abs(xp.diag(matrix))))

        outer_ridge = damping * float(((system.samples.spread * system._by_output) ** -2).mean())
        self._outer = inverse(gram[outer, outer], outer_ridge)
        self._imitation = self._outer @ gram[outer, own]
        beyond = (gram[own, own] - gram[own, outer] @ self._imitation) * xp.tile(system._overlaps, (2, 2))
        self._own = inverse(beyond, damping * xp.concatenate([(system.rows**2).sum(axis=1), xp.ones(neurons)]))
        slopes = slice(neurons, 2 * neurons)
        self._turns = inverse(gram[slopes, slopes] * system._overlaps, damping / float(system._variances.mean()))
        self._units = system.rows[:, :-1] / (xp.linalg.norm(system.rows[:, :-1], axis=1, keepdims=True) + SINGLE_JITTER)

    def __call__(self, gradient: Array) -> Array:
        system, xp = self._system, self._system.xp
        hidden, outer = system.split(gradient)
        amplitudes, middles, units = xp.tile(system._amplitudes, (1, 2)), system._middles[:, :-1], self._units
        own = xp.concatenate([(hidden * system.rows).sum(axis=1), hidden[:, -1]])
        own = self._own @ (own - (amplitudes * (outer @ self._imitation)).sum(axis=0))
        outer_step = outer @ self._outer / system._by_output[:, None] ** 2 - (amplitudes * own) @ self._imitation.T

        def across(rows: Array) -> Array:
            return rows - units * (rows * units).sum(axis=1, keepdims=True)

        turns = across(self._turns @ across(hidden[:, :-1] - hidden[:, -1:] * middles) / system._variances)
        stretches, shifts = own.reshape(2, -1)
        hidden_step = xp.concatenate([turns, (shifts - (turns * middles).sum(axis=1))[:, None]], axis=1)
        return system.join(hidden_step + stretches[:, None] * system.rows, outer_step)


def is_dense(samples: Samples, network: Network) -> bool:
    return samples.scores.size * parameter_count(network) ** 2 <= MAX_DENSE_WORK or not network.neurons


def linearise(xp: Backend, samples: Samples, network: Network) -> System:
    return (DenseSystem if is_dense(samples, network) else IterativeSystem)(xp, samples, network)
