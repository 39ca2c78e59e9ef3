"""Seeded random black boxes, and an outside judgement of what comes back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ridgeid import Network, Teacher
from ridgeid.canonical import with_activation
from ridgeid.hessian.collection import capacity
from ridgeid.metrics import neuron_gaps, neuron_rows
from ridgeid.student import select_neurons

WIDEST = 120
SMOOTH = ("tanh", "sigmoid", "softplus", "gelu", "silu")
NOISES = ("exact", "exact", "float32", "rounded", "gaussian")
FRESH_POINTS = 4000
BOX_RADIUS = 2.0


@dataclass(frozen=True)
class Problem:
    """A teacher whose inputs have their own units, and the way in which its answers are spoilt."""

    teacher: Network
    """In standard coordinates."""
    units: np.ndarray
    centre: np.ndarray
    bounded: bool = False
    noise: str = "exact"
    level: float = 0.0
    """Of rounding or Gaussian noise, in the outputs' units."""

    @classmethod
    def plain(cls, teacher: Network, **changes) -> "Problem":
        return cls(teacher, np.ones(teacher.inputs), np.zeros(teacher.inputs), **changes)

    @classmethod
    def draw(cls, seed: int, for_hyperplanes: bool = False) -> "Problem":
        """3 to 40 inputs, 1 to 6 outputs, units from 1e-2 to 1e2, and up to 70% of the widths that a span can hold.

        For the hyperplanes any width up to 120, and half are ReLU. The others are unbounded, and kinks have no link.
        """
        rng = np.random.default_rng([seed, 1])
        inputs = round(math.exp(rng.uniform(math.log(3), math.log(40))))
        widest = WIDEST if for_hyperplanes else min(max(0.7 * capacity(inputs), 2), WIDEST)
        neurons = round(widest ** math.sqrt(rng.random()))
        outputs = int(rng.choice([1, 1, 1, 2, 6]))
        activation = str(rng.choice(SMOOTH + ("relu",) * len(SMOOTH) * for_hyperplanes))
        teacher = Teacher(inputs, neurons, activation, seed, "general", outputs).build()
        from_afar = for_hyperplanes and activation != "relu"
        link = str(rng.choice(["identity", "identity", "identity", "sigmoid" if outputs == 1 else "softmax"]))
        link = "identity" if from_afar and activation not in ("tanh", "sigmoid") else link
        spread = teacher(rng.standard_normal((FRESH_POINTS, inputs))).std(axis=0).mean()
        gain = 10 ** rng.uniform(-3, 3) if link == "identity" else rng.uniform(1, 3) / spread
        offset = teacher.offset * gain
        teacher = replace(teacher, amplitudes=teacher.amplitudes * gain, offset=offset, link="identity")
        if link != "identity":
            offset = offset - teacher(rng.standard_normal((FRESH_POINTS, inputs))).mean(axis=0)
        teacher = replace(teacher, offset=offset, link=link)
        units = 10 ** (rng.uniform(-2, 2) + rng.choice([0, 0, 1]) * rng.uniform(-1, 1, inputs))
        bounded = bool(rng.random() < 1 / 3) and not from_afar
        spread = teacher(rng.standard_normal((FRESH_POINTS, inputs))).std(axis=0).mean()
        level = spread * 10 ** rng.uniform(-8, -4)
        return cls(teacher, units, bounded * units * rng.normal(0, 3, inputs), bounded, str(rng.choice(NOISES)), level)

    def __str__(self) -> str:
        teacher, where = self.teacher, "in a box" if self.bounded else "unbounded"
        shape = f"{teacher.inputs}-{teacher.neurons}-{teacher.outputs}"
        return f"{teacher.activation} {shape} {teacher.link}, {where}, {self.noise}"

    @property
    def options(self) -> dict:
        reach = BOX_RADIUS * self.units
        return {
            "link": self.teacher.link,
            "bounds": (self.centre - reach, self.centre + reach) if self.bounded else None,
        }

    def black_box(self):
        rng = np.random.default_rng(0)

        def answer(x):
            if self.noise == "float32":
                return self.teacher((x.astype(np.float32) - self.centre) / self.units).astype(np.float32)
            outputs = self.teacher((x - self.centre) / self.units)
            if self.noise == "rounded":
                step = self.level * math.sqrt(12)
                return np.round(outputs / step) * step
            return outputs + rng.normal(0, self.level, outputs.shape) if self.noise == "gaussian" else outputs

        return answer

    def errors(self, found: Network) -> tuple[float, float]:
        """The worst relative error of a neuron, and the outputs' relative error on fresh inputs."""
        standard = replace(
            found,
            weights=found.weights * self.units,
            biases=found.biases + found.weights @ self.centre,
            linear=found.linear * self.units,
            offset=found.offset + found.linear @ self.centre,
        )
        points = np.random.default_rng(0).standard_normal((FRESH_POINTS, found.inputs))
        points = np.clip(points * 2, -BOX_RADIUS, BOX_RADIUS) if self.bounded else points
        truth = self.teacher(points)
        output_error = math.sqrt(np.mean((standard(points) - truth) ** 2) / np.mean(truth.var(axis=0)))
        standard = with_activation(standard, self.teacher.activation)
        teacher = self.teacher
        if teacher.activation == "relu" and standard.neurons < teacher.neurons:  # some never switch where it matters
            teacher = select_neurons(
                teacher, np.unique(np.abs(unit_rows(standard) @ unit_rows(teacher).T).argmax(axis=1))
            )
        if (standard.neurons, standard.activation) != (teacher.neurons, teacher.activation):
            return math.inf, output_error
        gaps, rows = neuron_gaps(teacher, standard), neuron_rows(teacher)
        return float(np.max(np.linalg.norm(gaps, axis=1) / np.linalg.norm(rows, axis=1), initial=0)), output_error


def unit_rows(network: Network) -> np.ndarray:
    rows = neuron_rows(network)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
