"""Data in the units that a solver works in, and the way back.

There are three sets of units: the data's, the objective's (the data's, unless they are standardised) and the solver's.
The proximal solver always works at unit scale, and the change goes into each parameter's price, so that the objective
stays exactly the one that was asked for.
"""

from dataclasses import dataclass

import numpy as np

from ridgeid.backend import NUMPY, Array
from ridgeid.fitting.objective import HOMOGENEOUS, Objective
from ridgeid.fitting.options import FitOptions
from ridgeid.network import Network

HIGHEST_PRICE = 1e15  # keeps any parameter at zero, and products within single precision


@dataclass(frozen=True)
class Problem:
    options: FitOptions
    x: Array
    """In the solver's units, with a last column of ones if the neurons have biases."""
    y: Array
    rows: int
    centres: Array
    """Of each input and, last, of the target."""
    scales: Array
    units: Array
    """What 1 in each of the solver's weights, and last in its amplitudes, is in the objective; 0 for the bias."""
    risk_unit: float
    """What 1 in the solver's risk is in the objective."""

    @classmethod
    def of(cls, x: Array, y: Array, options: FitOptions) -> "Problem":
        rows, inputs = x.shape
        rescaled = options.standardize or options.solver == "proximal"
        # Centred, a linear network has no use for biases.
        biased = options.biases and not (rescaled and options.activation == "linear")
        x, y = np.concatenate([x, np.ones((rows, int(biased)))], axis=1), y.copy()
        centres, scales = np.zeros(inputs + 1), np.ones(inputs + 1)
        if rescaled:
            centres[:-1], scales[:-1] = _normalise(x[:, :inputs], options.biases)
            centres[-1:], scales[-1:] = _normalise(y[:, None], options.biases)
        units = np.ones(inputs + 1) if options.standardize else np.append(1 / scales[:-1], scales[-1])
        risk_unit = float(units[-1] ** 2)
        if options.activation in HOMOGENEOUS:  # so that the cheapest form of a neuron has both layers at one scale
            shift = np.sqrt(units[-1] / np.median(units[:-1]))
            units = np.append(units[:-1] * shift, units[-1] / shift)
        if options.activation == "linear" and not biased and options.batch_size is None:
            x, y = _condensed(x, y)
        return cls(options, x, y, rows, centres, scales, np.insert(units, inputs, [0] * biased), risk_unit)

    @property
    def inputs(self) -> int:
        return len(self.scales) - 1

    @property
    def parameters(self) -> int:
        """The paper's p, which counts no biases."""
        return self.options.neurons * (self.inputs + 1)

    @property
    def data_risk_unit(self) -> float:
        """What 1 in the solver's risk is in the data."""
        return float(self.scales[-1] ** 2)

    def objective(self, penalty: float) -> Objective:
        prices = np.minimum(penalty * self.units / self.risk_unit, HIGHEST_PRICE)
        return Objective(self.x, self.y, prices, self.options.activation, biases=self.x.shape[1] > self.inputs)

    def layers(self, point: Array) -> tuple[Array, Array]:
        """The paper's Θ and γ: what the penalty is charged on."""
        neurons = point[:-1].reshape(-1, len(self.units)) * self.units + 0.0  # adding turns -0 into 0
        return neurons[:, : self.inputs], neurons[:, -1]

    def network(self, point: Array) -> Network:
        """In the data's units. A linear network has no neurons: its γᵀΘ is the linear term."""
        neurons, (first, second) = point[:-1].reshape(-1, len(self.units)), self.layers(point)
        weights, amplitudes = first, second
        if self.options.standardize:
            weights, amplitudes = first / self.scales[:-1], second * self.scales[-1]
        growth = self.units[0] * (1 if self.options.standardize else self.scales[0])
        biases = growth * neurons[:, self.inputs : -1].sum(axis=1) - weights @ self.centres[:-1]
        offset = self.centres[-1:] + self.scales[-1] * point[-1]
        if self.options.activation == "linear":
            linear = (amplitudes @ weights)[None]
            return Network(weights[:0], linear=linear, offset=offset + amplitudes @ biases, activation="relu")
        return Network(weights, biases, amplitudes[None], offset=offset, activation=self.options.activation)


def _normalise(columns: Array, centre: bool) -> tuple[Array, Array]:
    """Bring the columns to unit mean square, in place. A constant column is centred to exactly zero."""
    centres = np.zeros(columns.shape[1])
    if centre:
        centres = np.where(np.ptp(columns, axis=0) > 0, columns.mean(axis=0), columns[0])
        columns -= centres
    scales = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    scales[scales == 0] = 1
    columns /= scales
    return centres, scales


def _condensed(x: Array, y: Array) -> tuple[Array, Array]:
    """Few rows on which every linear network has the same risk: a square root of the data's Gram matrix."""
    rows, columns = x.shape
    if rows <= columns + 1:
        return x, y
    factor: Array = np.zeros((0, columns + 1))
    for block in NUMPY.blocks(rows, NUMPY.block_elements // (16 * columns + 1024)):
        factor = np.linalg.qr(np.vstack([factor, np.column_stack([x[block], y[block]])]), mode="r")
    factor *= np.sqrt(len(factor) / rows)
    return np.ascontiguousarray(factor[:, :-1]), factor[:, -1].copy()
