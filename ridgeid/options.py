"""The options of an identification, declared once for the library, the CLI and the HTTP API."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ridgeid.activations import ActivationName
from ridgeid.backend import Device
from ridgeid.checks import MAX_INPUTS, MAX_NEURONS, check_choice, check_integer, check_positive, finite_array
from ridgeid.errors import InvalidArgumentError
from ridgeid.links import LinkName

Method = Literal["auto", "hessian", "hyperplanes", "paper"]
Refinement = Literal["newton", "gradient-descent"]
Bound = float | Sequence[float]

DEFAULT_TOLERANCE = 1e-7
DESCENT_TOLERANCE = 1e-3


@dataclass(frozen=True)
class PaperSettings:
    """The settings of ``method="paper"``; the defaults are those of the paper's section 5.

    The last five also govern ``refinement="gradient-descent"``.
    """

    difference_step: float = 0.01
    """Step of the central differences."""
    hessians: int | None = None
    """How many Hessians to take; by default ceil(m log D)."""
    restarts: int | None = None
    """How many times to start the subspace power method; by default 5 m log m."""
    power_steps: int = 1000
    """Steps in each restart."""
    power_step_size: float = 2.0
    """γ in the paper's equation 16."""
    samples: int | None = None
    """Training samples for the descent on the shifts; by default m D²."""
    learning_rate: float = 1e-3
    batch_size: int = 64
    descent_seconds: float = 180.0
    """The descent stops after this long."""
    target_loss: float = 1e-8
    """The descent stops once the training error is below this."""

    def __post_init__(self) -> None:
        for name in ("hessians", "restarts", "samples"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name))
        for name in ("power_steps", "batch_size"):
            check_integer(name, getattr(self, name))
        for name in ("difference_step", "power_step_size", "learning_rate", "descent_seconds", "target_loss"):
            check_positive(name, getattr(self, name))


@dataclass(frozen=True)
class Options:
    """What is known about the black box, what may be asked of it, and how to go about it."""

    neurons: int | None = None
    """The width, if known. It sizes the first round of queries; the data have the last word."""
    activation: ActivationName | None = None
    """The activation, if known. Unless told sigmoid, a sigmoid network comes back as the equal tanh network."""
    link: LinkName = "identity"
    """What the black box applies to its scores before it answers."""
    bounds: tuple[Bound, Bound] | None = None
    """(low, high), each one number or one per input. No query leaves this box."""
    max_queries: int | None = None
    """The most rows that the black box may be asked for, all stages included."""
    seed: int = 0
    tolerance: float | None = None
    """The residual to verify, relative to the outputs' spread: by default 1e-7, or 1e-3 after gradient descent."""
    method: Method = "auto"
    refinement: Refinement = "newton"
    """The tuned path's last stage: its own, or the paper's stochastic gradient descent on the shifts."""
    device: Device = "auto"
    paper: PaperSettings = field(default_factory=PaperSettings)

    def __post_init__(self) -> None:
        if self.neurons is not None:
            check_integer("neurons", self.neurons, most=MAX_NEURONS)
        if self.activation is not None:
            check_choice("activation", self.activation, ActivationName)
        if self.max_queries is not None:
            check_integer("max_queries", self.max_queries)
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance, below=1)
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _plain_bounds(self.bounds))
        check_integer("seed", self.seed, least=0)
        check_choice("link", self.link, LinkName)
        check_choice("method", self.method, Method)
        check_choice("refinement", self.refinement, Refinement)
        check_choice("device", self.device, Device)
        if not isinstance(self.paper, PaperSettings):
            raise InvalidArgumentError("paper", f"must be a PaperSettings, not {type(self.paper).__name__}")

    @property
    def effective_tolerance(self) -> float:
        descends = self.method == "paper" or self.refinement == "gradient-descent"
        return self.tolerance or (DESCENT_TOLERANCE if descends else DEFAULT_TOLERANCE)

    def check_for(self, inputs: int) -> None:
        """Raise unless a job can start with these options on a black box with so many inputs."""
        check_integer("inputs", inputs, most=MAX_INPUTS)
        for bound in self.bounds or ():
            if np.shape(bound) not in ((), (inputs,)):
                raise InvalidArgumentError("bounds", f"must hold one number or {inputs} a side, not {np.size(bound)}")
        if self.activation == "relu" and self.method == "hessian":
            raise InvalidArgumentError("method", 'cannot be "hessian" for relu, which has no Hessians')
        if self.refinement == "gradient-descent" and (self.method == "hyperplanes" or self.activation == "relu"):
            raise InvalidArgumentError("refinement", 'must be "newton" on the hyperplane route')
        if self.method != "paper":
            return
        if self.neurons is None:
            raise InvalidArgumentError("neurons", 'must be given for method="paper"')
        if self.activation not in (None, "tanh", "sigmoid"):
            raise InvalidArgumentError("activation", 'must be tanh or sigmoid for method="paper"')
        if self.link != "identity":
            raise InvalidArgumentError("link", 'must be identity for method="paper"')
        if self.bounds is not None:
            raise InvalidArgumentError("bounds", 'cannot be kept by method="paper", whose queries are Gaussian')


def _plain_bounds(bounds: tuple[Bound, Bound]) -> tuple[Bound, Bound]:
    """The bounds as Python numbers or lists, checked."""
    try:
        low, high = bounds
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError("bounds", "must be a pair (low, high)") from error
    lows, highs = finite_array("bounds", low), finite_array("bounds", high)
    if max(lows.ndim, highs.ndim) > 1 or (lows.ndim and highs.ndim and lows.shape != highs.shape):
        raise InvalidArgumentError("bounds", f"must hold one number per input, not shapes {lows.shape}, {highs.shape}")
    if (lows > highs).any() or not (lows < highs).any():
        raise InvalidArgumentError("bounds", "must have low <= high for every input, and low < high for at least one")
    return lows.tolist(), highs.tolist()
