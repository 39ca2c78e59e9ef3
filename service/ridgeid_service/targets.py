"""The black boxes that a job can name. Each checks itself when it is made, and raises InvalidArgumentError."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ridgeid.activations import ActivationName
from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, MAX_OUTPUTS
from ridgeid.errors import InvalidArgumentError
from ridgeid.links import LinkName
from ridgeid.network import Network
from ridgeid.teachers import Teacher
from ridgeid_workers.work import GivenNetwork, Recipe

# Without fail_fast, a long list of text would make an error for each entry.
Vector = Annotated[list[float], Field(fail_fast=True)]
Matrix = Annotated[list[Vector], Field(fail_fast=True)]


@dataclass(frozen=True)
class Outline:
    """What is known of a target before any query; the solver is told none of it."""

    inputs: int | None = None
    neurons: int | None = None
    outputs: int | None = None
    activation: ActivationName | None = None


class TargetSpec:
    secret_fields: ClassVar[frozenset[str]] = frozenset()
    """These are stored apart from the request, never shown, and erased when the job ends."""
    remote: ClassVar[bool] = False
    """Whether its jobs mostly wait for another server."""

    def outline(self) -> Outline:
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        """What lists of jobs show: small, and without secrets."""
        raise NotImplementedError

    def recipe(self) -> Recipe:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TeacherTarget(Teacher, TargetSpec):
    """A random network, drawn from a seed."""

    type: Literal["teacher"]

    def outline(self) -> Outline:
        return Outline(self.inputs, self.neurons, self.outputs, self.activation)

    def summary(self) -> dict[str, Any]:
        return {"type": self.type} | vars(self.recipe())

    def recipe(self) -> Teacher:
        return Teacher(**{field.name: getattr(self, field.name) for field in fields(Teacher)})


@dataclass(frozen=True, kw_only=True)
class NetworkTarget(TargetSpec):
    """link(amplitudes · activation(weights x + biases) + linear x + offset). The solver sees only its answers."""

    type: Literal["network"]
    weights: Matrix
    """One row for each neuron."""
    biases: Vector | None = None
    amplitudes: Matrix | None = None
    """One row for each output; by default one row of ones."""
    linear: Matrix | None = None
    offset: Vector | None = None
    activation: ActivationName = "tanh"
    link: LinkName = "identity"

    def __post_init__(self) -> None:
        if len(self.weights) > MAX_NEURONS or any(len(row) > MAX_INPUTS for row in self.weights):
            raise InvalidArgumentError("weights", f"must have at most {MAX_NEURONS:,} rows and {MAX_INPUTS:,} columns")
        if len(self.amplitudes or ()) > MAX_OUTPUTS:
            raise InvalidArgumentError("amplitudes", f"must have at most {MAX_OUTPUTS:,} rows")
        self.recipe()

    def outline(self) -> Outline:
        return Outline(len(self.weights[0]), len(self.weights), len(self.amplitudes or [0]), self.activation)

    def summary(self) -> dict[str, Any]:
        return {"type": self.type} | vars(self.outline())

    def recipe(self) -> GivenNetwork:
        return GivenNetwork(Network(**{field.name: getattr(self, field.name) for field in fields(Network)}))


Target = Annotated[TeacherTarget | NetworkTarget, Field(discriminator="type")]
