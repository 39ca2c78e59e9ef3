"""The options of a fit, declared once for the library, the CLI and the HTTP API."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from ridgeid.activations import ActivationName
from ridgeid.backend import Device
from ridgeid.checks import MAX_NEURONS, check_choice, check_integer, check_positive
from ridgeid.errors import InvalidArgumentError

FitActivation = Literal["linear", ActivationName]
Rate = Literal["oracle", "heavy-tail"]
Solver = Literal["proximal", "sgd", "adam"]
Start = Literal["small", "gaussian", "scaled-gaussian"]

MAX_RESTARTS = 100_000
MAX_STEPS = 100_000_000
MAX_HOLDOUT = 0.5
MAX_PARAMETERS = 5_000_000
LEAST_ROWS = 2
LEAST_TAIL, MOST_TAIL = 2, 20


def _is_zero(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and float(value) == 0


@dataclass(frozen=True)
class FitOptions:
    """The model, its penalty, and how to minimise mean squared error + penalty × the l1 norm of both layers."""

    neurons: int = 10
    activation: FitActivation = "relu"
    penalty: float | Rate | None = None
    """A number, or a rate times ``constant``. By default, the oracle rate with its constant chosen on held-out rows."""
    constant: float | None = None
    """ν, for a penalty given as a rate; by default 1."""
    tail: float = 2.0
    """α, where the noise has tails like exp(-t^(1/α)): for the heavy-tail rate and Theorem 4."""
    norm_bound: float | None = None
    """Theorem 5's q; by default the least whole multiple of sqrt(log n) that holds both layers' l1 norms."""
    restarts: int | None = None
    """By default 100, and down to 8 as the data grow."""
    biases: bool = False
    """Give the neurons and the output a bias each. Biases are not penalised."""
    standardize: bool = False
    """Penalise the network that maps inputs of unit scale to a target of unit scale."""
    holdout: float = 0.2
    """The share of rows that trial fits leave out, to choose the penalty and measure risk. The result uses all rows."""
    start: Start = "small"
    solver: Solver = "proximal"
    steps: int = 2000
    """The most steps of a restart."""
    learning_rate: float | None = None
    """For sgd and adam; by default the paper's 0.02 and 0.005."""
    batch_size: int | None = None
    """Rows in a step of sgd or adam; by default all."""
    seed: int = 0
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_integer("neurons", self.neurons, most=MAX_NEURONS)
        check_integer("steps", self.steps, most=MAX_STEPS)
        check_integer("seed", self.seed, least=0)
        for name, choices in (("activation", FitActivation), ("start", Start), ("solver", Solver), ("device", Device)):
            check_choice(name, getattr(self, name), choices)
        for name in ("biases", "standardize"):
            if getattr(self, name) not in (True, False):
                raise InvalidArgumentError(name, f"must be true or false, not {getattr(self, name)!r}")
        for name in ("constant", "norm_bound", "learning_rate"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        if self.restarts is not None:
            check_integer("restarts", self.restarts, most=MAX_RESTARTS)
        if self.batch_size is not None:
            check_integer("batch_size", self.batch_size)
        for name in ("learning_rate", "batch_size"):
            if self.solver == "proximal" and getattr(self, name) is not None:
                raise InvalidArgumentError(name, "is for the solvers sgd and adam; the proximal one sets its own steps")
        self._check_penalty()

    def _check_penalty(self) -> None:
        if isinstance(self.penalty, str):
            check_choice("penalty", self.penalty, Rate)
        elif self.constant is not None:
            raise InvalidArgumentError("constant", 'goes with the penalty "oracle" or "heavy-tail"')
        elif self.penalty is not None and not _is_zero(self.penalty):
            check_positive("penalty", self.penalty)
        check_positive("tail", self.tail)
        if not LEAST_TAIL <= self.tail <= MOST_TAIL:
            raise InvalidArgumentError("tail", f"must be from {LEAST_TAIL} to {MOST_TAIL}, not {self.tail!r}")
        if not _is_zero(self.holdout):
            check_positive("holdout", self.holdout)
        if self.holdout > MAX_HOLDOUT:
            raise InvalidArgumentError("holdout", f"must be at most {MAX_HOLDOUT}, not {self.holdout!r}")
        if self.penalty is None and not self.holdout:
            raise InvalidArgumentError("holdout", "must be above 0 unless a penalty is given")

    def check_for(self, rows: int, inputs: int) -> None:
        """Raise unless a fit can start with these options on data of this size."""
        if rows < LEAST_ROWS:
            raise InvalidArgumentError("x", f"must have at least {LEAST_ROWS} rows, not {rows}")
        if self.penalty is None and not int(self.holdout * rows):
            raise InvalidArgumentError("penalty", f"must be given: {rows} rows are too few to hold any out")
        if self.neurons * (inputs + 1) > MAX_PARAMETERS:
            raise InvalidArgumentError(
                "neurons", f"would make over {MAX_PARAMETERS:,} parameters with {inputs:,} inputs"
            )


@dataclass(frozen=True)
class TableFitOptions(FitOptions):
    """The same for table files, whose columns are seldom centred or of one scale."""

    biases: bool = True
    standardize: bool = True
