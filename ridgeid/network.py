"""The model: f(x) = link(A g(W x + b) + L x + c)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgeid.activations import ACTIVATIONS, ActivationName
from ridgeid.backend import NUMPY, Array, Backend
from ridgeid.checks import check_choice, finite_array
from ridgeid.errors import InvalidArgumentError
from ridgeid.links import LinkName, apply_link

PARAMETERS = ("weights", "biases", "amplitudes", "linear", "offset")
LEAST_BLOCK_ROWS = 64  # fewer, and a matrix product spends its time reading the weights


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A network with one hidden layer of m neurons, D inputs and K outputs. Call it on an (n, D) array.

    The parameters are float64 NumPy arrays: ``weights`` (m, D), ``biases`` (m,), ``amplitudes`` (K, m),
    ``linear`` (K, D) and ``offset`` (K,). Left out, amplitudes are one row of ones and the others are zero.
    """

    weights: Array
    biases: Array = None
    amplitudes: Array = None
    linear: Array = None
    offset: Array = None
    activation: ActivationName = "tanh"
    link: LinkName = "identity"

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ActivationName)
        check_choice("link", self.link, LinkName)
        neurons, inputs = self._settle("weights", None, "neurons", "inputs").shape
        outputs = len(self._settle("amplitudes", np.ones((1, neurons)), "outputs", neurons))
        self._settle("biases", np.zeros(neurons), neurons)
        self._settle("linear", np.zeros((outputs, inputs)), outputs, inputs)
        self._settle("offset", np.zeros(outputs), outputs)
        if not inputs or not outputs:
            raise InvalidArgumentError("amplitudes" if inputs else "weights", "must not be empty")

    def _settle(self, field: str, default: Array, *shape: int | str) -> Array:
        """Store the field as a checked array. A name in ``shape`` stands for any length."""
        given = getattr(self, field)
        array = finite_array(field, default if given is None else given)
        if array.ndim != len(shape) or any(
            isinstance(wanted, int) and wanted != actual for wanted, actual in zip(shape, array.shape, strict=True)
        ):
            raise InvalidArgumentError(field, f"must have shape ({', '.join(map(str, shape))}), not {array.shape}")
        object.__setattr__(self, field, array)
        return array

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def neurons(self) -> int:
        return len(self.biases)

    @property
    def outputs(self) -> int:
        return len(self.offset)

    def __repr__(self) -> str:
        shape = f"{self.inputs}-{self.neurons}-{self.outputs}"
        return f"Network({shape}, activation={self.activation!r}, link={self.link!r})"

    def __call__(self, x: Any) -> Array:
        """Outputs at the rows of ``x``: shape (n,) for one output, else (n, K)."""
        points = np.asarray(x, dtype=float)
        if points.shape[1:] != (self.inputs,):
            raise InvalidArgumentError("x", f"must have shape (n, {self.inputs}), not {points.shape}")
        outputs = self.evaluate(NUMPY, points)
        return outputs[:, 0] if self.outputs == 1 else outputs

    def evaluate(self, xp: Backend, points: Array) -> Array:
        """(n, K) outputs at (n, D) points that live on ``xp``'s device."""
        return apply_link(xp, self.link, self.scores(xp, points))

    def scores(self, xp: Backend, points: Array) -> Array:
        """(n, K) outputs before the link."""
        weights, biases, amplitudes, linear, offset = (xp.asarray(getattr(self, name)) for name in PARAMETERS)
        scores = points @ linear.T + offset
        for block in xp.blocks(len(points), min(self.neurons, xp.block_elements // LEAST_BLOCK_ROWS)):
            preactivations = points[block] @ weights.T
            preactivations += biases
            scores[block] += ACTIVATIONS[self.activation](xp, preactivations) @ amplitudes.T
        return scores
