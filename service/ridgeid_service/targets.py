"""The black boxes that a job can name. Each checks itself when it is made, and raises InvalidArgumentError."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ridgeid.activations import ActivationName
from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, MAX_OUTPUTS
from ridgeid.errors import InvalidArgumentError
from ridgeid.links import LinkName
from ridgeid.network import Network
from ridgeid.options import Options
from ridgeid.teachers import Teacher
from ridgeid_workers.endpoints import DEFAULT_MAX_QUERIES, AddressPolicy, Endpoint, ServedModel
from ridgeid_workers.model_files import ModelFile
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


@dataclass(frozen=True)
class Reach:
    """The files and the hosts that targets may draw on."""

    read_file: Callable[[str], bytes]
    policy: AddressPolicy


class TargetSpec:
    remote: ClassVar[bool] = False
    """Whether its jobs mostly wait for another server."""

    def outline(self) -> Outline:
        """What the request itself says."""
        raise NotImplementedError

    def examine(self, reach: Reach) -> Outline:
        """All that can be known without the network. Raises if the target is out of reach."""
        return self.outline()

    def with_defaults(self, options: Options) -> Options:
        return options

    def split_secrets(self, document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its JSON form without secrets, and the fields that restore them. Those are erased when the job ends."""
        return document, {}

    def summary(self) -> dict[str, Any]:
        """What lists of jobs show: small, and without secrets."""
        raise NotImplementedError

    def recipe(self, reach: Reach) -> Recipe:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TeacherTarget(Teacher, TargetSpec):
    """A random network, drawn from a seed."""

    type: Literal["teacher"]

    def outline(self) -> Outline:
        return Outline(self.inputs, self.neurons, self.outputs, self.activation)

    def summary(self) -> dict[str, Any]:
        return {"type": self.type} | _fields_of(Teacher, self)

    def recipe(self, reach: Reach) -> Teacher:
        return Teacher(**_fields_of(Teacher, self))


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
        Network(**_fields_of(Network, self))

    def outline(self) -> Outline:
        return Outline(len(self.weights[0]), len(self.weights), len(self.amplitudes or [0]), self.activation)

    def summary(self) -> dict[str, Any]:
        return {"type": self.type} | vars(self.outline())

    def recipe(self, reach: Reach) -> GivenNetwork:
        return GivenNetwork(Network(**_fields_of(Network, self)))


@dataclass(frozen=True, kw_only=True)
class EndpointTarget(Endpoint, TargetSpec):
    """A served model. What is left out is taken from the URL and from the model's metadata."""

    remote: ClassVar[bool] = True
    type: Literal["endpoint"]

    def outline(self) -> Outline:
        return Outline(self.inputs)

    def examine(self, reach: Reach) -> Outline:
        return Outline(self.recipe(reach).inputs)

    def with_defaults(self, options: Options) -> Options:
        return replace(options, max_queries=options.max_queries or DEFAULT_MAX_QUERIES)

    def split_secrets(self, document: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        public = {name: value for name, value in document.items() if name != "headers"} | {"url": self.public_url}
        return public, {name: value for name, value in document.items() if public.get(name) != value}

    def summary(self) -> dict[str, Any]:
        return {"type": self.type, "url": self.public_url, "protocol": self.spoken_protocol, "inputs": self.inputs}

    def recipe(self, reach: Reach) -> ServedModel:
        return ServedModel(Endpoint(**_fields_of(Endpoint, self)), reach.policy)


@dataclass(frozen=True, kw_only=True)
class FileTarget(TargetSpec):
    """An ONNX model, or a network as npz, JSON or safetensors."""

    type: Literal["file"]
    file: str
    """An id from POST /v1/files."""
    output: str | None = None
    """The ONNX output to identify, if several hold real numbers."""
    inputs: Annotated[int | None, Field(ge=1, le=MAX_INPUTS)] = None
    """Needed if the ONNX graph leaves it open."""

    def outline(self) -> Outline:
        return Outline(self.inputs)

    def examine(self, reach: Reach) -> Outline:
        model = self.recipe(reach)
        return Outline(model.inputs, model.neurons, model.outputs)

    def summary(self) -> dict[str, Any]:
        return {"type": self.type, "file": self.file}

    def recipe(self, reach: Reach) -> ModelFile:
        return ModelFile.read(reach.read_file(self.file), self.output, self.inputs)


def _fields_of(base: Any, target: TargetSpec) -> dict[str, Any]:
    return {field.name: getattr(target, field.name) for field in fields(base)}


Target = Annotated[TeacherTarget | NetworkTarget | EndpointTarget | FileTarget, Field(discriminator="type")]
