"""What a sweep covers, declared once for the library, the CLI and the HTTP API."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ridgeid.activations import ActivationName
from ridgeid.backend import Device
from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, check_choice, check_integer, check_positive
from ridgeid.cost import BASE_BYTES, Estimate, estimate
from ridgeid.errors import InvalidArgumentError
from ridgeid.network import Network
from ridgeid.options import Method, Options, PaperSettings
from ridgeid.teachers import Family, Teacher

SweepMethod = Literal[Method, "sgd"]

NEURONS_AT_ORDER_ZERO = 0.4
SGD_SAMPLES = 2.5  # times m D²
MAX_ORDER = 10
MAX_RUNS = 10_000
MAX_SEED = 2**53 - MAX_RUNS  # JSON readers keep whole numbers exact up to here
MAX_SCORE_POINTS = 1_000_000


def width(inputs: int, order: float) -> int:
    """The paper's m = ⌈0.4 D^order⌉, where 0.4 × 15 must come to 6."""
    return math.ceil(round(NEURONS_AT_ORDER_ZERO * math.pow(inputs, order), 9))


@dataclass(frozen=True)
class SgdSettings:
    """The paper's baseline: a student of the teacher's shape, trained by SGD. The defaults are its section 5's."""

    learning_rates: Sequence[float] = (0.005,)
    """One more axis of the sweep, for this method."""
    seconds: float = 480.0
    """Training stops after this long."""
    batch_size: int = 64
    samples: int | None = None
    """By default 2.5 m D²."""

    def __post_init__(self) -> None:
        _settle_axis(self, "learning_rates", check_positive)
        check_positive("seconds", self.seconds)
        check_integer("batch_size", self.batch_size)
        if self.samples is not None:
            check_integer("samples", self.samples)

    def sample_count(self, inputs: int, neurons: int) -> int:
        return self.samples or math.ceil(SGD_SAMPLES * neurons * inputs**2)


@dataclass(frozen=True)
class Case:
    """One point of the grid."""

    method: SweepMethod
    learning_rate: float | None
    activation: ActivationName
    noise: float
    inputs: int
    order: float
    neurons: int
    seed: int
    """Of the teacher and of the queries. Every method meets the same teachers."""


@dataclass(frozen=True)
class Sweep:
    """A run for each combination of the axes, on a random teacher with ⌈0.4 inputs^order⌉ neurons."""

    inputs: Sequence[int]
    orders: Sequence[float] = (1.0, 1.5, 2.0)
    repetitions: int = 4
    methods: Sequence[SweepMethod] = ("auto",)
    """Those of `identify`, and `sgd` for the paper's baseline."""
    activations: Sequence[ActivationName] = ("tanh",)
    noises: Sequence[float] = (0.0,)
    """Standard deviations of Gaussian noise on each answer."""
    family: Family = "paper"
    shift_deviation: float | None = None
    """Draw the teachers' biases from a Gaussian of this standard deviation instead."""
    seed: int = 0
    """Of the first repetition; the others count up from it."""
    max_queries: int | None = None
    """For each run."""
    score_points: int = 10_000
    """On how many points the uniform error is measured."""
    device: Device = "auto"
    paper: PaperSettings = field(default_factory=PaperSettings)
    sgd: SgdSettings = field(default_factory=SgdSettings)

    def __post_init__(self) -> None:
        _settle_axis(self, "inputs", partial(check_integer, most=MAX_INPUTS))
        _settle_axis(self, "orders", partial(check_positive, below=MAX_ORDER))
        _settle_axis(self, "methods", partial(check_choice, literal=SweepMethod))
        _settle_axis(self, "activations", partial(check_choice, literal=ActivationName))
        _settle_axis(self, "noises", lambda name, noise: check_positive(name, noise) if noise != 0 else None)
        check_integer("repetitions", self.repetitions)
        check_integer("seed", self.seed, least=0, most=MAX_SEED)
        check_integer("score_points", self.score_points, most=MAX_SCORE_POINTS)
        check_choice("family", self.family, Family)
        if self.shift_deviation is not None:
            check_positive("shift_deviation", self.shift_deviation)
        if not isinstance(self.sgd, SgdSettings):
            raise InvalidArgumentError("sgd", f"must be an SgdSettings, not {type(self.sgd).__name__}")
        Options(max_queries=self.max_queries, device=self.device, paper=self.paper)
        if (widest := width(max(self.inputs), max(self.orders))) > MAX_NEURONS:
            raise InvalidArgumentError("orders", f"make a teacher of {widest:,} neurons; the limit is {MAX_NEURONS:,}")
        if (runs := math.prod(map(len, self._axes)) * self.repetitions) > MAX_RUNS:
            raise InvalidArgumentError("repetitions", f"and the axes make {runs:,} runs; the limit is {MAX_RUNS:,}")

    @property
    def _axes(self) -> tuple[Sequence[Any], ...]:
        rates: dict[str, Sequence[float | None]] = {"sgd": self.sgd.learning_rates}
        solvers = [(method, rate) for method in self.methods for rate in rates.get(method, [None])]
        return solvers, self.activations, self.noises, self.inputs, self.orders

    def cases(self) -> list[Case]:
        seeds = range(self.seed, self.seed + self.repetitions)
        combinations: Iterator[Any] = itertools.product(*self._axes, seeds)
        return [
            Case(method, rate, activation, float(noise), int(inputs), float(order), width(inputs, order), seed)
            for (method, rate), activation, noise, inputs, order, seed in combinations
        ]

    def teacher(self, case: Case) -> Network:
        network = Teacher(case.inputs, case.neurons, case.activation, case.seed, self.family).build()
        if self.shift_deviation is None:
            return network
        rng = np.random.default_rng([case.seed, case.neurons])
        return replace(network, biases=rng.normal(0, self.shift_deviation, case.neurons))

    def options(self, case: Case) -> Options:
        """The paper's method and its baseline are told the width and the activation; the others, nothing."""
        blind = Options(max_queries=self.max_queries, seed=case.seed, device=self.device, paper=self.paper)
        if case.method == "sgd" or case.method == "paper":
            return replace(blind, method="paper", neurons=case.neurons, activation=case.activation)
        return replace(blind, method=case.method)

    def estimate(self, case: Case) -> Estimate:
        if case.method != "sgd":
            return estimate(case.inputs, case.neurons, 1, self.options(case), noisy=case.noise > 0)
        samples = self.sgd.sample_count(case.inputs, case.neurons)
        return Estimate(samples, BASE_BYTES + np.float32().nbytes * samples * (case.inputs + 2))


def _settle_axis(owner: object, name: str, check: Callable[[str, Any], object]) -> None:
    """Store the field as a tuple of checked values without repeats."""
    values = getattr(owner, name)
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray) or not 0 < len(values) <= MAX_RUNS:
        raise InvalidArgumentError(name, f"must be a list of 1 to {MAX_RUNS:,} values")
    for value in values:
        check(name, value)
    object.__setattr__(owner, name, tuple(dict.fromkeys(values)))
