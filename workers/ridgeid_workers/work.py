"""What the service hands to a coordinator, and what comes back."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from ridgeid import pipeline
from ridgeid.backend import Device, select_backend
from ridgeid.errors import RidgeidError
from ridgeid.journal import Journal
from ridgeid.metrics import Score, score
from ridgeid.network import Network
from ridgeid.options import Options
from ridgeid.pool import BlackBox, LocalPool, Pool, Worker, no_black_box
from ridgeid.result import Progress, Result

SCORE_POINTS = 10_000


class Recipe(Protocol):
    """A picklable description of a black box. Each worker builds its own, and at the end calls any ``close``."""

    @property
    def inputs(self) -> int | None:
        """None if only the black box, once built, can tell, by an attribute of this name."""

    def build(self) -> BlackBox: ...


@dataclass(frozen=True)
class GivenNetwork:
    network: Network

    @property
    def inputs(self) -> int:
        return self.network.inputs

    def build(self) -> Network:
        return self.network


@dataclass(frozen=True)
class NoRecipe:
    """For work that queries nothing."""

    inputs = None

    def build(self) -> BlackBox:
        return no_black_box


class Finished:
    """What work of any kind came to."""

    @property
    def succeeded(self) -> bool:
        """If so, its journal is of no more use."""
        return True

    @property
    def network(self) -> Network | None:
        return None


Found = TypeVar("Found", bound=Finished)


class Work(Generic[Found]):
    """A job of any kind, ready to be sent to a coordinator."""

    recipe: Recipe

    @property
    def device(self) -> Device:
        raise NotImplementedError

    def run(self, pool: Pool, on_progress: Callable[[Progress], None] | None, journal: Journal | None = None) -> Found:
        raise NotImplementedError

    def run_in_process(self, on_progress: Callable[[Progress], None] | None = None) -> Found:
        worker = Worker(self.recipe.build(), select_backend(self.device))
        try:
            return self.run(LocalPool(worker), on_progress)
        finally:
            close(worker.black_box)


@dataclass(frozen=True)
class Outcome(Finished):
    result: Result
    errors: Score | None
    """Against the true parameters, where the black box is a known network."""

    @property
    def succeeded(self) -> bool:
        return self.result.verified

    @property
    def network(self) -> Network:
        return self.result.network


@dataclass(frozen=True)
class Failure:
    message: str
    trace: str = ""
    """Set when the fault is ridgeid's own."""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, RidgeidError):
            return cls(str(error))
        if isinstance(error, MemoryError):
            return cls(f"out of memory: {error}")
        return cls(f"internal error ({type(error).__name__}); see the log", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Identification(Work[Outcome]):
    recipe: Recipe
    options: Options
    score_points: int = SCORE_POINTS

    @property
    def device(self) -> Device:
        return self.options.device

    def run(
        self, pool: Pool, on_progress: Callable[[Progress], None] | None, journal: Journal | None = None
    ) -> Outcome:
        inputs = self.recipe.inputs or next(pool.map(_inputs, None, [None]))
        result = pipeline.run(pool, inputs, self.options, on_progress, journal)
        (errors,) = pool.map(_score, (self.options, self.score_points), [result.network])
        return Outcome(result, errors)


def close(black_box: BlackBox) -> None:
    if hasattr(black_box, "close"):
        black_box.close()


def _inputs(worker: Worker, _shared: None, _shard: None) -> int:
    black_box: Any = worker.black_box
    return int(black_box.inputs)


def _score(worker: Worker, settings: tuple[Options, int], student: Network) -> Score | None:
    """The only place where a teacher's parameters are read, once the result stands."""
    options, points = settings
    if not isinstance(worker.black_box, Network) or worker.black_box.outputs != student.outputs:
        return None
    return score(worker.black_box, student, points, options.seed, options.bounds)
