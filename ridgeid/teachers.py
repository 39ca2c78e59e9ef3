"""Random networks to identify."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ridgeid.activations import ActivationName
from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, MAX_OUTPUTS, check_choice, check_integer
from ridgeid.errors import InvalidArgumentError
from ridgeid.network import Network

Family = Literal["paper", "general"]

PAPER_SHIFTS = (-0.5, 0.5)
GENERAL_NORMS = (0.5, 2.0)
GENERAL_BIASES = (-1.5, 1.5)
GENERAL_AMPLITUDES = (0.3, 2.0)


@dataclass(frozen=True)
class Teacher:
    """The recipe for a random network.

    The ``paper`` family has unit weights, shifts in [-0.5, 0.5] and one output with unit amplitudes. The ``general``
    family has weight norms in [0.5, 2], biases in [-1.5, 1.5] and amplitudes of either sign and size 0.3 to 2.
    """

    inputs: int
    neurons: int
    activation: ActivationName = "tanh"
    seed: int = 0
    family: Family = "paper"
    outputs: int = 1

    def __post_init__(self) -> None:
        check_integer("inputs", self.inputs, most=MAX_INPUTS)
        check_integer("neurons", self.neurons, most=MAX_NEURONS)
        check_integer("outputs", self.outputs, most=MAX_OUTPUTS)
        check_integer("seed", self.seed, least=0)
        check_choice("activation", self.activation, ActivationName)
        check_choice("family", self.family, Family)
        if self.family == "paper" and self.outputs > 1:
            raise InvalidArgumentError("outputs", 'must be 1 in the "paper" family; the "general" family has more')

    def build(self) -> Network:
        rng = np.random.default_rng(self.seed)
        weights = rng.standard_normal((self.neurons, self.inputs))
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        if self.family == "paper":
            return Network(weights, rng.uniform(*PAPER_SHIFTS, self.neurons), activation=self.activation)
        shape = (self.outputs, self.neurons)
        return Network(
            weights * rng.uniform(*GENERAL_NORMS, (self.neurons, 1)),
            rng.uniform(*GENERAL_BIASES, self.neurons),
            rng.uniform(*GENERAL_AMPLITUDES, shape) * rng.choice([-1, 1], shape),
            offset=rng.standard_normal(self.outputs),
            activation=self.activation,
        )
