"""What a fit reports. Risks are mean squared errors in the data's units."""

from dataclasses import dataclass, fields

from ridgeid.backend import Array
from ridgeid.network import Network


@dataclass(frozen=True)
class Trial:
    """A fit that left some rows out."""

    penalty: float
    constant: float
    """The penalty over the oracle rate."""
    held_out_risk: float
    neurons: int


@dataclass(frozen=True)
class Restarts:
    """Where the restarts ended, best first. The lists leave out those that diverged."""

    count: int
    settled: int
    """How many had stopped improving when they ended."""
    diverged: int
    objective_ratio: float | None
    """The worst objective over the best; None if the best is zero."""
    risk_ratio: float | None
    """The same two restarts' training risks."""
    objectives: list[float]
    training_risks: list[float]
    neurons: list[int]
    """How many are active."""


@dataclass(frozen=True)
class Condition:
    """Something that a theorem needs, and that the data or the fit can show."""

    name: str
    holds: bool
    detail: str


@dataclass(frozen=True)
class Bound:
    """A conditional bound on the risk above the true network's."""

    theorem: int
    excess_risk: float
    probability: float
    largest_constant: float
    """The bound holds only if the theorem's unknown constant is at most this."""
    checked: list[str]
    """The names of the conditions that were found to hold."""
    assumed: list[str]
    """What else it needs, which cannot be checked."""
    doubt: str | None
    """Evidence in the data against what is assumed."""


@dataclass(frozen=True)
class FitReport:
    """Everything in a fit's result but the arrays: plain numbers, text and lists."""

    message: str
    seconds: float
    activation: str
    solver: str
    biases: bool
    standardized: bool
    """If so, the penalty, objective, norms, stationarity and tau are those of the standardised data."""
    rows: int
    penalty: float
    constant: float
    """The penalty over the oracle rate."""
    objective: float
    training_risk: float
    held_out_risk: float | None
    """Of trial fits at this penalty, on the rows that they left out."""
    held_out_rows: int
    zero_risk: float
    """The training risk of the zero network, which with biases predicts the mean."""
    zero_network: bool
    trials: list[Trial]
    restarts: Restarts
    stationarity: float
    """The largest entry of the objective's shortest subgradient."""
    tau: float
    """How much further descent lowers the objective: an estimate of equation 7's τ."""
    first_layer_norm: float
    second_layer_norm: float
    reasonable_norm: float
    """sqrt(log n)."""
    reasonable: bool
    """Whether both l1 norms are within it."""
    neurons: int
    active_neurons: int
    nonzero_weights: int
    input_names: list[str]
    active_inputs: list[int]
    """Places in ``input_names``."""
    input_strengths: list[float]
    """For each input, the sum over neurons of |amplitude × weight|, in the objective's units."""
    neuron_strengths: list[float]
    """The same for each neuron, summed over inputs."""
    conditions: list[Condition]
    bounds: list[Bound]
    """Of the theorems whose conditions hold, as far as they can be checked."""
    guarantee: str
    """Which theorems apply, or why none does."""
    notes: list[str]
    """What of a table file was left out."""


@dataclass(frozen=True)
class FitResult(FitReport):
    """A report, with the best network that was found."""

    network: Network
    first_layer: Array
    """The paper's Θ, (neurons, inputs), in the objective's units."""
    second_layer: Array
    """The paper's γ."""

    @property
    def report(self) -> FitReport:
        return FitReport(**{field.name: getattr(self, field.name) for field in fields(FitReport)})
