"""A network in working coordinates, with how well each of its neurons is known."""

from dataclasses import dataclass, replace

import numpy as np

from ridgeid.backend import Array
from ridgeid.network import Network


@dataclass(frozen=True)
class Student:
    network: Network
    errors: Array
    """(m,) estimated relative errors of each neuron's weights and bias; NaN where there is no estimate."""

    @classmethod
    def unrated(cls, network: Network) -> "Student":
        return cls(network, np.full(network.neurons, np.nan))

    @classmethod
    def empty(cls, inputs: int, outputs: int) -> "Student":
        return cls.unrated(Network(np.zeros((0, inputs)), amplitudes=np.zeros((outputs, 0))))

    def select(self, neurons: Array) -> "Student":
        return Student(select_neurons(self.network, neurons), self.errors[neurons])


def select_neurons(network: Network, neurons: Array) -> Network:
    weights, biases, amplitudes = network.weights[neurons], network.biases[neurons], network.amplitudes[:, neurons]
    return replace(network, weights=weights, biases=biases, amplitudes=amplitudes)
