"""What an identification reports, while it runs and when it ends."""

from dataclasses import dataclass, fields

from ridgeid.network import Network


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float
    """A rough share of the whole job that is done, from 0 to 1. It never falls."""
    queries: int
    neurons_found: int


@dataclass(frozen=True)
class StageReport:
    """The cost of one stage, summed over the times that it ran."""

    name: str
    seconds: float
    queries: int
    stopped: str
    """Why it last stopped."""


@dataclass(frozen=True)
class Choices:
    """What the first probe measured, and how the queries were placed in consequence."""

    outputs: int
    noise: float
    """The black box's noise, relative to the outputs' spread."""
    radius: float
    """Standard deviation of a typical input in the queries, in its own units."""
    step: float | None = None
    """Length of a finite-difference step, relative to the radius. Only Hessians have this and the next two."""
    stencil: str | None = None
    slice_dimensions: int | None = None


@dataclass(frozen=True)
class Report:
    """Everything in a result but the network: plain numbers, text and lists."""

    verified: bool
    message: str
    queries: int
    """Rows that the black box evaluated, all stages included."""
    seconds: float
    black_box_seconds: float
    """Time inside the black box, summed over workers."""
    method: str
    """The route that was taken: hessian, hyperplanes or paper."""
    method_reason: str
    neurons: int
    activation: str
    tolerance: float
    residual: float | None
    """The worst root-mean-square residual of the last check on fresh queries, relative to the outputs' spread."""
    region: str
    """Where that check was made."""
    neuron_errors: list[float]
    """For each neuron, the estimated relative error of its weights and bias. Empty where there is no estimate."""
    choices: Choices | None
    singular_values: list[float]
    """Of the Hessians, relative to the largest. The gap among them gives the width."""
    discoveries: list[tuple[float, int, int]]
    """The seconds, the queries and the number of neurons found, each time that number changed."""
    stages: list[StageReport]


@dataclass(frozen=True)
class Result(Report):
    """A report, with the best network that was found."""

    network: Network

    @property
    def report(self) -> Report:
        return Report(**{field.name: getattr(self, field.name) for field in fields(Report)})
